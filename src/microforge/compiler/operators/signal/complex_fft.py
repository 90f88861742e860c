"""A complex FFT of mixed radix, by decimation in time.

In fixed point every stage rounds. So the radices, their order, the twiddle factors and the places
at which a butterfly multiplies are those of KISS FFT, on which TFLite Micro's transforms rest.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.builder import View
from microforge.compiler.ir.expr import Expr
from microforge.compiler.operators.signal.complex_numbers import Complex, ComplexArithmetic

# Fewer butterflies do not repay a loop of their own.
_FEWEST_SKIPPED = 8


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

    def write(self, samples: View, data: View) -> None:
        """Transforms pairs of samples, and zeros behind them, which so need no padded copy."""
        span, *later = radices(self.points)
        self.first_stage(samples, data, span)
        for radix in later:
            self.stage(data, radix, span)
            span *= radix

    def digit_reversed(self) -> NDArray[Any]:
        """For each butterfly of the first stage, its number with the digits reversed."""
        first, *later = radices(self.points)
        return np.arange(self.points // first).reshape(later[::-1]).T.ravel()

    def places(self, dtype: str | None = None) -> View:
        places = self.digit_reversed()
        stored = places.astype(dtype or np.min_scalar_type(places.size - 1))
        return self.numbers.k.constant("places", stored)

    def first_stage(self, samples: View, data: View, radix: int) -> None:
        """Reads the samples in order, and scatters its results. The other stages work in place."""
        k, z = self.numbers.k, self.numbers
        groups, places = self.points // radix, self.places()
        twiddles = None if z.has_exact_one else self._twiddles(radix, 1)
        # Between these, the same legs are padding.
        cuts = {0, samples.size // 2 % groups, (samples.size + 1) // 2 % groups, groups}
        for start, end in pairwise(sorted(cuts)):
            for group in k.loop("group", end - start, start):
                address = data.address(2 * radix * places[group])
                place = k.pointer("place", address, self.dtype, data.shape)
                legs = []
                for offset in range(0, self.points, groups):
                    parts = samples.size - 2 * (start + offset)
                    if parts == 1:
                        legs.append(z.load_real(samples, samples.size - 1))
                    else:
                        legs.append(z.load(samples, group + offset) if parts > 0 else z.zero())
                factors = self._factors(twiddles, radix, 0)
                for leg, value in enumerate(self._butterfly(legs, factors)):
                    z.store(place, leg, value)

    def stage(self, data: View, radix: int, span: int) -> None:
        """Joins each `radix` transforms of `span` points into one."""
        k, z = self.numbers.k, self.numbers
        twiddles, groups = self._twiddles(radix, span), self.points // (radix * span)

        def join(first: Expr, factors: Iterable[Complex]) -> None:
            place = k.pointer("place", data.address(2 * first), self.dtype, data.shape)
            legs = [z.load(place, leg * span) for leg in range(radix)]
            for leg, value in enumerate(self._butterfly(legs, factors)):
                z.store(place, leg * span, value)

        if not z.holds_twiddles or groups == 1:
            for group, i in k.grid(group=groups, i=span):
                join(group * radix * span + i, self._factors(twiddles, radix, i))
            return
        # A group's first butterfly multiplies by 1.
        skipped = int(z.has_exact_one and groups >= _FEWEST_SKIPPED)
        for group in k.loop("group", groups * skipped):
            join(group * radix * span, ())
        for i in k.loop("i", span - skipped, skipped):
            factors = list(self._factors(twiddles, radix, i))
            for group in k.loop("group", groups):
                join(group * radix * span + i, factors)

    def _factors(self, twiddles: View | None, radix: int, i: Expr) -> Iterator[Complex]:
        """Those of butterfly i. Each is loaded only when it is asked for."""
        if twiddles is not None:
            z, address = self.numbers, twiddles.address(2 * (radix - 1) * i)
            own = z.k.pointer("factors", address, self.dtype, twiddles.shape)
            yield from (z.load(own, leg) for leg in range(radix - 1))

    def _twiddles(self, radix: int, span: int) -> View:
        return self.numbers.k.constant("twiddles", self.twiddle_table(radix, span))

    def twiddle_table(self, radix: int, span: int) -> NDArray[Any]:
        """A stage has its own, in the order of their use. Together they are one circle's worth."""
        stride = self.points // (radix * span)
        powers = (leg * i * stride for i in range(span) for leg in range(1, radix))
        return self._roots(powers)

    def _roots(self, powers: Iterable[int]) -> NDArray[Any]:
        turn = (2 if self.is_inverse else -2) * math.pi
        return unit_circle((turn * power / self.points for power in powers), self.dtype)

    def _butterfly(self, legs: list[Complex], factors: Iterable[Complex]) -> Sequence[Complex]:
        z, radix = self.numbers, len(legs)
        legs = [z.shrink(leg, radix) for leg in legs]
        for leg, factor in enumerate(factors, 1):
            legs[leg] = z.multiply(legs[leg], factor)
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
