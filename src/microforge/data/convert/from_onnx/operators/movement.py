"""Operators that only move elements."""

from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from microforge.data.convert.from_onnx.axes import (
    LOWEST,
    concatenated,
    padded,
    repeated,
    sliced,
    taken,
    updated,
)
from microforge.data.convert.from_onnx.builder import Term
from microforge.data.convert.from_onnx.call import Converter, NodeCall
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.datasets.sample import Array

# Up to here float32 numbers every element, which `_rearranged` needs.
_LARGEST_REARRANGED = 2**24


def _dropout(node: NodeCall) -> Term:
    node.require(not (node.has(2) and node.constant(2, "mode").any()), "it is in training mode")
    node.require(not any(node.wanted[1:]), "its mask is used")
    return node.term()


def _transpose(node: NodeCall) -> Strided:
    return node.builder.transpose(node.value(), node.get("perm") or range(node.term().ndim)[::-1])


def _slice(node: NodeCall) -> Term:
    starts, ends = node.numbers("starts", 1), node.numbers("ends", 2)
    axes = node.axes(node.numbers("axes", 3, range(len(starts))))
    ranges = {}
    for axis, start, end, step in zip(
        axes, starts, ends, node.numbers("steps", 4, [1] * len(axes)), strict=True
    ):
        extent = node.term().shape[axis]
        # Going backwards, ONNX moves a start that is before the front to the first element.
        ranges[axis] = range(extent)[max(start, -extent) : end : step]
    return _part(node, ranges)


def _part(node: NodeCall, ranges: dict[int, range]) -> Term:
    """An empty part is a constant, so that a Concat can leave it out."""
    value = node.value()
    shape = [len(ranges.get(axis, range(extent))) for axis, extent in enumerate(value.shape)]
    return sliced(node.builder, value, ranges) if all(shape) else np.empty(shape, value.dtype)


def _parts(node: NodeCall, sizes: list[int]) -> list[Term]:
    axis = node.axis(0)
    if sum(sizes) != node.term().shape[axis] or min(sizes) < 0:
        raise ValueError(f"{sizes} are no parts of {node.term().shape[axis]}")
    return [_part(node, {axis: range(*ends)}) for ends in pairwise([0, *accumulate(sizes)])]


def _in_steps(extent: int, size: int) -> list[int]:
    return [min(size, extent - start) for start in range(0, extent, size)]


