"""TRANSPOSE_CONV. Each output gathers the inputs that reach it, so no buffer of sums is needed."""

from collections.abc import Iterator

from ai_edge_litert.schema_py_generated import TransposeConvOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, all_of, quotient, remainder
from microforge.compiler.ir.graph import Layer
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.lanes import lanes_for
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.weighted import WEIGHTS, Accumulation, Sums, read_weighted
from microforge.compiler.operators.window import Axis, Window, padded, read_axes


class TransposeConv(Operation):
    """A transposed convolution. `window` is that of the one from the output to the input."""

    window: Window
    accumulation: Accumulation

    def macs(self, layer: Layer) -> int:
        return layer.inputs[0].size * self.window.taps * layer.outputs[0].shape[3]

    def plain(self, k: KernelBuilder) -> None:
        source, output, weights = k.input(), k.output(), k.input(WEIGHTS, "weights")
        sums = Sums(k, self.accumulation)
        batch, rows, columns, filters = output.shape
        _, height, width, depth = source.shape
        lanes = lanes_for(filters)
        for n, y, x, group in k.grid(n=batch, y=rows, x=columns, group=filters // lanes):
            totals = [(group * lanes + lane, sums.start()) for lane in range(lanes)]
            for in_y, ky in reaching_taps(k, "y", self.window.y, y, height):
                for in_x, kx in reaching_taps(k, "x", self.window.x, x, width):
                    for c in k.loop("c", depth):
                        element = k.let("element", source[n, in_y, in_x, c])
                        for f, total in totals:
                            sums.add(total, element, weights[f, ky, kx, c])
            for f, total in totals:
                output[n, y, x, f] = sums.finish(total, f)


def reaching_taps(
    k: KernelBuilder, name: str, axis: Axis, output: Expr, inputs: int
) -> Iterator[tuple[Expr, Expr]]:
    """Each input position that reaches `output`, in rising order, and the tap that it uses."""
    count, place = -(-axis.taps // axis.stride), output + axis.padding
    for step in k.loop(f"step_{name}", count):
        back = count - 1 - step
        position = k.let(f"in_{name}", quotient(place, axis.stride) - back)
        tap = k.let(f"k{name}", remainder(place, axis.stride) + back * axis.stride)
        has_tap = axis.taps % axis.stride == 0 or tap < axis.taps
        with k.when(all_of(position >= 0, position < inputs, has_tap)):
            yield position, tap


def convert(node: Node) -> None:
    """The output's stored shape decides. The first operand is read only if that is left open."""
    options = node.options(TransposeConvOptionsT)
    weights, source, output = node.input(1), node.input(2), node.output
    for tensor in weights, source, output:
        node.check_rank(tensor, 4)
    if output.open_axes and node.is_constant(node.input(0)):
        node.check_shape(output, node.integers(0, "shape", 4, is_lenient=True))
    filters, height, width, depth = weights.shape
    bias = node.optional_input(3)
    is_narrow = source.dtype == "int16" and bias is not None and bias.dtype == "int32"
    node.require(not is_narrow, "it has an int32 bias for int16 values", "give it an int64 bias")
    activation = options.fusedActivationFunction
    accumulation, operands = read_weighted(node, activation, positions=(2, 1, 3))
    y, x = read_axes(node, options, (height, width))
    y, _ = padded(y, output.shape[1], options.padding)
    x, _ = padded(x, output.shape[2], options.padding)
    node.check_shape(source, (*source.shape[:3], depth))
    node.check_shape(output, (source.shape[0], *output.shape[1:3], filters))
    node.emit(TransposeConv(window=Window(y=y, x=x), accumulation=accumulation), operands)
