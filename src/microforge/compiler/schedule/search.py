"""The cheapest way through the layers that stays within a workspace, by dynamic programming.

A segment is one layer with one of its kernels, or a chain of neighbours. Its peak is estimated from
what is alive across it; the memory planner has the last word.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import accumulate

from microforge.compiler.ir.control import find_regions, keep_through_loops
from microforge.compiler.ir.graph import Graph, GraphValue, Layer
from microforge.compiler.memory.storage import BEFORE_THE_RUN, view_owners
from microforge.compiler.plan_step import PlanStep
from microforge.compiler.schedule.chain import Chain
from microforge.compiler.schedule.choices import Choice, Choices

_LONGEST_CHAIN = 12
_BAND_ROWS = (1, 2, 4, 8)


@dataclass(frozen=True)
class Segment:
    first: int
    step: PlanStep
    peak_bytes: int


class Search:
    def __init__(
        self, graph: Graph, choices: Choices, slowdown: float, overwrite_inputs: bool
    ) -> None:
        """Kernels that take more than `slowdown` times a layer's fastest are left out."""
        self._choices, self._slowdown = choices, slowdown
        self._layers = [layer for layer in graph.layers if not layer.operation.is_view]
        self._owners, self._readers = view_owners(graph), graph.readers()
        self._results = {self._owners.get(value, value) for value in graph.results}
        self._born = {v: i for i, layer in enumerate(self._layers) for v in layer.outputs}
        if overwrite_inputs:
            self._born |= dict.fromkeys(graph.inputs, BEFORE_THE_RUN)
        self._last_read = self._born | {
            self._owners.get(value, value): i
            for i, layer in enumerate(self._layers)
            for value in layer.inputs
        }
        keep_through_loops(find_regions(self._layers), self._born, self._last_read)
        changes = [0] * (len(self._layers) + 1)
        for value in self._born.keys() - self._results:
            changes[self._born[value] + 1] += value.size_bytes
            changes[self._last_read[value] + 1] -= value.size_bytes
        self._live_before = list(accumulate(changes))
        self._banded = cache(self._find_banded)
        self._ending_at = [list(self._segments(last)) for last in range(len(self._layers))]

    def least_peak(self) -> int:
        peaks = [0]
        for segments in self._ending_at:
            peaks.append(min(max(peaks[s.first], s.peak_bytes) for s in segments))
        return peaks[-1]

    def cheapest(self, peak_bytes: float, cycles_per_byte: float) -> list[PlanStep]:
        """Least cycles, with a byte of flash costing so many. `peak_bytes >= least_peak()`."""
        costs: list[float] = [0]
        best: list[Segment] = []

        def cost(segment: Segment) -> float:
            own = segment.step.cycles + cycles_per_byte * segment.step.flash_bytes
            return costs[segment.first] + own if segment.peak_bytes <= peak_bytes else math.inf

        for segments in self._ending_at:
            best.append(min(segments, key=cost))
            costs.append(cost(best[-1]))
        steps, end = [], len(best)
        while end:
            steps.append(best[end - 1].step)
            end = best[end - 1].first
        return steps[::-1]

    def _allowed(self, layer: Layer) -> list[Choice]:
        choices = self._choices.of(layer)
        return [choice for choice in choices if choice.cycles <= self._slowdown * choices[0].cycles]

    def _segments(self, last: int) -> Iterator[Segment]:
        for choice in self._allowed(self._layers[last]):
            yield self._segment(last, PlanStep.of(self._choices.call(choice, None)))
        for first in range(last, max(last - _LONGEST_CHAIN, -1), -1):
            layers = self._layers[first : last + 1]
            if not self._banded(layers[0]):
                return
            if first < last and not self._stays_inside(layers[0].outputs[0], layers):
                return
            yield from (self._segment(first, step) for step in self._chains(layers))

    def _find_banded(self, layer: Layer) -> list[Choice]:
        """The fastest kernel that can compute a band, and the one that takes least flash."""
        choices = [c for c in self._choices.of(layer) if c.strategy and c.strategy.row_axis]
        near = [c for c in choices if c.cycles <= min(self._slowdown, 2) * choices[0].cycles]
        if not near or layer.outputs[0].shape[1] == 1:
            return []
        return [
            near[0],
            min(near, key=lambda c: PlanStep.of(self._choices.call(c, None)).flash_bytes),
        ]

    def _stays_inside(self, value: GraphValue, layers: Sequence[Layer]) -> bool:
        return value not in self._results and set(self._readers[value]) <= set(layers)

    def _chains(self, layers: Sequence[Layer]) -> Iterator[PlanStep]:
        lineups = dict.fromkeys(zip(*map(self._banded, layers), strict=True))
        for lineup in lineups:
            axes = [c.strategy.row_axis for c in lineup if c.strategy and c.strategy.row_axis]
            for rows in _BAND_ROWS:
                if rows < layers[-1].outputs[0].shape[1]:
                    chain = Chain(layers, axes, rows)
                    yield chain.step([partial(self._choices.call, choice) for choice in lineup])

    def _segment(self, first: int, step: PlanStep) -> Segment:
        last = first + len(step.calls) - 1
        added = {i: v.size_bytes for i, v in enumerate(step.outputs) if v not in self._results}
        for overlap in step.overlaps:
            source = self._owners.get(step.inputs[overlap.input], step.inputs[overlap.input])
            in_workspace = source in self._born and source not in self._results
            if in_workspace and self._last_read[source] <= last and overlap.output in added:
                size = step.outputs[overlap.output].size_bytes
                uncovered = max(size - source.size_bytes, overlap.distance or 0)
                added[overlap.output] = min(added[overlap.output], uncovered)
        return Segment(
            first, step, self._live_before[first] + sum(added.values()) + step.scratch_bytes
        )