def _split(node: NodeCall) -> tuple[Term, ...]:
    extent = node.term().shape[node.axis(0)]
    return tuple(
        _parts(node, node.numbers("split", 1) or _in_steps(extent, -(-extent // len(node.wanted))))
    )


def _split_to_sequence(node: NodeCall) -> list[Term]:
    shape, axis, sizes = node.term().shape, node.axis(0), node.numbers("split", 1, [1])
    is_list = node.has(1) and node.term(1).ndim
    parts = _parts(node, sizes if is_list else _in_steps(shape[axis], sizes[0]))
    if node.has(1) or node.get("keepdims", 1):
        return parts
    return [part.reshape((*shape[:axis], *shape[axis + 1 :])) for part in parts]


def _join_sequence(node: NodeCall) -> Strided:
    parts = node.inputs[0]
    axis = range(parts[0].ndim + node.get("new_axis", 0))[node.get("axis")]
    if node.get("new_axis"):
        parts = [part.reshape((*part.shape[:axis], 1, *part.shape[axis:])) for part in parts]
    return concatenated(node.builder, parts, axis)


def _insert(node: NodeCall) -> list[Any]:
    parts = list(node.inputs[0])
    parts.insert(node.numbers("position", 2, [len(parts)])[0], node.term(1))
    return parts


def _pad(node: NodeCall) -> Strided:
    builder, value, pads = node.builder, node.value(), node.numbers("pads", 1)
    axes = node.axes(node.numbers("axes", 3, range(value.ndim)))
    margins = dict(zip(axes, zip(pads[: len(axes)], pads[len(axes) :], strict=True), strict=True))
    if (mode := node.get("mode", "constant")) == "constant":
        return padded(builder, value, margins, max(node.numbers("value", 2, [0])[0], LOWEST))
    for axis, (before, after) in margins.items():
        kept = np.arange(max(-before, 0), value.shape[axis] + min(after, 0))
        value = taken(builder, value, np.pad(kept, (max(before, 0), max(after, 0)), mode), axis)
    return value


def _tile(node: NodeCall) -> Strided:
    shape, repeats = node.term().shape, node.numbers("repeats", 1)
    value = node.value()
    for axis, count in enumerate(repeats):
        before, after = value.shape[:axis], value.shape[axis + 1 :]
        value = value.reshape((*before, 1, shape[axis], *after))
        value = repeated(node.builder, value, (*before, count, shape[axis], *after))
        value = value.reshape((*before, count * shape[axis], *after))
    return value


def _depth_to_space(node: NodeCall) -> Strided:
    (batch, channels, *extents), block = node.term().shape, node.get("blocksize")
    depth = channels // block**2
    is_depth_first = node.get("mode") == "CRD"
    blocks = (depth, block, block) if is_depth_first else (block, block, depth)
    order = (0, 1, 4, 2, 5, 3) if is_depth_first else (0, 3, 4, 1, 5, 2)
    return node.builder.transpose(node.value().reshape((batch, *blocks, *extents)), order).reshape(
        node.shape
    )


def _space_to_depth(node: NodeCall) -> Strided:
    (batch, channels, rows, columns), block = node.term().shape, node.get("blocksize")
    blocks = node.value().reshape((batch, channels, rows // block, block, columns // block, block))
    order = (0, 1, 3, 5, 2, 4) if node.get("mode") == "CRD" else (0, 3, 5, 1, 2, 4)
    return node.builder.transpose(blocks, order).reshape(node.shape)


def _triangle(node: NodeCall) -> Strided:
    (diagonal,), ones = node.numbers("k", 1, [0]), np.ones(node.term().shape[-2:], bool)
    kept = (np.triu if node.get("upper", 1) else np.tril)(ones, diagonal)
    return node.builder.elementwise("SELECT_V2", kept, node.term(), 0)


def _rearranged(node: NodeCall, *sources: int) -> Strided:
    """For constant indices: ONNX Runtime moves numbered elements, to show where they go."""
    builder, values = node.builder, [node.value(position) for position in sources]
    node.require(node.get("reduction", "none") == "none", "it has a reduction")
    node.require(sum(value.size for value in values) <= _LARGEST_REARRANGED, "it is too large")
    starts = accumulate((value.size for value in values), initial=0)
    numbered = {
        position: np.arange(start, start + value.size, dtype=np.float32).reshape(value.shape)
        for position, value, start in zip(sources, values, starts, strict=False)
    }
    inputs = [
        numbered[i] if i in sources else node.constant(i, "indices")
        for i in range(len(node.inputs))
    ]
    origins = node.evaluate(inputs).astype(np.int64)
    if len(values) == 2 and (box := _written_box(origins, values[0].size, values[1].size)):
        start, shape = box
        return updated(builder, values[0], values[1].reshape(shape), start)
    flat = [Strided.of(builder.reshaped(value.tensor, [value.size])) for value in values]
    # The elements are taken from where they lie, so nothing is transposed first.
    stored = [
        value.as_stored(numbered[i]).ravel() for i, value in zip(sources, values, strict=True)
    ]
    return taken(
        builder, concatenated(builder, flat, 0), np.argsort(np.concatenate(stored))[origins], 0
    )


def _written_box(origins: Array, first: int, count: int) -> tuple[Array, tuple[int, ...]] | None:
    """The start and shape of the box that the elements from `first` on fill, if they fill one."""
    written = np.argwhere(origins >= first)
    if len(written) != count:
        return None
    start, end = written.min(axis=0), written.max(axis=0) + 1
    box = origins[tuple(map(slice, start, end))]
    return (
        (start, box.shape) if np.array_equal(box.ravel(), np.arange(first, first + count)) else None
    )


def _shape(node: NodeCall) -> Array:
    return np.array(node.term().shape[node.get("start") : node.get("end")], np.int64)


# These give a quantised tensor the scale of their input.
KEEP_SCALE: dict[str, Converter] = {
    **dict.fromkeys(
        ("Flatten", "Reshape", "Squeeze", "Unsqueeze"), lambda n: n.value().reshape(n.shape)
    ),
    "DepthToSpace": _depth_to_space,
    "Dropout": _dropout,
    "Expand": lambda n: repeated(n.builder, n.value(), n.shape),
    "Gather": lambda n: taken(n.builder, n.value(), n.term(1), n.axis(0)),
    "Identity": lambda n: n.inputs[0],
    "Shape": _shape,
    "Size": lambda n: np.array(n.term().size, np.int64),
    "Slice": _slice,
    "SpaceToDepth": _space_to_depth,
    "Split": _split,
    "Tile": _tile,
    "Transpose": _transpose,
}
SEQUENCES: dict[str, Converter] = {
    "ConcatFromSequence": _join_sequence,
    "SequenceAt": lambda n: n.inputs[0][n.numbers("position", 1)[0]],
    "SequenceConstruct": lambda n: list(n.inputs),
    "SequenceEmpty": lambda n: [],
    "SequenceInsert": _insert,
    "SequenceLength": lambda n: np.array(len(n.inputs[0]), np.int64),
    "SplitToSequence": _split_to_sequence,
}
CONVERTERS: dict[str, Converter] = {
    **KEEP_SCALE,
    **SEQUENCES,
    **dict.fromkeys(("GatherElements", "GatherND", "ReverseSequence"), lambda n: _rearranged(n, 0)),
    **dict.fromkeys(("Scatter", "ScatterElements", "ScatterND"), lambda n: _rearranged(n, 0, 2)),
    "Concat": lambda n: concatenated(n.builder, n.inputs, n.axis()),
    "Pad": _pad,
    "Trilu": _triangle,
    "ai.onnx.ml.ArrayFeatureExtractor": lambda n: taken(
        n.builder, n.value(), n.term(1).reshape((n.term(1).size,)), n.term().ndim - 1
    ).reshape((*(n.term().shape[:-1] or (1,)), n.term(1).size)),
}
