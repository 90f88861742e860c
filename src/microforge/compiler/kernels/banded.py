"""A float32 dense layer in which each unit weighs only a band of its input, as a filter bank does.

The products outside the band are zeros, which change no sum. The others keep the plain kernel's
order, so the results are the same to the bit.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, all_of, call
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.dense import Dense
from microforge.compiler.operators.movement.take import narrowed
from microforge.compiler.operators.weighted import WEIGHTS, Sums

_LARGEST_FLOAT = float(np.finfo(np.float32).max)
# Of the weights. With more, the kernels that share each load among units are as quick.
_LARGEST_SHARE = 1 / 3


@dataclass(frozen=True)
class BandedDense(Strategy):
    layer: Layer
    operation: Dense
    # Each unit's, widened to a multiple of `taps`.
    bands: tuple[range, ...]
    # The products in one round of the inner loop.
    taps: int

    @property
    def name(self) -> str:
        return f"float bands by {self.taps}"

    def cycles(self) -> float:
        products, units = sum(map(len, self.bands)), len(self.bands)
        row = products * (6 + 4 / self.taps) + 20 * units + 8 * len(self._unread())
        return row * self.layer.outputs[0].size / units

    def write(self, k: KernelBuilder, band: int | None) -> None:
        matrix, sums = self.layer.inputs[WEIGHTS].array, Sums(k, self.operation.accumulation)
        units, depth = matrix.shape
        source, output = k.input().reshape(-1, depth), k.output().reshape(-1, units)
        kept = [row[each] for row, each in zip(matrix, self.bands, strict=True)]
        weights = k.constant("weights", np.concatenate(kept))
        layout = [(each.start, len(each) // self.taps) for each in self.bands]
        bands = k.constant("bands", narrowed(np.array(layout)))
        unread = (
            k.constant("unread", narrowed(np.array(rest))) if (rest := self._unread()) else None
        )
        for row in k.loop("row", output.shape[0]):
            vector = k.pointer("vector", source.address(row), "float32", (depth,))
            # Every input reaches this sum, which is then finite only if they all are.
            checksum, used = k.variable("checksum", 0.0), k.variable("used", 0)
            for unit in k.loop("unit", units):
                total, rounds = sums.start(), k.let("rounds", bands[unit, 1])
                own = k.pointer("own", vector.address(bands[unit, 0]), "float32", (1, self.taps))
                taps = k.pointer("taps", weights.address(used.value), "float32", (1, self.taps))
                for i in k.loop("i", rounds):
                    for tap in range(self.taps):
                        sums.add(total, own[i, tap], taps[i, tap])
                used.value += rounds * self.taps
                checksum.value += total.value
                output[row, unit] = sums.finish(total, unit)
            if unread:
                for i in k.loop("i", unread.size):
                    checksum.value += vector[unread[i]]
            with k.when(~_is_finite(checksum.value)):
                self._spread_nan(k, vector, bands, output.at(row, 0, size=units))

    def _spread_nan(self, k: KernelBuilder, vector: View, bands: View, results: View) -> None:
        """Zero times infinity is NaN, so such an input reaches the units that left it out."""
        for unit, i in k.grid(unit=results.size, i=vector.size):
            is_inside = all_of(i >= bands[unit, 0], i < bands[unit, 0] + bands[unit, 1] * self.taps)
            with k.when(all_of(~is_inside, ~_is_finite(vector[i]))):
                results[unit] = math.nan

    def _unread(self) -> list[int]:
        return sorted(set(range(self.layer.inputs[WEIGHTS].shape[1])).difference(*self.bands))


def _is_finite(value: Expr) -> Expr:
    return call("float32", "fabsf", value) <= _LARGEST_FLOAT


def _widened(band: range, taps: int, depth: int) -> range:
    length = len(band) + -len(band) % taps
    start = min(band.start, depth - length)
    return range(start, start + length)


def find(layer: Layer, has_fpu: bool) -> Iterator[Strategy]:
    if not isinstance(layer.operation, Dense):
        return
    weights = layer.inputs[WEIGHTS]
    if weights.dtype != "float32" or weights.data is None:
        return
    most, depth = _LARGEST_SHARE * weights.size, weights.shape[1]
    if not 0 < np.count_nonzero(weights.data) <= most:
        return
    places = map(np.flatnonzero, weights.data)
    bands = [range(at[0], at[-1] + 1) if at.size else range(0) for at in places]
    if sum(map(len, bands)) > most:
        return
    # Without an FPU, a product with a zero costs more than a round of the loop.
    for taps in (1, 2, 4) if has_fpu else (1,):
        widened = tuple(_widened(band, taps, depth) for band in bands)
        if all(band.start >= 0 for band in widened):
            yield BandedDense(layer, layer.operation, widened, taps)
