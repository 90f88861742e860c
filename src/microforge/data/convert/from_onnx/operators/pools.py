"""Pools, on signals and images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from ai_edge_litert.schema_py_generated import Pool2DOptionsT

from microforge.data.convert.from_onnx.axes import LOWEST, reduced
from microforge.data.convert.from_onnx.call import Converter, NodeCall
from microforge.data.convert.from_onnx.operators.windows import (
    CHANNELS_LAST,
    Sweep,
    as_image,
    like_input,
    read_sweeps,
    windowed,
)
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.datasets.sample import Array


def _sweeps(node: NodeCall) -> tuple[list[Sweep], list[Sweep]]:
    """As the node gives them, and with the further padding of `ceil_mode`."""
    given = read_sweeps(node, node.get("kernel_shape"))
    node.require(all(each.reach == each.taps for each in given), "its window is dilated")
    if not node.get("ceil_mode"):
        return given, given
    # A last window that would start in the padding is left out.
    return given, [
        replace(s, after=max(s.after, min(s.after + s.stride, s.reach) - 1)) for s in given
    ]


def _pool(node: NodeCall, name: str, sweeps: Sequence[Sweep], fill: float | None) -> Strided:
    rows, columns = sweeps
    source, padding = windowed(node.builder, as_image(node.value()), sweeps, fill)
    options = Pool2DOptionsT(padding, columns.stride, rows.stride, columns.taps, rows.taps)
    output = source.alike((source.shape[0], rows.count, columns.count, source.shape[3]))
    return Strided.of(node.builder.emit(name, [source], output, options), CHANNELS_LAST)


def _maximum(node: NodeCall) -> Strided:
    node.require(not any(node.wanted[1:]), "its indices are used")
    _, sweeps = _sweeps(node)
    fill = None if all(each.is_same for each in sweeps) else LOWEST
    return like_input(node, _pool(node, "MAX_POOL_2D", sweeps, fill))


def _average(node: NodeCall) -> Strided:
    given, sweeps = _sweeps(node)
    counts_padding = node.get("count_include_pad")
    if not counts_padding and all(each.is_same for each in sweeps):
        return like_input(node, _pool(node, "AVERAGE_POOL_2D", sweeps, None))
    image = _pool(node, "AVERAGE_POOL_2D", sweeps, 0)
    # The zeros of the padding have been counted now, which ONNX may not want.
    rows, columns = (
        _counted_share(each, -own.before, own.extent + own.after)
        if counts_padding
        else _counted_share(each, 0, own.extent)
        for own, each in zip(given, sweeps, strict=True)
    )
    if (shares := np.outer(rows, columns)).min() < 1:
        image = node.builder.multiply(image, 1 / shares)
    return like_input(node, image)


def _counted_share(sweep: Sweep, first: int, end: int) -> Array:
    starts = np.arange(sweep.count) * sweep.stride - sweep.before
    counted = np.minimum(starts + sweep.taps, end) - np.maximum(starts, first)
    return np.asarray(np.maximum(counted, 1) / sweep.taps)


def _global_maximum(node: NodeCall) -> Strided:
    if node.term().ndim > 4:
        return reduced(node.builder, "REDUCE_MAX", node.value(), range(2, node.term().ndim))
    return _maximum(replace(node, attributes={"kernel_shape": node.term().shape[2:]}))


CONVERTERS: dict[str, Converter] = {
    "AveragePool": _average,
    "GlobalAveragePool": lambda n: reduced(n.builder, "MEAN", n.value(), range(2, n.term().ndim)),
    "GlobalMaxPool": _global_maximum,
    "MaxPool": _maximum,
}
