"""Which values share their bytes, and which live outside the workspace."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.control import find_regions, keep_through_loops
from microforge.compiler.ir.graph import Graph, GraphValue, Layer
from microforge.compiler.memory.coalescing import Coalescing
from microforge.compiler.operators.reshape import Copy
from microforge.compiler.plan_step import Call, PlanStep

# The step at which the caller writes the inputs.
BEFORE_THE_RUN = -1
# The code of one call of `memset`.
FILL_BYTES = 16


@dataclass(frozen=True)
class Address:
    area: Literal["input", "output", "state", "workspace"]
    # Which input or output; elsewhere, a byte offset.
    position: int


def view_owners(graph: Graph) -> dict[GraphValue, GraphValue]:
    """For each view, the value whose bytes it shows."""
    owners: dict[GraphValue, GraphValue] = {}
    for layer in graph.layers:
        if layer.operation.is_view:
            owners[layer.outputs[0]] = owners.get(layer.inputs[0], layer.inputs[0])
    return owners


class Storage:
    """The graph's steps, and a place for each input, output and state.

    A result is written straight to its place where that is safe. Otherwise a copy at the end puts
    it there: when it is also an input or another result, or when the old state is still needed.
    """

    def __init__(
        self,
        graph: Graph,
        steps: Sequence[PlanStep],
        choose: Callable[[Layer], Call],
        overwrite_inputs: bool = False,
    ) -> None:
        """`choose` gives the kernel of a copy."""
        self.steps: list[PlanStep] = []
        # These lie in the workspace, like the tensors that the steps write.
        self.held_inputs = graph.inputs if overwrite_inputs else ()
        lent_inputs = () if overwrite_inputs else graph.inputs
        self.places = {value: Address("input", i) for i, value in enumerate(lent_inputs)}
        self.written_at = dict.fromkeys(self.held_inputs, BEFORE_THE_RUN)
        self.last_used = dict(self.written_at)
        self._choose = choose
        self._owners = view_owners(graph)
        self._last_index = max((layer.index for layer in graph.layers), default=0)

        self.initial_state = self._lay_out_state(graph)
        if any(step.marker for step in steps):
            writable = (*self.held_inputs, *(state.before for state in graph.states))
            coalescing = Coalescing(graph, steps, self._owners, writable)
            steps, self._owners = list(coalescing.steps(choose)), coalescing.owners()
        for step in steps:
            self._append(step)
        self.regions = find_regions(step.marker for step in steps)
        keep_through_loops(self.regions, self.written_at, self.last_used)
        for position, value in enumerate(graph.outputs):
            result = self.owner(value) if self._is_free(value) else self._copy(value)
            self.places[result] = Address("output", position)
        self._update_state(graph)

    @property
    def state_runs(self) -> list[tuple[int, int, int]] | None:
        """The initial state as (start, byte, count), unless a copy of it takes less flash."""
        state = self.initial_state
        starts = np.flatnonzero(np.diff(state.astype(int), prepend=-1)).tolist()
        if (len(starts) - 1) * FILL_BYTES > state.size:
            return None
        return [(a, int(state[a]), b - a) for a, b in pairwise([*starts, state.size])]

    def owner(self, value: GraphValue) -> GraphValue:
        """The value whose bytes this one is a view of, or takes over in a loop; mostly itself."""
        return self._owners.get(value, value)

    def distances(self, step: PlanStep, output: GraphValue, source: GraphValue) -> set[int | None]:
        """The kernel's promise for each operand that is `source`; empty if one has none."""
        position = step.outputs.index(output)
        promises = {o.input: o.distance for o in step.overlaps if o.output == position}
        uses = [i for i, value in enumerate(step.inputs) if self.owner(value) is source]
        return {promises[use] for use in uses} if promises.keys() >= set(uses) else set()

    def _lay_out_state(self, graph: Graph) -> NDArray[np.uint8]:
        contents = bytearray()
        for state in graph.states:
            contents += bytes(-len(contents) % max(4, state.before.item_bytes))
            self.places[state.before] = Address("state", len(contents))
            contents += state.initial.tobytes()
        return np.frombuffer(contents, np.uint8)

    def _append(self, step: PlanStep) -> None:
        now = len(self.steps)
        self.steps.append(step)
        self.written_at.update({value: now for value in step.outputs if self.owner(value) is value})
        self.last_used.update(dict.fromkeys(map(self.owner, step.inputs + step.outputs), now))

    def _copy(self, value: GraphValue) -> GraphValue:
        copy = replace(value, data=None, tensor=None)
        layer = Layer(Copy(), (value,), (copy,), self._last_index, "COPY")
        self._append(PlanStep.of(self._choose(layer)))
        return copy

    def _is_free(self, value: GraphValue) -> bool:
        """Whether a step writes it, and may still be told where."""
        owner = self.owner(value)
        return self.written_at.get(owner, BEFORE_THE_RUN) >= 0 and owner not in self.places

    def _update_state(self, graph: Graph) -> None:
        old_states = {state.before for state in graph.states}
        # A state that takes another's old contents saves them before any state changes.
        updates = {
            state.before: self._copy(after) if after in old_states else after
            for state in graph.states
            if (after := self.owner(state.after)) is not state.before
        }
        for before, after in updates.items():
            is_direct = self._is_free(after) and self._can_replace(before, after)
            self.places[after if is_direct else self._copy(after)] = self.places[before]

    def _can_replace(self, before: GraphValue, after: GraphValue) -> bool:
        written, last_read = self.written_at[after], self.last_used.get(before, BEFORE_THE_RUN)
        if last_read != written:
            return last_read < written
        distances = self.distances(self.steps[written], after, before)
        return bool(distances) and not any(distances)
