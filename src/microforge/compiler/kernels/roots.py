"""A filter bank's integer roots without a division. `roots.h` shows why they are exact."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.signal.filter_bank import ChannelRoot

Method = Literal["float", "bits"]
_CYCLES = {"float": 45, "bits": 200}


@dataclass(frozen=True)
class QuickRoot(Strategy):
    layer: Layer
    root: ChannelRoot
    method: Method

    @property
    def name(self) -> str:
        return f"root by {self.method}"

    def cycles(self) -> float:
        return _CYCLES[self.method] * self.layer.outputs[0].size

    def write(self, k: KernelBuilder, band: int | None) -> None:
        self.root.write(k, f"mf_root_by_{self.method}")


def find(layer: Layer, *, has_fpu: bool, can_divide: bool = True) -> Iterator[Strategy]:
    if isinstance(layer.operation, ChannelRoot) and (has_fpu or not can_divide):
        yield QuickRoot(layer, layer.operation, "float" if has_fpu else "bits")
