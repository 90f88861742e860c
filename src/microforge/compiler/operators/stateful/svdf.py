"""SVDF: each filter makes one feature of the input, and weighs its last few features."""

import numpy as np
from ai_edge_litert.schema_py_generated import SVDFOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr
from microforge.compiler.ir.graph import GraphValue, Layer
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.activation import Clamp, fused_activation, type_range
from microforge.compiler.operators.lanes import (
    Matrix,
    accumulate,
    lanes_for,
    plain_matrix,
    zero_point_terms,
)
from microforge.compiler.operators.node import FIX_SHAPES, Node, Operand
from microforge.compiler.operators.rescaling import Rescaling, multiplier_for, ratio, to_output


class SvdfFeatures(Operation):
    """Each filter's feature, from [group, i, lane] weights. Integer sums start from operand 2."""

    result: Rescaling | None = None
    # TFLite Micro adds the state's zero point after it has clamped, so the sum can wrap.
    state_zero: int = 0
    # What the starts were made from, for a library that applies it itself.
    input_zero: int = 0

    def macs(self, layer: Layer) -> int:
        return layer.outputs[0].size * layer.inputs[1].shape[1]

    def plain(self, k: KernelBuilder) -> None:
        self.write(k, plain_matrix)

    def write(self, k: KernelBuilder, matrix: Matrix) -> None:
        source, dots = k.input(), matrix(k, 1, "weights")
        groups, _, lanes = k.layer.inputs[1].shape
        starts = k.input(2, "starts") if self.result else None
        output = k.output().reshape(-1, groups, lanes)
        for b, group in k.grid(b=source.shape[0], group=groups):
            first = [starts[group, lane] if starts else 0.0 for lane in range(lanes)]
            for lane, total in enumerate(dots(source.at(b, 0), group, first)):
                feature = self.result.apply(total) + self.state_zero if self.result else total
                output[b, group, lane] = feature


class SvdfMemory(Operation):
    """From the features, the state, weights [unit, rank, age] and the bias, to output and state."""

    state_zero: int
    result: Rescaling | Clamp

    def macs(self, layer: Layer) -> int:
        return layer.inputs[1].size

    def plain(self, k: KernelBuilder) -> None:
        weights, bias, output = k.input(2, "weights"), k.input(3, "bias"), k.output()
        units, rank, memory = weights.shape
        features = k.input(0, "features").reshape(-1, units, rank)
        before = k.input(1, "last_state").reshape(-1, units, rank, memory)
        after = k.output(1, "state").reshape(*before.shape)
        k.may_overlap(output=1, input=1)

        def remember(b: Expr, unit: Expr, r: Expr) -> Expr:
            part = k.variable("part", 0, bias.dtype)

            def keep(age: Expr, feature: Expr) -> None:
                feature = k.let("feature", feature)
                after[b, unit, r, age] = feature
                product = (feature - self.state_zero) * weights[unit, r, age]
                part.value = accumulate(part.value, product)

            for age in k.loop("age", memory - 1):
                keep(age, before[b, unit, r, age + 1])
            keep(memory - 1, features[b, unit, r])
            return part.value

        for b, unit in k.grid(b=output.shape[0], unit=units):
            total = k.variable("sum", bias[unit])
            for r in k.loop("r", rank):
                total.value = accumulate(total.value, remember(b, unit, r))
            output[b, unit] = self.result.apply(total.value)


def convert(node: Node) -> None:
    options, output = node.options(SVDFOptionsT), node.output
    source, by_input, by_age, state = (node.input(position) for position in (0, 1, 2, 4))
    is_float = node.common_type([source, output], ["int8", "float32"]) == "float32"
    node.common_type([by_input], [source.dtype])
    node.common_type([by_age, state], ["float32"] if is_float else ["int8", "int16"])
    node.check_rank(source, 2)
    node.check_rank(by_age, 2)
    node.require(source.size * by_age.size, "its input or weights are empty", FIX_SHAPES)
    (batch, depth), (filters, memory) = source.shape, by_age.shape
    node.check(
        options.rank > 0 and filters % options.rank == 0, "its rank does not fit its filters"
    )
    units = filters // options.rank
    node.check_shape(by_input, (filters, depth))
    node.check_shape(state, (batch, filters * memory))
    node.check_shape(output, (batch, units))
    node.check(state.is_variable, "its state is not a variable")
    sums = "float32" if is_float else "int32"
    bias: Operand = np.zeros(units, sums)
    if (given := node.optional_input(3)) is not None:
        node.common_type([given], [sums])
        node.check_shape(given, [units])
        bias = given

    weights = (
        node.constant(by_input, "weight").reshape(-1, lanes_for(filters), depth).swapaxes(1, 2)
    )
    features = GraphValue((batch, filters), state.dtype)
    result: Rescaling | Clamp
    if is_float:
        node.emit(SvdfFeatures(), [source, weights], [features])
        result = fused_activation(node, options.fusedActivationFunction)
    else:
        node.check_quantized(source, by_input, by_age, state, output)
        multiplier = multiplier_for(node, ratio([source, by_input], state))
        to_state = Rescaling(multiplier=multiplier, zero=0, clamp=type_range(state.dtype))
        starts = zero_point_terms(weights, source.zero_point).astype(sums)
        operation = SvdfFeatures(
            result=to_state, state_zero=state.zero_point, input_zero=source.zero_point
        )
        node.emit(operation, [source, weights, starts], [features])
        # As in TFLite Micro, the output's range stands in for the activation.
        result = to_output(node, ratio([state, by_age], output))
    ages = node.constant(by_age, "weight").reshape(units, options.rank, memory)
    remembering = SvdfMemory(state_zero=state.zero_point, result=result)
    node.emit(remembering, [features, state, ages, bias], [output, state])
