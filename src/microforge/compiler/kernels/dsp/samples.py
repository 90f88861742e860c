"""A front end's window, scaling and energy, on two int16 values at a time."""

from collections.abc import Iterator
from dataclasses import dataclass

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import as_expr, call
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.signal.filter_bank import BinEnergy
from microforge.compiler.operators.signal.samples import AutoScale, Taper

_UNROLLED = 4


@dataclass(frozen=True)
class PairTaper(Strategy):
    layer: Layer
    taper: Taper

    name = "dsp window"

    def cycles(self) -> float:
        return 5 * self.layer.outputs[0].size

    def write(self, k: KernelBuilder, band: int | None) -> None:
        weights = k.input(1, "weights")
        source, output = k.input().reshape(-1, weights.size), k.output().reshape(-1, weights.size)
        k.may_overlap()
        for frame in k.loop("frame", source.shape[0]):
            for i in k.unrolled("i", weights.size // 2, _UNROLLED):
                places = output.address(frame, 2 * i), source.address(frame, 2 * i)
                k.run("MF_TAPER_PAIR", *places, weights.address(2 * i), self.taper.shift)
            if weights.size % 2:
                last = weights.size - 1
                output[frame, last] = self.taper.apply(source[frame, last], weights[last])


@dataclass(frozen=True)
class PairAutoScale(Strategy):
    """The union of all magnitudes' bits is as long as their peak, and needs no comparison."""

    layer: Layer

    name = "dsp scale"

    def cycles(self) -> float:
        return 6 * self.layer.outputs[0].size

    def write(self, k: KernelBuilder, band: int | None) -> None:
        source, output = k.input(), k.output()
        pairs, is_odd = divmod(source.size, 2)
        k.may_overlap()
        last = source[source.size - 1] & 0xFFFF
        union = k.variable("both", call("int32", "mf_pair_magnitudes", last) if is_odd else 0)
        for i in k.unrolled("i", pairs, _UNROLLED):
            pair = call("int32", "mf_read_pair", source.address(2 * i))
            union.value |= call("int32", "mf_pair_magnitudes", pair)
        peak = k.variable("peak", (union.value | union.value >> 16) & 0xFFFF)
        # Only -32768 has this magnitude, and the reference's peak then depends on the order.
        with k.when(peak.value >= 0x8000):
            peak.value = call("int32", "mf_peak_sample", source.address(), source.size)
        bits = k.let("bits", call("int32", "mf_sample_headroom", peak.value))
        # Clears what the lower sample would push into the upper one.
        mask = k.let("mask", (0xFFFF >> bits) - 0x10000)
        for i in k.unrolled("i", pairs, _UNROLLED):
            pair = as_expr(call("int32", "mf_read_pair", source.address(2 * i)) & mask, "uint32")
            shifted = as_expr(pair << as_expr(bits, "uint32"), "int32")
            k.run("mf_write_pair", output.address(2 * i), shifted)
        if is_odd:
            output[source.size - 1] = source[source.size - 1] * (1 << bits)
        k.output(1, "scale_bits")[()] = bits


@dataclass(frozen=True)
class PairEnergy(Strategy):
    layer: Layer
    energy: BinEnergy

    name = "dsp energy"

    def cycles(self) -> float:
        return 5 * self.layer.outputs[0].size

    def write(self, k: KernelBuilder, band: int | None) -> None:
        source, output, start = k.input(), k.output(), self.energy.start
        k.may_overlap(distance=None)
        for i in k.unrolled("i", self.energy.end - start, _UNROLLED):
            pair = k.let("pair", call("int32", "mf_read_pair", source.address(2 * (start + i))))
            output[start + i] = call("int32", "mf_add_both", pair, pair, 0)
        self.energy.clear_others(k, output)


def find(layer: Layer) -> Iterator[Strategy]:
    match layer.operation:
        # SSAT cannot shift right by 0.
        case Taper(shift=shift) if shift:
            yield PairTaper(layer, layer.operation)
        case AutoScale():
            yield PairAutoScale(layer)
        case BinEnergy():
            yield PairEnergy(layer, layer.operation)
