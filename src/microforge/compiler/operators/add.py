"""ADD and SUB. The quantised form follows TFLite's reference/add.h."""

from typing import Self

import numpy as np
from ai_edge_litert.schema_py_generated import AddOptionsT, SubOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr
from microforge.compiler.ir.operation import Attributes
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.activation import Clamp, fused_activation
from microforge.compiler.operators.elementwise import Elementwise, folded, read_binary
from microforge.compiler.operators.fixed_point import Multiplier, wrapping
from microforge.compiler.operators.node import Node

# The fraction bits that an operand gains before it is scaled.
_HEADROOM = {"int8": 20, "int16": 15}


class Scaling(Attributes):
    """Takes a quantised operand to the scale that it shares with another."""

    zero: int
    multiplier: Multiplier

    @classmethod
    def of(cls, tensor: FileTensor, common_scale: float = 1) -> Self:
        multiplier = Multiplier.nearest(float(tensor.scale) / common_scale)
        return cls(zero=tensor.zero_point, multiplier=multiplier)

    def apply(self, element: Expr, fraction_bits: int) -> Expr:
        return self.multiplier.scale((element - self.zero) * (1 << fraction_bits))


class QuantizedAdd(Elementwise):
    """Both operands go to a common, finer scale; their sum goes to the output's."""

    subtract: bool
    headroom: int
    left: Scaling
    right: Scaling
    result: Scaling
    clamp: Clamp

    def compute(self, k: KernelBuilder, a: Expr, b: Expr) -> Expr:
        left = k.let("left", self.left.apply(a, self.headroom))
        right = k.let("right", self.right.apply(b, self.headroom))
        total = left - right if self.subtract else left + right
        return self.clamp.apply(self.result.multiplier.scale(total) + self.result.zero)


class Add(Elementwise):
    subtract: bool
    clamp: Clamp

    def compute(self, k: KernelBuilder, a: Expr, b: Expr) -> Expr:
        if k.layer.outputs[0].dtype == "float32":
            return self.clamp.apply(a - b if self.subtract else a + b)
        return self.clamp.apply(wrapping("subtract" if self.subtract else "add", a, b))


def convert(node: Node) -> None:
    subtract = node.operator.name == "SUB"
    activation = node.options(SubOptionsT if subtract else AddOptionsT).fusedActivationFunction
    left, right, output = read_binary(node, ["int8", "int16", "int32", "int64", "float32"])
    dtype = output.dtype
    if dtype not in _HEADROOM:
        clamp = fused_activation(node, activation)
        if dtype == "int32" and activation and not subtract:
            node.follow_litert("ignores its activation")
        if not folded(node, np.subtract if subtract else np.add, clamp):
            node.emit(Add(subtract=subtract, clamp=clamp), [left, right])
        return

    node.check_activations(left, right, output)
    common_scale = 2 * float(max(left.scale, right.scale))
    to_output = common_scale / (2 ** _HEADROOM[dtype] * float(output.scale))
    node.check(to_output < 1, "its output scale is far too small")
    operation = QuantizedAdd(
        subtract=subtract,
        headroom=_HEADROOM[dtype],
        left=Scaling.of(left, common_scale),
        right=Scaling.of(right, common_scale),
        result=Scaling(zero=output.zero_point, multiplier=Multiplier.nearest(to_output)),
        clamp=fused_activation(node, activation),
    )
    node.emit(operation, [left, right])
