"""The float32 SignalRfft, with the passes that `fft.h` has in assembly. The others stay plain."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.micro import instantiate
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.signal.complex_fft import ComplexFft
from microforge.compiler.operators.signal.complex_numbers import PartwiseArithmetic
from microforge.compiler.operators.signal.real_fft import SignalRfft
from microforge.formats.processor import Processor

# For each real sample, and each doubling of the length.
_CYCLES = 4.4
# A shorter transform does not repay the assembly's code.
_SHORTEST = 64


class _Stages(ComplexFft):
    def first_stage(self, samples: View, data: View, radix: int) -> None:
        if radix != 4 or samples.size % 2:
            super().first_stage(samples, data, radix)
            return
        k, span, places = self.numbers.k, self.points // 4, self.places("uint16")
        # Where the samples end within a leg, the first butterflies have one leg more than the rest.
        whole_legs, more = divmod(samples.size // 2, span)
        for start, count, legs in (0, more, whole_legs + 1), (more, span - more, whole_legs):
            if count:
                gather = instantiate(k, "MF_FFT_GATHER", 180, span=span, legs=legs)
                source = samples.address(2 * start if legs else 0)
                k.run(gather, source, places.address(start), data.address(), count)

    def stage(self, data: View, radix: int, span: int) -> None:
        if radix != 4 or span % 2:
            super().stage(data, radix, span)
            return
        k, twiddles = self.numbers.k, self._twiddles(radix, span)
        k.declare("MF_FFT_STAGE(mf_fft_stage)", 360)
        k.run("mf_fft_stage", data.address(), twiddles.address(), span, self.points // (4 * span))


@dataclass(frozen=True)
class FloatFft(Strategy):
    layer: Layer
    transform: SignalRfft

    name = "fpu fft"

    def cycles(self) -> float:
        return _CYCLES * self.layer.outputs[0].size * math.log2(self.transform.length)

    def write(self, k: KernelBuilder, band: int | None) -> None:
        z, points = PartwiseArithmetic(k), self.transform.length // 2
        stages = _Stages(z, points, "float32", is_inverse=False)
        for source, output in self.transform.rows(k):
            stages.write(source, output)
            self.transform.split_ends(z, output)
            twiddles = self.transform.bin_twiddles(k, "float32", -1)
            split = instantiate(k, "MF_FFT_SPLIT", 200, points=points)
            k.run(split, output.address(), twiddles.address())


def find(layer: Layer, processor: Processor) -> Iterator[Strategy]:
    operation = layer.operation
    if processor.has_fpu and isinstance(operation, SignalRfft):
        fits = operation.length % 8 == 0 and operation.length >= _SHORTEST
        if fits and layer.outputs[0].dtype == "float32":
            yield FloatFft(layer, operation)
