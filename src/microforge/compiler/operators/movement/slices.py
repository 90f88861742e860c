"""SLICE, STRIDED_SLICE, SPLIT, SPLIT_V, UNPACK and REVERSE_V2."""

from collections.abc import Mapping, Sequence
from typing import Any

from ai_edge_litert.schema_py_generated import StridedSliceOptionsT, UnpackOptionsT

from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.movement.affine import Affine
from microforge.compiler.operators.movement.moving_slices import MovingAxis, read_indices, slice_at
from microforge.compiler.operators.movement.rearrange import select
from microforge.compiler.operators.node import FIX_SHAPES, Node, OperatorError

_ALL = slice(None)
_OPEN_SIZE = "its size is only known at run time"


def convert_slice(node: Node) -> None:
    source, rank = node.input(), len(node.input().shape)
    starts = read_indices(node, 1, "start", rank)
    sizes = node.integers(2, "size", rank, is_lenient=True)
    index, moving = [], {}
    for axis, (first, size, extent) in enumerate(zip(starts, sizes, source.shape, strict=True)):
        if first.value:
            node.require(size != -1, _OPEN_SIZE, FIX_SHAPES)
            moving[axis] = MovingAxis(first, size)
        start = 0 if first.value else first.offset
        stop = extent if size == -1 else start + size
        node.check(0 <= start <= stop <= extent, "it reaches outside its input")
        index.append(slice(start, stop))
    _slice(node, index, moving)


def convert_strided_slice(node: Node) -> None:
    source, options = node.input(), node.options(StridedSliceOptionsT)
    rank, count = len(source.shape), node.input(1).size
    node.check(count <= 32, "it has more indices than its masks have bits")
    starts, stops = read_indices(node, 1, "start", count), read_indices(node, 2, "end", count)
    for position, role in (1, "start"), (2, "end"):
        if node.input(position).dtype != "int32":
            node.follow_litert(f"reads its int64 {role} as int32")
    steps = node.integers(3, "stride", count)
    if options.ellipsisMask or options.newAxisMask or options.offset or count != rank:
        node.follow_litert("takes the indices for one plain index an axis")

    used = (1 << count) - 1
    ellipses, new_axes = options.ellipsisMask & used, options.newAxisMask & used
    left_out = rank - count + (ellipses | new_axes).bit_count()
    node.check(left_out >= 0 and ellipses.bit_count() <= 1, "it has too many indices")
    axes = iter(enumerate(source.shape))
    index: list[slice | int | None] = []
    moving = {}
    for bit, (start, stop, step) in enumerate(zip(starts, stops, steps, strict=True)):
        if ellipses >> bit & 1:
            index += [slice(next(axes)[1]) for _ in range(left_out)]
            continue
        if new_axes >> bit & 1:
            index.append(None)
            continue
        node.check(step != 0, "it has a stride of 0")
        (axis, extent), shrinks = next(axes), options.shrinkAxisMask >> bit & 1
        begin = None if options.beginMask >> bit & 1 else start
        end = None if options.endMask >> bit & 1 or shrinks else stop
        if begin and begin.value:
            length = 1 if shrinks else None
            if end:
                length = end.above(Affine(0) if options.offset else begin)
            if length is None or length <= 0 or step < 0:
                raise OperatorError(_OPEN_SIZE, FIX_SHAPES)
            # A range from a negative start is empty unless its end is negative too.
            wraps_below = 0 if shrinks or options.offset else -length
            moving[axis] = MovingAxis(begin, length - (length - 1) % step, wraps_below)
            index.append(0 if shrinks else slice(0, length, step))
            continue
        node.require(not (end and end.value), _OPEN_SIZE, FIX_SHAPES)
        first = begin.offset if begin else None
        first_inside = slice(first, None, step).indices(extent)[0]
        if shrinks:
            node.check(step > 0 and first_inside < extent, "it reaches outside its input")
            index.append(first_inside)
        else:
            last = end.offset + (first_inside if options.offset else 0) if end else None
            index.append(slice(first, last, step))
    _slice(node, index, moving)


def convert_split(node: Node) -> None:
    source, count = node.input(1), len(node.operator.outputs)
    axis = node.axis(node.integers(0, "axis", 1)[0], len(source.shape))
    node.check(count > 0, "it has no output")
    _split(node, source, axis, [source.shape[axis] // count] * count)


def convert_split_v(node: Node) -> None:
    source = node.input()
    axis = node.axis(node.integers(2, "axis", 1)[0], len(source.shape))
    sizes = node.integers(1, "list of sizes", len(node.operator.outputs), is_lenient=True)
    if -1 in sizes:
        sizes[sizes.index(-1)] = source.shape[axis] - sum(sizes) - 1
    _split(node, source, axis, sizes)


def convert_unpack(node: Node) -> None:
    source, outputs = node.input(), node.operator.outputs
    axis = node.axis(node.options(UnpackOptionsT).axis, len(source.shape))
    node.check(len(outputs) == source.shape[axis], "its outputs do not add up to its input")
    for position, output in enumerate(outputs):
        select(node, source, output, [_ALL] * axis + [position])


def convert_reverse(node: Node) -> None:
    source, rank = node.input(), len(node.input().shape)
    axes = {node.axis(axis, rank) for axis in node.integers(1, "axis", is_lenient=True)}
    index = [slice(None, None, -1 if axis in axes else 1) for axis in range(rank)]
    select(node, source, node.output, index)


def _slice(node: Node, index: Sequence[Any], moving: Mapping[int, MovingAxis]) -> None:
    if moving:
        slice_at(node, index, moving)
    else:
        select(node, node.input(), node.output, index)


def _split(node: Node, source: FileTensor, axis: int, sizes: list[int]) -> None:
    adds_up = min(sizes, default=0) >= 0 and sum(sizes) == source.shape[axis]
    node.check(adds_up, "its outputs do not add up to its input")
    start = 0
    for output, size in zip(node.operator.outputs, sizes, strict=True):
        select(node, source, output, [_ALL] * axis + [slice(start, start + size)])
        start += size
