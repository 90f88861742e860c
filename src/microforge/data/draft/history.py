"""The latest rows of a stream, as a variable of a draft."""

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.draft import Draft, DraftTensor
from microforge.data.draft.variables import update_variable


def latest_rows(graph: Draft, name: str, fresh: DraftTensor, rows: int) -> DraftTensor:
    """`fresh` comes last. Until enough rows have come, the first are zero."""
    added, columns = fresh.shape
    if added == rows:
        return fresh
    initial, scales = fresh.alike((rows, columns)), fresh.quantization
    initial.data = np.full(initial.shape, scales.zero_point if scales else 0, initial.dtype)

    def shifted(last: DraftTensor) -> DraftTensor:
        kept = last.alike((rows - added, columns))
        graph.add("SLICE", [last, *map(DraftTensor.integers, ([added, 0], kept.shape))], kept)
        options = schema.ConcatenationOptionsT(axis=0)
        return graph.add("CONCATENATION", [kept, fresh], last.alike(), options)

    return update_variable(graph, name, initial, shifted)
