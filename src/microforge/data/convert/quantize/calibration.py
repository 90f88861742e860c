"""Watches a float model run, to learn the values that each of its tensors takes."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress

import numpy as np

from microforge.data.convert.quantize.scales import MASKED, Span
from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft, DraftOperator, DraftTensor
from microforge.data.draft.running import DraftRun

Inputs = Sequence[Array]

# Beyond these, the functions are flat to 16 bits.
_FLAT_BEYOND = {"LOGISTIC": 11, "TANH": 6}
_SOFTMAX_DEPTH = 12


def observe(draft: Draft, inferences: Iterable[Inputs]) -> dict[DraftTensor, list[Span]]:
    """Each float tensor's span in each inference that computed it."""
    observer, spans = _Observer(draft), defaultdict(list)
    for inputs in inferences:
        seen: dict[DraftTensor, Span] = {}
        observer.infer(inputs, seen)
        for tensor, span in seen.items():
            spans[tensor].append(span)
    return dict(spans)


class _Observer:
    """An interpreter shows only a loop's last trip, so each body is run again on its own."""

    def __init__(self, graph: Draft) -> None:
        self._run, readers = DraftRun(graph, keeps_all=True), graph.sole_readers()
        written = (
            t for op in graph.operators for t in (*op.outputs, *op.operands) if t.data is None
        )
        tensors = dict.fromkeys((*graph.inputs, *written))
        self._watched = [(tensor, readers.get(tensor)) for tensor in tensors if tensor.is_float]
        self._bodies: dict[DraftOperator, list[_Observer]] = {}
        for operator in graph.operators:
            uses_state = any(
                op.name == "VAR_HANDLE" for b in operator.bodies for op in b.all_operators()
            )
            if operator.name in ("WHILE", "IF") and not uses_state:
                self._bodies[operator] = list(map(_Observer, operator.bodies))

    def infer(self, inputs: Inputs, seen: dict[DraftTensor, Span]) -> list[Array]:
        outputs = self._run.infer(inputs)
        for tensor, reader in self._watched:
            # LiteRT does not hand out a tensor that is empty in this trip.
            with suppress(ValueError):
                span = Span.of(_as_seen_by(reader, self._run.read(tensor)))
                seen[tensor] = seen[tensor] | span if tensor in seen else span
        for operator, (first, second) in self._bodies.items():
            values = list(map(self._run.read, operator.operands))
            if operator.name == "IF":
                (first if values[0].item() else second).infer(values[1:], seen)
                continue
            while first.infer(values, seen)[0].item():
                values = second.infer(values, seen)
        return outputs


def _as_seen_by(reader: DraftOperator | None, values: Array) -> Array:
    """Values that a tensor's only reader cannot tell apart need no part of its range."""
    if reader and reader.name in _FLAT_BEYOND:
        return values.clip(-_FLAT_BEYOND[reader.name], _FLAT_BEYOND[reader.name])
    if reader and reader.name == "SOFTMAX" and reader.options.beta > 0:
        peaks = values.max(axis=-1, keepdims=True)
        heard = np.maximum(values, peaks - _SOFTMAX_DEPTH / reader.options.beta)
        return np.where(peaks > MASKED, heard, 0)
    return values
