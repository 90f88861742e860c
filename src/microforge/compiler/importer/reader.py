"""Read a `.tflite` flatbuffer, and trust none of its offsets, counts and shapes."""

import math
import struct
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from microforge.compiler.importer import compression
from microforge.compiler.importer.compression import ListedTensor
from microforge.compiler.importer.damage import DamagedError as DamagedError
from microforge.compiler.importer.damage import ExternalBuffersError, check
from microforge.compiler.importer.damage import LimitError as LimitError
from microforge.compiler.importer.sparsity import stored_places
from microforge.compiler.ir.source import DECODE, PACKED_BITS, FileTensor, Operator, Subgraph

MAX_FILE_BYTES = 256 * 2**20
MAX_TENSOR_BYTES = 256 * 2**20
MAX_RANK = 8
# Tensors, operators and operands together. Tables can share one vector, so size alone is no bound.
MAX_ENTRIES = 1_000_000
MAX_NAME_BYTES = 64 * 2**10
# Of all sparse, packed and compressed tensors. A few bytes can describe a huge one.
MAX_EXPANDED_ELEMENTS = 2**26

_SCHEMA_VERSION = 3
_INTEGER_TYPES = ("int8", "uint8", "int16", "int32", "uint32", "int64", "uint64")
_NUMPY_TYPES = ("float16", "float32", *_INTEGER_TYPES, "bool")
_FINER_SCALES = {
    schema.QuantizationDetails.BlockwiseQuantization: "blockwise",
    schema.QuantizationDetails.MultiAxisQuantization: "multi-axis",
}
_MOST_NAMED_FILES = 4


def _names(enumeration: type) -> dict[int, str]:
    return {code: name for name, code in vars(enumeration).items() if name.isupper()}


_OPERATOR_NAMES = _names(schema.BuiltinOperator)
_TYPE_NAMES = {code: name.lower() for code, name in _names(schema.TensorType).items()}


def read_subgraphs(content: bytes) -> list[Subgraph]:
    try:
        return _Reader(content).subgraphs()
    except (struct.error, IndexError, TypeError, ValueError, OverflowError) as error:
        # The flatbuffers library checks no offset; a bad one surfaces as one of these.
        raise DamagedError("it points past its own end") from error


