"""The loop nest of operations that map elements to elements, with NumPy's broadcasting."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr
from microforge.compiler.ir.operation import Operation
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.activation import Clamp
from microforge.compiler.operators.node import MalformedError, Node

SHAPE_TYPES = ("int32", "int64", "bool")


class Elementwise(Operation):
    """An operation that makes each output element from one element of each operand."""

    @abstractmethod
    def compute(self, k: KernelBuilder, *elements: Any, **_: Any) -> Expr: ...

    def plain(self, k: KernelBuilder) -> None:
        map_elements(k, partial(self.compute, k), operands=len(k.layer.inputs))


def map_elements(k: KernelBuilder, compute: Callable[..., Expr], operands: int = 1) -> None:
    """Store `compute(a, ...)` of the layer's first `operands` inputs in each output element."""
    result, values = k.layer.outputs[0], k.layer.inputs[:operands]
    shape, *shapes = merge_axes(result.shape, [value.shape for value in values])
    names = ["input"] if operands == 1 else [f"input_{position}" for position in range(operands)]
    sources = [k.input(i, names[i]).reshape(*shapes[i]) for i in range(operands)]
    output = k.output().reshape(*shape)
    for position, value in enumerate(values):
        # Among different types, only a char may alias another in C.
        can_alias = result.dtype == value.dtype or result.item_bytes == 1
        if value.size == result.size and can_alias:
            k.may_overlap(input=position)
    for indices in k.indices(shape):
        output[indices] = compute(*(view[broadcast(indices, view.shape)] for view in sources))


def broadcast(indices: Sequence[Expr], shape: Sequence[int]) -> tuple[Expr, ...]:
    """Where an operand of `shape` has the element for the output's `indices`."""
    own = indices[len(indices) - len(shape) :]
    return tuple(i if extent > 1 else 0 for i, extent in zip(own, shape, strict=True))


def check_broadcast(node: Node, operands: Sequence[FileTensor]) -> None:
    node.check_shape(node.output, broadcast_shape(*(operand.shape for operand in operands)))


def broadcast_shape(*shapes: Sequence[int]) -> tuple[int, ...]:
    try:
        return np.broadcast_shapes(*shapes)
    except (ValueError, RuntimeError):
        listed = " and ".join(str(list(shape[:8])) for shape in shapes)
        raise MalformedError(f"shapes {listed} do not broadcast") from None


def read_unary(node: Node, types: Sequence[str]) -> tuple[FileTensor, FileTensor]:
    """The input and the output, which agree in shape and type."""
    source, output = node.input(), node.output
    node.common_type([source, output], types)
    node.check_shape(output, source.shape)
    return source, output


def read_binary(node: Node, types: Sequence[str]) -> tuple[FileTensor, FileTensor, FileTensor]:
    """Two inputs that broadcast, and the output, all of one type."""
    left, right, output = node.input(0), node.input(1), node.output
    node.common_type([left, right, output], types)
    check_broadcast(node, [left, right])
    return left, right, output


def folded(
    node: Node, function: Callable[..., Any], clamp: Clamp | None = None, count: int = 2
) -> bool:
    """Compute the output now if this is arithmetic on shapes: on constant, plain integers."""
    operands = node.inputs[:count]
    if not all(t.dtype in SHAPE_TYPES and node.is_constant(t) for t in operands):
        return False
    result = function(*(node.constant(operand, "input") for operand in operands))
    node.fold(node.output, np.asarray(np.clip(result, clamp.low, clamp.high) if clamp else result))
    return True


def merge_axes(
    shape: tuple[int, ...], operand_shapes: list[tuple[int, ...]]
) -> list[tuple[int, ...]]:
    """All the shapes, with neighbouring axes joined where every operand broadcasts alike."""
    shapes = [(1,) * (len(shape) - len(own)) + own for own in (shape, *operand_shapes)]
    axes = [extents for extents in zip(*shapes, strict=True) if extents[0] > 1]
    runs = [list(run) for _, run in groupby(axes, lambda extents: [n == 1 for n in extents])]
    return [tuple(math.prod(axis[i] for axis in run) for run in runs) for i in range(len(shapes))]
