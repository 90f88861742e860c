"""BATCH_MATMUL. With one constant matrix on the right, it is a dense layer."""

import numpy as np
from ai_edge_litert.schema_py_generated import BatchMatMulOptionsT

from microforge.compiler.operators.activation import Clamp
from microforge.compiler.operators.dense import Dense
from microforge.compiler.operators.elementwise import broadcast_shape
from microforge.compiler.operators.matrix_product import SUMS, MatrixProduct
from microforge.compiler.operators.node import Node, Operand
from microforge.compiler.operators.rescaling import ratio, to_output
from microforge.compiler.operators.weighted import Accumulation


def convert(node: Node) -> None:
    left, right, output = node.input(0), node.input(1), node.output
    options = node.options(BatchMatMulOptionsT)
    dtype = node.common_type([left, right, output], list(SUMS))
    node.check(min(len(left.shape), len(right.shape)) >= 2, "an operand is not a matrix")
    rows, depth = left.shape[-2:][:: -1 if options.adjX else 1]
    right_depth, columns = right.shape[-2:][:: -1 if options.adjY else 1]
    node.check(depth == right_depth, f"it multiplies {depth} columns with {right_depth} rows")
    node.check_shape(output, (*broadcast_shape(left.shape[:-2], right.shape[:-2]), rows, columns))
    result = None
    if dtype != "float32":
        node.check_activations(left, right, output)
        result = to_output(node, ratio([left, right], output), sums=SUMS[dtype])

    is_one_matrix = node.is_constant(right) and right.size == depth * columns > 0
    if is_one_matrix and dtype != "int16" and right.zero_point == 0 and not options.adjX:
        matrix = node.constant(right, "weights").reshape(right.shape[-2:])
        weights = np.ascontiguousarray(matrix if options.adjY else matrix.T)
        operands: list[Operand] = [left, weights, np.zeros(columns, SUMS[dtype])]
        if result is not None:
            significand, shift = result.multiplier
            operands += [np.array([significand], np.int32), np.array([shift], np.int8)]
        accumulation = Accumulation(
            input_zero=left.zero_point,
            output_zero=output.zero_point,
            clamp=result.clamp if result else Clamp(),
        )
        node.emit(Dense(accumulation=accumulation), operands)
        return
    operation = MatrixProduct(
        is_left_transposed=options.adjX,
        is_right_transposed=options.adjY,
        left_zero=left.zero_point,
        right_zero=right.zero_point,
        result=result,
    )
    node.emit(operation, [left, right])
