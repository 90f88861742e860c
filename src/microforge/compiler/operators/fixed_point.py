"""TFLite Micro's fixed-point arithmetic, for use at compile time. `c/fixed_point.h` is its twin.

A number in format Qn is an int32 with n integer bits: it stands for `raw / 2**(31 - n)`.

The algorithms and their constants are published ones, since results must agree to the bit.
`high_product`, `rounding_shift`, `exp_of_negative`, `logistic` and `tanh` follow gemmlowp
(github.com/google/gemmlowp, fixedpoint/fixedpoint.h). `Multiplier` and `inverse_root` follow
TFLite's QuantizeMultiplier, MultiplyByQuantizedMultiplier and GetInvSqrtQuantizedMultiplierExp
(github.com/tensorflow/tflite-micro, tensorflow/lite/kernels/internal/).
"""

import math
from typing import NamedTuple

from microforge.compiler.ir.expr import Expr, call, dtype_of, is_static

INT32_MAX = 2**31 - 1


class Multiplier(NamedTuple):
    """The real number `significand / 2**31 * 2**shift`."""

    significand: int
    shift: int

    @classmethod
    def nearest(cls, real: float) -> "Multiplier":
        fraction, shift = math.frexp(real)
        significand = round_half_away(fraction * 2**31)
        if significand == 2**31:
            significand, shift = 2**30, shift + 1
        return cls(significand, shift) if shift >= -31 else cls(0, 0)

    def times(self, value: int) -> int:
        """`value` times this number, computed now."""
        raised = wrap(value << max(self.shift, 0))
        return rounding_shift(high_product(raised, self.significand), max(-self.shift, 0))

    def scale(self, value: Expr) -> Expr:
        """`value` times this number, computed on the device unless it is known now."""
        if is_static(value):
            return self.times(value)
        return rescale(value, self.significand, self.shift)


def rescale(value: Expr, significand: Expr, shift: Expr) -> Expr:
    helper = "mf_rescale_wide" if dtype_of(value) == "int64" else "mf_rescale"
    return call("int32", helper, value, significand, shift)


def rescale_once(value: Expr, significand: Expr, shift: Expr) -> Expr:
    return call("int32", "mf_rescale_once", value, significand, shift)


def wrapping(step: str, a: Expr, b: Expr) -> Expr:
    """An int32 or int64 "add", "subtract" or "multiply" that may wrap."""
    dtype = dtype_of(a)
    return call(dtype, f"mf_wrapping_{step}{'_int64' * (dtype == 'int64')}", a, b)


def round_half_away(real: float) -> int:
    """C's `round`."""
    fraction, whole = math.modf(real)
    return int(whole) + (fraction >= 0.5) - (fraction <= -0.5)


def wrap(value: int) -> int:
    return (value + 2**31) % 2**32 - 2**31


def saturate(value: int, bits: int = 32) -> int:
    return max(-(1 << bits - 1), min(value, (1 << bits - 1) - 1))


def high_product(a: int, b: int) -> int:
    """`a * b / 2**31`, with ties rounded up."""
    return min((a * b + 2**30) >> 31, INT32_MAX)


def rounding_shift(value: int, bits: int) -> int:
    """`value / 2**bits`, with ties rounded away from zero."""
    return (value + (1 << (bits - 1)) - (value < 0)) >> bits if bits else value


def exp_of_negative(value: int, integer_bits: int) -> int:
    """`exp(value)` in Q0, for a `value <= 0` with `integer_bits`, as gemmlowp rounds it.

    The value is a part in [-1/4, 0), less a sum of powers of two. A Taylor series covers the
    part, and each power multiplies the result by a constant.
    """
    if value == 0:
        return INT32_MAX
    fraction_bits = 31 - integer_bits
    quarter = 1 << (fraction_bits - 2)
    part = (value & (quarter - 1)) - quarter
    powers = part - value
    result = _exp_near_zero(part << integer_bits)
    for exponent in range(-2, min(integer_bits, 5)):
        if powers >> (fraction_bits + exponent) & 1:
            result = high_product(result, _q0(math.exp(-(2.0**exponent))))
    return 0 if integer_bits > 5 and value < -(32 << fraction_bits) else result


def logistic(value: int) -> int:
    """The logistic function of a Q4 number, in Q0."""
    if value == 0:
        return _q0(1 / 2)
    upper = saturate(2 * _two_over_one_plus(exp_of_negative(-abs(value), 4)))
    return upper if value > 0 else INT32_MAX - upper


def tanh(value: int) -> int:
    """`2 / (1 + exp(-2x)) - 1` for x in Q4, in Q0. Reading x as Q5 doubles it."""
    if value == 0:
        return 0
    upper = saturate(4 * (_two_over_one_plus(exp_of_negative(-abs(value), 5)) - 2**29))
    return upper if value > 0 else -upper


def inverse_root(value: int) -> Multiplier:
    """`1 / sqrt(value)` for `0 < value < 2**29`. `mf_inverse_root` explains the steps."""
    if value == 1:
        return Multiplier(INT32_MAX, 0)
    pairs = (29 - value.bit_length()) // 2
    half = rounding_shift((value << 2 * pairs) >> 1, 1)
    guess = 2**28
    for _ in range(5):
        cube = saturate(64 * high_product(high_product(guess, guess), guess))
        guess = saturate(8 * (high_product(3 * 2**27, guess) - high_product(half, cube)))
    root = high_product(guess, _q0(math.sqrt(1 / 2)))
    return Multiplier(root << max(pairs - 11, 0), min(pairs - 11, 0))


def _two_over_one_plus(value: int) -> int:
    """From Q0 to Q2, by the steps of `mf_reciprocal_of_one_plus`."""
    half = (value + 2**31) >> 1
    guess = round(48 / 17 * 2**29) + high_product(half, round(-32 / 17 * 2**29))
    for _ in range(3):
        guess += 4 * high_product(guess, 2**29 - high_product(half, guess))
    return guess


def _exp_near_zero(value: int) -> int:
    """`exp(-1/8) * (1 + x + x**2/2 + x**3/6 + x**4/24)` for `x = value + 1/8`, all in Q0."""
    x = value + _q0(1 / 8)
    square = high_product(x, x)
    cube, fourth = high_product(square, x), high_product(square, square)
    higher = high_product(rounding_shift(fourth, 2) + cube, _q0(1 / 3))
    centre = _q0(math.exp(-1 / 8))
    return centre + high_product(centre, x + rounding_shift(higher + square, 1))


def _q0(real: float) -> int:
    return round(real * 2**31)
