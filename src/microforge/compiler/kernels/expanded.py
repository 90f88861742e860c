"""An ordinary kernel for a layer with compact weights, which are then expanded in the flash."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.graph import GraphValue, Layer
from microforge.compiler.ir.operation import Operation
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.compact.product import (
    CompactConv,
    CompactDense,
    CompactDepthwise,
    CompactProduct,
    CompactTransposeConv,
)
from microforge.compiler.operators.conv import Conv
from microforge.compiler.operators.dense import Dense, DenseRoundedOnce
from microforge.compiler.operators.depthwise import Depthwise
from microforge.compiler.operators.transpose_conv import TransposeConv
from microforge.compiler.operators.weighted import BIAS, WEIGHTS
from microforge.compiler.operators.window import Axis

_WINDOWED: dict[type, type[Conv | Depthwise | TransposeConv]] = {
    CompactConv: Conv,
    CompactDepthwise: Depthwise,
    CompactTransposeConv: TransposeConv,
}


@dataclass(frozen=True)
class Expanded(Strategy):
    layer: Layer
    ordinary: Strategy
    added_bytes: int

    @property
    def name(self) -> str:
        return f"{self.ordinary.name}, expanded"

    @property
    def extra_flash_bytes(self) -> int:
        return self.added_bytes + self.ordinary.extra_flash_bytes

    @property
    def row_axis(self) -> Axis | None:
        return self.ordinary.row_axis

    def cycles(self) -> float:
        return self.ordinary.cycles()

    def write(self, k: KernelBuilder, band: int | None) -> None:
        # The operands that are not constant have the same positions in both.
        k.layer = self.layer
        self.ordinary.write(k, band)


def find(
    layer: Layer, ordinary: Callable[[Layer], Iterable[Strategy]], is_lavish: bool
) -> Iterator[Strategy]:
    """Unless `is_lavish`, only integer depthwise layers: they gain much, and have few weights."""
    operation = layer.operation
    if not isinstance(operation, CompactProduct) or operation.scaling:
        return
    gains_much = isinstance(operation, CompactDepthwise) and layer.inputs[0].dtype != "float32"
    skips_zeros = isinstance(operation, CompactDense) and operation.encoding.kind == "blocks"
    if (is_lavish or gains_much) and not skips_zeros:
        expanded, codes = _expand(layer, operation), layer.inputs[WEIGHTS].array
        added = expanded.inputs[WEIGHTS].size_bytes - operation.encoding.size_bytes(codes)
        yield from (Expanded(expanded, strategy, added) for strategy in ordinary(expanded))


def _expand(layer: Layer, compact: CompactProduct) -> Layer:
    source, weights, others = layer.inputs[0], layer.inputs[WEIGHTS].array, layer.inputs[BIAS:]
    if source.dtype == "float32":
        weights = (weights.view(np.float16) if weights.dtype == np.uint16 else weights).astype("f4")
        if len(others) > 1:
            scales, zeros = (value.array[:, None].astype(np.float32) for value in others[1:])
            weights, others = (weights - zeros) * scales, others[:1]
    operation: Operation
    if isinstance(compact, CompactConv | CompactDepthwise | CompactTransposeConv):
        operation = _WINDOWED[type(compact)](
            window=compact.window, accumulation=compact.accumulation
        )
        weights = weights.reshape(len(weights), compact.window.y.taps, compact.window.x.taps, -1)
        weights = weights.swapaxes(0, 3) if isinstance(compact, CompactDepthwise) else weights
    else:
        kind = DenseRoundedOnce if compact.rounds_once else Dense
        operation = kind(accumulation=compact.accumulation)
    constant = GraphValue.constant(np.ascontiguousarray(weights))
    return replace(layer, operation=operation, inputs=(source, constant, *others))
