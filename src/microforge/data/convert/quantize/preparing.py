"""Rewrites what has no integer form in TFLite Micro as operators that have one, or make a table."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.draft import Draft, DraftOperator, DraftTensor

# GELU is within 0.0005 of x * LOGISTIC(x * (a + b * x * x)).
_GELU_LINEAR = 2 * math.sqrt(2 / math.pi)
_GELU_CUBIC = 0.044715 * _GELU_LINEAR


def prepare(draft: Draft) -> None:
    for graph in draft.with_bodies():
        graph.operators = [new for operator in graph.operators for new in _spelt_out(operator)]
        for operator in graph.operators:
            if operator.name == "WHILE":
                _sink_constants(operator)


def _spelt_out(operator: DraftOperator) -> list[DraftOperator]:
    if operator.name not in ("GELU", "SQUARE") or not operator.output.is_float:
        return [operator]
    x, steps = operator.input(), list[DraftOperator]()

    def emit(name: str, *operands: DraftTensor | float) -> DraftTensor:
        tensors = [
            t if isinstance(t, DraftTensor) else DraftTensor.constant(np.array(t, np.float32))
            for t in operands
        ]
        options = {"ADD": schema.AddOptionsT(), "MUL": schema.MulOptionsT()}.get(name)
        steps.append(DraftOperator(name, [*tensors], [operator.output.stored_as(None)], options))
        return steps[-1].output

    square = emit("MUL", x, x)
    if operator.name == "GELU":
        slope = emit("ADD", emit("MUL", square, _GELU_CUBIC), _GELU_LINEAR)
        emit("MUL", x, emit("LOGISTIC", emit("MUL", x, slope)))
    steps[-1].outputs = operator.outputs
    return steps


def _sink_constants(loop: DraftOperator) -> None:
    """Weights that are handed to a loop become constants of its body."""
    body = loop.bodies[1]
    carried = zip(loop.operands, body.inputs, body.outputs, strict=True)
    constants: dict[DraftTensor | None, DraftTensor] = {
        before: outer
        for outer, before, after in carried
        if before is after and outer.data is not None
    }
    for operator in body.operators:
        operator.inputs = [constants.get(tensor, tensor) for tensor in operator.inputs]
