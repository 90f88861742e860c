"""SignalWindow and SignalFftAutoScale, which prepare a frame for its transform."""

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, call, clamp
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.flex_options import FlexOptions
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.signal.operands import last_extent, typed_operands, vector_length


class Taper(Operation):
    """Multiplies each frame by the window function, which is operand 1."""

    shift: int

    def plain(self, k: KernelBuilder) -> None:
        weights = k.input(1, "weights")
        source, output = k.input().reshape(-1, weights.size), k.output().reshape(-1, weights.size)
        k.may_overlap()
        for frame, i in k.grid(frame=source.shape[0], i=weights.size):
            output[frame, i] = self.apply(source[frame, i], weights[i])

    def apply(self, sample: Expr, weight: Expr) -> Expr:
        return clamp(sample * weight >> self.shift, -32768, 32767)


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
