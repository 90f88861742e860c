"""Reductions, softmax and the other operators that combine the elements along an axis."""

from collections.abc import Callable, Sequence
from math import prod
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.convert.from_onnx.axes import Arrangement, in_rows, reduced, sliced
from microforge.data.convert.from_onnx.builder import DraftBuilder
from microforge.data.convert.from_onnx.call import Converter, NodeCall
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.draft import DraftTensor


def _log_sum_exp(builder: DraftBuilder, x: Strided, axes: Sequence[int]) -> Strided:
    peak = reduced(builder, "REDUCE_MAX", x, axes)
    total = reduced(builder, "SUM", builder.unary("EXP", builder.subtract(x, peak)), axes)
    return builder.add(builder.unary("LOG", total), peak)


REDUCTIONS: dict[str, Callable[[DraftBuilder, Strided, Sequence[int]], Strided]] = {
    "ReduceL1": lambda b, x, axes: reduced(b, "SUM", b.unary("ABS", x), axes),
    "ReduceL2": lambda b, x, axes: b.unary("SQRT", reduced(b, "SUM", b.multiply(x, x), axes)),
    "ReduceLogSum": lambda b, x, axes: b.unary("LOG", reduced(b, "SUM", x, axes)),
    "ReduceLogSumExp": _log_sum_exp,
    "ReduceMax": lambda b, x, axes: reduced(
        b, "REDUCE_ANY" if x.dtype == "bool" else "REDUCE_MAX", x, axes
    ),
    "ReduceMean": lambda b, x, axes: reduced(b, "MEAN", x, axes),
    "ReduceMin": lambda b, x, axes: reduced(
        b, "REDUCE_ALL" if x.dtype == "bool" else "REDUCE_MIN", x, axes
    ),
    "ReduceProd": lambda b, x, axes: reduced(b, "REDUCE_PROD", x, axes),
    "ReduceSum": lambda b, x, axes: reduced(b, "SUM", x, axes),
    "ReduceSumSquare": lambda b, x, axes: reduced(b, "SUM", b.multiply(x, x), axes),
}


def _reduce(node: NodeCall) -> Strided:
    every = [] if node.get("noop_with_empty_axes") else range(node.term().ndim)
    axes = node.axes(node.numbers("axes", 1) or every)
    return REDUCTIONS[node.operator](node.builder, node.value(), axes).reshape(node.shape)


def softmax(node: NodeCall, name: str = "SOFTMAX") -> Strided:
    builder, value = node.builder, node.value()
    axis = node.axis(1 if node.opset < 13 else -1)
    # Before opset 13, it covers all the axes from `axis` on.
    if node.opset < 13 and prod(value.shape[axis + 1 :]) > 1:
        value = value.reshape((*value.shape[:axis], prod(value.shape[axis:])))
    arrangement = in_rows(value, axis)
    source = arrangement.tensor(builder, value)
    options = schema.SoftmaxOptionsT(beta=1.0) if name == "SOFTMAX" else None
    output = builder.emit(name, [source], source.alike(), options)
    return arrangement.value(builder, output, value.shape).reshape(node.term().shape)


def _place_of_extreme(node: NodeCall, name: str, options: Any) -> Strided:
    builder, value, axis = node.builder, node.value(), node.axis(0)
    last = value.shape[axis] - 1
    if node.get("select_last_index"):
        value = sliced(builder, value, {axis: range(last, -1, -1)})
    arrangement = Arrangement.around([axis], value.memory_order())
    source, place = arrangement.tensor(builder, value), arrangement.place(axis)
    output = DraftTensor((*source.shape[:place], *source.shape[place + 1 :]), "int32")
    builder.emit(
        name, [source, DraftTensor.integers(place)], output, options(schema.TensorType.INT32)
    )
    found = arrangement.value(builder, output, (*value.shape[:axis], 1, *value.shape[axis + 1 :]))
    return (builder.subtract(last, found) if node.get("select_last_index") else found).reshape(
        node.shape
    )


def _running_sum(node: NodeCall) -> Strided:
    builder, value, (axis,) = node.builder, node.value(), node.axes(node.numbers("axis", 1))
    arrangement = Arrangement.around([axis], value.memory_order())
    source, place = (
        arrangement.tensor(builder, value),
        DraftTensor.integers(arrangement.place(axis)),
    )
    options = schema.CumsumOptionsT(bool(node.get("exclusive")), bool(node.get("reverse")))
    output = builder.emit("CUMSUM", [source, place], source.alike(), options)
    return arrangement.value(builder, output, value.shape)


def _top(node: NodeCall) -> tuple[Strided, Strided]:
    builder, value, axis = node.builder, node.value(), node.axis(-1)
    is_largest = node.get("largest", 1)
    arrangement = in_rows(value, axis)
    source = arrangement.tensor(builder, value if is_largest else builder.multiply(value, -1))
    values = source.alike(arrangement.extents(node.shape))
    builder.emit("TOPK_V2", [source, DraftTensor.integers(node.shape[axis])], values)
    places = DraftTensor(values.shape, "int32")
    builder.draft.operators[-1].outputs.append(places)
    best, where = (arrangement.value(builder, each, node.shape) for each in (values, places))
    return best if is_largest else builder.multiply(best, -1), where


def _one_hot(node: NodeCall) -> Strided:
    builder, (depth,), (off, on) = (
        node.builder,
        node.numbers("depth", 1),
        node.constant(2, "values"),
    )
    axis = range(len(node.shape))[node.get("axis", -1)]
    indices = builder.cast(node.value(), "int32").reshape(
        (*node.shape[:axis], 1, *node.shape[axis + 1 :])
    )
    classes = np.arange(int(depth)).reshape(-1, *[1] * (len(node.shape) - axis - 1))
    # An index may count from the back.
    hits = (
        builder.elementwise("EQUAL", indices, classes - n, dtype="bool") for n in (0, int(depth))
    )
    chosen = builder.elementwise("LOGICAL_OR", *hits)
    return builder.elementwise("SELECT_V2", chosen, np.asarray(on), np.asarray(off))


CONVERTERS: dict[str, Converter] = {
    **dict.fromkeys(REDUCTIONS, _reduce),
    "ArgMax": lambda node: _place_of_extreme(node, "ARG_MAX", schema.ArgMaxOptionsT),
    "ArgMin": lambda node: _place_of_extreme(node, "ARG_MIN", schema.ArgMinOptionsT),
    "CumSum": _running_sum,
    "LogSoftmax": lambda node: softmax(node, "LOG_SOFTMAX"),
    "OneHot": _one_hot,
    "Softmax": softmax,
    "TopK": _top,
}
