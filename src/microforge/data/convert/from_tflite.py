"""A `.tflite` file as a draft to quantise, or with another of its signatures first."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np
from ai_edge_litert.schema_py_generated import ModelT

from microforge.compiler.importer import refuse_npu_code, refusing_file
from microforge.compiler.importer.converter import convert_model
from microforge.compiler.importer.damage import DamagedError
from microforge.compiler.importer.reader import read_subgraphs
from microforge.compiler.importer.signatures import signature_graphs
from microforge.compiler.ir.source import FileTensor, Subgraph
from microforge.compiler.operators.node import Conversion
from microforge.data.convert.original import Original
from microforge.data.datasets.sample import Array
from microforge.data.draft import (
    BODY_FIELDS,
    Draft,
    DraftOperator,
    DraftTensor,
)
from microforge.data.draft.writer import pack
from microforge.data.reference.interpreters import LiteRt
from microforge.data.reference.repair import repaired
from microforge.formats.status import CaseError, Status

_EXPANSIONS = ("DEQUANTIZE", "DENSIFY")
_ON_SHAPES = ("SHAPE", "STRIDED_SLICE", "PACK", "FILL", "GATHER", "REDUCE_PROD", "CONCATENATION")


def open_tflite(file: Path, name: str) -> Original:
    return Original(name, read_draft(file.read_bytes(), name), "LiteRT", lambda: LiteRt(file).infer)


def activation_types(content: bytes, name: str) -> set[str]:
    """Those of the integers that stand for real values. A float model has none."""
    with refusing_file(name):
        graphs = read_subgraphs(content)
    written = (t for g in graphs for op in g.operators if op.name != "DENSIFY" for t in op.outputs)
    return {tensor.dtype for tensor in (*graphs[0].inputs, *written) if tensor.is_quantized}


def check_compiles(content: bytes, name: str) -> Conversion:
    """Refuses what the compiler would, before an interpreter meets a damaged or endless model."""
    with refusing_file(name):
        subgraphs = read_subgraphs(content)
        refuse_npu_code(subgraphs, name)
        custom = {op.name for graph in subgraphs for op in graph.operators if op.is_custom}
        # Of these, LiteRT has only the one.
        if custom := custom - {"TFLite_Detection_PostProcess"}:
            raise CaseError(
                Status.UNSUPPORTED,
                f"{name} cannot be calibrated, because it has the custom operators "
                f"{', '.join(sorted(custom))}; set `quantize: none`.",
            )
        return convert_model(subgraphs, {})


def read_draft(content: bytes, name: str) -> Draft:
    """Weights that the file keeps small are float again, and shapes are constants."""
    conversion = check_compiles(content, name)
    known = {t: value.data for t, value in conversion.values.items() if value.data is not None}
    draft = _graph(conversion.subgraphs, 0, known)
    for tensor in draft.tensors():
        tensor.open_axes = ()
    return draft


def _graph(subgraphs: Sequence[Subgraph], index: int, known: Mapping[FileTensor, Array]) -> Draft:
    graph, tensor = subgraphs[index], cache(_tensor)
    draft = Draft([*map(tensor, graph.inputs)], [*map(tensor, graph.outputs)])
    for operator in graph.operators:
        inputs = [tensor(each) if each else None for each in operator.inputs]
        outputs = list(map(tensor, operator.outputs))
        if operator.name in _EXPANSIONS and inputs[0] and inputs[0].data is not None:
            outputs[0].data = inputs[0].data
        elif operator.name in _ON_SHAPES and operator.outputs[0] in known:
            outputs[0].data = known[operator.outputs[0]]
        else:
            fields = BODY_FIELDS.get(operator.name, ())
            bodies = tuple(_graph(subgraphs, getattr(operator.options, f), {}) for f in fields)
            draft.operators.append(
                DraftOperator(operator.name, inputs, outputs, operator.options, bodies)
            )
    draft.drop_unused()
    return draft


def _tensor(source: FileTensor) -> DraftTensor:
    """Only a float model comes here, so whatever has a scale is a weight."""
    dtype, data = source.dtype, None if source.is_variable else source.data
    if source.is_quantized or dtype == "float16":
        dtype = "float32"
    if data is not None and source.is_quantized:
        data = (data - source.by_channel(source.zero_points)) * source.by_channel(source.scales)
    return DraftTensor(
        source.shape,
        dtype,
        source.name,
        None if data is None else np.asarray(data, dtype),
        is_variable=source.is_variable,
        open_axes=source.open_axes,
    )


def with_signature_first(content: bytes, signature: str, name: str) -> bytes:
    with refusing_file(name):
        count, graphs = len(read_subgraphs(content)), signature_graphs(content)
        if signature not in graphs:
            advice = f"set `signature` to one of {list(graphs)}" if graphs else "remove `signature`"
            raise CaseError(Status.UNSUPPORTED, f"{name} has no signature {signature!r}; {advice}.")
        if (chosen := graphs[signature]) >= count:
            raise DamagedError(f"the signature {signature!r} has no subgraph")
    if chosen == 0:
        return content
    model, swap = ModelT.InitFromPackedBuf(repaired(content)), {0: chosen, chosen: 0}
    model.subgraphs[0], model.subgraphs[chosen] = model.subgraphs[chosen], model.subgraphs[0]
    tables = [op.builtinOptions for graph in model.subgraphs for op in graph.operators or ()]
    fields = ["subgraphIndex", *(field for each in BODY_FIELDS.values() for field in each)]
    for table in (*model.signatureDefs, *tables):
        for field in (each for each in fields if hasattr(table, each)):
            setattr(table, field, swap.get(getattr(table, field), getattr(table, field)))
    # A stored memory plan is for the subgraphs in their old order.
    model.metadata = [m for m in model.metadata or () if m.name != b"OfflineMemoryAllocation"]
    return pack(model)
