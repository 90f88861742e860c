"""Functions that are two straight lines: the RELUs, PRELU, ABS, NEG and SIGN."""

import math

import numpy as np
from ai_edge_litert.schema_py_generated import LeakyReluOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, as_expr, dtype_of, maximum, minimum, select
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.activation import Clamp, output_bounds
from microforge.compiler.operators.elementwise import (
    Elementwise,
    check_broadcast,
    folded,
    map_elements,
    read_unary,
)
from microforge.compiler.operators.fixed_point import Multiplier, wrapping
from microforge.compiler.operators.functions import real
from microforge.compiler.operators.functions.lookup import tabulate
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.rescaling import Rescaling, multiplier_for, ratio, to_output

_TYPES = ("int8", "int16", "float32")
_BOUNDS = {
    "RELU": (0.0, None),
    "RELU6": (0.0, 6.0),
    "RELU_N1_TO_1": (-1.0, 1.0),
    "RELU_0_TO_1": (0.0, 1.0),
}


class Clip(Elementwise):
    is_exact = True

    clamp: Clamp

    def compute(self, k: KernelBuilder, element: Expr) -> Expr:
        return self.clamp.apply(element)


class Rectify(Operation):
    """A leaky ReLU of integers without a zero point. Below 0, its slope is `sign * slope`."""

    result: Rescaling
    slope: Multiplier
    sign: int

    def of(self, value: Expr) -> Expr:
        if (self.slope, self.sign) == (self.result.multiplier, 1):
            return self.result.apply(value)
        below = self.slope.scale(value) * self.sign
        return self.result.place(select(value < 0, below, self.result.multiplier.scale(value)))

    def plain(self, k: KernelBuilder) -> None:
        map_elements(k, self.of)


class Magnitude(Operation):
    """The absolute value of integers without a zero point."""

    result: Rescaling

    def of(self, value: Expr) -> Expr:
        return self.result.apply(maximum(value, -value))

    def plain(self, k: KernelBuilder) -> None:
        map_elements(k, self.of)


class IntegerSign(Elementwise):
    """ABS, NEG or SIGN of int32 or int64 values. The lowest value is its own negation."""

    name: str

    def compute(self, k: KernelBuilder, x: Expr) -> Expr:
        if self.name == "SIGN":
            return minimum(maximum(x, -1), 1)
        negated = wrapping("subtract", as_expr(0, dtype_of(x)), x)
        return negated if self.name == "NEG" else maximum(x, negated)


class Prelu(Elementwise):
    """A float32 PReLU. The second operand holds the slopes for negative values."""

    def compute(self, k: KernelBuilder, x: Expr, slope: Expr) -> Expr:
        return select(x >= 0.0, x, x * slope)


class QuantizedPrelu(Elementwise):
    input_zero: int
    slope_zero: int
    negative: Multiplier
    result: Rescaling

    def compute(self, k: KernelBuilder, element: Expr, slope: Expr) -> Expr:
        x = k.let("x", element - self.input_zero)
        below = self.negative.scale(x * (slope - self.slope_zero))
        return self.result.place(select(x < 0, below, self.result.multiplier.scale(x)))


def convert_relu(node: Node) -> None:
    source, output = read_unary(node, _TYPES)
    if source.dtype != "float32":
        node.check_activations(source, output)
    clamp = output_bounds(output, *_BOUNDS[node.operator.name])
    if (source.scale, source.zero_point) == (output.scale, output.zero_point):
        node.emit(Clip(clamp=clamp), [source])
        return
    if node.operator.name == "RELU6":
        node.follow_litert("ignores its output's scale")
    result = to_output(node, ratio([source], output), clamp)
    _emit(node, Rectify(result=result, slope=result.multiplier, sign=1))


def convert_leaky_relu(node: Node) -> None:
    source, output = read_unary(node, _TYPES)
    alpha = node.options(LeakyReluOptionsT).alpha
    node.check(math.isfinite(alpha), "its slope is not a number")
    if source.dtype == "float32":
        node.emit(Prelu(), [source, np.array(alpha, np.float32)])
        return
    node.check_activations(source, output)
    operation = Rectify(
        result=to_output(node, ratio([source], output)),
        slope=multiplier_for(node, float(source.scale) * abs(alpha) / float(output.scale)),
        sign=-1 if alpha < 0 else 1,
    )
    _emit(node, operation)


def convert_prelu(node: Node) -> None:
    source, slopes, output = node.input(0), node.input(1), node.output
    is_float = node.common_type([source, output], _TYPES) == "float32"
    node.common_type([slopes], ["float32" if is_float else "int8"])
    check_broadcast(node, [source, slopes])
    if is_float:
        node.emit(Prelu(), [source, slopes])
        return
    node.check_activations(source, slopes, output)
    operation = QuantizedPrelu(
        input_zero=source.zero_point,
        slope_zero=slopes.zero_point,
        negative=multiplier_for(node, ratio([source, slopes], output)),
        result=to_output(node, ratio([source], output)),
    )
    node.emit(operation, [source, slopes])


def convert_sign(node: Node) -> None:
    """SIGN, and the NEG or ABS of plain numbers."""
    source, _ = read_unary(node, ["int32", "int64", "float32"])
    name = node.operator.name
    if source.dtype == "float32":
        real.convert(node)
    elif not folded(node, {"ABS": np.abs, "NEG": np.negative, "SIGN": np.sign}[name], count=1):
        node.emit(IntegerSign(name=name), [source])


def convert_abs(node: Node) -> None:
    source, output = read_unary(node, (*_TYPES, "int32"))
    if source.dtype in ("int32", "float32"):
        convert_sign(node)
    elif source.dtype == "int16" and not source.is_quantized:
        # Nothing is clamped, so the lowest value stays what it is.
        unchanged = Rescaling(multiplier=Multiplier.nearest(1), zero=0, clamp=Clamp())
        _emit(node, Magnitude(result=unchanged))
    else:
        node.check_activations(source, output)
        _emit(node, Magnitude(result=to_output(node, ratio([source], output))))


def _emit(node: Node, operation: Rectify | Magnitude) -> None:
    if node.output.dtype == "int8":
        tabulate(node, operation.of)
    else:
        node.emit(operation, [node.input()])
