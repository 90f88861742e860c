"""The float32 FFT on a core that has neither an FPU nor quick routines in its place."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, call
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.signal.complex_numbers import Complex, PartwiseArithmetic
from microforge.compiler.operators.signal.real_fft import SignalTransform

# For each real sample, and each doubling of the length.
_CYCLES = 130
# A shorter transform does not repay the routines' code.
_SHORTEST = 64


def _product(a: Expr, b: Expr) -> Expr:
    return call("float32", "mf_float_product", a, b)


class SoftArithmetic(PartwiseArithmetic):
    def multiply(self, z: Complex, twiddle: Complex) -> Complex:
        (x, y), (cosine, sine) = z, twiddle
        real = self._difference(_product(x, cosine), _product(y, sine))
        return self.named(real, self._sum(_product(x, sine), _product(y, cosine)))

    def scale(self, z: Complex, factor: float) -> Complex:
        return self.named(*(_product(part, factor) for part in z))

    def _sum(self, a: Expr, b: Expr) -> Expr:
        return call("float32", "mf_float_sum", a, b)

    def _difference(self, a: Expr, b: Expr) -> Expr:
        return call("float32", "mf_float_difference", a, b)

    def _half_sum(self, a: Expr, b: Expr) -> Expr:
        return _product(self._sum(a, b), 0.5)

    def _half_difference(self, a: Expr, b: Expr) -> Expr:
        return _product(self._difference(a, b), 0.5)


@dataclass(frozen=True)
class SoftFloatFft(Strategy):
    layer: Layer
    transform: SignalTransform

    name = "soft float fft"

    def cycles(self) -> float:
        return _CYCLES * self.layer.outputs[0].size * math.log2(self.transform.length)

    def write(self, k: KernelBuilder, band: int | None) -> None:
        self.transform.write(SoftArithmetic(k))


def find(layer: Layer) -> Iterator[Strategy]:
    operation, is_float = layer.operation, layer.outputs[0].dtype == "float32"
    if isinstance(operation, SignalTransform) and is_float and operation.length >= _SHORTEST:
        yield SoftFloatFft(layer, operation)
