"""FULLY_CONNECTED. Weights are [unit, depth]; the input is any number of rows of that depth."""

import numpy as np
from ai_edge_litert.schema_py_generated import (
    FullyConnectedOptionsT,
    FullyConnectedOptionsWeightsFormat,
    TensorType,
)

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.graph import GraphValue, Layer
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.advice import PLAIN_WEIGHTS
from microforge.compiler.operators.fixed_point import rescale, rescale_once
from microforge.compiler.operators.matrix_product import MatrixProduct
from microforge.compiler.operators.node import Node, Operand
from microforge.compiler.operators.rescaling import ratio, to_output
from microforge.compiler.operators.reshape import Reshape
from microforge.compiler.operators.weighted import (
    BIAS,
    WEIGHTS,
    Accumulation,
    Rescale,
    Sums,
    read_weighted,
)


class Dense(Operation):
    accumulation: Accumulation

    def macs(self, layer: Layer) -> int:
        return layer.outputs[0].size * layer.inputs[WEIGHTS].shape[1]

    def plain(self, k: KernelBuilder) -> None:
        _multiply(k, self.accumulation, rescale)


class DenseRoundedOnce(Operation):
    """LiteRT's int8 arithmetic, for the models that are checked against LiteRT.

    A step of difference here would grow in later layers, past any tolerance worth stating.
    """

    accumulation: Accumulation

    def macs(self, layer: Layer) -> int:
        return layer.outputs[0].size * layer.inputs[WEIGHTS].shape[1]

    def plain(self, k: KernelBuilder) -> None:
        _multiply(k, self.accumulation, rescale_once)


class OffsetDense(Operation):
    """Its weights have a zero point. Converters write attention's matrix products like this."""

    accumulation: Accumulation
    weight_zero: int
    rounds_once: bool

    def macs(self, layer: Layer) -> int:
        return layer.outputs[0].size * layer.inputs[WEIGHTS].shape[1]

    def plain(self, k: KernelBuilder) -> None:
        scale = rescale_once if self.rounds_once else rescale
        _multiply(k, self.accumulation, scale, self.weight_zero)


def _multiply(
    k: KernelBuilder, accumulation: Accumulation, scale: Rescale, weight_zero: int = 0
) -> None:
    units, depth = k.layer.inputs[WEIGHTS].shape
    source, output = k.input().reshape(-1, depth), k.output().reshape(-1, units)
    weights, sums = k.input(WEIGHTS, "weights"), Sums(k, accumulation, scale, weight_zero)
    for row, unit in k.grid(row=output.shape[0], unit=units):
        total = sums.start()
        for i in k.loop("i", depth):
            sums.add(total, source[row, i], weights[unit, i])
        output[row, unit] = sums.finish(total, unit)


def convert(node: Node) -> None:
    options = node.options(FullyConnectedOptionsT)
    source, weights, output = node.input(), node.input(WEIGHTS), node.output
    node.check_rank(weights, 2)
    is_shuffled = options.weightsFormat != FullyConnectedOptionsWeightsFormat.DEFAULT
    node.require(not is_shuffled, "its weights are shuffled", PLAIN_WEIGHTS)
    narrow_sums = source.dtype == "int16" and options.quantizedBiasType == TensorType.INT32
    accumulation, operands = read_weighted(
        node,
        options.fusedActivationFunction,
        default_bias_type="int32" if narrow_sums else None,
    )
    units, depth = weights.shape
    if output.open_axes and output.size * depth != source.size * units:
        rows = source.shape[:-1] if options.keepNumDims else (source.size // depth,)
        node.check_shape(output, (*rows, units))
    node.check(
        output.shape[-1:] == (units,) and output.size * depth == source.size * units,
        f"weights {list(weights.shape)} do not take {list(source.shape)} to {list(output.shape)}",
    )
    rounds_once = node.conversion.reference == "litert" and source.dtype == "int8"
    # LiteRT's kernel for sparse weights rounds twice.
    rounds_once &= weights.storage != "sparse"
    if weights.zero_point and not _centre(node, operands):
        _emit_offset(node, accumulation, operands, rounds_once)
        return
    operation = DenseRoundedOnce if rounds_once else Dense
    node.emit(operation(accumulation=accumulation), operands)


def _centre(node: Node, operands: list[Operand]) -> bool:
    """Take the zero point from constant weights, if they then still fit int8."""
    weights = node.input(WEIGHTS)
    if not node.is_constant(weights):
        return False
    centred = node.constant(weights, "weight").astype(np.int16) - weights.zero_point
    if fits := np.array_equal(centred, centred.astype(np.int8)):
        operands[WEIGHTS] = centred.astype(np.int8)
    return fits


def _emit_offset(
    node: Node, accumulation: Accumulation, operands: list[Operand], rounds_once: bool
) -> None:
    source, weights, output = node.input(), node.input(WEIGHTS), node.output
    if rounds_once or source.dtype != "int8" or node.optional_input(BIAS):
        zero = weights.zero_point
        operation = OffsetDense(
            accumulation=accumulation, weight_zero=zero, rounds_once=rounds_once
        )
        node.emit(operation, operands)
        return
    # Without a bias it is a product of two matrices, which has faster kernels.
    units, depth = weights.shape
    left = GraphValue((source.size // depth, depth), source.dtype)
    product = GraphValue((left.shape[0], units), output.dtype)
    multiplying = MatrixProduct(
        is_left_transposed=False,
        is_right_transposed=True,
        left_zero=source.zero_point,
        right_zero=weights.zero_point,
        result=to_output(node, ratio([source, weights], output), accumulation.clamp),
    )
    node.emit(Reshape(), [source], [left])
    node.emit(multiplying, [left, weights], [product])
    node.emit(Reshape(), [product])
