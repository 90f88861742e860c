"""Writes weights in the compact forms that converters have, and layers that read them."""

import math

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

# By name: the operator, the input's shape, the weights', their channel axis, the output's, options.
_STEP = {"strideH": 1, "strideW": 1}
LAYOUTS = {
    "dense": ("FULLY_CONNECTED", (1, 96), (22, 96), 0, (1, 22), {}),
    "odd dense": ("FULLY_CONNECTED", (5, 53), (27, 53), 0, (5, 27), {}),
    "conv": ("CONV_2D", (1, 5, 4, 16), (14, 3, 3, 16), 0, (1, 5, 4, 14), _STEP),
    "odd conv": ("CONV_2D", (2, 6, 5, 7), (23, 3, 3, 7), 0, (2, 3, 5, 23), _STEP | {"strideH": 2}),
    "pointwise": ("CONV_2D", (1, 3, 3, 64), (40, 1, 1, 64), 0, (1, 3, 3, 40), _STEP),
    "groups": ("CONV_2D", (1, 4, 4, 16), (18, 3, 3, 8), 0, (1, 4, 4, 18), _STEP),
    "depthwise": (
        "DEPTHWISE_CONV_2D", (2, 4, 3, 61), (1, 5, 5, 61), 3, (2, 4, 3, 61),
        _STEP | {"depthMultiplier": 1},
    ),
    "multiplier": (
        "DEPTHWISE_CONV_2D", (1, 4, 3, 28), (1, 5, 5, 56), 3, (1, 4, 3, 56),
        _STEP | {"depthMultiplier": 2},
    ),
    "transposed": (
        "TRANSPOSE_CONV", (1, 3, 3, 16), (12, 3, 3, 16), 0, (1, 6, 6, 12),
        {"strideH": 2, "strideW": 2},
    ),
    "matmul": ("BATCH_MATMUL", (2, 3, 48), (48, 30), 1, (2, 3, 30), {}),
}  # fmt: skip
_OPTIONS = {
    "FULLY_CONNECTED": "FullyConnected",
    "CONV_2D": "Conv2D",
    "DEPTHWISE_CONV_2D": "DepthwiseConv2D",
    "TRANSPOSE_CONV": "TransposeConv",
    "BATCH_MATMUL": "BatchMatMul",
}


def weighted(d, layout, dtype, store, **fields):
    """A layer whose weights are `store(d, shape, channel axis)`."""
    name, shape, weight_shape, axis, result, own = LAYOUTS[layout]
    x, weights, channels = d.input(shape, dtype), store(d, weight_shape, axis), result[-1]
    if dtype == "float32":
        bias, y = d.writer.constant(d.values((channels,), dtype)[0]), d.output(result, dtype)
    else:
        data = d.rng.integers(-99, 99, channels, "int32" if dtype == "int8" else "int64")
        bias = d.writer.constant(data, x.scale * weights.scale)
        y = d.output(result, dtype, x.scale * math.sqrt(math.prod(weight_shape) / channels) / 2)
    inputs = {
        "TRANSPOSE_CONV": [d.integers(result), weights, x, bias],
        "BATCH_MATMUL": [x, weights],
    }
    return d.add(name, inputs.get(name, [x, weights, bias]), y, _OPTIONS[name], **own, **fields)


def codes(d, shape, bits=8):
    return d.rng.integers(-(2 ** (bits - 1)) + (bits == 8), 2 ** (bits - 1), shape, "int8")


def scales(d, count, bits=8):
    return d.rng.uniform(0.5, 1, count).astype("float32") / 2 ** (bits - 1)


def raw(writer, ref, content):
    """Gives a tensor these bytes."""
    writer.graph.tensors[ref.index].buffer = len(writer.model.buffers)
    writer.model.buffers.append(schema.BufferT(data=np.frombuffer(bytes(content), "uint8")))
    return ref


def packed(writer, data, bits, scale, zero=0, axis=0):
    digits = np.unpackbits(data.reshape(-1, 1).view("uint8"), axis=1, count=bits, bitorder="little")
    ref = writer.tensor(data.shape, f"int{bits}", scale, zero, axis=axis)
    return raw(writer, ref, np.packbits(digits, bitorder="little"))


