"""SignalWindow and SignalFftAutoScale, which prepare a frame for its transform."""

from collections.abc import Iterator

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, as_expr, call, clamp
from microforge.compiler.ir.graph import Layer
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.flex_options import FlexOptions
from microforge.compiler.operators.movement.moving_slices import SliceAt
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.signal.operands import last_extent, typed_operands, vector_length


class Taper(Operation):
    """Multiplies each frame by the window function, which is the last operand."""

    shift: int
    # If there is one, the frames are this part of the input, and its operands come before.
    cut: SliceAt | None = None

    def plain(self, k: KernelBuilder) -> None:
        for samples, weights, output in self.frames(k):
            for i in k.loop("i", weights.size):
                output[i] = self.apply(k, samples[i], weights[i])

    def frames(self, k: KernelBuilder) -> Iterator[tuple[View, View, View]]:
        """A loop over the frames. Its body must go from the first sample to the last."""
        weights = k.input(len(k.layer.inputs) - 1, "weights")
        source, output = k.input().flat, k.output().flat
        k.may_overlap()
        if self.cut:
            source = k.pointer("frames", source.address(self.cut.corner(k)), "int16", output.shape)
        for frame in k.loop("frame", output.size // weights.size):
            yield source.at(frame * weights.size), weights, output.at(frame * weights.size)
        if self.cut and not self.cut.clamps:
            k.return_status(as_expr(0))

    def apply(self, k: KernelBuilder, sample: Expr, weight: Expr) -> Expr:
        product = sample * weight >> self.shift
        return clamp(product, -32768, 32767) if self.can_saturate(k.layer) else product

    def can_saturate(self, layer: Layer) -> bool:
        """Whether a weight may lie outside 0 to 1."""
        weights = layer.inputs[-1].data
        return weights is None or int(weights.min()) < 0 or int(weights.max()) > 1 << self.shift


class AutoScale(Operation):
    """Shifts a frame as far left as its peak allows. Output 1 is the number of bits."""

    def plain(self, k: KernelBuilder) -> None:
        source, output = k.input(), k.output()
        k.may_overlap()
        peak = call("int32", "mf_peak_sample", source.address(), source.size)
        bits = k.let("bits", call("int32", "mf_sample_headroom", peak))
        for i in k.loop("i", source.size):
            output[i] = source[i] * (1 << bits)
        k.output(1, "scale_bits")[()] = bits


def convert_window(node: Node) -> None:
    source, weights, output = typed_operands(node, ["int16", "int16"], ["int16"])
    shift = FlexOptions.of(node, ["shift"]).integer("shift", 0, 31)
    last_extent(node, source)
    node.check(source.size % vector_length(node, weights) == 0, "its window does not fit its input")
    node.check_shape(output, source.shape)
    node.emit(Taper(shift=shift), [source, weights])


def convert_auto_scale(node: Node) -> None:
    source, output, bits = typed_operands(node, ["int16"], ["int16", "int32"])
    vector_length(node, source, output)
    node.check_rank(bits, 0)
    node.emit(AutoScale(), [source])
