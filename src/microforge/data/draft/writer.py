"""A draft to the bytes of a `.tflite` file."""

import copy
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.draft import BODY_FIELDS, Draft, DraftOperator, DraftTensor

_SCHEMA_VERSION = 3
# Older readers have one byte for an operator's code.
_LARGEST_SHORT_CODE = 127
# LiteRT has no version 1 of these.
_VERSIONS = {"BROADCAST_TO": 2}
# The schema asks for it, and an interpreter on a chip reads the weights in place.
_DATA_ALIGNMENT = 16


class _AlignedBuffer(schema.BufferT):  # type: ignore[misc]
    def Pack(self, builder: flatbuffers.Builder) -> Any:
        builder.Prep(_DATA_ALIGNMENT, len(self.data))
        return super().Pack(builder)


def write_draft(draft: Draft) -> bytes:
    file = schema.ModelT(version=_SCHEMA_VERSION, buffers=[schema.BufferT()], subgraphs=[])
    graphs = {graph: index for index, graph in enumerate(dict.fromkeys(draft.with_bodies()))}
    codes: dict[str, int] = {}
    for graph in graphs:
        indices = {tensor: index for index, tensor in enumerate(graph.tensors())}
        calls = [_call(operator, indices, graphs) for operator in graph.operators]
        for call, operator in zip(calls, graph.operators, strict=True):
            call.opcodeIndex = codes.setdefault(operator.name, len(codes))
        file.subgraphs.append(
            schema.SubGraphT(
                tensors=[_tensor(tensor, file.buffers) for tensor in indices],
                inputs=[indices[tensor] for tensor in graph.inputs],
                outputs=[indices[tensor] for tensor in graph.outputs],
                operators=calls,
            )
        )
    file.operatorCodes = list(map(_code, codes))
    return pack(file)


def pack(file: schema.ModelT) -> bytes:
    builder = flatbuffers.Builder()
    builder.Finish(file.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _code(name: str) -> Any:
    code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    return schema.OperatorCodeT(
        customCode=name if code == schema.BuiltinOperator.CUSTOM else None,
        builtinCode=code,
        deprecatedBuiltinCode=min(code, _LARGEST_SHORT_CODE),
        version=_VERSIONS.get(name, 1),
    )


def _tensor(tensor: DraftTensor, buffers: list[Any]) -> Any:
    table = schema.TensorT(
        shape=list(tensor.shape),
        type=getattr(schema.TensorType, tensor.dtype.upper()),
        name=tensor.name,
        isVariable=tensor.is_variable,
    )
    if tensor.open_axes:
        table.shapeSignature = [
            -1 if axis in tensor.open_axes else extent for axis, extent in enumerate(tensor.shape)
        ]
    if quantization := tensor.quantization:
        table.quantization = schema.QuantizationParametersT(
            scale=np.array(quantization.scales, np.float32),
            zeroPoint=np.full(len(quantization.scales), quantization.zero_point, np.int64),
            quantizedDimension=quantization.axis,
        )
    if tensor.data is not None:
        table.buffer = len(buffers)
        buffers.append(_AlignedBuffer(data=np.frombuffer(tensor.data.tobytes(), np.uint8)))
    return table


def _call(
    operator: DraftOperator, indices: dict[DraftTensor, int], graphs: dict[Draft, int]
) -> Any:
    call = schema.OperatorT(
        inputs=[-1 if tensor is None else indices[tensor] for tensor in operator.inputs],
        outputs=[indices[tensor] for tensor in operator.outputs],
        intermediates=[indices[tensor] for tensor in operator.intermediates] or None,
    )
    if operator.is_custom:
        call.customOptions = np.frombuffer(operator.options, np.uint8)
    elif operator.options is not None:
        call.builtinOptions = options = copy.copy(operator.options)
        table = type(options).__name__.removesuffix("T")
        call.builtinOptionsType = getattr(schema.BuiltinOptions, table)
        for name, body in zip(BODY_FIELDS.get(operator.name, ()), operator.bodies, strict=True):
            setattr(options, name, graphs[body])
    return call