class _Reader:
    def __init__(self, content: bytes) -> None:
        self._content = content
        self._model = schema.Model.GetRootAs(content)
        self._entries = self._expanded = 0

    def subgraphs(self) -> list[Subgraph]:
        version = self._model.Version()
        check(version == _SCHEMA_VERSION, f"its schema version is {version}, not 3")
        check(self._model.SubgraphsLength() > 0, "it has no graph")
        count = self._model.SubgraphsLength()
        metadata = self._compression_metadata()
        return [
            self._subgraph(self._model.Subgraphs(i), self._compressed(metadata, i))
            for i in self._range(count)
        ]

    def _compressed(self, metadata: bytes | None, subgraph: int) -> dict[int, ListedTensor]:
        listed: dict[int, ListedTensor] = {}
        for entry in () if metadata is None else compression.listed_tensors(metadata, subgraph):
            self._range(1)
            check(entry.tensor not in listed, f"tensor {entry.tensor} is compressed twice")
            listed[entry.tensor] = entry
        return listed

    def _range(self, count: int) -> range:
        check(count <= len(self._content), "a list is longer than the file")
        self._entries += count
        if self._entries > MAX_ENTRIES:
            raise LimitError(f"it has more than {MAX_ENTRIES:,} tensors, operators and operands")
        return range(count)

    def _subgraph(self, graph: Any, compressed: dict[int, ListedTensor]) -> Subgraph:
        indices = self._range(graph.TensorsLength())
        check(all(i in indices for i in compressed), "it compresses a tensor that it does not have")
        tensors = [self._tensor(graph.Tensors(i), i, compressed.get(i)) for i in indices]
        operators = tuple(
            self._operator(graph.Operators(i), i, tensors)
            for i in self._range(graph.OperatorsLength())
        )
        inputs = self._listed(graph.InputsAsNumpy(), tensors)
        return Subgraph(inputs, self._listed(graph.OutputsAsNumpy(), tensors), operators)

    def _listed(self, indices: Any, tensors: Sequence[FileTensor]) -> tuple[FileTensor, ...]:
        indices = _vector(indices, "int32")
        return tuple(_pick(tensors, indices[i]) for i in self._range(len(indices)))

    def _operator(self, table: Any, index: int, tensors: Sequence[FileTensor]) -> Operator:
        check(
            table.OpcodeIndex() < self._model.OperatorCodesLength(),
            f"operator {index} is of no listed kind",
        )
        kind = self._model.OperatorCodes(table.OpcodeIndex())
        code = max(kind.BuiltinCode(), kind.DeprecatedBuiltinCode())
        is_custom = code == schema.BuiltinOperator.CUSTOM
        if is_custom:
            name = _text(kind.CustomCode())
            options = _vector(table.CustomOptionsAsNumpy(), "uint8").tobytes()
            if (offset := table.LargeCustomOptionsOffset()) > 1:
                size = table.LargeCustomOptionsSize()
                options = np.frombuffer(self._content, "uint8", size, offset).tobytes()
        else:
            name = _OPERATOR_NAMES.get(code, f"builtin operator {code}")
            options = schema.BuiltinOptionsCreator(
                table.BuiltinOptionsType(), table.BuiltinOptions()
            )
        operands = _vector(table.InputsAsNumpy(), "int32")
        inputs = tuple(
            None if operands[i] == -1 else _pick(tensors, operands[i])
            for i in self._range(len(operands))
        )
        outputs = self._listed(table.OutputsAsNumpy(), tensors)
        intermediates = self._listed(table.IntermediatesAsNumpy(), tensors)
        if is_custom and name == DECODE:
            return Operator(index, name, False, inputs, outputs, (), self._decoded(inputs, outputs))
        return Operator(index, name, is_custom, inputs, outputs, intermediates, options)

    def _decoded(
        self, inputs: Sequence[FileTensor | None], outputs: Sequence[FileTensor]
    ) -> tuple[NDArray[Any] | str, ...]:
        given = [tensor for tensor in inputs if tensor is not None]
        check(len(given) == len(inputs) == 2 * len(outputs), f"a {DECODE} lacks an operand")
        for tensor in *given, *outputs:
            self._count_expansion(tensor)
        return tuple(map(compression.decode, given[::2], given[1::2], outputs))

    def _tensor(self, table: Any, index: int, listed: ListedTensor | None) -> FileTensor:
        check(table.Type() in _TYPE_NAMES, f"tensor {index} has an unknown type")
        if table.ExternalBuffer():
            raise ExternalBuffersError(self._external_files())
        dtype, quantization = _TYPE_NAMES[table.Type()], table.Quantization()
        if quantization and quantization.DetailsType() in _FINER_SCALES:
            dtype = f"{_FINER_SCALES[quantization.DetailsType()]} {dtype}"
        shape = _shape(table, index, dtype)
        signature = _vector(table.ShapeSignatureAsNumpy(), "int32")[: len(shape)]
        scales, zero_points = _quantization(quantization, index, dtype)
        raw, is_appended = self._buffer(table.Buffer(), index)
        tensor = FileTensor(
            index=index,
            name=_text(table.Name()),
            shape=shape,
            dtype=dtype,
            scales=scales,
            zero_points=zero_points,
            data=None,
            is_variable=table.IsVariable(),
            open_axes=tuple(np.flatnonzero(signature < 0).tolist()),
            # Old converters give a bias its filter's axis.
            channel_axis=quantization.QuantizedDimension() if len(scales) > 1 < len(shape) else 0,
            is_appended=is_appended,
        )
        if listed or table.Sparsity() or dtype in PACKED_BITS:
            self._count_expansion(tensor)
        if listed:
            tables, _ = self._buffer(listed.table_buffer, index)
            data = compression.expand_listed(tensor, raw, tables, listed.bits)
            return replace(tensor, data=data, storage="tables")
        if dtype not in (*_NUMPY_TYPES, *PACKED_BITS):
            return tensor
        if table.Sparsity():
            places = stored_places(table.Sparsity(), shape, index)
            values = _elements(raw, len(places), tensor)
            data = np.zeros(tensor.size, values.dtype)
            data[places] = values
            return replace(tensor, data=data.reshape(shape), storage="sparse")
        if len(raw) == 0 and tensor.size > 0:
            return tensor
        return replace(tensor, data=_elements(raw, tensor.size, tensor).reshape(shape))

    def _buffer(self, buffer_index: int, index: int) -> tuple[NDArray[np.uint8], bool]:
        """Its bytes, and whether they lie behind the flatbuffer."""
        if buffer_index == 0 and self._model.BuffersLength() == 0:
            return np.empty(0, np.uint8), False
        check(buffer_index < self._model.BuffersLength(), f"tensor {index} has no buffer")
        buffer = self._model.Buffers(buffer_index)
        # An offset of 1 is a placeholder.
        if buffer.Offset() > 1:
            return np.frombuffer(self._content, "uint8", buffer.Size(), buffer.Offset()), True
        return _vector(buffer.DataAsNumpy(), "uint8"), False

    def _count_expansion(self, tensor: FileTensor) -> None:
        self._expanded += tensor.size
        if self._expanded > MAX_EXPANDED_ELEMENTS:
            raise LimitError(f"its compact weights expand to over {MAX_EXPANDED_ELEMENTS:,} values")

    def _compression_metadata(self) -> bytes | None:
        for i in self._range(self._model.MetadataLength()):
            entry = self._model.Metadata(i)
            if entry.Name() == compression.METADATA_NAME:
                check(entry.Buffer() < self._model.BuffersLength(), "its metadata has no buffer")
                return self._buffer(entry.Buffer(), 0)[0].tobytes()
        return None

    def _external_files(self) -> str:
        count = min(self._model.ExternalBufferGroupsLength(), _MOST_NAMED_FILES)
        names = (_text(self._model.ExternalBufferGroups(i).Name())[:80] for i in range(count))
        return ", ".join(map(repr, names)) or "unnamed"


