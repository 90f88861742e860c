"""Prove how often a loop can run, from the counters that its condition compares."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.operators.arithmetic.compare import Compare, Extremum
from microforge.compiler.operators.movement.affine import Affine, affine
from microforge.compiler.operators.node import Conversion, OperatorError


@dataclass(frozen=True)
class Carried:
    """A value before the loop, as a trip finds it, and as the trip leaves it."""

    initial: GraphValue
    current: GraphValue
    following: GraphValue


@dataclass(frozen=True)
class Progression:
    """An integer that grows by the same step on every trip."""

    start: int
    step: int
    dtype: str

    def after(self, trips: int) -> int:
        return self.start + self.step * trips

    def overflows(self, trips: int) -> bool:
        limits = np.iinfo(self.dtype)
        return not all(limits.min <= n <= limits.max for n in (self.start, self.after(trips)))


def bound_trips(
    conversion: Conversion, condition: GraphValue, carried: Mapping[GraphValue, Carried]
) -> tuple[int, list[GraphValue]]:
    """The most trips, and the parts of the condition that may end the loop sooner."""
    bounds, flags = [], []
    for term in _terms(conversion, condition):
        if term.data is not None:
            bounds += [] if term.data.item() else [0]
        elif (trips := _trips_while(conversion, term, carried)) is not None:
            bounds.append(trips)
        else:
            flags.append(term)
    if not bounds:
        raise OperatorError(
            "nothing bounds its number of trips",
            "let the loop's condition also compare an integer counter with a constant "
            "(maximum_iterations for tf.while_loop), give the model a fixed number of time steps, "
            "and convert it again",
        )
    return min(bounds), flags


def progression(
    conversion: Conversion, value: GraphValue, carried: Mapping[GraphValue, Carried]
) -> Progression | None:
    """How a value of one element changes, if it is a constant or follows a counter."""
    if value.size != 1 or value.dtype not in ("int32", "int64"):
        return None
    term = affine(conversion, value, 0)
    if term.value is None:
        return Progression(term.offset, 0, value.dtype)
    counter = carried.get(term.value)
    if counter is None or counter.initial.data is None:
        return None
    following = affine(conversion, counter.following, term.element)
    step = following.above(Affine(0, term.value, term.element, 1))
    start = term.factor * int(counter.initial.data.flat[term.element]) + term.offset
    return None if step is None else Progression(start, term.factor * step, value.dtype)


def _terms(conversion: Conversion, condition: GraphValue) -> Iterator[GraphValue]:
    """What the condition's LOGICAL_ANDs join."""
    seen, pending = set(), [condition]
    while pending:
        if (value := pending.pop()) in seen:
            continue
        seen.add(value)
        layer = conversion.writers.get(value)
        if layer and (layer.operation.is_view or layer.operation == Extremum(is_maximum=False)):
            pending += layer.inputs
        else:
            yield value


def _trips_while(
    conversion: Conversion, term: GraphValue, carried: Mapping[GraphValue, Carried]
) -> int | None:
    layer = conversion.writers.get(term)
    if layer is None or not isinstance(layer.operation, Compare):
        return None
    left, right = (progression(conversion, value, carried) for value in layer.inputs)
    if left is None or right is None:
        return None
    trips = _first_false(layer.operation.relation, right.start - left.start, left.step - right.step)
    # A counter that wraps round does not end its loop there.
    return None if trips is None or left.overflows(trips) or right.overflows(trips) else trips


def _first_false(relation: str, gap: int, step: int) -> int | None:
    """The first trip n, from 0, on which `n * step` is not in that relation to `gap`."""
    if relation == "EQUAL":
        return 0 if gap else 1 if step else None
    if relation == "NOT_EQUAL":
        return 0 if not gap else gap // step if gap * step > 0 and not gap % step else None
    if relation.startswith("GREATER"):
        gap, step = -gap, -step
    gap += relation.endswith("EQUAL")
    return 0 if gap <= 0 else -(-gap // step) if step > 0 else None
