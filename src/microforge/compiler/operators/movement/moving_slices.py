"""Reading and overwriting a part of a tensor, of a fixed size, from a start that is data."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, all_of, as_expr, call, clamp, select
from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.operation import Attributes, Operation
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.movement.affine import Affine, affine
from microforge.compiler.operators.movement.rearrange import Rearrange, rearrangement
from microforge.compiler.operators.movement.runs import INDEX_OUT_OF_RANGE, check_moved, copy_run
from microforge.compiler.operators.node import FIX_SHAPES, Node


@dataclass(frozen=True)
class MovingAxis:
    """Where the part starts on one axis, and how many positions it spans."""

    start: Affine
    span: int
    # A start below this counts from the axis's end.
    wraps_below: int | None = None


class _Start(Attributes):
    """An `Affine` of an operand, which picks one of `places` places that lie `stride` apart."""

    operand: int
    element: int
    factor: int
    offset: int
    places: int
    stride: int
    extent: int
    wraps_below: int | None = None


class _MovingPart(Operation):
    is_exact = True

    # The part as it would lie if each of `starts` were 0.
    part: Rearrange
    starts: tuple[_Start, ...]
    # A start outside its places is moved to the nearest, and does not end the run.
    clamps: bool = False

    def corner(self, k: KernelBuilder) -> Expr:
        """The position of the part's first element."""
        operands = {i: k.input(i, "index").flat for i in sorted({s.operand for s in self.starts})}
        corner: Expr = self.part.offset
        for axis in self.starts:
            start = operands[axis.operand][axis.element]
            if axis.factor != 1:
                start = call("int32", "mf_wrapping_multiply", start, axis.factor)
            if axis.offset:
                start = call("int32", "mf_wrapping_add", start, axis.offset)
            start = k.let("start", start)
            if axis.wraps_below is not None:
                start = k.let("start", start + select(start < axis.wraps_below, axis.extent, 0))
            if self.clamps:
                start = clamp(start, 0, axis.places - 1)
            else:
                with k.when(~all_of(start >= 0, start < axis.places)):
                    k.return_status(as_expr(INDEX_OUT_OF_RANGE))
            corner += as_expr(start, "int32") * axis.stride
        return k.let("corner", corner)

    def runs(self, k: KernelBuilder, corner: Expr) -> Iterator[tuple[Expr, Expr, int]]:
        """Each run's position in the part, its position in the whole, and its length."""
        shape, strides = self.part.shape, self.part.strides
        has_runs = strides[-1] == 1
        for indices in k.indices(shape[:-1] if has_runs else shape):
            inside = sum(i * math.prod(shape[axis + 1 :]) for axis, i in enumerate(indices))
            outside = sum(i * stride for i, stride in zip(indices, strides, strict=False))
            yield inside, corner + outside, shape[-1] if has_runs else 1
        if not self.clamps:
            k.return_status(as_expr(0))


class SliceAt(_MovingPart):
    def plain(self, k: KernelBuilder) -> None:
        source, output = k.input(), k.output()
        for inside, outside, count in self.runs(k, self.corner(k)):
            copy_run(k, output, inside, source, outside, count)


class UpdateAt(_MovingPart):
    """Where the output has the input's place, only the part is written."""

    def plain(self, k: KernelBuilder) -> None:
        source, update, output = k.input(), k.input(1, "update"), k.output()
        k.may_overlap(distance=None)
        corner, size = self.corner(k), k.layer.outputs[0].size_bytes
        k.run("mf_copy_unless_there", output.address(), source.address(), size)
        for inside, outside, count in self.runs(k, corner):
            copy_run(k, output, outside, update, inside, count)


def read_indices(node: Node, position: int, role: str, count: int) -> list[Affine]:
    """Like `Node.integers`, for an operand that may be data."""
    tensor = node.input(position)
    node.check(tensor.dtype in ("int32", "int64"), f"its {role} is {tensor.dtype}")
    node.check(tensor.size == count, f"its {role} should have {count} elements")
    value = node.conversion.value(tensor)
    indices = [affine(node.conversion, value, element) for element in range(count)]
    if tensor.dtype == "int32":
        return indices
    # A kernel does the arithmetic again only in int32.
    return [Affine(0, value, i, 1) if each.value else each for i, each in enumerate(indices)]


def slice_at(node: Node, index: Sequence[Any], axes: Mapping[int, MovingAxis]) -> None:
    """Let the output be `input[index]`, moved along `axes`."""
    source, output = node.input(), node.output
    check_moved(node, source, output)
    node.check_shape(output, np.empty(source.shape, np.uint8)[(*index, ...)].shape)
    node.require(output.size, "its output is empty", FIX_SHAPES)
    starts, operands = _starts(node, source.shape, axes, first_operand=1)
    node.emit(SliceAt(part=_part(source.shape, index), starts=starts), [source, *operands])


def update_at(
    node: Node, source: FileTensor, update: FileTensor, corner: Sequence[Affine], *, clamps: bool
) -> None:
    """Let the output be `source`, with `update` at `corner`."""
    node.require(update.size, "its update is empty", FIX_SHAPES)
    index, axes = [], {}
    for axis, (start, span) in enumerate(zip(corner, update.shape, strict=True)):
        first = 0 if start.value else min(max(start.offset, 0), source.shape[axis] - span)
        index.append(slice(first, first + span))
        if start.value:
            axes[axis] = MovingAxis(start, span)
    starts, operands = _starts(node, source.shape, axes, first_operand=2)
    operation = UpdateAt(part=_part(source.shape, index), starts=starts, clamps=clamps)
    node.emit(operation, [source, update, *operands])


def _part(shape: Sequence[int], index: Sequence[Any]) -> Rearrange:
    part = rearrangement(shape, lambda array: array[(*index, ...)])
    whole = Rearrange(shape=(math.prod(shape),), strides=(1,), offset=0)
    return part if isinstance(part, Rearrange) else whole


def _starts(
    node: Node, shape: Sequence[int], axes: Mapping[int, MovingAxis], first_operand: int
) -> tuple[tuple[_Start, ...], list[GraphValue]]:
    operands = list(dict.fromkeys(each.start.value for each in axes.values() if each.start.value))
    starts = []
    for axis, moving in axes.items():
        node.check(moving.span <= shape[axis], "it reaches outside its input")
        assert moving.start.value
        starts.append(
            _Start(
                operand=first_operand + operands.index(moving.start.value),
                element=moving.start.element,
                factor=_wrapped(moving.start.factor),
                offset=_wrapped(moving.start.offset),
                places=shape[axis] - moving.span + 1,
                stride=math.prod(shape[axis + 1 :]),
                extent=shape[axis],
                wraps_below=moving.wraps_below,
            )
        )
    return tuple(starts), operands


def _wrapped(number: int) -> int:
    return (number + 2**31) % 2**32 - 2**31
