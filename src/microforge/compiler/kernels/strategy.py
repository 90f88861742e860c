"""The interface of the tuned kernels, among which the scheduler chooses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, is_static, maximum
from microforge.compiler.operators.window import Axis


@dataclass(frozen=True)
class Rows:
    """The output rows of one call: all of them or, for a layer that is fused, a band.

    In a band, the output pointer is at row `first`, and an input's at the first row that it needs.
    """

    first: Expr
    count: Expr
    # No call has more.
    most: int

    @classmethod
    def of(cls, k: KernelBuilder, height: int, band: int | None) -> Self:
        if band is None:
            return cls(0, height, height)
        return cls(k.row_parameter("first_row"), k.row_parameter("rows"), band)

    @property
    def is_whole(self) -> bool:
        return is_static(self.first)

    def input_origin(self, k: KernelBuilder, axis: Axis) -> Expr:
        """The input row at the input pointer."""
        return k.let("origin", maximum(axis.start(self.first), 0))


class Strategy(ABC):
    """One way to compute one layer. A finder returns it only where it applies."""

    @property
    @abstractmethod
    def name(self) -> str:
        """Names the kernel and its settings, in reports and in tuning records."""

    @abstractmethod
    def cycles(self) -> float:
        """A rough estimate, good only for ranking one layer's strategies."""

    @abstractmethod
    def write(self, k: KernelBuilder, band: int | None) -> None:
        """Write the kernel: for the whole layer, or for any `band` rows or fewer."""

    @property
    def extra_flash_bytes(self) -> int:
        """The least that it spends on speed, beyond an ordinary kernel. Not every variant may."""
        return 0

    def leaner(self) -> list[Self]:
        """Forms of it that take less flash and a few more cycles, for a model that is large."""
        return []

    @property
    def row_axis(self) -> Axis | None:
        """How output rows depend on input rows, if it can compute a band."""
        return None
