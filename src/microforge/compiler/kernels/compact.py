"""Convolutions and dense layers with compact weights, through the ordinary micro-kernels.

A *slice* of the filters is unpacked into scratch, in the micro-kernel's layout, and then goes over
every pixel. So each weight is unpacked once, and the RAM holds only a slice.
"""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, minimum, quotient
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.dsp.dot import dot_kernel, dot_words
from microforge.compiler.kernels.fpu.gemm import float_gemm_kernel, gather_column
from microforge.compiler.kernels.product import POINT, Geometry, TileLoops
from microforge.compiler.kernels.requantize import Filters, Requantizer
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.compact.encoding import GROUP
from microforge.compiler.operators.compact.hybrid import HybridSums
from microforge.compiler.operators.compact.product import CompactConv, CompactDense
from microforge.compiler.operators.compact.rows import RowReader
from microforge.compiler.operators.fixed_point import rescale, rescale_once
from microforge.compiler.operators.weighted import WEIGHTS
from microforge.compiler.operators.window import Axis
from microforge.formats.processor import Processor

_LANES = 4
# What a slice may take, though it always has one block of four filters; and what that block may.
_SLICE_BYTES, _MOST_BLOCK_BYTES = (1024, 8192), 32 * 1024
# To unpack a weight, and for the plain dense kernel to use one.
_UNPACKING, _PLAIN_PRODUCT = 6, 7


