"""A filter bank for cores that cannot add a long product: each energy is weighed in two halves."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, as_expr
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.signal.filter_bank import FilterBank, band_weights


@dataclass(frozen=True)
class HalvesFilterBank(Strategy):
    layer: Layer
    bank: FilterBank

    name = "filter bank in halves"

    def cycles(self) -> float:
        return 11 * self.layer.macs + 25 * self.layer.outputs[0].size

    def write(self, k: KernelBuilder, band: int | None) -> None:
        self.bank.write(k, _products, ["uint32", "uint32"], _joined)


def _products(weight: Expr, energy: Expr) -> list[Expr]:
    halves = energy & as_expr(0xFFFF, "uint32"), energy >> as_expr(16, "uint32")
    return [half * as_expr(weight, "uint32") for half in halves]


def _joined(low: Expr, high: Expr) -> Expr:
    return (as_expr(high, "uint64") << as_expr(16, "uint64")) + as_expr(low, "uint64")


def find(layer: Layer) -> Iterator[Strategy]:
    if isinstance(layer.operation, FilterBank):
        falling, rising = np.array([own.sum(axis=0) for _, own in band_weights(layer)]).T
        # Then neither half of a channel's sum can exceed 32 bits.
        if layer.inputs[2].array.min() >= 0 and (rising[:-1] + falling[1:]).max() <= 2**16:
            yield HalvesFilterBank(layer, layer.operation)
