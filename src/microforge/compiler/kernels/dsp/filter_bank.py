"""A filter bank, two bins at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.micro import instantiate
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.signal.filter_bank import FilterBank, band_weights

_BIN_BYTES = 4


@dataclass(frozen=True)
class PairFilterBank(Strategy):
    layer: Layer

    name = "dsp filter bank"

    def cycles(self) -> float:
        return 4.5 * self.layer.macs + 14 * self.layer.outputs[0].size

    def write(self, k: KernelBuilder, band: int | None) -> None:
        source, output = k.input(), k.output()
        kernel = instantiate(k, "MF_FILTER_PAIRS", 80, squares=source.dtype == "int16")
        steps = k.constant("steps", self._steps())
        k.run(kernel, source.address(), steps.address(), output.size, output.address())

    def _steps(self) -> NDArray[np.uint16]:
        """As `filter_bank.h` reads them."""
        bins, steps, end = self.layer.inputs[0].size_bytes // _BIN_BYTES, [], 0
        for first, weights in self._spans():
            # A band grows to whole pairs by bins that it weighs with zero.
            width = max(len(weights) + len(weights) % 2, 2)
            start = min(first, bins - width)
            margins = first - start, start + width - first - len(weights)
            pairs = np.pad(weights, (margins, (0, 0))).reshape(-1, 4)
            pairs[:, 3] *= 2
            pairs[:-1, 3] += 1
            steps += [start - end, *pairs.flat]
            end = start + width
        return np.array(steps).astype(np.uint16)

    def _spans(self) -> list[tuple[int, NDArray[np.int64]]]:
        """Each band's start and weights. The first, which ends no channel, joins the next."""
        spans = list(band_weights(self.layer))
        (first, lowest), (start, weights) = spans[:2]
        joined = np.zeros((max(first + len(lowest), start + len(weights)), 2), np.int64)
        joined[start : start + len(weights)] = weights
        joined[first : first + len(lowest), 0] += lowest[:, 1]
        skipped = min((at for at, own in spans[:2] if len(own)), default=0)
        return [(skipped, joined[skipped:]), *spans[2:]]


def find(layer: Layer) -> Iterator[Strategy]:
    if isinstance(layer.operation, FilterBank):
        source, bands, weights = layer.inputs
        # Any band can then grow to whole pairs, and any skip fits an int16.
        bins, ends = source.size_bytes // _BIN_BYTES, bands.array.astype(int).sum(axis=1)
        if max(ends.max(), 1) < bins + (bins % 2 == 0) <= 2**15 and weights.array.min() >= 0:
            yield PairFilterBank(layer)
