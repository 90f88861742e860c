"""If, Loop and Scan."""

import copy
from collections.abc import Sequence
from functools import partial

import numpy as np

from microforge.data.convert.from_onnx.axes import sliced, taken
from microforge.data.convert.from_onnx.builder import DraftBuilder, Term
from microforge.data.convert.from_onnx.call import Converter, NodeCall
from microforge.data.convert.from_onnx.errors import NodeError
from microforge.data.convert.from_onnx.loops import choose, repeat
from microforge.data.convert.from_onnx.strided import Strided

MAX_SIMULATED_TRIPS = 4096
_FIX_COUNT = "export the model with a fixed number of steps"


def _if(node: NodeCall) -> tuple[Term, ...]:
    branches = [
        partial(node.convert_body, node.get(name), arguments=[])
        for name in ("then_branch", "else_branch")
    ]
    if isinstance(condition := node.term(), np.ndarray):
        return tuple(branches[not condition.item()](node.builder))
    return tuple(choose(node.builder, condition, *branches))


def _loop(node: NodeCall) -> tuple[Term, ...]:
    body, carried = node.get("body"), len(node.inputs) - 2
    node.require(not any(isinstance(each, list) for each in node.inputs), "it carries a sequence")
    initial = [node.term(1) if node.has(1) else np.array(True), *node.inputs[2:]]
    count, may_stop = _count_trips(node, initial)
    if may_stop and any(node.wanted[carried:]):
        raise NodeError("the length of its output is only known at run time", _FIX_COUNT)

    def trip(
        inner: DraftBuilder, index: Term, states: Sequence[Term]
    ) -> tuple[list[Term], list[Term]]:
        results = node.convert_body(
            body, inner, [index, *([] if may_stop else [np.array(True)]), *states]
        )
        parts = zip(results[1 + carried :], node.wanted[carried:], strict=False)
        return results[not may_stop : 1 + carried], [part for part, is_wanted in parts if is_wanted]

    states, sequences = repeat(
        node.builder, count, initial[not may_stop :], trip, may_stop=may_stop
    )
    found = iter(sequences)
    return (
        *states[may_stop:],
        *(next(found) if each else np.empty(0) for each in node.wanted[carried:]),
    )


def _count_trips(node: NodeCall, initial: Sequence[Term]) -> tuple[int, bool]:
    """At most how many, and whether the data can end the loop sooner.

    Exporters often keep the real count in a counter of the body's own, so the body is converted
    trip by trip, for as long as its condition is a constant that it changes.
    """
    is_given = node.has(0) and isinstance(node.term(0), np.ndarray)
    if node.has(0) and not is_given:
        raise NodeError("its trip count is only known at run time", _FIX_COUNT)
    limit = node.constant(0, "trip count").item() if is_given else np.inf
    if not node.has(1) and is_given:
        return _bounded(limit), False
    # Only counters and flags can make the condition a constant.
    counters = [n for n, term in enumerate(initial) if n == 0 or _is_counter(term)]
    body = copy.deepcopy(node.get("body"))
    del body.output[:]
    body.output.extend(node.get("body").output[n] for n in counters)
    states = [term if n in counters else node.builder.view(term) for n, term in enumerate(initial)]
    for done in range(int(min(limit, MAX_SIMULATED_TRIPS))):
        if isinstance(states[0], Strided) or not states[0].item():
            return _bounded(limit), True
        results = node.convert_body(body, DraftBuilder(), [np.array(done), *states])
        if isinstance(results[0], np.ndarray) and not results[0].item():
            return done + 1, False
        if results[0] is states[0]:
            return _bounded(limit), False
        for place, result in zip(counters, results, strict=True):
            states[place] = result
    return _bounded(limit), isinstance(states[0], Strided) or limit > MAX_SIMULATED_TRIPS


def _is_counter(term: Term) -> bool:
    return isinstance(term, np.ndarray) and term.size == 1


def _bounded(limit: float) -> int:
    if limit >= 2**31:
        raise NodeError("nothing bounds its trip count", _FIX_COUNT)
    return int(limit)


def _scan(node: NodeCall) -> tuple[Term, ...]:
    node.require(node.opset > 8, "it has the batch axis of opset 8")
    builder, carried = node.builder, len(node.inputs) - node.get("num_scan_inputs")

    def settings(name: str) -> list[int]:
        return list(node.get(name, [0] * (len(node.inputs) + len(node.wanted))))

    sequences = []
    for place, axis, is_reversed in zip(
        range(carried, len(node.inputs)),
        settings("scan_input_axes"),
        settings("scan_input_directions"),
        strict=False,
    ):
        value = node.value(place)
        value = builder.transpose(value, _moved(value.ndim, axis, 0))
        sequences.append(_reversed(builder, value) if is_reversed else value)

    def trip(
        inner: DraftBuilder, index: Term, states: Sequence[Term]
    ) -> tuple[list[Term], list[Term]]:
        elements = [taken(inner, sequence, index, 0) for sequence in sequences]
        results = node.convert_body(node.get("body"), inner, [*states, *elements])
        return results[:carried], results[carried:]

    results, outputs = repeat(builder, sequences[0].shape[0], node.inputs[:carried], trip)
    for output, axis, is_reversed in zip(
        map(builder.view, outputs),
        settings("scan_output_axes"),
        settings("scan_output_directions"),
        strict=False,
    ):
        value = _reversed(builder, output) if is_reversed else output
        results.append(builder.transpose(value, _moved(value.ndim, 0, axis)))
    return tuple(results)


def _moved(rank: int, source: int, destination: int) -> list[int]:
    order = list(range(rank))
    order.insert(destination % rank, order.pop(source))
    return order


def _reversed(builder: DraftBuilder, value: Strided) -> Strided:
    return sliced(builder, value, {0: range(value.shape[0])[::-1]})


CONVERTERS: dict[str, Converter] = {"If": _if, "Loop": _loop, "Scan": _scan}
