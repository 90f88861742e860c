"""DIV, FLOOR_DIV and FLOOR_MOD. An integer that is divided by zero saturates."""

import numpy as np
from ai_edge_litert.schema_py_generated import DivOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, call
from microforge.compiler.operators.activation import Clamp, fused_activation
from microforge.compiler.operators.elementwise import Elementwise, folded, read_binary
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.rescaling import Rescaling, ratio, to_output

_LARGEST_FLOAT = float(np.finfo(np.float32).max)
# An 8-bit numerator is shifted left by this much or more, which the multiplier must not undo.
_LEAST_HEADROOM = 23
# Below this, both interpreters shift small quotients by 32 bits or more, which C leaves undefined.
_SAFE_SHIFT = 7


class QuantizedDivide(Elementwise):
    left_zero: int
    right_zero: int
    result: Rescaling

    def compute(self, k: KernelBuilder, a: Expr, b: Expr) -> Expr:
        operands = a - self.left_zero, b - self.right_zero, *self.result.multiplier
        is_wide = k.layer.outputs[0].dtype == "int16"
        helper = "mf_scaled_quotient_int16" if is_wide else "mf_scaled_quotient"
        return self.result.place(call("int32", helper, *operands))


class Divide(Elementwise):
    clamp: Clamp

    def compute(self, k: KernelBuilder, a: Expr, b: Expr) -> Expr:
        is_float = k.layer.outputs[0].dtype == "float32"
        return self.clamp.apply(a / b if is_float else call("int32", "mf_quotient", a, b))


class FloorDivide(Elementwise):
    is_remainder: bool

    def compute(self, k: KernelBuilder, a: Expr, b: Expr) -> Expr:
        helper = "mf_floor_remainder" if self.is_remainder else "mf_floor_quotient"
        dtype = k.layer.outputs[0].dtype
        return call(dtype, helper if dtype == "float32" else f"{helper}_{dtype}", a, b)


def convert_divide(node: Node) -> None:
    left, right, output = read_binary(node, ["int8", "int16", "int32", "float32"])
    clamp = fused_activation(node, node.options(DivOptionsT).fusedActivationFunction)
    if output.dtype in ("int8", "int16"):
        node.check_activations(left, right, output)
        result = to_output(node, ratio([left], right, output), clamp)
        fits = output.dtype == "int16" or result.multiplier.shift <= _LEAST_HEADROOM
        node.check(fits, "its output scale is far too small")
        if result.multiplier.shift < _SAFE_SHIFT:
            node.doubt_reference("gives wrong results for numerators near 0")
        zeros = {"left_zero": left.zero_point, "right_zero": right.zero_point}
        node.emit(QuantizedDivide(result=result, **zeros), [left, right])
    elif not folded(node, lambda a, b: (a - np.fmod(a, b)) // b, clamp):
        # TFLite Micro clamps an infinite quotient.
        low = -_LARGEST_FLOAT if clamp.low is None else clamp.low
        high = _LARGEST_FLOAT if clamp.high is None else clamp.high
        node.emit(Divide(clamp=Clamp(low=low, high=high)), [left, right])


def convert_floored(node: Node) -> None:
    is_remainder = node.operator.name == "FLOOR_MOD"
    left, right, _ = read_binary(node, ["int32", "int64", "float32"])
    if not folded(node, np.mod if is_remainder else np.floor_divide):
        node.emit(FloorDivide(is_remainder=is_remainder), [left, right])
