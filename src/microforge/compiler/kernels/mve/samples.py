"""A front end's window and scaling, eight samples at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

from tvm import tirx

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.mve.opaque import opaque
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.signal.samples import AutoScale, Taper


@dataclass(frozen=True)
class MveTaper(Strategy):
    layer: Layer
    taper: Taper

    name = "mve window"

    def cycles(self) -> float:
        return 1.5 * self.layer.outputs[0].size

    def write(self, k: KernelBuilder, band: int | None) -> None:
        for samples, weights, output in self.taper.frames(k):
            places = (view.address() for view in (output, samples, weights))
            k.run("MF_VECTOR_TAPER", *places, opaque(weights.size), self.taper.shift)


@dataclass(frozen=True)
class MveAutoScale(Strategy):
    layer: Layer

    name = "mve scale"

    def cycles(self) -> float:
        return self.layer.outputs[0].size

    def write(self, k: KernelBuilder, band: int | None) -> None:
        source, output = k.input(), k.output()
        k.may_overlap()
        operands = output.address(), source.address(), opaque(source.size)
        k.output(1, "scale_bits")[()] = tirx.call_extern("int32", "mf_vector_auto_scale", *operands)


def find(layer: Layer) -> Iterator[Strategy]:
    match layer.operation:
        case Taper(shift=shift) if 1 <= shift <= 16:
            yield MveTaper(layer, layer.operation)
        case AutoScale() if layer.outputs[0].size > 1:
            yield MveAutoScale(layer)
