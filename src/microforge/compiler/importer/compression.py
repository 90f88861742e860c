"""Expand the weights that TFLite Micro's tool has compressed, and trust none of their tables.

Each element is an index of 1 to 7 bits into a table of values, of which a channel may have its own.
Newer files have a TFLM_DECODE operator for this. Older ones list such tensors in their metadata.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table
from numpy.typing import NDArray

from microforge.compiler.importer.damage import check
from microforge.compiler.ir.source import FileTensor

METADATA_NAME = b"COMPRESSION_METADATA"

_TYPES = ("int8", "int16", "int32", "int64", "float32", "bool")
_HEADER_BYTES = 16
_TABLES, _HUFFMAN, _PRUNING = range(3)
_ONE_TABLE = 15


class ListedTensor(NamedTuple):
    """An entry of the older form's metadata."""

    tensor: int
    table_buffer: int
    bits: int


def listed_tensors(metadata: bytes, subgraph: int) -> Iterator[ListedTensor]:
    """The layout is that of TFLite Micro's compression/metadata.fbs."""
    root = Table(metadata, int.from_bytes(metadata[:4], "little"))
    check(root.GetSlot(4, 1, number_types.Uint32Flags) == 1, "its compression is of a new version")
    if subgraph < _length(root, 6):
        graph = _element(root, 6, subgraph)
        for position in range(_length(graph, 4)):
            entry = _element(graph, 4, position)
            kinds = number_types.Int32Flags, number_types.Uint32Flags, number_types.Uint8Flags
            yield ListedTensor(*(entry.GetSlot(4 + 2 * i, 0, kind) for i, kind in enumerate(kinds)))


def _length(table: Table, slot: int) -> int:
    return int(table.VectorLen(offset)) if (offset := table.Offset(slot)) else 0


def _element(table: Table, slot: int, position: int) -> Table:
    return Table(table.Bytes, table.Indirect(table.Vector(table.Offset(slot)) + 4 * position))


def expand_listed(
    tensor: FileTensor, indices: NDArray[np.uint8], tables: NDArray[np.uint8], bits: int
) -> NDArray[Any]:
    """In the older form, each scale has its table."""
    axis = tensor.channel_axis if len(tensor.scales) > 1 else None
    return _looked_up(tensor, indices, bits, _values(tensor, tables), axis)


def decode(encoded: FileTensor, ancillary: FileTensor, output: FileTensor) -> NDArray[Any] | str:
    """What TFLM_DECODE makes of a pair of operands, or the name of a method that we lack."""
    stream, described = _bytes(encoded), _bytes(ancillary)
    check(len(described) >= _HEADER_BYTES, f"tensor {ancillary.index} describes no compression")
    method, version, _, _, own_version, layout, stride = described[:7].tolist()
    if method not in (_TABLES, _PRUNING):
        return "Huffman coding" if method == _HUFFMAN else f"the custom method {method}"
    if (version, own_version) != (1, 1):
        return "a newer version of the format"
    values = _values(output, described[_HEADER_BYTES:])
    if method == _PRUNING:
        return _unpruned(output, stream, values)
    check(stride > 0 and len(values) % stride == 0, f"tensor {output.index} has a broken table")
    tables, axis = len(values) // stride, layout >> 4
    # The tool's first versions left the axis 0, and meant that of the scales.
    if axis == 0 and output.shape[:1] != (tables,):
        axis = output.channel_axis if len(output.scales) > 1 else _ONE_TABLE
    expected = 1 if axis == _ONE_TABLE else (*output.shape, *[0] * _ONE_TABLE)[axis]
    check(tables == expected, f"tensor {output.index} has {tables} tables instead of {expected}")
    return _looked_up(output, stream, layout & 7, values, None if axis == _ONE_TABLE else axis)


def _bytes(tensor: FileTensor) -> NDArray[np.uint8]:
    check(tensor.data is not None, f"the compressed tensor {tensor.index} is not a constant")
    return np.frombuffer(np.asarray(tensor.data).tobytes(), np.uint8)


def _values(tensor: FileTensor, raw: NDArray[np.uint8]) -> NDArray[Any]:
    check(tensor.dtype in _TYPES, f"the compressed tensor {tensor.index} is {tensor.dtype}")
    whole = raw[: len(raw) - len(raw) % np.dtype(tensor.dtype).itemsize]
    return whole != 0 if tensor.dtype == "bool" else whole.view(tensor.dtype)


def _fields(tensor: FileTensor, stream: NDArray[np.uint8], bits: int) -> NDArray[np.uint8]:
    """One for each element. The highest bit comes first."""
    check(1 <= bits <= 7, f"tensor {tensor.index} has indices of {bits} bits")
    check(8 * len(stream) >= bits * tensor.size, f"tensor {tensor.index} has too few indices")
    digits = np.unpackbits(stream, count=bits * tensor.size).reshape(-1, bits)
    return np.array(np.packbits(digits, axis=1) >> 8 - bits, np.uint8).reshape(tensor.shape)


def _looked_up(
    tensor: FileTensor, stream: NDArray[np.uint8], bits: int, values: NDArray[Any], axis: int | None
) -> NDArray[Any]:
    indices = _fields(tensor, stream, bits)
    shape = [n if i == axis else 1 for i, n in enumerate(tensor.shape)]
    tables = max(math.prod(shape), 1)
    stride = len(values) // tables
    check(indices.max(initial=0) < stride, f"tensor {tensor.index} has an index outside its table")
    by_channel = values[: tables * stride].reshape(tables, stride)
    return np.asarray(by_channel[np.arange(math.prod(shape)).reshape(shape), indices])


def _unpruned(tensor: FileTensor, mask: NDArray[np.uint8], values: NDArray[Any]) -> NDArray[Any]:
    """A bit says whether an element is the next of the values, or its zero point."""
    is_kept = _fields(tensor, mask, 1).astype(bool)
    check(is_kept.sum() <= len(values), f"tensor {tensor.index} has too few values")
    check(tensor.has_channel_scales, f"the scales of tensor {tensor.index} do not fit its shape")
    result = np.full(tensor.shape, tensor.by_channel(tensor.zero_points), tensor.dtype)
    result[is_kept] = values[: is_kept.sum()]
    return result