def pruned(d, data, block=1):
    """With most runs of `block` along the last axis, and the whole first row, set to 0."""
    kept = d.rng.random((*data.shape[:-1], data.shape[-1] // block)) < 0.15
    kept.reshape(-1, kept.shape[-1])[0] = False
    return np.where(kept.repeat(block, -1), data, 0).astype(data.dtype)


def sparse(writer, data, block=1, scale=None, axis=0):
    """The last axis is compressed, in blocks if `block` is not 1."""
    blocks = data.reshape(-1, data.shape[-1] // block, block)
    kept, rank = blocks.any(axis=2), data.ndim
    compressed = schema.DimensionMetadataT(
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Int32Vector,
        arraySegments=schema.Int32VectorT([0, *np.cumsum(kept.sum(axis=1)).tolist()]),
        arrayIndicesType=schema.SparseIndexVector.Uint16Vector,
        arrayIndices=schema.Uint16VectorT(np.nonzero(kept)[1].tolist()),
    )
    levels = [*(schema.DimensionMetadataT(denseSize=n) for n in data.shape[:-1]), compressed]
    levels += [schema.DimensionMetadataT(denseSize=block)] * (block > 1)
    ref = writer.tensor(data.shape, data.dtype.name, scale, axis=axis)
    writer.graph.tensors[ref.index].sparsity = schema.SparsityParametersT(
        list(range(len(levels))), [rank - 1] * (block > 1), levels
    )
    return raw(writer, ref, blocks[kept].tobytes())


def expanded(writer, name, source, dtype=None):
    """The result of a DENSIFY or DEQUANTIZE."""
    output = writer.tensor(source.shape, dtype or source.dtype, source.scale)
    if dtype is None:
        given = writer.graph.tensors[source.index].quantization
        writer.graph.tensors[output.index].quantization = given
    return writer.operator(name, [source], output)


def clustered(d, shape, bits, dtype="int8", axis=None):
    """Indices, and their tables as [table, entry]."""
    tables = (1 if axis is None else shape[axis], 2**bits)
    values = codes(d, tables) if dtype == "int8" else d.values(tables, dtype)[-1]
    return d.rng.integers(0, 2**bits, shape, "uint8"), values


def _bit_stream(indices, bits):
    return np.packbits(np.unpackbits(indices.reshape(-1, 1), axis=1)[:, 8 - bits :])


def decoded(writer, output, indices, tables, bits, axis=None, method=0):
    """`output` as the result of a TFLM_DECODE."""
    layout = (15 if axis is None else axis) << 4 | bits
    header = bytes([method, 1, 0, 0, 1, layout, tables.shape[-1] % 256]).ljust(16, b"\0")
    described = np.frombuffer(header + tables.tobytes(), "uint8")
    inputs = [writer.constant(_bit_stream(indices, bits)), writer.constant(described)]
    return writer.operator("TFLM_DECODE", inputs, output)


def listed(writer, entries):
    """Compresses tensors in the older form. An entry is (tensor, indices, tables, bits)."""
    builder, offsets = flatbuffers.Builder(), []
    for ref, indices, tables, bits in entries:
        raw(writer, ref, _bit_stream(indices, min(bits, 8)))
        writer.model.buffers.append(schema.BufferT(data=np.frombuffer(tables.tobytes(), "uint8")))
        builder.StartObject(3)
        builder.PrependInt32Slot(0, ref.index, 0)
        builder.PrependUint32Slot(1, len(writer.model.buffers) - 1, 0)
        builder.PrependUint8Slot(2, bits, 0)
        offsets.append(builder.EndObject())
    for slot in 0, 1:
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        vector = builder.EndVector()
        builder.StartObject(slot + 1)
        builder.PrependUOffsetTRelativeSlot(slot, vector, 0)
        offsets = [builder.EndObject()]
    builder.Finish(offsets[0])
    writer.model.metadata = [schema.MetadataT("COMPRESSION_METADATA", len(writer.model.buffers))]
    writer.model.buffers.append(schema.BufferT(data=np.frombuffer(builder.Output(), "uint8")))
