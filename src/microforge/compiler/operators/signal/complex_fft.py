"""A complex FFT of mixed radix, by decimation in time.

In fixed point every stage rounds. So the radices, their order, the twiddle factors and the places
at which a butterfly multiplies are those of KISS FFT, on which TFLite Micro's transforms rest.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.builder import View
from microforge.compiler.ir.expr import Expr
from microforge.compiler.operators.signal.complex_numbers import Complex, ComplexArithmetic

# Gives the input at `first + offset`. `first` is below `count`, and only it is unknown yet.
PointLoader = Callable[[Expr, int, int], Complex]


def radices(points: int) -> list[int]:
    """Of the stages, in the order in which they run. Empty if `points` has a prime over 5."""
    found = []
    for radix in 4, 2, 3, 5:
        while points % radix == 0:
            found.append(radix)
            points //= radix
    return found[::-1] if points == 1 else []


def unit_circle(angles: Iterable[float], dtype: str) -> NDArray[Any]:
    """The cosine and sine of each angle, in turn."""
    # Not NumPy's, whose last bit depends on the processor, and decides how 1/2 is rounded.
    parts = np.array([part(angle) for angle in angles for part in (math.cos, math.sin)])
    return (parts if dtype == "float32" else np.floor(0.5 + np.iinfo(dtype).max * parts)).astype(
        dtype
    )


@dataclass(frozen=True)
class ComplexFft:
    numbers: ComplexArithmetic
    points: int
    dtype: str
    is_inverse: bool

    def write(self, load: PointLoader, data: View) -> None:
        """The first stage gathers the input in digit-reversed order. The others work in place."""
        k, z = self.numbers.k, self.numbers
        first, *later = radices(self.points)
        groups = self.points // first
        starts = np.arange(groups).reshape(later).T.ravel()
        order = k.constant("order", starts.astype(np.min_scalar_type(groups - 1)))
        twiddles = None if z.has_exact_one else self._twiddles(first, 1)
        for group in k.loop("group", groups):
            start = k.let("start", order[group])
            legs = [load(start, leg * groups, groups) for leg in range(first)]
            place = k.pointer("place", data.address(2 * first * group), self.dtype, data.shape)
            for leg, value in enumerate(self._butterfly(legs, twiddles, 0)):
                z.store(place, leg, value)
        span = first
        for radix in later:
            self._stage(data, radix, span)
            span *= radix

    def _stage(self, data: View, radix: int, span: int) -> None:
        """Joins each `radix` transforms of `span` points into one."""
        k, z = self.numbers.k, self.numbers
        twiddles = self._twiddles(radix, span)
        for group, i in k.grid(group=self.points // (radix * span), i=span):
            address = data.address(2 * (group * radix * span + i))
            place = k.pointer("place", address, self.dtype, data.shape)
            legs = [z.load(place, leg * span) for leg in range(radix)]
            for leg, value in enumerate(self._butterfly(legs, twiddles, i)):
                z.store(place, leg * span, value)

    def _twiddles(self, radix: int, span: int) -> View:
        """A stage has its own, in the order of their use. Together they are one circle's worth."""
        stride = self.points // (radix * span)
        powers = (leg * i * stride for i in range(span) for leg in range(1, radix))
        return self.numbers.k.constant("twiddles", self._roots(powers))

    def _roots(self, powers: Iterable[int]) -> NDArray[Any]:
        turn = (2 if self.is_inverse else -2) * math.pi
        return unit_circle((turn * power / self.points for power in powers), self.dtype)

    def _butterfly(self, legs: list[Complex], twiddles: View | None, i: Expr) -> Sequence[Complex]:
        z, radix = self.numbers, len(legs)
        legs = [z.shrink(leg, radix) for leg in legs]
        if twiddles is not None:
            address = twiddles.address(2 * (radix - 1) * i)
            own = z.k.pointer("factors", address, self.dtype, twiddles.shape)
            legs[1:] = [z.multiply(leg, z.load(own, n)) for n, leg in enumerate(legs[1:])]
        return {2: self._two, 3: self._three, 4: self._four, 5: self._five}[radix](legs)

    def _two(self, legs: list[Complex]) -> Sequence[Complex]:
        return self.numbers.add(*legs), self.numbers.subtract(*legs)

    def _three(self, legs: list[Complex]) -> Sequence[Complex]:
        z, (a, b, c) = self.numbers, legs
        _, sine = self._roots([self.points // 3]).tolist()
        both = z.add(b, c)
        even, odd = z.subtract(a, z.mean(both, z.zero())), z.scale(z.subtract(b, c), sine)
        return z.add(a, both), z.add_turned(even, odd), z.subtract_turned(even, odd)

    def _four(self, legs: list[Complex]) -> Sequence[Complex]:
        z, (a, b, c, d) = self.numbers, legs
        even_sum, even_gap = z.add(a, c), z.subtract(a, c)
        odd_sum, odd_gap = z.add(b, d), z.subtract(b, d)
        turned = z.subtract_turned(even_gap, odd_gap), z.add_turned(even_gap, odd_gap)
        second, fourth = turned[::-1] if self.is_inverse else turned
        return z.add(even_sum, odd_sum), second, z.subtract(even_sum, odd_sum), fourth

    def _five(self, legs: list[Complex]) -> Sequence[Complex]:
        """Legs 1 and 4, and 2 and 3, have conjugate factors: cosines weigh sums, and sines gaps."""
        z, (a, b, c, d, e) = self.numbers, legs
        fifth = self.points // 5
        cosine_1, sine_1, cosine_2, sine_2 = self._roots([fifth, 2 * fifth]).tolist()
        outer_sum, inner_sum = z.add(b, e), z.add(c, d)
        outer_gap, inner_gap = z.subtract(b, e), z.subtract(c, d)
        even_1 = z.add(z.add(a, z.scale(outer_sum, cosine_1)), z.scale(inner_sum, cosine_2))
        even_2 = z.add(z.add(a, z.scale(outer_sum, cosine_2)), z.scale(inner_sum, cosine_1))
        odd_1 = z.add(z.scale(outer_gap, sine_1), z.scale(inner_gap, sine_2))
        odd_2 = z.subtract(z.scale(outer_gap, sine_2), z.scale(inner_gap, sine_1))
        return (
            z.add(a, z.add(outer_sum, inner_sum)),
            z.add_turned(even_1, odd_1),
            z.add_turned(even_2, odd_2),
            z.subtract_turned(even_2, odd_2),
            z.subtract_turned(even_1, odd_1),
        )
