"""GATHER, GATHER_ND, EMBEDDING_LOOKUP and DYNAMIC_UPDATE_SLICE: indices that may be data."""

import math

import numpy as np
from ai_edge_litert.schema_py_generated import GatherOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, all_of, as_expr, clamp
from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.operation import Operation
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.movement.moving_slices import read_indices, update_at
from microforge.compiler.operators.movement.runs import INDEX_OUT_OF_RANGE, check_moved, copy_run
from microforge.compiler.operators.movement.take import take
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.quantize import Dequantize


class Gather(Operation):
    """The input is [batch, outer, *extents, inner], and the indices [batch, any, len(extents)]."""

    is_exact = True

    batch: int
    outer: int
    extents: tuple[int, ...]

    def plain(self, k: KernelBuilder) -> None:
        source, output = k.input(), k.output()
        indices = k.input(1, "indices").reshape(self.batch, -1, len(self.extents))
        count = indices.shape[1]
        inner = source.size // (self.batch * self.outer * math.prod(self.extents))
        for b, o, i in k.grid(b=self.batch, outer=self.outer, i=count):
            start: Expr = b * self.outer + o
            at = start * count + i
            for axis, extent in enumerate(self.extents):
                index = k.let("index", indices[b, i, axis])
                with k.when(~all_of(index >= 0, index < extent)):
                    k.return_status(as_expr(INDEX_OUT_OF_RANGE))
                start = start * extent + as_expr(index, "int32")
            copy_run(k, output, at * inner, source, start * inner, inner)
        k.return_status(as_expr(0))


class UpdateSlice(Operation):
    """Overwrites a part of a tensor. A start is moved as far as needed for the update to fit."""

    is_exact = True

    def plain(self, k: KernelBuilder) -> None:
        source, update, starts = k.input(), k.input(1, "update"), k.input(2, "starts")
        output = k.output()
        k.may_overlap()
        copy_run(k, output, 0, source, 0, source.size)
        corner = [
            k.let("start", as_expr(clamp(starts[axis], 0, room), "int32")) if room else 0
            for axis, room in enumerate(np.subtract(output.shape, update.shape).tolist())
        ]
        for indices in k.indices(update.shape):
            place = tuple(start + i for start, i in zip(corner, indices, strict=True))
            output[place] = update[indices]


def convert_gather(node: Node) -> None:
    source, indices, options = node.input(), _indices(node, 1), node.options(GatherOptionsT)
    axis, rank = node.axis(options.axis, len(source.shape)), len(indices.shape)
    shared = options.batchDims + (rank if options.batchDims < 0 else 0)
    agree = 0 <= shared <= min(axis, rank) and source.shape[:shared] == indices.shape[:shared]
    node.check(agree, "its input and indices differ in their batch axes")
    shape = source.shape[:axis] + indices.shape[shared:] + source.shape[axis + 1 :]
    node.check_shape(node.output, shape)
    check_moved(node, source, node.output)
    extents = source.shape[axis : axis + 1]
    _check_inside(node, indices, extents)
    if shared == 0 and node.is_constant(indices):
        take(node, source, {axis: node.constant(indices, "indices").ravel()})
        return
    batch, outer = math.prod(source.shape[:shared]), math.prod(source.shape[shared:axis])
    node.emit(Gather(batch=batch, outer=outer, extents=extents), [source, indices])


def convert_gather_nd(node: Node) -> None:
    source, indices = node.input(), _indices(node, 1)
    check_moved(node, source, node.output)
    depth = indices.shape[-1] if indices.shape else 0
    node.check(0 < depth <= len(source.shape), "its indices do not fit its input's axes")
    node.check_shape(node.output, indices.shape[:-1] + source.shape[depth:])
    _check_inside(node, indices, source.shape[:depth])
    node.emit(Gather(batch=1, outer=1, extents=source.shape[:depth]), [source, indices])


def convert_embedding_lookup(node: Node) -> None:
    indices, table, output = _indices(node, 0), node.input(1), node.output
    node.check_rank(indices, 1)
    node.check(len(table.shape) >= 2, "its table should have 2 or more axes")
    node.check_shape(output, indices.shape + table.shape[1:])
    _check_inside(node, indices, table.shape[:1])
    gather = Gather(batch=1, outer=1, extents=table.shape[:1])
    if (table.dtype, output.dtype) == ("int8", "float32"):
        node.check_quantized(table)
        node.require(table.zero_point == 0, "its table has a zero point")
        rows = GraphValue(output.shape, "int8")
        node.emit(gather, [table, indices], [rows])
        node.emit(Dequantize(scale=float(table.scale), zero=0), [rows])
    else:
        check_moved(node, table, output)
        node.emit(gather, [table, indices])


def convert_update_slice(node: Node) -> None:
    source, update, starts = node.input(), node.input(1), node.input(2)
    check_moved(node, source, update, node.output)
    node.common_type([starts], ["int32", "int64"])
    node.check_shape(node.output, source.shape)
    node.check_shape(starts, [len(source.shape)])
    node.check_rank(update, len(source.shape))
    fits = np.less_equal(update.shape, source.shape).all()
    node.check(fits, "its update is larger than its input")
    if node.conversion.caller:
        corner = read_indices(node, 2, "start", len(source.shape))
        update_at(node, source, update, corner, clamps=True)
    else:
        node.emit(UpdateSlice(), [source, update, starts])


def _indices(node: Node, position: int) -> FileTensor:
    indices = node.input(position)
    node.common_type([indices], ["int32", "int64"])
    return indices


def _check_inside(node: Node, indices: FileTensor, extents: tuple[int, ...]) -> None:
    if node.is_constant(indices):
        rows = node.constant(indices, "indices").reshape(-1, len(extents))
        node.check(((rows >= 0) & (rows < extents)).all(), "an index lies outside its input")
