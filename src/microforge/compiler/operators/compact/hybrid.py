"""Dynamic-range quantisation, which only LiteRT has: int8 weights between float32 tensors.

The input is quantised at run time, over its own range. One step of difference there grows in later
layers, so each kind of layer keeps LiteRT's order of float operations.
"""

from collections.abc import Callable
from typing import Literal

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder, Variable
from microforge.compiler.ir.expr import Expr, as_expr, call
from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.activation import Clamp
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.weighted import BIAS, WEIGHTS, per_channel, per_operand

# The operands of a hybrid layer, after its quantised input, its weights and its bias.
SCALES, INPUT_SCALES, INPUT_ZEROS = range(3, 6)
# With more products, a sum could overflow int32.
LONGEST_SUM = 2**16

# A sum is multiplied by the product of the two scales, or by each in turn. Or each of its terms is.
# LiteRT's sparse dense layer takes the zero point's share from the bias instead of the sum.
Scaling = Literal["at once", "in turn", "each term", "sparse"]


class QuantizeRows(Operation):
    """Results: the int8 values, and each row's scale and zero point."""

    is_exact = True

    is_asymmetric: bool

    def plain(self, k: KernelBuilder) -> None:
        scales, zeros = k.output(1, "scales"), k.output(2, "zeros")
        source, output = k.input().reshape(scales.size, -1), k.output().reshape(scales.size, -1)
        k.may_overlap()
        for row in k.loop("row", scales.size):
            results = output.address(row), scales.address(row), zeros.address(row)
            quantize_row(k, self.is_asymmetric, source.address(row), source.shape[1], *results)


def quantize_row(k: KernelBuilder, is_asymmetric: bool, *operands: Expr) -> None:
    k.run("mf_quantize_asymmetric" if is_asymmetric else "mf_quantize_symmetric", *operands)


def emit_quantized(
    node: Node, source: GraphValue, rows: int, is_asymmetric: bool
) -> tuple[GraphValue, ...]:
    stored, scales = GraphValue(source.shape, "int8"), GraphValue((rows,), "float32")
    results = stored, scales, GraphValue((rows,), "int32")
    node.emit(QuantizeRows(is_asymmetric=is_asymmetric), [source], results)
    return results


class HybridSums:
    """Stands in for `Sums`. `select` says which row of the quantised input the next sums read."""

    def __init__(self, k: KernelBuilder, clamp: Clamp, scaling: Scaling) -> None:
        self._k, self._clamp, self._scaling = k, clamp, scaling
        self._bias = per_operand(k, BIAS, "bias")
        self._weight_scale = per_operand(k, SCALES, "weight_scales")
        self._scales = k.input(INPUT_SCALES, "input_scales")
        self._zeros = k.input(INPUT_ZEROS, "input_zeros")
        self._weight_sums: Callable[[Expr], Expr] | None = None
        self._scale: Expr = None
        self.zero: Expr = None

    def select(self, row: Expr) -> None:
        self._scale = self._k.let("input_scale", self._scales[row])
        self.zero = self._k.let("input_zero", self._zeros[row])

    def start(self) -> Variable:
        return self._k.variable("sum", 0, "float32" if self._scaling == "each term" else "int32")

    def add(self, total: Variable, element: Expr, weight: Expr, channel: Expr) -> None:
        product = (element - self.zero) * weight
        if self._scaling == "each term":
            product = as_expr(product, "float32") * self._weight_scale(channel) * self._scale
        total.value += product

    def weight_sum(self, channel: Expr) -> Expr:
        if self._weight_sums is None:
            sums = self._k.layer.inputs[WEIGHTS].array.sum(axis=1, dtype=np.int32)
            self._weight_sums = per_channel(self._k, "weight_sums", sums)
        return self._weight_sums(channel)

    def finish(self, total: Variable, channel: Expr) -> Expr:
        bias, own, value = self._bias(channel), self._weight_scale(channel), total.value
        if self._scaling == "sparse":
            zero, weights = as_expr(self.zero, "float32"), self.weight_sum(channel)
            is_uniform = len(self._k.layer.inputs[SCALES].array) == 1
            share = self._scale * own * zero if is_uniform else self._scale * zero * own
            bias = bias - share * as_expr(weights, "float32")
            value = call("int32", "mf_wrapping_add", value, self.zero * weights)
        if self._scaling == "in turn":
            value = as_expr(value, "float32") * own * self._scale
        elif self._scaling != "each term":
            value = as_expr(value, "float32") * (self._scale * own)
        return self._clamp.apply(value + bias)