@dataclass(frozen=True)
class _Sliced(Strategy):
    layer: Layer
    operation: CompactConv | CompactDense
    geometry: Geometry
    # In a slice.
    blocks: int

    item_bytes: ClassVar[int]

    @property
    def row_axis(self) -> Axis | None:
        is_banded = self.geometry.is_image and not self.operation.scaling
        return self.geometry.window.y if is_banded else None

    @property
    def _filters(self) -> int:
        return self.geometry.output_shape[3]

    @property
    def _slice_count(self) -> int:
        return -(-self._filters // (_LANES * self.blocks))

    def _slices(self, k: KernelBuilder) -> Iterator[tuple[Expr, Expr]]:
        """Each one's first filter, and how many it has."""
        size = _LANES * self.blocks
        for number in k.loop("slice", self._slice_count):
            first = k.let("first_filter", number * size)
            is_full = self._filters % size == 0
            yield first, size if is_full else k.let("filters", minimum(self._filters - first, size))

    def _blocks(self, k: KernelBuilder, count: Expr) -> Iterator[tuple[Expr, Expr]]:
        """Each block of a slice of `count` filters, and how many it has."""
        for block in k.loop("block", quotient(count + _LANES - 1, _LANES)):
            is_full = self._filters % _LANES == 0
            yield block, _LANES if is_full else minimum(count - block * _LANES, _LANES)

    @abstractmethod
    def write(self, k: KernelBuilder, band: int | None) -> None: ...


@dataclass(frozen=True)
class SlicedFloatGemm(_Sliced):
    processor: Processor

    item_bytes = 4

    @property
    def name(self) -> str:
        return f"float gemm, unpacking {_LANES * self.blocks} filters"

    def cycles(self) -> float:
        geometry, size = self.geometry, self.geometry.patch_size
        products = -(-self._filters // _LANES) * (size * 43 + 300)
        gathering = self._slice_count * _LANES * (4 * size + 20 * geometry.window.taps)
        tiles = sum(count for _, count in geometry.tile_counts(_LANES))
        return tiles * (products + gathering) + _UNPACKING * self._filters * size

    def write(self, k: KernelBuilder, band: int | None) -> None:
        geometry, size = self.geometry, self.geometry.patch_size
        walk = TileLoops(k, geometry, _LANES, band)
        rows, arithmetic = self.operation.rows(k), self.operation.sums(k)
        weights = k.scratch("unpacked", "float32", (self.blocks, size, _LANES))
        columns = k.scratch("columns", "float32", (size, _LANES))
        sums = k.scratch("sums", "float32", (_LANES, _LANES))
        if self._slice_count == 1:
            walk.allow_overlap(copies_first=True)
        for first, count in self._slices(k):
            # Spare lanes are cleared too, as some cores are slow on what may lie there.
            if rows.skips_zeros or self._filters % _LANES:
                k.run("memset", weights.address(), 0, 4 * weights.size)
            for f in k.loop("filter", count):
                lane = k.pointer(
                    "lane", weights.address(f >> 2, 0, f & 3), "float32", columns.shape
                )
                for tap, weight in rows.elements(first + f):
                    lane[tap, 0] = weight
            for tile in walk.tiles():
                for slot in k.loop("slot", _LANES):
                    target = k.pointer("column", columns.address(0, slot), "float32", columns.shape)
                    gather_column(k, geometry, walk, tile, minimum(slot, tile.count - 1), target)
                start = walk.output_address(tile, 0)
                results = k.pointer("results", start, "float32", (_LANES, self._filters))
                for block, lanes in self._blocks(k, count):
                    kernel = float_gemm_kernel(k, size, self.processor)
                    k.run(kernel, columns.address(), weights.address(block), sums.address())
                    for i, slot in k.grid(i=lanes, slot=tile.count):
                        total, f = arithmetic.start(), first + block * _LANES + i
                        total.value = sums[i, slot]
                        results[slot, f] = arithmetic.finish(total, f)


@dataclass(frozen=True)
class SlicedDot(_Sliced):
    """int8 and hybrid layers. Whole int8 codes need no unpacking, and are read from the flash."""

    filters: Filters | None

    item_bytes = 1

    @property
    def name(self) -> str:
        return "dsp dot" + f", unpacking {_LANES * self.blocks} filters" * (not self._is_whole)

    @property
    def _is_whole(self) -> bool:
        return self.operation.encoding.kind == "whole"

    @property
    def _has_nibbles(self) -> bool:
        """They are unpacked to the top of each byte, so that sums are 16 times too large."""
        encoding, size = self.operation.encoding, self.geometry.patch_size
        return (encoding.kind, encoding.bits, size % GROUP) == ("fields", 4, 0)

    @property
    def _needs_copy(self) -> bool:
        return self.geometry.patch_stride is None or self.geometry.patch_size % 4 > 0

    def cycles(self) -> float:
        geometry, size = self.geometry, self.geometry.patch_size
        products = -(-self._filters // _LANES) * (-(-size // 4) * 25 + 110)
        copying = self._slice_count * (20 + self._needs_copy * (size + 20 * geometry.window.y.taps))
        unpacking = 0 if self._is_whole else 1 if self._has_nibbles else _UNPACKING
        return (
            geometry.tile_counts(1)[0][1] * (products + copying) + unpacking * self._filters * size
        )

    def write(self, k: KernelBuilder, band: int | None) -> None:
        size, codes = self.geometry.patch_size, self.layer.inputs[WEIGHTS].array
        quads, walk = -(-size // 4), TileLoops(k, self.geometry, 1, band)
        blend = self._is_whole and bool(codes.min() > -128)
        rows = None if self._is_whole else self.operation.rows(k)
        if rows:
            weights = k.scratch("unpacked", "int8", (self.blocks, quads, _LANES, 4))
        else:
            padded = np.pad(codes, [(0, -len(codes) % _LANES), (0, -size % 4)])
            by_quad = padded.reshape(-1, _LANES, quads, 4).swapaxes(1, 2)
            weights = k.constant("weights", dot_words(by_quad, blend))
        sums = k.scratch("sums", "int32", (_LANES,))
        copy = (
            k.scratch("copy", "int8", (4 * quads,)).at(0, size=size) if self._needs_copy else None
        )
        scale = rescale_once if self.operation.rounds_once else rescale
        epilogue = Requantizer(k, self.filters, scale) if self.filters else self.operation.sums(k)
        if self.filters and self._slice_count == 1:
            walk.allow_overlap(copies_first=copy is not None)
        for first, count in self._slices(k):
            if rows:
                self._unpack(k, rows, weights, first, count)
            for tile in walk.tiles():
                zero = None
                if isinstance(epilogue, HybridSums):
                    is_dense = isinstance(self.operation, CompactDense)
                    epilogue.select(tile.first if is_dense else tile.image)
                    zero = epilogue.zero
                patch, dtype = walk.patch(tile, 0, copy, zero), walk.output.dtype
                results = k.pointer(
                    "results", walk.output_address(tile, 0), dtype, (self._filters,)
                )
                for block, lanes in self._blocks(k, count):
                    words = k.pointer("words", weights.address(block), "int32", (quads, _LANES))
                    kernel = dot_kernel(k, _LANES, quads, unroll=4, blend=blend)
                    k.run(kernel, patch.address(), words.address(), sums.address())
                    for i in range(lanes) if isinstance(lanes, int) else k.loop("i", lanes):
                        f, dot = first + block * _LANES + i, sums[i] >> 4 * self._has_nibbles
                        if isinstance(epilogue, Requantizer):
                            results[f] = epilogue.for_channel(f)(dot + epilogue.bias(f))
                        elif isinstance(epilogue, HybridSums):
                            total = k.variable("sum", dot - epilogue.zero * epilogue.weight_sum(f))
                            results[f] = epilogue.finish(total, f)

    def _unpack(
        self, k: KernelBuilder, rows: RowReader, weights: View, first: Expr, count: Expr
    ) -> None:
        size = self.geometry.patch_size
        if rows.skips_zeros or size % 4:
            k.run("memset", weights.address(), 0, weights.size)
        for f in k.loop("filter", count):
            lane = k.pointer("lane", weights.address(f >> 2, 0, f & 3), "int8", weights.shape[1:])
            if self._has_nibbles:
                packed = rows.arrays["weights"].address(first + f)
                k.run("mf_spread_nibbles", packed, size // GROUP, lane.address())
                continue
            for tap, weight in rows.elements(first + f):
                lane[tap >> 2, 0, tap & 3] = weight


def _geometry(layer: Layer, operation: CompactConv | CompactDense) -> Geometry | None:
    source, output, zero = layer.inputs[0], layer.outputs[0], operation.accumulation.input_zero
    filters, taps = layer.inputs[WEIGHTS].shape
    if isinstance(operation, CompactDense):
        rows = output.size // filters
        return Geometry((1, rows, 1, taps), (1, rows, 1, filters), POINT, 1, zero, is_image=False)
    if taps != operation.window.taps * source.shape[3]:
        return None
    return Geometry(source.shape, output.shape, operation.window, 1, zero, source.shape[0] == 1)


def find(layer: Layer, processor: Processor) -> Iterator[Strategy]:
    operation = layer.operation
    if not isinstance(operation, CompactConv | CompactDense):
        return
    if (geometry := _geometry(layer, operation)) is None:
        return
    (source, weights, *others), whole = layer.inputs, -(-geometry.output_shape[3] // _LANES)
    one: SlicedFloatGemm | SlicedDot
    if source.dtype == "float32":
        # The padding's zeros would turn an infinite weight into NaN.
        codes = weights.array.view(np.float16) if weights.dtype == "uint16" else weights.array
        if not (processor.has_fpu and np.isfinite(codes).all()):
            return
        one = SlicedFloatGemm(layer, operation, geometry, 1, processor)
    elif operation.scaling:
        one = SlicedDot(layer, operation, geometry, 1, None)
    elif source.dtype == "int8" and all(value.data is not None for value in others):
        filters = Filters.read(layer, weights.array, operation.accumulation)
        if not filters.fits_int32:
            return
        one = SlicedDot(layer, operation, geometry, 1, filters)
    else:
        return
    block_bytes = _LANES * geometry.patch_size * one.item_bytes
    if isinstance(one, SlicedDot) and operation.encoding.kind == "whole":
        yield replace(one, blocks=whole)
    elif block_bytes <= _MOST_BLOCK_BYTES:
        share = np.count_nonzero(weights.array) / weights.size if operation.encoding.block else 1
        streaming = _PLAIN_PRODUCT * share * layer.macs
        for blocks in sorted({max(1, min(room // block_bytes, whole)) for room in _SLICE_BYTES}):
            sliced = replace(one, blocks=blocks)
            if isinstance(operation, CompactConv) or sliced.cycles() < streaming:
                yield sliced
