"""What the generated code does at one point: call a kernel, or run a chain of them in bands."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.control import Marker
from microforge.compiler.ir.graph import GraphValue, Layer
from microforge.compiler.ir.kernel import Kernel, Overlap
from microforge.compiler.operators.window import Axis


@dataclass(frozen=True, eq=False)
class Call:
    """A layer, and one kernel for it."""

    layer: Layer
    kernel: Kernel
    # Both are estimates, for choosing between calls.
    cycles: float
    code_bytes: int

    @property
    def constants(self) -> list[GraphValue]:
        return [a.constant for a in self.kernel.arguments if a.constant is not None]

    @property
    def constant_bytes(self) -> int:
        return sum(value.size_bytes for value in self.constants)


@dataclass(frozen=True)
class Bands:
    """When the layers of a chain compute which rows. Arrays are [round, call]."""

    axes: tuple[Axis, ...]
    # The rows that are complete before each round, and after the last.
    done: NDArray[np.int64]
    # An inner tensor exists only as a window of rows in the scratch. This is its first row, laid
    # out like `done`: after a round, the rows that are still needed slide to the window's front.
    origins: NDArray[np.int64]
    window_offsets: tuple[int, ...]
    # Behind the windows lies the scratch that the kernels share.
    kernel_scratch_offset: int


@dataclass(frozen=True, eq=False)
class PlanStep:
    calls: tuple[Call, ...]
    inputs: tuple[GraphValue, ...]
    outputs: tuple[GraphValue, ...]
    scratch_bytes: int
    overlaps: tuple[Overlap, ...]
    cycles: float
    flash_bytes: int
    bands: Bands | None = None

    @classmethod
    def of(cls, call: Call) -> "PlanStep":
        layer, kernel, flash = call.layer, call.kernel, call.code_bytes + call.constant_bytes
        operands = layer.inputs, layer.outputs
        return cls((call,), *operands, kernel.scratch_bytes, kernel.overlaps, call.cycles, flash)

    @property
    def marker(self) -> Layer | None:
        """Its layer, if that only marks control flow. The kernel is then empty, and not called."""
        return next((c.layer for c in self.calls if isinstance(c.layer.operation, Marker)), None)


def row_bytes(value: GraphValue) -> int:
    return value.size_bytes // value.shape[1]
