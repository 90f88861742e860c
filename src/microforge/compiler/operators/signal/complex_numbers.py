"""The arithmetic of an FFT, on complex numbers of each type.

A fixed-point number is a fraction with 15 or 31 bits. Products round to the nearest, with ties
upwards, and everything wraps. A result may put that off until it is stored or `wrapped`. That
makes no difference inside a butterfly: there, only the last sums can overflow.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, TypeAlias

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, as_expr, call

# The real and the imaginary part, or one word that holds both.
Complex: TypeAlias = tuple[Expr, ...]


@dataclass(frozen=True)
class ComplexArithmetic(ABC):
    """Each method writes its statements, and returns the names of the result."""

    k: KernelBuilder

    # Whether a value that `shrink` gave stays the same under the twiddle factor that stands for 1.
    has_exact_one: ClassVar[bool] = True
    # Whether a butterfly leaves registers enough to keep its twiddle factors for the next group.
    holds_twiddles: ClassVar[bool] = False

    @abstractmethod
    def zero(self) -> Complex: ...

    @abstractmethod
    def load(self, view: View, index: Expr) -> Complex:
        """From elements 2 * index and 2 * index + 1."""

    @abstractmethod
    def load_real(self, view: View, element: Expr) -> Complex: ...

    @abstractmethod
    def store(self, view: View, index: Expr, z: Complex) -> None: ...

    @abstractmethod
    def add(self, a: Complex, b: Complex) -> Complex: ...

    @abstractmethod
    def subtract(self, a: Complex, b: Complex) -> Complex: ...

    @abstractmethod
    def add_turned(self, a: Complex, b: Complex) -> Complex:
        """a + ib"""

    @abstractmethod
    def subtract_turned(self, a: Complex, b: Complex) -> Complex:
        """a - ib"""

    @abstractmethod
    def multiply(self, z: Complex, twiddle: Complex) -> Complex: ...

    @abstractmethod
    def scale(self, z: Complex, factor: float) -> Complex:
        """By a real constant, in the type's own format."""

    @abstractmethod
    def shrink(self, z: Complex, radix: int) -> Complex:
        """In fixed point, z / radix, so that a butterfly's sums fit."""

    @abstractmethod
    def mean(self, a: Complex, b: Complex) -> Complex:
        """(a + b) / 2, rounded down."""

    @abstractmethod
    def mirrored_gap(self, a: Complex, b: Complex) -> Complex:
        """The conjugate of (a - b) / 2, with each part rounded down."""

    @abstractmethod
    def conjugate(self, z: Complex) -> Complex: ...

    def halved_conjugate(self, z: Complex) -> Complex:
        return self.shrink(self.wrapped(self.conjugate(z)), 2)

    def wrapped(self, z: Complex) -> Complex:
        return z

    def named(self, *parts: Expr) -> Complex:
        return tuple(self.k.let("z", part) for part in parts)


class PartwiseArithmetic(ComplexArithmetic):
    """On the two parts one by one. As it stands, for float32."""

    has_exact_one = False

    def zero(self) -> Complex:
        return 0.0, 0.0

    def load(self, view: View, index: Expr) -> Complex:
        return self.named(view[2 * index], view[2 * index + 1])

    def load_real(self, view: View, element: Expr) -> Complex:
        return self.named(view[element], self.zero()[1])

    def store(self, view: View, index: Expr, z: Complex) -> None:
        view[2 * index], view[2 * index + 1] = z

    def add(self, a: Complex, b: Complex) -> Complex:
        return self.named(*map(self._sum, a, b))

    def subtract(self, a: Complex, b: Complex) -> Complex:
        return self.named(*map(self._difference, a, b))

    def add_turned(self, a: Complex, b: Complex) -> Complex:
        return self.named(self._difference(a[0], b[1]), self._sum(a[1], b[0]))

    def subtract_turned(self, a: Complex, b: Complex) -> Complex:
        return self.named(self._sum(a[0], b[1]), self._difference(a[1], b[0]))

    def conjugate(self, z: Complex) -> Complex:
        return z[0], *self.named(self._difference(self.zero()[1], z[1]))

    def mean(self, a: Complex, b: Complex) -> Complex:
        return self.named(*map(self._half_sum, a, b))

    def mirrored_gap(self, a: Complex, b: Complex) -> Complex:
        return self.named(self._half_difference(a[0], b[0]), self._half_difference(b[1], a[1]))

    def multiply(self, z: Complex, twiddle: Complex) -> Complex:
        (x, y), (cosine, sine) = z, twiddle
        return self.named(x * cosine - y * sine, x * sine + y * cosine)

    def scale(self, z: Complex, factor: float) -> Complex:
        return self.named(z[0] * factor, z[1] * factor)

    def shrink(self, z: Complex, radix: int) -> Complex:
        return z

    def _sum(self, a: Expr, b: Expr) -> Expr:
        return a + b

    def _difference(self, a: Expr, b: Expr) -> Expr:
        return a - b

    def _half_sum(self, a: Expr, b: Expr) -> Expr:
        return (a + b) * 0.5

    def _half_difference(self, a: Expr, b: Expr) -> Expr:
        return (a - b) * 0.5


@dataclass(frozen=True)
class FixedPointArithmetic(PartwiseArithmetic):
    dtype: str

    has_exact_one = True

    def zero(self) -> Complex:
        return 0, 0

    def multiply(self, z: Complex, twiddle: Complex) -> Complex:
        (x, y), (cosine, sine) = z, twiddle
        return self.named(self._dot(x, cosine, y, -sine), self._dot(x, sine, y, cosine))

    def scale(self, z: Complex, factor: float) -> Complex:
        return self.named(*(self._dot(part, factor, 0, 0) for part in z))

    def shrink(self, z: Complex, radix: int) -> Complex:
        return self.scale(z, np.iinfo(self.dtype).max // radix)

    def wrapped(self, z: Complex) -> Complex:
        return self.named(*(as_expr(as_expr(part, self.dtype), "int32") for part in z))

    def _dot(self, *factors: Expr) -> Expr:
        return call("int32", f"mf_fraction_dot_{self.dtype}", *factors)

    def _sum(self, a: Expr, b: Expr) -> Expr:
        return call("int32", "mf_wrapping_add", a, b)

    def _difference(self, a: Expr, b: Expr) -> Expr:
        return call("int32", "mf_wrapping_subtract", a, b)

    def _half_sum(self, a: Expr, b: Expr) -> Expr:
        return call("int32", "mf_wrapping_add", a, b) >> 1

    def _half_difference(self, a: Expr, b: Expr) -> Expr:
        return call("int32", "mf_wrapping_subtract", a, b) >> 1


def portable_arithmetic(k: KernelBuilder, dtype: str) -> ComplexArithmetic:
    return PartwiseArithmetic(k) if dtype == "float32" else FixedPointArithmetic(k, dtype)
