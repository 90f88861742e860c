"""What ONNX's messages say of a node, and the order in which a graph's nodes can run."""

import heapq
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from typing import Any

import onnx

from microforge.compiler.importer.damage import DamagedError
from microforge.data.convert.from_onnx.file import graphs_of
from microforge.data.convert.from_onnx.limits import check_shape
from microforge.data.draft import Shape


def needed_nodes(graph: onnx.GraphProto) -> list[int]:
    """Those that lead to an output, in the file's order unless a tool has left that unsorted."""
    writers = {name: index for index, node in enumerate(graph.node) for name in node.output if name}
    earlier: dict[int, set[int]] = {}
    pending = [writers[output.name] for output in graph.output if output.name in writers]
    while pending:
        if (index := pending.pop()) not in earlier:
            earlier[index] = {writers[n] for n in names_read(graph.node[index]) if n in writers}
            pending += earlier[index]
    sorter = TopologicalSorter(earlier)
    try:
        sorter.prepare()
    except CycleError:
        raise DamagedError("its nodes form a cycle") from None
    ready: list[int] = []
    order = []
    while sorter.is_active():
        for index in sorter.get_ready():
            heapq.heappush(ready, index)
        order.append(heapq.heappop(ready))
        sorter.done(order[-1])
    return order


def operator_name(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in ("", "ai.onnx") else f"{node.domain}.{node.op_type}"


def names_read(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for body in graphs_of(node):
        # Exporters reuse a name from around the body for a value of its own.
        own = {each.name for each in body.input} | {each.name for each in body.initializer}
        own.update(name for inner in body.node for name in inner.output)
        read = [name for inner in body.node for name in names_read(inner)]
        yield from (name for name in (*read, *(x.name for x in body.output)) if name not in own)


def read_attribute(attribute: onnx.AttributeProto) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if attribute.type == onnx.AttributeProto.STRINGS:
        return [each.decode() for each in value]
    return value.decode() if isinstance(value, bytes) else value


def read_type(declared: onnx.TypeProto | None) -> tuple[Shape | None, Any] | None:
    if declared is None or not (tensor := declared.tensor_type).elem_type:
        return None
    is_known = tensor.HasField("shape") and all(d.HasField("dim_value") for d in tensor.shape.dim)
    shape = tuple(each.dim_value for each in tensor.shape.dim) if is_known else None
    check_shape(shape or ())
    return shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
