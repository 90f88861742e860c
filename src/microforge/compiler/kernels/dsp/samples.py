"""A front end's window, scaling and energy, on two int16 values at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, as_expr, call
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.signal.filter_bank import BinEnergy
from microforge.compiler.operators.signal.samples import AutoScale, Taper

_UNROLLED = 4


def _batches(k: KernelBuilder, pairs: int, size: int = _UNROLLED) -> Iterator[list[Expr]]:
    """A loop over the places of `size` pairs at a time."""
    for start, count in k.chunks("i", pairs, size):
        yield [2 * (start + i) for i in range(count)]


def _read(k: KernelBuilder, samples: View, places: Sequence[Expr]) -> list[Expr]:
    """A load that follows another takes a cycle less."""
    return [k.let("pair", call("int32", "mf_read_pair", samples.address(at))) for at in places]


@dataclass(frozen=True)
class PairTaper(Strategy):
    layer: Layer
    taper: Taper

    name = "dsp window"

    def cycles(self) -> float:
        return 5 * self.layer.outputs[0].size

    def write(self, k: KernelBuilder, band: int | None) -> None:
        is_within = self.taper.shift <= 16 and not self.taper.can_saturate(self.layer)
        helper = "MF_TAPER_WITHIN" if is_within else "MF_TAPER_PAIR"
        for samples, weights, output in self.taper.frames(k):
            for places in _batches(k, weights.size // 2):
                operands = zip(_read(k, samples, places), _read(k, weights, places), strict=True)
                for place, pairs in zip(places, operands, strict=True):
                    k.run(helper, output.address(place), *pairs, self.taper.shift)
            if weights.size % 2:
                last = weights.size - 1
                output[last] = self.taper.apply(k, samples[last], weights[last])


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
        for i in k.unrolled("i", pairs // 4, 2):
            four = _read(k, source, [8 * i + place for place in range(0, 8, 2)])
            union.value = call("int32", "mf_magnitudes_of_four", union.value, *four)
        for pair in _read(k, source, range(pairs // 4 * 8, 2 * pairs, 2)):
            union.value |= call("int32", "mf_pair_magnitudes", pair)
        peak = k.variable("peak", (union.value | union.value >> 16) & 0xFFFF)
        # Only -32768 has this magnitude, and the reference's peak then depends on the order.
        with k.when(peak.value >= 0x8000):
            peak.value = call("int32", "mf_peak_sample", source.address(), source.size)
        bits = k.let("bits", call("int32", "mf_sample_headroom", peak.value))
        # Clears what the lower sample would push into the upper one.
        mask = k.let("mask", (0xFFFF >> bits) - 0x10000)
        for places in _batches(k, pairs, 2 * _UNROLLED):
            for place, pair in zip(places, _read(k, source, places), strict=True):
                shifted = as_expr(pair & mask, "uint32") << as_expr(bits, "uint32")
                k.run("mf_write_pair", output.address(place), as_expr(shifted, "int32"))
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
