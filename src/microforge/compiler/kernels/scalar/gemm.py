"""Convolution and dense: a block of `pixels` x `filters` sums, from int8 patches."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, call, minimum
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.product import ProductStrategy, TileLoops, as_product
from microforge.compiler.kernels.requantize import Requantizer
from microforge.compiler.kernels.strategy import Strategy
from microforge.formats.processor import Processor


@dataclass(frozen=True)
class ScalarGemm(ProductStrategy):
    pixels: int
    filters: int
    unroll: int
    # Against a core that has enough registers, and loads with any offset.
    slowdown: float

    @property
    def name(self) -> str:
        return f"scalar gemm {self.pixels}x{self.filters} unroll {self.unroll}"

    def cycles(self) -> float:
        product = self.product
        blocks = -(-product.group_filters // self.filters)

        def block(pixels: int) -> float:
            step = 2 * pixels * self.filters + 1.2 * (pixels + self.filters) + 5 / self.unroll
            return product.patch_size * step + self.filters * (8 + 12 * pixels) + 10

        tiles = product.tile_counts(self.pixels)
        work = sum(count * blocks * block(pixels) for pixels, count in tiles)
        copying = 0 if product.patch_stride else 1.5 * product.patch_size + 20
        work += copying * sum(count * pixels for pixels, count in tiles)
        return self.slowdown * work + self.stalls(product.patch_size, self.filters, self.pixels)

    def leaner(self) -> list[Self]:
        """Also with blocks that divide the filters, so that no zeros are stored."""
        forms, count = super().leaner(), self.product.group_filters
        even = max(size for size in range(1, self.filters + 1) if count % size == 0)
        if even == self.filters:
            return forms
        return forms + [replace(form, filters=even) for form in forms or [self]]

    def write(self, k: KernelBuilder, band: int | None) -> None:
        product, size = self.product, self.product.patch_size
        walk = TileLoops(k, product, self.pixels, band)
        weights = k.constant("weights", product.weight_blocks(self.filters))
        requantizer = Requantizer(k, product.filters)
        stride = product.patch_stride
        patches = k.scratch("patches", "int8", (self.pixels, size)) if stride is None else None
        walk.allow_overlap(copies_first=patches is not None)
        for tile in walk.tiles():
            if patches is not None:
                for slot in k.loop("slot", tile.count):
                    walk.copy_patch(tile, *walk.corner(tile, slot), patches.at(slot, 0, size=size))
            for slot, pixels in walk.runs(tile):
                start = walk.patch_address(tile, slot) if patches is None else patches.address(slot)
                rows = k.pointer("patch", start, "int8", (pixels, stride or size))
                shape = pixels, product.output_shape[3]
                results = k.pointer("results", walk.output_address(tile, slot), "int8", shape)
                self._multiply(k, rows, weights, requantizer, tile.group, results)

    def _multiply(
        self,
        k: KernelBuilder,
        patches: View,
        weights: View,
        requantizer: Requantizer,
        group: Expr,
        results: View,
    ) -> None:
        pixels, count = range(patches.shape[0]), self.product.group_filters
        always_there = count % self.filters or self.filters
        for block in k.loop("block", weights.shape[1]):
            sums = []
            for f in range(self.filters):
                # A filter that only fills the block borrows the last one's bias.
                own = block * self.filters + f
                own = own if f < always_there else minimum(own, count - 1)
                bias = k.let("start", requantizer.bias(group * count + own))
                sums.append([k.variable("sum", bias, "int32") for _ in pixels])
            for first, taps in k.chunks("chunk", self.product.patch_size, self.unroll):
                inputs = k.pointer("inputs", patches.address(0, first), "int8", patches.shape)
                start = weights.address(group, block, first)
                taken = k.pointer("taps", start, "int8", (taps, self.filters))
                for tap in range(taps):
                    elements = [k.let("element", inputs[p, tap]) for p in pixels]
                    for f, totals in enumerate(sums):
                        weight = k.let("weight", taken[tap, f])
                        for total, element in zip(totals, elements, strict=True):
                            total.value = call(
                                "int32", "mf_multiply_add", element, weight, total.value
                            )
            for f, totals in enumerate(sums):
                own = block * self.filters + f
                with k.when(f < always_there or own < count):
                    finish = requantizer.for_channel(group * count + own)
                    for p in pixels:
                        results[p, own] = finish(totals[p].value)


def find(layer: Layer, processor: Processor, registers: int) -> Iterator[Strategy]:
    if (product := as_product(layer)) is None:
        return
    # Beside the sums: a value for each pixel, a weight, a product, and the loop's three pointers.
    spare, slowdown = registers - 5, 1 if registers > 12 else 1.6
    for pixels in range(1, min(product.pixels, 5) + 1):
        most = min(spare // pixels - 1, product.group_filters, 12)
        if most > 0:
            blocks = -(-product.group_filters // most)
            for filters in sorted({most, -(-product.group_filters // blocks)}):
                for unroll in _unrolls(processor, registers, pixels, filters):
                    yield ScalarGemm(
                        product, pixels, filters, unroll, slowdown, processor=processor
                    )


def _unrolls(processor: Processor, registers: int, pixels: int, filters: int) -> list[int]:
    """The longest with which a whole block fits the cache, and a short one."""
    # RISC-V multiplies and adds in two instructions, and has none that saturates.
    product_bytes, output_bytes = (6, 32) if registers > 16 else (4, 24)
    room = processor.loop_bytes - 100 - output_bytes * pixels * filters
    tap_bytes = product_bytes * pixels * filters + 4 * (pixels + filters)
    return [*[size for size in (8, 4) if size * tap_bytes <= room][:1], 2]
