"""Give each value that a loop carries, or that an IF chooses, one place on every path.

This is how a compiler leaves SSA form. Each operand of a marker is first moved into a *slot*, which
is always right. Then the two sides of a move share their bytes, and the move goes, wherever the two
are never needed at the same time. What remains of the moves are copies.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from microforge.compiler.ir.control import Else, IfEnd, LoopEnd, LoopExit, LoopStart, find_regions
from microforge.compiler.ir.graph import Graph, GraphValue, Layer
from microforge.compiler.operators.movement.moving_slices import UpdateAt
from microforge.compiler.operators.movement.rearrange import Rearrange
from microforge.compiler.operators.reshape import Copy
from microforge.compiler.plan_step import Call, PlanStep


@dataclass(frozen=True)
class _Move:
    """A copy that gets a kernel only if it stays."""

    inputs: tuple[GraphValue]
    outputs: tuple[GraphValue]
    for_marker: Layer

    def layer(self) -> Layer:
        (source,), marker = self.inputs, self.for_marker
        copy = Layer(Copy(), self.inputs, self.outputs, marker.index, "COPY", marker.runs)
        if source.data is None or source.size == 1:
            return copy
        first = source.data.ravel()[:1]
        if source.data.tobytes() != first.tobytes() * source.size:
            return copy
        # Otherwise the zeros that a sequence starts from would take flash for every step.
        fill = Rearrange(shape=(source.size,), strides=(0,), offset=0)
        return replace(copy, operation=fill, inputs=(GraphValue.constant(np.array(first)),))


@dataclass(eq=False)
class _Group:
    """Values that share their bytes."""

    members: list[GraphValue]
    # Bit n + 1 is set if a member is needed between step n and the next.
    live: int
    # What a step reads while it writes a member, or the reverse, with no promise to work in place.
    rivals: set[GraphValue]


class Coalescing:
    def __init__(
        self,
        graph: Graph,
        steps: Sequence[PlanStep],
        views: Mapping[GraphValue, GraphValue],
        writable: Sequence[GraphValue],
    ) -> None:
        """`writable` are the values from before the run that may be overwritten."""
        self._views = views
        self._slots: list[list[GraphValue]] = []
        self._steps = list(self._with_moves(steps))
        self._regions = find_regions(
            step.marker if isinstance(step, PlanStep) else None for step in self._steps
        )
        self._born = dict.fromkeys(writable, -1)
        self._born |= {v: now for now, step in enumerate(self._steps) for v in step.outputs}
        self._groups = {v: _Group([v], _gaps(at, at + 1), set()) for v, at in self._born.items()}
        for now, step in enumerate(self._steps):
            self._read(step.inputs, now)
            if isinstance(step, PlanStep) and not step.marker:
                self._note_rivals(step)
        self._read(graph.results, len(self._steps))
        for first, *others in self._slots:
            for other in others:
                self._join(self._groups[first], self._groups[other])
        for source, target in self._wishes():
            a, b = self._groups.get(self._owner(source)), self._groups[target]
            if a and not a.live & b.live and a.rivals.isdisjoint(b.members):
                self._join(a, b)

    def owners(self) -> dict[GraphValue, GraphValue]:
        """For each view and each member of a group, the first value that has those bytes."""
        firsts = {g: min(g.members, key=self._born.__getitem__) for g in set(self._groups.values())}
        owners = {value: firsts[group] for value, group in self._groups.items()}
        return owners | {view: owners.get(value, value) for view, value in self._views.items()}

    def steps(self, choose: Callable[[Layer], Call]) -> Iterator[PlanStep]:
        for step in self._steps:
            if isinstance(step, PlanStep):
                yield step
            elif self._groups.get(self._owner(step.inputs[0])) is not self._groups[step.outputs[0]]:
                yield PlanStep.of(choose(step.layer()))

    def _owner(self, value: GraphValue) -> GraphValue:
        return self._views.get(value, value)

    def _with_moves(self, steps: Sequence[PlanStep]) -> Iterator[PlanStep | _Move]:
        """Markers come out without their tokens, and read slots."""
        # For each open region, what its slots hold so far.
        opened: list[tuple[GraphValue, ...]] = []
        for step in steps:
            if (marker := step.marker) is None:
                yield step
                continue
            inputs, outputs = step.inputs[1:], step.outputs[1:]
            moves: list[_Move] = []
            match marker.operation:
                case LoopStart():
                    inputs, moves = _moved(inputs, marker)
                    opened.append(outputs)
                case LoopExit():
                    inputs += opened[-1]
                case Else():
                    inputs, moves = _moved(inputs, marker)
                    opened.append(inputs)
                case LoopEnd() | IfEnd():
                    # A value that takes another's old contents saves them before any slot changes.
                    held = opened.pop()
                    old = [value for value in inputs if self._owner(value) in held]
                    copies, saves = _moved(old, marker)
                    saved = dict(zip(old, copies, strict=True))
                    inputs, moves = _moved([saved.get(value, value) for value in inputs], marker)
                    moves = saves + moves
                    self._slots += map(list, zip(held, outputs, strict=False))
                case _:
                    inputs = step.inputs
            self._slots += map(list, zip(inputs, outputs, strict=False))
            yield from moves
            yield replace(step, inputs=inputs, outputs=outputs, overlaps=())

    def _read(self, values: Sequence[GraphValue], now: int) -> None:
        around = [region for region in reversed(self._regions) if region.start < now <= region.end]
        for value in filter(self._born.__contains__, map(self._owner, values)):
            group, since, until = self._groups[value], self._born[value], now
            for region in around:
                if self._born[value] >= region.start:
                    continue
                if region.is_loop:
                    until = region.end
                    break
                if region.middle and region.middle < now:
                    # The way to the second branch does not lead through the first.
                    group.live |= _gaps(since, region.start)
                    since = region.middle
            group.live |= _gaps(since, until)

    def _note_rivals(self, step: PlanStep) -> None:
        in_place = {(o.output, o.input) for o in step.overlaps if not o.distance}
        for i, source in enumerate(map(self._owner, step.inputs)):
            for o, output in enumerate(step.outputs):
                if source in self._groups and (o, i) not in in_place:
                    self._groups[source].rivals.add(output)
                    self._groups[output].rivals.add(source)

    def _wishes(self) -> list[tuple[GraphValue, GraphValue]]:
        """The pairs that would save a copy by sharing, those that save the most bytes first."""
        savings = {}
        for step in self._steps:
            layer = step.for_marker if isinstance(step, _Move) else step.calls[0].layer
            if isinstance(step, _Move) or isinstance(layer.operation, UpdateAt):
                savings[step.inputs[0], step.outputs[0]] = layer.runs * step.outputs[0].size_bytes
        return sorted(savings, key=lambda pair: -savings[pair])

    def _join(self, group: _Group, other: _Group) -> None:
        if group is not other:
            group.members += other.members
            group.live |= other.live
            group.rivals |= other.rivals
            self._groups |= dict.fromkeys(other.members, group)


def _moved(
    values: Sequence[GraphValue], marker: Layer
) -> tuple[tuple[GraphValue, ...], list[_Move]]:
    moves = [_Move((value,), (GraphValue(value.shape, value.dtype),), marker) for value in values]
    return tuple(move.outputs[0] for move in moves), moves


def _gaps(first_step: int, last_step: int) -> int:
    return (2 << last_step) - (2 << first_step if first_step >= 0 else 1)
