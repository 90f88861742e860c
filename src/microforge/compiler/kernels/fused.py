"""A chain of float32 elementwise layers, several elements at a time where an FPU gains by it."""

from collections.abc import Iterator
from dataclasses import dataclass

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.fused import FusedElementwise
from microforge.formats.processor import Processor

# A shorter row does not repay the code of more lanes, nor does a longer chain.
_FEWEST_ELEMENTS, _MOST_STEPS = 100, 6
_LANES = 4


@dataclass(frozen=True)
class FusedLanes(Strategy):
    layer: Layer
    operation: FusedElementwise
    lanes: int

    @property
    def name(self) -> str:
        return f"fused {len(self.operation.steps)} steps" + f" x{self.lanes}" * (self.lanes > 1)

    def cycles(self) -> float:
        steps = len(self.operation.steps)
        return self.layer.outputs[0].size * (6 + steps + (4 + steps) / self.lanes)

    def write(self, k: KernelBuilder, band: int | None) -> None:
        self.operation.write(k, self.lanes)


def find(layer: Layer, processor: Processor) -> Iterator[Strategy]:
    if isinstance(operation := layer.operation, FusedElementwise):
        yield FusedLanes(layer, operation, 1)
        is_long = max(layer.outputs[0].shape[-1:], default=1) >= _FEWEST_ELEMENTS
        if processor.has_fpu and is_long and len(operation.steps) <= _MOST_STEPS:
            yield FusedLanes(layer, operation, _LANES)
