"""SOFTMAX of int16 values, which interpolates in tables of exp(x) and 1 / (1 + x)."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import call, clamp, minimum
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.elementwise import read_unary
from microforge.compiler.operators.fixed_point import Multiplier
from microforge.compiler.operators.functions.real_values import FUNCTIONS, Values
from microforge.compiler.operators.functions.wide_functions import samples_of
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.reductions.rows import row_maximum, rows_of
from microforge.compiler.operators.rescaling import multiplier_for, plus

_LOW, _HIGH = -(2**15), 2**15 - 1
_STEPS = _HIGH - _LOW
# The table of exponentials covers distances up to this.
_REACH = 10


class SoftmaxInt16(Operation):
    step: Multiplier

    def plain(self, k: KernelBuilder) -> None:
        source, output = rows_of(k)
        powers, inverses = k.input(1, "exponentials").address(), k.input(2, "inverses").address()
        rows, depth = source.shape
        for row in k.loop("row", rows):
            largest, total = row_maximum(k, source, row), k.variable("sum", 0)
            for i in k.loop("i", depth):
                place = clamp(plus(self.step.scale(source[row, i] - largest), _HIGH), _LOW, _HIGH)
                output[row, i] = call("int32", "mf_interpolate", place, powers)
                total.value += output[row, i]
            # The sum is (1 + fraction) * 2**bits, and the table wants the fraction as an int16.
            zeros = k.let("zeros", call("int32", "mf_leading_zeros", total.value))
            normal = call("int32", "mf_rounding_shift", total.value << (zeros - 1), 14)
            fraction = minimum(normal - 2**16 + _LOW, _HIGH)
            inverse = k.let("inverse", call("int32", "mf_interpolate", fraction, inverses))
            for i in k.loop("i", depth):
                share = call("int32", "mf_rounding_shift", output[row, i] * inverse, 31 - zeros)
                output[row, i] = minimum(share, _HIGH)


def convert(node: Node, beta: float) -> None:
    source, output = read_unary(node, ["int16"])
    node.check_activations(source, output)
    node.check(math.isclose(output.scale, 2**-15, rel_tol=1e-3), "its output does not span 0 to 1")
    node.check(beta > 0, "its beta is not positive")
    advice = "make the last axis shorter"
    node.require(source.shape[-1] <= 2**16, "its rows are too long for an int32 sum", advice)
    step = multiplier_for(node, float(source.scale) * beta / (_REACH / _STEPS))
    exponentials = _table(FUNCTIONS["EXP"], _REACH, _HIGH)
    inverses = _table(lambda x: 1 / (1 + x), 1, _LOW)
    node.emit(SoftmaxInt16(step=step), [source, exponentials, inverses])


def _table(function: Callable[[Values], Values], span: int, zero: int) -> NDArray[np.int16]:
    """Results in steps of 2**-15."""
    return samples_of(function, np.float32(span) / _STEPS, np.float32(2) / _STEPS, zero)
