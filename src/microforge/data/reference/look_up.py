"""Stores the results of TFLM_DECODE's look-up tables in the file, where an interpreter needs that.

LiteRT has no such operator. tflite-micro ignores the axis that its own tool writes, and expects a
table for each scale: it misreads one table with a scale for each channel, and the reverse.
"""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.schema_py_generated import TensorType

_TYPES = {
    getattr(TensorType, name.upper()): name
    for name in ("int8", "int16", "int32", "int64", "float32", "bool")
}
_HEADER_BYTES = 16


def expand_look_ups(model: schema.ModelT, *, every: bool) -> bool:
    """Returns whether it expanded any. Tensors keep their indices."""
    found = False
    for graph in model.subgraphs:
        operators, graph.operators = graph.operators or [], []
        for operator in operators:
            entry = model.operatorCodes[operator.opcodeIndex]
            if entry.customCode != b"TFLM_DECODE":
                graph.operators.append(operator)
                continue
            triples = zip(
                operator.inputs[::2], operator.inputs[1::2], operator.outputs, strict=True
            )
            left = [
                own for own in triples if not _expand(model, [graph.tensors[i] for i in own], every)
            ]
            found |= len(left) < len(operator.outputs)
            operator.inputs = [index for own in left for index in own[:2]]
            operator.outputs = [own[2] for own in left]
            graph.operators += [operator] * bool(left)
    return found


def _expand(model: schema.ModelT, tensors: list[schema.TensorT], every: bool) -> bool:
    stream, described = (bytes(model.buffers[tensor.buffer].data) for tensor in tensors[:2])
    output = tensors[2]
    if described[0] != 0:
        return False
    shape = () if output.shape is None else tuple(output.shape)
    bits, axis, entries = described[5] & 7, described[5] >> 4, described[6]
    dtype = np.dtype(_TYPES[output.type])
    count = (len(described) - _HEADER_BYTES) // dtype.itemsize
    tables = np.frombuffer(described, dtype, count, _HEADER_BYTES).reshape(-1, entries)
    scales = getattr(output.quantization, "scale", None)
    channels = 1 if scales is None else max(len(scales), 1)
    scale_axis = output.quantization.quantizedDimension if channels > 1 else 0
    # Earlier versions of the tool wrote no axis.
    if axis == 0 and shape[:1] != (len(tables),):
        axis = scale_axis
    if not every and len(tables) == channels and (channels == 1 or axis == scale_axis):
        return False
    digits = np.unpackbits(np.frombuffer(stream, np.uint8))[: bits * int(np.prod(shape))]
    indices = digits.reshape(*shape, bits) @ (1 << np.arange(bits)[::-1])
    values = tables[np.indices(shape, sparse=True)[axis] if len(tables) > 1 else 0, indices]
    output.buffer = len(model.buffers)
    model.buffers.append(schema.BufferT(data=np.frombuffer(values.tobytes(), np.uint8)))
    return True
