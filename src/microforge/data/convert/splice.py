"""Puts a draft's operators before or after those of a `.tflite` file, whose own stay as they are.

Tensors, buffers and subgraphs are only appended, since a file's metadata names them by index.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.draft import BODY_FIELDS, Draft, DraftTensor
from microforge.data.draft.writer import write_draft


def splice(
    model: schema.ModelT, part: Draft, links: Mapping[DraftTensor, int], *, before: bool
) -> dict[DraftTensor, int]:
    """`links` has the tensors that are the main subgraph's own. Returns the index of every one."""
    file = schema.ModelT.InitFromPackedBuf(write_draft(part))
    added, *bodies = file.subgraphs
    for graph in file.subgraphs:
        for tensor in graph.tensors:
            tensor.buffer = tensor.buffer and tensor.buffer + len(model.buffers) - 1
        for operator in graph.operators:
            operator.opcodeIndex += len(model.operatorCodes)
            _renumber_bodies(operator.builtinOptions, len(model.subgraphs) - 1)
    model.buffers += file.buffers[1:]
    model.operatorCodes += file.operatorCodes
    model.subgraphs += bodies
    own = {index: links[t] for index, t in enumerate(part.tensors()) if t in links}
    places = _merge(model.subgraphs[0], added, own, before)
    _initialise_once(model)
    # Both are of the graph as it was.
    model.signatureDefs = None
    model.metadata = [m for m in model.metadata or () if m.name != b"OfflineMemoryAllocation"]
    return dict(zip(part.tensors(), places, strict=True))


def _renumber_bodies(options: Any, offset: int) -> None:
    for field in (each for fields in BODY_FIELDS.values() for each in fields):
        if hasattr(options, field):
            setattr(options, field, getattr(options, field) + offset)


def _merge(
    graph: schema.SubGraphT, added: schema.SubGraphT, own: Mapping[int, int], before: bool
) -> list[int]:
    places = []
    for index, tensor in enumerate(added.tensors):
        places.append(own.get(index, len(graph.tensors)))
        if index not in own:
            graph.tensors.append(tensor)
    for operator in added.operators:
        for role in ("inputs", "outputs", "intermediates"):
            if (indices := getattr(operator, role)) is not None:
                setattr(operator, role, np.array([*places, -1], np.int32)[indices])
    theirs = graph.operators or []
    graph.operators = [*added.operators, *theirs] if before else [*theirs, *added.operators]
    return places


def _initialise_once(model: schema.ModelT) -> None:
    """A graph has one initialiser of its variables, and calls it before it uses any."""
    main = model.subgraphs[0]
    calls = [op for op in main.operators if isinstance(op.builtinOptions, schema.CallOnceOptionsT)]
    main.operators = [*calls[:1], *(op for op in main.operators if op not in calls)]
    graphs = [model.subgraphs[call.builtinOptions.initSubgraphIndex] for call in calls]
    for other in graphs[1:]:
        _merge(graphs[0], other, {}, before=False)
        other.tensors, other.operators = [], []
