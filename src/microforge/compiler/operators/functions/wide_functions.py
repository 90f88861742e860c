"""EXP, GELU, LOG, RSQRT and SQRT of int16 values. TFLite Micro has only RSQRT."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, as_expr, call, maximum, select
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.activation import type_range
from microforge.compiler.operators.elementwise import Elementwise, map_elements
from microforge.compiler.operators.fixed_point import Multiplier, rescale
from microforge.compiler.operators.functions.real import function_name
from microforge.compiler.operators.functions.real_values import FUNCTIONS, Values, rounded
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.rescaling import multiplier_for

NAMES = ("EXP", "GELU", "LOG", "RSQRT", "SQRT")

_LOW, _HIGH = -(2**15), 2**15 - 1
_SEGMENTS = 512
_ROOT_FRACTION_BITS = 20


class Interpolate(Operation):
    """The second operand is from `samples_of`."""

    def plain(self, k: KernelBuilder) -> None:
        samples = k.input(1, "samples").address()
        map_elements(k, lambda element: call("int32", "mf_interpolate", element, samples))


class InverseRoot(Elementwise):
    """TFLite Micro stops at a negative input. We treat it like 0, which saturates."""

    to_output: Multiplier

    def compute(self, k: KernelBuilder, element: Expr) -> Expr:
        shift = call("int32", "mf_inverse_root_shift", element) + _ROOT_FRACTION_BITS
        fine = k.let("fine", rescale(1, call("int32", "mf_inverse_root", element), shift))
        return select(element > 0, type_range("int16").apply(self.to_output.scale(fine)), _HIGH)


class TruncatedRoot(Elementwise):
    """LiteRT stops at a negative input. We treat it like 0."""

    input_scale: float
    output_scale: float

    def compute(self, k: KernelBuilder, element: Expr) -> Expr:
        root = call("float32", "sqrtf", as_expr(maximum(element, 0), "float32") * self.input_scale)
        steps = call("int32", "mf_truncate_to_int32", root / self.output_scale)
        return type_range("int16").apply(steps)


def convert(node: Node) -> None:
    source, output, name = node.input(), node.output, function_name(node)
    node.check_activations(source, output)
    if name == "SQRT":
        scales = {"input_scale": float(source.scale), "output_scale": float(output.scale)}
        node.emit(TruncatedRoot(**scales), [source])
        return
    if name == "RSQRT" and node.conversion.reference != "litert":
        factor = 1 / (math.sqrt(source.scale) * float(output.scale))
        significand, shift = multiplier_for(node, factor)
        to_output = Multiplier(significand, shift - _ROOT_FRACTION_BITS)
        node.check(to_output.shift >= -31, "its output scale is far too large")
        node.emit(InverseRoot(to_output=to_output), [source])
        return

    def function(x: Values) -> Values:
        if name not in ("LOG", "RSQRT"):
            return FUNCTIONS[name](x)
        return np.where(
            x > 0, FUNCTIONS[name](x), output.scale * (_LOW if name == "LOG" else _HIGH)
        )

    with np.errstate(all="ignore"):
        if not np.isfinite(2 * function(np.array([source.scale * _HIGH])) / output.scale).all():
            node.doubt_reference("overflows for its largest inputs")
        node.emit(Interpolate(), [source, samples_of(function, source.scale, output.scale)])


def samples_of(
    function: Callable[[Values], Values], scale: np.float32, output_scale: np.float32, zero: int = 0
) -> NDArray[np.int16]:
    """For `mf_interpolate`. Each is moved to halve the error in the middle of its segment.

    This follows TFLite's LUTPopulateInt16, in which every step rounds to float32.
    """
    first, last = scale * (_LOW - zero), scale * (_HIGH - zero)
    width = (last - first) / _SEGMENTS
    gain = 2**16 / (output_scale * _HIGH - output_scale * _LOW)
    places = first + np.arange(_SEGMENTS + 1, dtype=np.float32) * width
    values = function(places) * gain
    samples = rounded(values[:-1])
    error = rounded((values[1:] + samples) / 2) - rounded(function(places[:-1] + width / 2) * gain)
    moved = samples - np.where(np.isfinite(error), rounded(error / 2), 0)
    table = np.append(moved, rounded(function(np.array([last])) * gain))
    return np.array(np.nan_to_num(table).clip(_LOW, _HIGH), np.int16)
