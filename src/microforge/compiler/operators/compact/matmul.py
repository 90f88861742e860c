"""A hybrid BATCH_MATMUL that is no dense layer: it has several matrices, or a transposed input."""

import math
from dataclasses import replace

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import as_expr
from microforge.compiler.ir.graph import GraphValue, Layer
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.advice import SMALLER_LAYER
from microforge.compiler.operators.compact.constants import Stored
from microforge.compiler.operators.compact.hybrid import LONGEST_SUM, emit_quantized
from microforge.compiler.operators.elementwise import broadcast
from microforge.compiler.operators.lanes import lanes_for
from microforge.compiler.operators.matrix_product import MatrixProduct
from microforge.compiler.operators.movement.rearrange import rearrangement
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.weighted import per_operand


class HybridMatrixProduct(Operation):
    """Operands: int8 rows, int8 [..., i, column] weights, their scales, and the rows' ranges."""

    def macs(self, layer: Layer) -> int:
        return layer.outputs[0].size * layer.inputs[0].shape[-1]

    def plain(self, k: KernelBuilder) -> None:
        left, weights, output = k.input(), k.input(1, "weights"), k.output()
        weight_scale = per_operand(k, 2, "weight_scales")
        scales = k.input(3, "input_scales").reshape(*left.shape[:-1])
        zeros = k.input(4, "input_zeros").reshape(*left.shape[:-1])
        lanes = lanes_for(output.shape[-1])
        for *batch, row, group in k.indices((*output.shape[:-1], output.shape[-1] // lanes)):
            own, matrix = (broadcast(batch, view.shape[:-2]) for view in (left, weights))
            zero = k.let("input_zero", zeros[*own, row])
            totals = [(group * lanes + lane, k.variable("sum", 0)) for lane in range(lanes)]
            for i in k.loop("i", left.shape[-1]):
                element = k.let("element", left[*own, row, i] - zero)
                for column, total in totals:
                    total.value += element * weights[*matrix, i, column]
            for column, total in totals:
                scale = scales[*own, row] * weight_scale(column)
                output[*batch, row, column] = scale * as_expr(total.value, "float32")


def hybrid_matrix_product(
    node: Node, layer: Layer, product: MatrixProduct, stored: Stored
) -> Layer:
    left, options = layer.inputs[0], node.operator.options
    if product.is_left_transposed:
        turned = GraphValue((*left.shape[:-2], *left.shape[:-3:-1]), left.dtype)
        node.emit(rearrangement(left.shape, lambda array: array.swapaxes(-1, -2)), [left], [turned])
        left = turned
    if product.is_right_transposed:
        stored = stored.viewed(lambda array: array.swapaxes(-1, -2))
    assert stored.scales is not None
    scales = stored.scales.reshape(-1, stored.scales.shape[-1])
    node.check((scales == scales[0]).all(), "its weight scales do not match its channels")
    too_long = f"its sums have more than {LONGEST_SUM:,} terms"
    node.require(left.shape[-1] <= LONGEST_SUM, too_long, SMALLER_LAYER)
    if any(sum(n > 1 for n in own.shape[:-2]) > 1 for own in (left, stored.codes)):
        node.doubt_reference("is missing or mixes up the scales of its batches")
    is_asymmetric = bool(options and options.asymmetricQuantizeInputs)
    quantized, *ranges = emit_quantized(node, left, math.prod(left.shape[:-1]), is_asymmetric)
    constants = map(GraphValue.constant, (np.ascontiguousarray(stored.codes), scales[0].copy()))
    return replace(layer, operation=HybridMatrixProduct(), inputs=(quantized, *constants, *ranges))