def _elements(raw: NDArray[np.uint8], count: int, tensor: FileTensor) -> NDArray[Any]:
    index, dtype = tensor.index, tensor.dtype
    bits = PACKED_BITS.get(dtype) or 8 * np.dtype(dtype).itemsize
    needed = -(-count * bits // 8)
    check(len(raw) >= needed, f"tensor {index} has {len(raw)} bytes of the {needed} it needs")
    if dtype == "bool":
        check(raw[:needed].max(initial=0) <= 1, f"tensor {index} holds an invalid bool")
    if dtype not in PACKED_BITS:
        return raw[:needed].view(dtype)
    # Each field goes to the top of a byte, and comes down with its sign.
    tops = (raw[:needed, None] << np.arange(8 - bits, -1, -bits, dtype=np.uint8)).ravel()[:count]
    return np.array(tops.view("uint8" if dtype == "uint4" else "int8") >> 8 - bits, np.int8)


def _shape(table: Any, index: int, dtype: str) -> tuple[int, ...]:
    extents = _vector(table.ShapeAsNumpy(), "int32")
    if len(extents) > MAX_RANK:
        raise LimitError(f"tensor {index} has {len(extents)} axes, and the limit is {MAX_RANK}")
    shape = tuple(extents.tolist())
    check(min(shape, default=0) >= 0, f"tensor {index} has the shape {list(shape)}")
    item_bytes = np.dtype(dtype).itemsize if dtype in _NUMPY_TYPES else 1
    if math.prod(extent or 1 for extent in shape) * item_bytes > MAX_TENSOR_BYTES:
        limit = f"{MAX_TENSOR_BYTES >> 20} MiB"
        raise LimitError(f"tensor {index}, of shape {list(shape)}, is larger than {limit}")
    return shape


def _quantization(
    table: Any, index: int, dtype: str
) -> tuple[NDArray[np.float32], NDArray[np.int64]]:
    scales = _vector(table and table.ScaleAsNumpy(), "float32")
    zero_points = _vector(table and table.ZeroPointAsNumpy(), "int64")
    # TFLite Micro ignores a scale without a zero point, and any on a float tensor.
    if len(scales) == 0 or len(zero_points) == 0 or "int" not in dtype:
        return scales[:0], zero_points[:0]
    check(np.isfinite(scales).all() and scales.min() >= 0, f"tensor {index} has an invalid scale")
    if dtype in (*_NUMPY_TYPES, *PACKED_BITS):
        limits = np.iinfo("int8" if dtype in PACKED_BITS else dtype)
        in_range = limits.min <= zero_points.min() and zero_points.max() <= limits.max
        check(in_range, f"tensor {index} has a zero point outside {dtype}")
    return scales, zero_points


def _vector(field: Any, dtype: str) -> NDArray[Any]:
    """The generated accessors return 0 for a vector that is absent."""
    return field if isinstance(field, np.ndarray) else np.empty(0, dtype)


def _text(field: bytes | None) -> str:
    return (field or b"")[:MAX_NAME_BYTES].decode(errors="replace")


def _pick(tensors: Sequence[FileTensor], index: int) -> FileTensor:
    check(0 <= index < len(tensors), f"it refers to tensor {index} of {len(tensors)}")
    return tensors[index]
