"""Convolution and dense, with one instruction for every load.

Patches are widened to halfwords once for all filters. Weights are stored as the unsigned bytes
w + 128, which adds 128 times the patch's sum to every result. So each sum starts that far below 0.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder, Variable, View
from microforge.compiler.ir.expr import Expr, call, is_static, minimum
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.product import ProductStrategy, Tile, TileLoops, as_product
from microforge.compiler.kernels.requantize import Requantizer
from microforge.compiler.kernels.strategy import Strategy
from microforge.formats.processor import Processor

# Pixels by filters. With an operand for each pixel, a weight, a product and three pointers, the
# sums fill the core's 15 registers.
_BLOCKS = ((1, 8), (2, 4), (3, 2))
_UNROLL = 8
# Then a sum stays below 2**30 at every tap.
_MOST_TAPS = 2**14


@dataclass(frozen=True)
class HalfwordGemm(ProductStrategy):
    pixels: int
    filters: int

    @property
    def name(self) -> str:
        return f"xtensa gemm {self.pixels}x{self.filters}"

    def cycles(self) -> float:
        product, sums = self.product, self.pixels * self.filters
        tap = 2 * sums + self.pixels + self.filters + 3 / _UNROLL
        block = product.patch_size * tap + self.filters * 8 + sums * 12 + 10
        widening = self.pixels * (product.patch_size * (5 if product.patch_stride else 6.5) + 20)
        tiles = sum(count for _, count in product.tile_counts(self.pixels))
        work = tiles * (-(-product.group_filters // self.filters) * block + widening)
        return work + self.stalls(product.patch_size, self.filters, self.pixels)

    def write(self, k: KernelBuilder, band: int | None) -> None:
        product, size = self.product, self.product.patch_size
        walk = TileLoops(k, product, self.pixels, band)
        weights = k.constant("weights", product.weight_blocks(self.filters).view(np.uint8) ^ 0x80)
        requantizer = Requantizer(k, product.filters)
        columns = k.scratch("columns", "int16", (size, self.pixels))
        starts = k.scratch("starts", "int32", (self.pixels,))
        copy = None if product.patch_stride else k.scratch("copy", "int8", (size,))
        walk.allow_overlap(copies_first=True)
        for tile in walk.tiles():
            for slot in k.loop("slot", self.pixels):
                # A slot without a pixel repeats the last one.
                patch = walk.patch(tile, minimum(slot, tile.count - 1), copy)
                starts[slot] = _widen(k, patch, columns, slot) * -128
            for block in k.loop("block", weights.shape[1]):
                sums = self._multiply(k, columns, starts, weights, tile.group, block)
                self._finish(k, walk, tile, block, sums, requantizer)

    def _multiply(
        self, k: KernelBuilder, columns: View, starts: View, weights: View, group: Expr, block: Expr
    ) -> list[list[Variable]]:
        """As [filter][pixel]."""
        pixels = range(self.pixels)
        sums = [
            [k.variable("sum", starts[p], "int32") for p in pixels] for _ in range(self.filters)
        ]
        for first, taps in k.chunks("chunk", self.product.patch_size, _UNROLL):
            inputs = k.pointer("inputs", columns.address(first), "int16", (taps, self.pixels))
            start = weights.address(group, block, first)
            taken = k.pointer("taps", start, "uint8", (taps, self.filters))
            for tap in range(taps):
                elements = [k.let("element", inputs[tap, p]) for p in pixels]
                for f, totals in enumerate(sums):
                    weight = k.let("weight", taken[tap, f])
                    for total, element in zip(totals, elements, strict=True):
                        total.value = call("int32", "mf_multiply_add", element, weight, total.value)
        return sums

    def _finish(
        self,
        k: KernelBuilder,
        walk: TileLoops,
        tile: Tile,
        block: Expr,
        sums: list[list[Variable]],
        requantizer: Requantizer,
    ) -> None:
        shape = self.pixels, self.product.output_shape[3]
        results = k.pointer("results", walk.output_address(tile, 0), "int8", shape)
        for f, own, channel in walk.filters_of(tile, block, self.filters):
            bias = k.let("start", requantizer.bias(channel))
            finish = requantizer.for_channel(channel)
            for pixel, total in enumerate(sums[f]):
                with k.when(is_static(tile.count) or pixel == 0 or tile.count > pixel):
                    results[pixel, own] = finish(total.value + bias)


def _widen(k: KernelBuilder, patch: View, columns: View, slot: Expr) -> Expr:
    """Writes a patch into its column, and returns its sum."""
    total = k.variable("total", 0, "int32")
    for first, taps in k.chunks("chunk", patch.size, 4):
        source = k.pointer("source", patch.address(first), "int8", (taps,))
        target = k.pointer("target", columns.address(first, slot), "int16", columns.shape)
        for tap in range(taps):
            target[tap, 0] = element = k.let("element", source[tap])
            total.value += element
    return total.value


def find(layer: Layer, processor: Processor) -> Iterator[Strategy]:
    product = as_product(layer, single_channel=True)
    if product is None or product.patch_size > _MOST_TAPS:
        return
    blocks = {(min(p, product.pixels), min(f, product.group_filters)) for p, f in _BLOCKS}
    for pixels, filters in sorted(blocks):
        yield HalfwordGemm(product, pixels, filters, processor=processor)
