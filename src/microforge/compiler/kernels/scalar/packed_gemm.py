"""Convolution with two products to a multiplication: a word holds a tap of two pixels.

With x = a + 2**16 b, a run of taps sums to P = A + 2**16 B, where A and B are the two pixels' own
sums. While the run's weights add up to at most 255 in magnitude, |A| < 2**15, and so

    B = (P + 2**15) >> 16

The kernel sums every run's B, and every P modulo 2**32, from which the sum of the A follows at the
end. A run has four to eight taps. The few runs that are too heavy give their largest weights to a
list of *extra* taps, each of which is a run of its own.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.builder import KernelBuilder, Variable, View
from microforge.compiler.ir.expr import Expr, as_expr, call, is_static, minimum, quotient
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.product import (
    ProductStrategy,
    Tile,
    TileLoops,
    as_product,
    pass_counts,
)
from microforge.compiler.kernels.requantize import Requantizer
from microforge.compiler.kernels.strategy import Strategy
from microforge.formats.processor import Processor

_RUN_TAPS, _RUN_WEIGHT = (4, 6, 8), 255
# An extra tap's place is stored in 16 bits.
_MOST_TAPS = 2**15


class Runs(NamedTuple):
    # [block, tap, filter of the block], with zeros for the extra taps.
    weights: NDArray[np.int8]
    # Where each block's extra taps start, and each one's place and weights.
    first_extras: NDArray[np.int32]
    extra_taps: NDArray[np.int16]
    extra_weights: NDArray[np.int8]


class PackedSums(NamedTuple):
    """Of one word and one filter."""

    whole: Variable
    upper: Variable


@dataclass(frozen=True)
class PackedGemm(ProductStrategy):
    words: int
    filters: int
    # Sets of words that a block of filters goes over in a row.
    passes: int
    run_taps: int

    @property
    def name(self) -> str:
        name = f"packed gemm {2 * self.words}x{self.filters} runs of {self.run_taps}"
        return f"{name} passes {self.passes}" if self.passes > 1 else name

    @cached_property
    def _runs(self) -> Runs:
        product = self.product
        given = product.filters.weights.reshape(product.groups, product.group_filters, -1)
        lacking = -product.group_filters % self.filters, -product.patch_size % self.run_taps
        padded = np.pad(given, [(0, 0), *((0, count) for count in lacking)])
        runs = padded.reshape(-1, self.run_taps).copy()
        while len(heavy := np.flatnonzero(np.abs(runs, dtype=np.int16).sum(axis=1) > _RUN_WEIGHT)):
            runs[heavy, np.abs(runs[heavy], dtype=np.int16).argmax(axis=1)] = 0
        whole, light = (
            each.reshape(-1, self.filters, padded.shape[2]).swapaxes(1, 2)[:, : product.patch_size]
            for each in (padded, runs)
        )
        blocks, taps = np.nonzero((whole != light).any(axis=2))
        firsts = np.searchsorted(blocks, np.arange(len(whole) + 1)).astype(np.int32)
        return Runs(light, firsts, taps.astype(np.int16), (whole - light)[blocks, taps])

    def cycles(self) -> float:
        product, runs, pixels = self.product, self._runs, 2 * self.words
        blocks, sums = len(runs.weights) / product.groups, self.words * self.filters
        tap = 2 * sums + 1.2 * (self.words + self.filters)
        split = 3 * sums + 4
        block = product.patch_size * (tap + split / self.run_taps) + 30 + 26 * sums
        extras = len(runs.extra_taps) / product.groups * (tap + split + 6)
        packing = pixels * (product.patch_size * (3 if product.patch_stride else 4.5) + 20)
        tiles = sum(count for _, count in product.tile_counts(pixels))
        work = tiles * (blocks * block + extras + packing)
        return work + self.stalls(product.patch_size, self.filters, pixels, self.passes)

    def write(self, k: KernelBuilder, band: int | None) -> None:
        product, size, pixels = self.product, self.product.patch_size, 2 * self.words
        walk = TileLoops(k, product, pixels * self.passes, band)
        runs, requantizer = self._runs, Requantizer(k, product.filters)
        weights = k.constant("weights", runs.weights)
        names = Runs._fields[1:] if len(runs.extra_taps) else ()
        extras = [k.constant(name, getattr(runs, name)) for name in names]
        columns = k.scratch("columns", "int32", (self.passes, size, self.words))
        copies = (
            None if product.patch_stride else k.scratch("copies", "int8", (2, size + -size % 4))
        )
        blocks = len(runs.weights) // product.groups
        walk.allow_overlap(copies_first=True)
        for tile in walk.tiles():
            passes = (
                k.let("passes", quotient(tile.count + pixels - 1, pixels)) if self.passes > 1 else 1
            )
            for now, word in k.grid(packed=passes, word=self.words):
                target = k.pointer(
                    "column", columns.address(now, 0, word), "int32", columns.shape[1:]
                )
                self._pack(k, walk, tile, now * pixels + 2 * word, copies, target)
            for block, now in k.grid(block=blocks, now=passes):
                own = k.pointer("own", columns.address(now), "int32", columns.shape[1:])
                sums = self._multiply(k, own, weights, extras, tile.group * blocks + block)
                self._finish(k, walk, tile, now * pixels, block, sums, requantizer)

    def _pack(
        self,
        k: KernelBuilder,
        walk: TileLoops,
        tile: Tile,
        slot: Expr,
        copies: View | None,
        target: View,
    ) -> None:
        size = self.product.patch_size
        # A slot without a pixel repeats the last one, so that its sums stay in range.
        if copies is None:
            patches = [walk.patch(tile, minimum(slot + i, tile.count - 1), None) for i in (0, 1)]
        else:
            for i in k.loop("half", 2):
                walk.patch(tile, minimum(slot + i, tile.count - 1), copies.at(i, 0, size=size))
            patches = [copies.at(i, 0, size=size) for i in (0, 1)]
        for tap in k.unrolled("tap", size, 8):
            target[tap, 0] = patches[0][tap] + patches[1][tap] * 2**16

    def _multiply(
        self, k: KernelBuilder, columns: View, weights: View, extras: Sequence[View], block: Expr
    ) -> list[list[PackedSums]]:
        """As [word][filter]."""
        sums = [
            [
                PackedSums(k.variable("whole", 0, "uint32"), k.variable("upper", 0))
                for _ in range(self.filters)
            ]
            for _ in range(self.words)
        ]
        for first, taps in k.chunks("run", self.product.patch_size, self.run_taps):
            inputs = k.pointer("inputs", columns.address(first), "int32", (taps, self.words))
            own = k.pointer("taps", weights.address(block, first), "int8", (taps, self.filters))
            _add_run(k, sums, inputs, own)
        if extras:
            firsts, places, extra_weights = extras
            start = k.let("first_extra", firsts[block])
            for i in k.loop("extra", firsts[block + 1] - start):
                inputs = k.pointer(
                    "inputs", columns.address(places[start + i]), "int32", (1, self.words)
                )
                own = k.pointer("taps", extra_weights.address(start + i), "int8", (1, self.filters))
                _add_run(k, sums, inputs, own)
        return sums

    def _finish(
        self,
        k: KernelBuilder,
        walk: TileLoops,
        tile: Tile,
        slot: Expr,
        block: Expr,
        sums: list[list[PackedSums]],
        requantizer: Requantizer,
    ) -> None:
        shape = 2 * self.words, self.product.output_shape[3]
        results = k.pointer("results", walk.output_address(tile, slot), "int8", shape)
        is_full = is_static(tile.count) and tile.count % (2 * self.words) == 0
        left = k.let("left", tile.count - slot)
        for f, own, channel in walk.filters_of(tile, block, self.filters):
            bias = k.let("start", requantizer.bias(channel))
            finish = requantizer.for_channel(channel)
            for word, (whole, upper) in enumerate(each[f] for each in sums):
                lower = as_expr(whole.value - (as_expr(upper.value, "uint32") << 16), "int32")
                for pixel, total in enumerate((lower, upper.value), start=2 * word):
                    with k.when(is_full or pixel == 0 or left > pixel):
                        results[pixel, own] = finish(total + bias)


def _add_run(k: KernelBuilder, sums: list[list[PackedSums]], inputs: View, weights: View) -> None:
    taps, filters = weights.shape
    totals: list[list[Expr]] = [[0] * filters for _ in sums]
    for tap in range(taps):
        held = [k.let("weight", weights[tap, f]) for f in range(filters)]
        pairs = [k.let("pair", inputs[tap, word]) for word in range(len(sums))]
        for pair, own in zip(pairs, totals, strict=True):
            for f, weight in enumerate(held):
                own[f] = k.let("run", call("int32", "mf_multiply_add", pair, weight, own[f]))
    for (whole, upper), total in zip(chain(*sums), chain(*totals), strict=True):
        whole.value += as_expr(total, "uint32")
        upper.value += (total + 2**15) >> 16


def find(layer: Layer, processor: Processor, registers: int) -> Iterator[Strategy]:
    product = as_product(layer)
    if product is None or product.pixels < 4 or not 4 <= product.patch_size <= _MOST_TAPS:
        return
    # Each word and filter takes three registers.
    words, filters = (3, 2) if registers > 16 else (2, 1)
    lengths = (PackedGemm(product, words, filters, 1, n, processor=processor) for n in _RUN_TAPS)
    best = min(lengths, key=PackedGemm.cycles)
    yield from (
        replace(best, passes=n) for n in pass_counts(product, processor, 2 * words, filters)
    )
