"""A hybrid LSTM, with an instruction set's products of int8 weights and an int8 vector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.matrix import LANES, MatVec
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.compact.recurrent import HybridLstm

# For a unit's five calls of libm.
_GATE_CYCLES = 600


@dataclass(frozen=True)
class HybridLstmProducts(Strategy):
    layer: Layer
    operation: HybridLstm
    method: MatVec

    @property
    def name(self) -> str:
        return f"hybrid lstm {self.method.name}"

    def cycles(self) -> float:
        products = sum(self.method.cycles(own.shape[1], LANES) for own in self.layer.inputs[3:5])
        return self.layer.outputs[0].size * (products + _GATE_CYCLES)

    def write(self, k: KernelBuilder, band: int | None) -> None:
        self.operation.write(k, self.method.matrix)


def find(layer: Layer, methods: Sequence[MatVec]) -> Iterator[Strategy]:
    if isinstance(layer.operation, HybridLstm):
        yield from (HybridLstmProducts(layer, layer.operation, method) for method in methods)
