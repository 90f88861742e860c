"""GATHER and EMBEDDING_LOOKUP of compact tables. Only the rows that are asked for are unpacked."""

from dataclasses import replace

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import all_of, as_expr
from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.operation import Operation
from microforge.compiler.ir.source import PACKED_BITS
from microforge.compiler.operators.advice import SYMMETRIC_WEIGHTS
from microforge.compiler.operators.compact.constants import Stored, codes_of, stored_form
from microforge.compiler.operators.compact.convert import (
    LEAST_SAVED_BYTES,
    as_float_weights,
    packed,
    with_inputs,
)
from microforge.compiler.operators.compact.encoding import Encoding
from microforge.compiler.operators.compact.rows import RowReader
from microforge.compiler.operators.movement import gather
from microforge.compiler.operators.movement.runs import INDEX_OUT_OF_RANGE
from microforge.compiler.operators.node import Node


class CompactGather(Operation):
    """Operands: the indices, and those of a `Packed` table."""

    is_exact = True

    encoding: Encoding

    def plain(self, k: KernelBuilder) -> None:
        indices, (count, length) = k.input(0, "indices").flat, k.layer.inputs[1].shape
        output = k.output().reshape(-1, length)
        rows = RowReader(k, self.encoding, *(value.array for value in k.layer.inputs[1:]))
        if rows.skips_zeros:
            k.run("memset", output.address(), 0, k.layer.outputs[0].size_bytes)
        for i in k.loop("i", indices.size):
            index = k.let("index", indices[i])
            with k.when(~all_of(index >= 0, index < count)):
                k.return_status(as_expr(INDEX_OUT_OF_RANGE))
            for place, value in rows.elements(k.let("row", as_expr(index, "int32"))):
                output[i, place] = value
        k.return_status(as_expr(0))


def convert_gather(node: Node) -> None:
    position = len(node.conversion.layers)
    gather.convert_gather(node)
    _compact(node, stored_form(node, node.input()), position)


def convert_lookup(node: Node) -> None:
    table, position = node.input(1), len(node.conversion.layers)
    has_own_form = table.dtype == "int8" and len(table.scales) <= 1
    if node.output.dtype != "float32" or has_own_form or table.dtype not in ("int8", *PACKED_BITS):
        gather.convert_embedding_lookup(node)
        _compact(node, stored_form(node, table), position)
        return
    if len(table.scales) > 1:
        node.follow_litert("takes the first row's scale for all")
    node.require(not table.zero_points.any(), "its table has a zero point", SYMMETRIC_WEIGHTS)
    stored = codes_of(node, table).scaled(node, table)
    floats = as_float_weights(table, stored.as_floats())
    gather.convert_embedding_lookup(with_inputs(node, {1: floats}))
    _compact(node, stored, position)


def _compact(node: Node, stored: Stored | None, position: int) -> None:
    """`position` is that of the node's first layer, if it has one."""
    layers = node.conversion.layers
    if stored is None or position == len(layers):
        return
    layer, operation = layers[position], layers[position].operation
    if not isinstance(operation, gather.Gather) or operation.batch * operation.outer > 1:
        return
    (table, indices), (count,) = layer.inputs, operation.extents
    found = packed(stored.viewed(lambda array: array.reshape(count, -1)))
    if found and table.size_bytes - found.size_bytes >= LEAST_SAVED_BYTES:
        inputs = (indices, *map(GraphValue.constant, found.operands))
        compact = CompactGather(encoding=found.encoding)
        layers[position] = replace(layer, operation=compact, inputs=inputs)
