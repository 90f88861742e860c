"""Smooths a model's scores, and names the class whose mean is above a threshold."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.draft import Draft, DraftTensor
from microforge.data.draft.history import latest_rows
from microforge.data.draft.variables import update_variable
from microforge.formats.decision import Decision

# Beyond any sum of scores, and its multiples are exact.
_FAR = 2.0**100


def threshold_draft(decision: Decision, scores: DraftTensor, least_inferences: int) -> Draft:
    """From the model's first output to a class. Stored integers are summed exactly, in float32."""
    graph, events = Draft([scores]), decision.events(scores.size)
    row = graph.reshaped(scores, (1, scores.size))
    if row.dtype == "uint8":
        # TFLite Micro casts no uint8.
        assert row.quantization
        row = graph.add("QUANTIZE", [row], row.stored_as(row.quantization.signed()))
    scales = row.quantization
    bar = decision.bar(
        *(float(np.float32(scales.scale)), scales.zero_point) if scales else (None, 0)
    )
    if scales:
        row = graph.add("CAST", [row], DraftTensor(row.shape))
    if len(events) < row.size:
        chosen = [row, DraftTensor.integers(list(events))]
        row = graph.add(
            "GATHER", chosen, row.alike((1, len(events))), schema.GatherOptionsT(axis=1)
        )
    sums = latest_rows(graph, "scores", row, decision.average_over)
    if decision.average_over > 1:
        options = schema.ReducerOptionsT(keepDims=True)
        sums = graph.add("SUM", [sums, DraftTensor.integers([0])], row.alike(), options)

    # The bar competes with the sums, and comes first so that it wins a tie.
    rivals = [_falling_bar(graph, bar, least_inferences), sums]
    options = schema.ConcatenationOptionsT(axis=1)
    field = graph.add("CONCATENATION", rivals, row.alike((1, row.size + 1)), options)
    options = schema.ArgMaxOptionsT(outputType=schema.TensorType.INT32)
    winner = DraftTensor((1,), "int32")
    graph.add("ARG_MAX", [field, DraftTensor.integers(1)], winner, options)
    # TFLite Micro gathers no int32.
    classes = np.array([decision.no_event, *events.values()], np.float32)
    decided = graph.add("GATHER", [classes, winner], DraftTensor((1,)), schema.GatherOptionsT())
    graph.outputs = [graph.add("CAST", [decided], DraftTensor((1,), "int32", "decision"))]
    return graph


def _falling_bar(graph: Draft, bar: float, inferences: int) -> DraftTensor:
    """Out of reach at first, and down at `bar` from the last of `inferences` on."""

    def constant(value: float) -> DraftTensor:
        return DraftTensor.constant(np.full((1, 1), value, np.float32))

    def lowered(last: DraftTensor) -> DraftTensor:
        lower = graph.add("SUB", [last, constant(_FAR)], options=schema.SubOptionsT())
        return graph.add("MAXIMUM", [lower, constant(bar)])

    if inferences == 1:
        return constant(bar)
    return update_variable(graph, "bar", constant((inferences - 0.5) * _FAR), lowered)
