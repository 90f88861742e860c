"""The int16 FFT with each complex number in one register, and the same rounding."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, call, is_static
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.signal.complex_numbers import Complex, ComplexArithmetic
from microforge.compiler.operators.signal.real_fft import SignalTransform

# For each real sample, and each doubling of the length.
_CYCLES = 3.5


class PairArithmetic(ComplexArithmetic):
    holds_twiddles = True

    def zero(self) -> Complex:
        return (0,)

    def load(self, view: View, index: Expr) -> Complex:
        return self._call("mf_read_pair", view.address(2 * index))

    def load_real(self, view: View, element: Expr) -> Complex:
        return self.named(view[element] & 0xFFFF)

    def store(self, view: View, index: Expr, z: Complex) -> None:
        self.k.run("mf_write_pair", view.address(2 * index), *z)

    def add(self, a: Complex, b: Complex) -> Complex:
        return self._call("mf_add_pairs", *a, *b)

    def subtract(self, a: Complex, b: Complex) -> Complex:
        return self._call("mf_subtract_pairs", *a, *b)

    def add_turned(self, a: Complex, b: Complex) -> Complex:
        return self._call("mf_add_turned", *a, *b)

    def subtract_turned(self, a: Complex, b: Complex) -> Complex:
        return self._call("mf_subtract_turned", *a, *b)

    def multiply(self, z: Complex, twiddle: Complex) -> Complex:
        return self._call("mf_complex_product", *z, *twiddle)

    def scale(self, z: Complex, factor: float) -> Complex:
        return self._call("mf_scale_pair", *z, factor)

    def shrink(self, z: Complex, radix: int) -> Complex:
        return z if is_static(*z) else self.scale(z, np.iinfo(np.int16).max // radix)

    def mean(self, a: Complex, b: Complex) -> Complex:
        return self._call("mf_mean_of_pairs", *a, *b)

    def mirrored_gap(self, a: Complex, b: Complex) -> Complex:
        return self._call("mf_mirrored_gap", *a, *b)

    def conjugate(self, z: Complex) -> Complex:
        return self._call("mf_conjugate", *z)

    def halved_conjugate(self, z: Complex) -> Complex:
        return self._call("mf_halved_conjugate", *z)

    def _call(self, helper: str, *arguments: Expr) -> Complex:
        return self.named(call("int32", helper, *arguments))


@dataclass(frozen=True)
class PairFft(Strategy):
    layer: Layer
    transform: SignalTransform

    name = "dsp fft"

    def cycles(self) -> float:
        return _CYCLES * self.layer.outputs[0].size * math.log2(self.transform.length)

    def write(self, k: KernelBuilder, band: int | None) -> None:
        self.transform.write(PairArithmetic(k))


def find(layer: Layer) -> Iterator[Strategy]:
    if isinstance(layer.operation, SignalTransform) and layer.outputs[0].dtype == "int16":
        yield PairFft(layer, layer.operation)
