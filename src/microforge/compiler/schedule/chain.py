"""Fuse layers over rows, so that the tensors between them never exist whole.

Each round, the last layer computes a band of rows, and each layer before it just the rows that this
needs. Nothing is computed twice. The first rounds only fill the windows.
"""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.graph import GraphValue, Layer
from microforge.compiler.ir.kernel import Overlap
from microforge.compiler.operators.window import Axis
from microforge.compiler.plan_step import Bands, Call, PlanStep, row_bytes
from microforge.formats.build import ALIGNMENT

# What fusing costs: for each call, for each byte that slides, and in code for each layer.
_CALL_CYCLES, _SLIDE_CYCLES, _CALL_BYTES = 120, 1, 150
# A kernel repeats some of its set-up for each band: about this share of one row's work.
_SETUP_ROWS = 0.25


class Chain:
    """Layers in order, each of whose outputs but the last is read by later ones alone."""

    def __init__(self, layers: Sequence[Layer], axes: Sequence[Axis], rows: int) -> None:
        self._layers, self._axes = layers, axes
        self._results = [layer.outputs[0] for layer in layers]
        self._done = self._plan_rows(rows)

    def step(self, kernels: Sequence[Callable[[int], Call]]) -> PlanStep:
        """Each of `kernels` gives its layer's call for bands of at most so many rows."""
        counts = np.diff(self._done, axis=0)
        calls = tuple(kernels[i](int(most)) for i, most in enumerate(counts.max(axis=0)))
        origins = np.zeros_like(self._done)
        offsets, slid = [0], 0
        for i, value in enumerate(self._results[:-1]):
            origins[:, i] = np.minimum(self._first_needed(value), self._done[:, i])
            size = int((self._done[1:, i] - origins[:-1, i]).max()) * row_bytes(value)
            offsets.append(offsets[-1] + size + -size % ALIGNMENT)
            slid += int((self._done[:, i] - origins[:, i]).sum()) * row_bytes(value)

        sources = (value for layer in self._layers for value in layer.inputs if value.data is None)
        inputs = tuple(value for value in dict.fromkeys(sources) if value not in self._results)
        runs = self._layers[0].runs
        cycles = slid * _SLIDE_CYCLES * runs + sum(
            call.cycles * (1 + _SETUP_ROWS * bands / rows) + bands * _CALL_CYCLES * runs
            for call, bands, rows in zip(calls, (counts > 0).sum(0), self._done[-1], strict=True)
        )
        flash = sum(call.code_bytes + call.constant_bytes + _CALL_BYTES for call in calls)
        return PlanStep(
            calls,
            inputs,
            outputs=(self._results[-1],),
            scratch_bytes=offsets[-1] + max(call.kernel.scratch_bytes for call in calls),
            overlaps=tuple(
                Overlap(0, i, self._overlap_distance(value)) for i, value in enumerate(inputs)
            ),
            cycles=float(cycles),
            flash_bytes=flash + 2 * self._done.size,
            bands=Bands(tuple(self._axes), self._done, origins, tuple(offsets[:-1]), offsets[-1]),
        )

    def _readers(self, value: GraphValue) -> list[int]:
        return [i for i, layer in enumerate(self._layers) if value in layer.inputs]

    def _plan_rows(self, rows: int) -> NDArray[np.int64]:
        """Work back from the last layer, over rounds that begin before its first row."""
        heights = np.array([value.shape[1] for value in self._results])
        margin = int(heights.max()) + sum(axis.span + axis.padding for axis in self._axes)
        wanted = {len(heights) - 1: np.arange(-margin, margin + 1) * rows}
        for i in reversed(range(len(heights) - 1)):
            needs = (
                self._axes[reader].start(wanted[reader] - 1) + self._axes[reader].span
                for reader in self._readers(self._results[i])
            )
            # The bound keeps long chains of large strides within int64.
            wanted[i] = np.max(list(needs), axis=0).clip(-(2**31), 2**31)
        done = np.stack([wanted[i] for i in range(len(heights))], axis=1).clip(0, heights)
        return np.unique(np.vstack([0 * heights, done, heights]), axis=0)

    def _first_needed(self, value: GraphValue) -> NDArray[np.int64]:
        """Before each round, the first row of a value that is still to be read."""
        starts = [self._axes[i].start(self._done[:, i]) for i in self._readers(value)]
        return np.asarray(np.min(starts, axis=0).clip(0, value.shape[1]))

    def _overlap_distance(self, source: GraphValue) -> int:
        """The last layer writes when all others have finished with their rows of the round."""
        needed = self._first_needed(source)
        needed = needed[:-1] if source in self._layers[-1].inputs else needed[1:]
        written = self._done[1:, -1] * row_bytes(self._results[-1])
        return max(0, int((written - needed * row_bytes(source)).max()))
