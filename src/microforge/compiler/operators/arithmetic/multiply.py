"""MUL and SQUARED_DIFFERENCE."""

import numpy as np
from ai_edge_litert.schema_py_generated import MulOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, call, dtype_of
from microforge.compiler.operators.activation import Clamp, fused_activation
from microforge.compiler.operators.add import Scaling
from microforge.compiler.operators.elementwise import Elementwise, folded, read_binary
from microforge.compiler.operators.fixed_point import wrapping
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.rescaling import Rescaling, ratio, to_output

# The fraction bits that an operand of a squared difference gains before it is scaled.
_HEADROOM = {"int8": 7, "int16": 0}


class QuantizedMultiply(Elementwise):
    left_zero: int
    right_zero: int
    result: Rescaling

    def compute(self, k: KernelBuilder, a: Expr, b: Expr) -> Expr:
        return self.result.apply((a - self.left_zero) * (b - self.right_zero))


class Multiply(Elementwise):
    clamp: Clamp

    def compute(self, k: KernelBuilder, a: Expr, b: Expr) -> Expr:
        return self.clamp.apply(_product(a, b))


class QuantizedSquaredDifference(Elementwise):
    headroom: int
    left: Scaling
    right: Scaling
    result: Rescaling

    def compute(self, k: KernelBuilder, a: Expr, b: Expr) -> Expr:
        a, b = self.left.apply(a, self.headroom), self.right.apply(b, self.headroom)
        difference = k.let("difference", a - b)
        return self.result.apply(_product(difference, difference))


class SquaredDifference(Elementwise):
    def compute(self, k: KernelBuilder, a: Expr, b: Expr) -> Expr:
        exact = a - b if dtype_of(a) == "float32" else call("int32", "mf_wrapping_subtract", a, b)
        difference = k.let("difference", exact)
        return _product(difference, difference)


def convert_multiply(node: Node) -> None:
    left, right, output = read_binary(node, ["int8", "int16", "int32", "int64", "float32"])
    clamp = fused_activation(node, node.options(MulOptionsT).fusedActivationFunction)
    if output.dtype in ("int8", "int16"):
        node.check_activations(left, right, output)
        factor = ratio([left, right], output)
        zeros = {"left_zero": left.zero_point, "right_zero": right.zero_point}
        node.emit(QuantizedMultiply(result=to_output(node, factor, clamp), **zeros), [left, right])
    elif not folded(node, np.multiply, clamp):
        node.emit(Multiply(clamp=clamp), [left, right])


def convert_squared_difference(node: Node) -> None:
    left, right, output = read_binary(node, ["int8", "int16", "int32", "float32"])
    if output.dtype not in _HEADROOM:
        node.emit(SquaredDifference(), [left, right])
        return
    node.check_activations(left, right, output)
    headroom, common = _HEADROOM[output.dtype], 2 * float(max(left.scale, right.scale))
    operation = QuantizedSquaredDifference(
        headroom=headroom,
        left=Scaling.of(left, common),
        right=Scaling.of(right, common),
        result=to_output(node, common**2 / (4**headroom * float(output.scale))),
    )
    node.emit(operation, [left, right])


def _product(a: Expr, b: Expr) -> Expr:
    return a * b if dtype_of(a) == "float32" else wrapping("multiply", a, b)
