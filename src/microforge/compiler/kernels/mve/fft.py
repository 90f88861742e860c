"""The forward int16 FFT of a power of two, four butterflies at a time, with the same rounding."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.dsp.fft import PairArithmetic
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.signal.complex_fft import ComplexFft, radices
from microforge.compiler.operators.signal.real_fft import SignalRfft

_LANES = 4
# The first stage then fills a vector.
_LEAST_LENGTH = 32
# For each real sample, and each doubling of the length.
_CYCLES = 1


@dataclass(frozen=True)
class MveFft(Strategy):
    layer: Layer
    transform: SignalRfft

    name = "mve fft"

    def cycles(self) -> float:
        return _CYCLES * self.layer.outputs[0].size * math.log2(self.transform.length)

    def write(self, k: KernelBuilder, band: int | None) -> None:
        length, z = self.transform.length, PairArithmetic(k)
        fft = ComplexFft(z, length // 2, "int16", is_inverse=False)
        for source, output in self.transform.rows(k):
            (span, *later), data = radices(fft.points), output.address()
            places = np.add.outer(2 * span * fft.digit_reversed(), [0, 1]).astype(np.uint16)
            table = k.constant("places", places).address()
            k.run("mf_vector_first_stage", data, source.address(), source.size, length, span, table)
            for radix in later:
                # A span of 2 fills a vector with the same two twiddle factors twice.
                factors = np.resize(fft.twiddle_table(radix, span), (max(span, _LANES), 3, 2))
                by_leg = factors.reshape(-1, _LANES, 3, 2).swapaxes(1, 2)
                table = k.constant("twiddles", np.ascontiguousarray(by_leg)).address()
                k.run("mf_vector_stage", data, length, span, table)
                span *= radix
            self.transform.split_ends(z, output)
            table = self.transform.bin_twiddles(k, "int16", -1).address()
            k.run("mf_vector_split", data, length, table)


def find(layer: Layer) -> Iterator[Strategy]:
    if isinstance(layer.operation, SignalRfft) and layer.outputs[0].dtype == "int16":
        length = layer.operation.length
        if length >= _LEAST_LENGTH and length.bit_count() == 1:
            yield MveFft(layer, layer.operation)
