"""Reads an ONNX file and its external data, and trusts none of their sizes and paths."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import onnx
import onnx.inliner
from google.protobuf.message import DecodeError

from microforge.compiler.importer.damage import DamagedError, LimitError
from microforge.compiler.importer.file_kind import other_kind
from microforge.compiler.importer.reader import MAX_FILE_BYTES
from microforge.data.convert.from_onnx.errors import FileError
from microforge.data.convert.from_onnx.limits import MAX_NESTING, MAX_NODES, check_shape
from microforge.data.datasets.sample import Array

_TOO_LARGE = f"it is larger than {MAX_FILE_BYTES >> 20} MiB"


def read_model(source: Path) -> onnx.ModelProto:
    if source.stat().st_size > MAX_FILE_BYTES:
        raise LimitError(_TOO_LARGE)
    content = source.read_bytes()
    if content[4:8] == b"TFL3":
        raise FileError("is a TFLite model; name it *.tflite")
    if description := other_kind(content, ".onnx"):
        raise FileError(description)
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError:
        raise DamagedError("it does not parse as ONNX") from None
    if not model.graph.output:
        raise DamagedError("it has no outputs")
    _read_external_data(model, source.parent, MAX_FILE_BYTES - len(content))
    return model


def inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """With each call of the file's own functions replaced by their nodes."""
    functions = {(each.domain, each.name, each.overload): each for each in model.functions}
    _count_nodes(model.graph, functions, 0, [0])
    return onnx.inliner.inline_local_functions(model) if functions else model


def graphs_of(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    return (each.g for each in node.attribute if each.type == onnx.AttributeProto.GRAPH)


def read_constant(tensor: onnx.TensorProto) -> Array:
    check_shape(tensor.dims)
    array = onnx.numpy_helper.to_array(tensor)
    # A single one may be a value that the model means to give.
    if array.dtype.kind == "f" and array.size > 1 and np.isnan(array).any():
        raise DamagedError(f"the constant {tensor.name!r} holds NaN")
    return array


def _count_nodes(
    graph: onnx.GraphProto | onnx.FunctionProto,
    functions: Mapping[tuple[str, str, str], onnx.FunctionProto],
    depth: int,
    count: list[int],
) -> None:
    count[0] += len(graph.node)
    if count[0] > MAX_NODES:
        raise LimitError(f"it has more than {MAX_NODES:,} nodes")
    if depth > MAX_NESTING:
        raise LimitError(f"its graphs and functions nest more than {MAX_NESTING} deep")
    for node in graph.node:
        called = functions.get((node.domain, node.op_type, node.overload))
        for inner in (*graphs_of(node), *([called] if called else ())):
            _count_nodes(inner, functions, depth + 1, count)


def _read_external_data(model: onnx.ModelProto, folder: Path, room: int) -> None:
    for tensor in _tensors(model):
        if tensor.data_location != onnx.TensorProto.EXTERNAL:
            continue
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        file = (folder / location).resolve()
        if not file.is_relative_to(folder.resolve()):
            raise FileError(
                f"keeps weights in {location!r}, which is outside its own folder and is not read; "
                "save the model with its data beside it"
            )
        if not file.is_file():
            raise FileError(
                f"keeps weights in {location!r}, which is not beside it; put that file there, or "
                "save the model as one file"
            )
        offset, size = int(entries.get("offset") or 0), file.stat().st_size
        length = int(entries.get("length") or size - offset)
        if not 0 <= offset <= offset + length <= size:
            raise DamagedError(f"{location!r} is too short for {tensor.name!r}")
        if (room := room - length) < 0:
            raise LimitError(f"with its external data, {_TOO_LARGE}")
        tensor.raw_data = np.fromfile(file, np.uint8, length, offset=offset).tobytes()
        tensor.data_location = onnx.TensorProto.DEFAULT
        del tensor.external_data[:]


def _tensors(message: object) -> Iterator[onnx.TensorProto]:
    """All of them, wherever they are, since ONNX Runtime would follow any that was missed."""
    if isinstance(message, onnx.TensorProto):
        yield message
        return
    for field, value in message.ListFields():  # type: ignore[attr-defined]
        if field.message_type and field.name not in ("input", "output", "value_info"):
            for each in value if field.is_repeated else [value]:
                yield from _tensors(each)
