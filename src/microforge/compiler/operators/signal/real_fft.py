"""SignalRfft and SignalIrfft. A spectrum's real and imaginary parts alternate along its last axis.

Taken in pairs, n real samples are a complex signal of n / 2 points. Its transform Z holds those of
the even samples, (Z[k] + conj Z[-k]) / 2, and of the odd ones, (Z[k] - conj Z[-k]) / 2i. One more
butterfly joins the two into bins k and n / 2 - k, or parts them again.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr
from microforge.compiler.ir.operation import Operation
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.flex_options import MAX_INTEGER, FlexOptions
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.signal.complex_fft import ComplexFft, radices, unit_circle
from microforge.compiler.operators.signal.complex_numbers import (
    Complex,
    ComplexArithmetic,
    portable_arithmetic,
)
from microforge.compiler.operators.signal.operands import last_extent, typed_samples

MAX_FFT_LENGTH = 2**16


class SignalTransform(Operation):
    """Of `length` real samples, along the last axis."""

    # Even in float32, since each sum and product is the reference's own.
    is_exact = True

    length: int

    def plain(self, k: KernelBuilder) -> None:
        self.write(portable_arithmetic(k, k.layer.outputs[0].dtype))

    def write(self, z: ComplexArithmetic) -> None:
        for source, output in self.rows(z.k):
            self._transform(z, source, output)

    def rows(self, k: KernelBuilder) -> Iterator[list[View]]:
        """A loop over the input's rows and the output's."""
        source = k.input().reshape(-1, k.layer.inputs[0].shape[-1])
        output = k.output().reshape(-1, k.layer.outputs[0].shape[-1])
        for row in k.loop("row", source.shape[0]):
            yield [view.at(row, 0, size=view.shape[1]) for view in (source, output)]

    def bin_twiddles(self, k: KernelBuilder, dtype: str, sign: int) -> View:
        points = self.length // 2
        angles = (sign * math.pi * (i / points + 0.5) for i in range(1, points // 2 + 1))
        return k.constant("bin_twiddles", unit_circle(angles, dtype))

    @abstractmethod
    def _transform(self, z: ComplexArithmetic, source: View, output: View) -> None: ...

    def _halves(
        self, z: ComplexArithmetic, spectrum: View, sign: int
    ) -> Iterator[tuple[Expr, Complex, Complex]]:
        """A loop over k, with the even samples' share of bin k and the odd ones'."""
        points, twiddles = self.length // 2, self.bin_twiddles(z.k, spectrum.dtype, sign)
        for i in z.k.loop("bin", points // 2, 1):
            own, mirrored = z.load(spectrum, i), z.load(spectrum, points - i)
            twiddle = z.load(twiddles, i - 1)
            own, mirrored = z.shrink(own, 2), z.halved_conjugate(mirrored)
            odd = z.wrapped(z.multiply(z.subtract(own, mirrored), twiddle))
            yield i, z.add(own, mirrored), odd


class SignalRfft(SignalTransform):
    """A shorter input is padded with zeros. In fixed point, the result is divided by `length`."""

    def _transform(self, z: ComplexArithmetic, source: View, output: View) -> None:
        points = self.length // 2
        ComplexFft(z, points, source.dtype, False).write(source, output)
        self.split_ends(z, output)
        for i, even, odd in self._halves(z, output, -1):
            z.store(output, i, z.mean(even, odd))
            z.store(output, points - i, z.mirrored_gap(even, odd))

    def split_ends(self, z: ComplexArithmetic, spectrum: View) -> None:
        """The first bin and the last, which are real."""
        even, odd = (z.shrink(z.load_real(spectrum, part), 2) for part in (0, 1))
        z.store(spectrum, 0, z.add(even, odd))
        z.store(spectrum, self.length // 2, z.subtract(even, odd))


class SignalIrfft(SignalTransform):
    def _transform(self, z: ComplexArithmetic, source: View, output: View) -> None:
        k, points = z.k, self.length // 2
        paired = k.scratch("paired", source.dtype, [self.length])
        lowest, highest = z.load_real(source, 0), z.load_real(source, self.length)
        ends = z.add_turned(z.add(lowest, highest), z.subtract(lowest, highest))
        z.store(paired, 0, z.shrink(z.wrapped(ends), 2))
        for i, even, odd in self._halves(z, source, 1):
            z.store(paired, i, z.add(even, odd))
            z.store(paired, points - i, z.conjugate(z.subtract(even, odd)))
        ComplexFft(z, points, source.dtype, True).write(paired, output)
        for i in k.loop("i", self.length if output.dtype == "float32" else 0):
            output[i] = output[i] / float(self.length)


def _read_transform(node: Node) -> tuple[FileTensor, FileTensor, int]:
    options = FlexOptions.of(node, ["T", "fft_length"])
    source, output = typed_samples(node, options, ["int16", "int32", "float32"])
    length = options.integer("fft_length", 1, MAX_INTEGER)
    # TFLite Micro crashes at a larger prime, for which it would need a heap.
    node.require(
        length % 2 == 0 and length <= MAX_FFT_LENGTH and radices(length // 2),
        f"its fft_length is {length:,}",
        f"use an even fft_length from 4 to {MAX_FFT_LENGTH:,} with no prime factor above 5",
    )
    return source, output, length


def convert_forward(node: Node) -> None:
    source, output, length = _read_transform(node)
    node.check(last_extent(node, source) <= length, "its input is longer than its fft_length")
    node.check_shape(output, (*source.shape[:-1], length + 2))
    node.emit(SignalRfft(length=length), [source])


def convert_inverse(node: Node) -> None:
    source, output, length = _read_transform(node)
    node.check_shape(source, (*source.shape[:-1], length + 2))
    node.check_shape(output, (*source.shape[:-1], length))
    node.emit(SignalIrfft(length=length), [source])
