"""Convolutions and dense layers as one problem: every pixel's patch times a matrix of filters."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, all_of, is_static, minimum, quotient
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.requantize import Filters, is_int8_with_constant_weights
from microforge.compiler.kernels.strategy import Rows, Strategy
from microforge.compiler.operators.conv import Conv
from microforge.compiler.operators.dense import Dense
from microforge.compiler.operators.depthwise import Depthwise
from microforge.compiler.operators.weighted import WEIGHTS
from microforge.compiler.operators.window import Axis, Window
from microforge.formats.processor import Processor

POINT = Window(y=Axis(taps=1), x=Axis(taps=1))
# More passes save little, and need more RAM.
_MOST_PASSES, _MOST_COLUMN_BYTES = 4, 10240
# A filter's bias and scale.
_CHANNEL_BYTES = 12


@dataclass(frozen=True)
class Geometry:
    # Both NHWC. A patch lists its taps as (ky, kx, channel of the group).
    input_shape: tuple[int, ...]
    output_shape: tuple[int, ...]
    window: Window
    groups: int
    # What the padding holds.
    input_zero: int
    is_image: bool

    @property
    def is_padded(self) -> bool:
        axes = zip(
            (self.window.y, self.window.x),
            self.input_shape[1:],
            self.output_shape[1:],
            strict=False,
        )
        return any(axis.padding or axis.overhang(inputs, outputs) for axis, inputs, outputs in axes)

    @property
    def pixels(self) -> int:
        """Output pixels in one image."""
        return self.output_shape[1] * self.output_shape[2]

    @property
    def patch_size(self) -> int:
        return self.window.taps * self.input_shape[3] // self.groups

    @property
    def group_filters(self) -> int:
        return self.output_shape[3] // self.groups

    @property
    def has_rows(self) -> bool:
        """Whether each kernel row of a patch is one run of input bytes, padding apart."""
        return self.groups == 1 and (self.window.x.taps == 1 or self.window.x.dilation == 1)

    @property
    def patch_stride(self) -> int | None:
        """The bytes from one pixel's patch to the next, if patches lie whole in the input."""
        y, x = self.window.y, self.window.x
        (_, _, width, channels), (_, rows, columns, _) = self.input_shape, self.output_shape
        is_whole = y.taps == 1 or (x.taps == width and y.dilation == 1)
        if self.is_padded or not self.has_rows or not is_whole:
            return None
        if columns == 1:
            return y.stride * width * channels
        is_even = rows == 1 or columns * x.stride == y.stride * width
        return x.stride * channels if is_even else None

    def tile_counts(self, size: int) -> list[tuple[int, int]]:
        """(pixels, how many such tiles), when tiles have `size` pixels."""
        images = self.input_shape[0] * self.groups
        tiles = [(size, self.pixels // size * images), (self.pixels % size, images)]
        return [(pixels, count) for pixels, count in tiles if pixels and count]


@dataclass(frozen=True)
class Product(Geometry):
    filters: Filters

    def weight_blocks(self, size: int) -> NDArray[np.int8]:
        """As [group, block, tap, filter of the block], with zeros to fill the last block."""
        weights = self.filters.weights.reshape(self.groups, self.group_filters, -1)
        padded = np.pad(weights, [(0, 0), (0, -self.group_filters % size), (0, 0)])
        return padded.reshape(self.groups, -1, size, self.patch_size).swapaxes(2, 3)


def geometry_of(layer: Layer, operation: Conv | Dense | Depthwise) -> Geometry:
    """A depthwise convolution must have one channel."""
    source, output, zero = layer.inputs[0], layer.outputs[0], operation.accumulation.input_zero
    weights = layer.inputs[WEIGHTS].shape
    if isinstance(operation, Dense):
        units, depth = weights
        rows = output.size // units
        return Geometry((1, rows, 1, depth), (1, rows, 1, units), POINT, 1, zero, is_image=False)
    groups = source.shape[3] // weights[3] if isinstance(operation, Conv) else 1
    return Geometry(
        source.shape, output.shape, operation.window, groups, zero, source.shape[0] == 1
    )


@lru_cache(maxsize=1)
def as_product(layer: Layer, single_channel: bool = False) -> Product | None:
    """`single_channel` admits a depthwise convolution of one channel, which is an ordinary one."""
    operation = layer.operation
    if not isinstance(operation, Conv | Dense | Depthwise):
        return None
    if not is_int8_with_constant_weights(layer):
        return None
    source, weights = layer.inputs[0], layer.inputs[WEIGHTS].array
    if isinstance(operation, Depthwise):
        if not single_channel or source.shape[3] > 1:
            return None
        weights = weights.swapaxes(0, 3)
    by_filter = weights.reshape(len(weights), -1)
    filters = Filters.read(layer, by_filter, operation.accumulation).without_extremes()
    geometry = vars(geometry_of(layer, operation))
    return Product(**geometry, filters=filters) if filters.fits_int32 else None


@dataclass(frozen=True)
class ProductStrategy(Strategy):
    product: Product
    processor: Processor = field(default=Processor(), kw_only=True)

    @property
    def row_axis(self) -> Axis | None:
        return self.product.window.y if self.product.is_image else None

    def leaner(self) -> list[Self]:
        if not self.product.filters.linear_rounding:
            return []
        filters = replace(self.product.filters, is_lean=True)
        return [replace(self, product=replace(self.product, filters=filters))]

    def stalls(self, filter_bytes: float, filters: int, pixels: int, passes: int = 1) -> float:
        return weight_stalls(self.product, self.processor, filter_bytes, filters, pixels, passes)


def weight_stalls(
    geometry: Geometry,
    processor: Processor,
    filter_bytes: float,
    filters: int,
    pixels: int,
    passes: int = 1,
) -> float:
    """Cycles spent waiting for the flash.

    A block of `filters` is read for `pixels` at once, and `passes` times in a row.
    """
    stored = filter_bytes * geometry.output_shape[3]
    served = pixels * (passes if processor.keeps(filters * filter_bytes) else 1)
    tiles = geometry.input_shape[0] * -(-geometry.pixels // served)
    return processor.stall_per_byte * stored * (1 if processor.keeps(stored) else tiles)


def pass_counts(product: Product, processor: Processor, pixels: int, filters: int) -> list[int]:
    """How often it may pay to use a block of filters while it is in the cache."""
    is_kept = processor.keeps(filters * (product.patch_size + _CHANNEL_BYTES))
    if not (processor.stall_per_byte and is_kept) or processor.keeps(product.filters.weights.size):
        return [1]
    # Each tap of a pixel takes two bytes.
    room = _MOST_COLUMN_BYTES // (2 * pixels * product.patch_size)
    most = min(room, product.pixels // pixels, _MOST_PASSES)
    return [1, most] if most > 1 else [1]


class Tile(NamedTuple):
    """Neighbouring output pixels, counted from the first of this call, and one group of filters."""

    image: Expr
    first: Expr
    count: Expr
    group: Expr


class TileLoops:
    """The loops that take a product's pixels a tile at a time, and fetch their patches."""

    def __init__(self, k: KernelBuilder, product: Geometry, size: int, band: int | None) -> None:
        self._k, self._product, self._size = k, product, size
        images, height, self._width, filters = product.output_shape
        self.source = k.input().reshape(*product.input_shape)
        self.output = k.output().reshape(images, product.pixels, filters)
        self._rows = Rows.of(k, height, band)
        self.pixels = k.let("pixels", self._rows.count * self._width)
        # Patches that lie whole in the input have no padding.
        self._origin = (
            self._rows.input_origin(k, product.window.y)
            if product.patch_stride is None
            else product.window.y.start(self._rows.first)
        )
        self._leftover = (self.pixels if self._rows.is_whole else self._width) % size

    def tiles(self) -> Iterator[Tile]:
        k, size = self._k, self._size
        count = quotient(self.pixels + size - 1, size)
        for image, tile in k.grid(image=self.source.shape[0], tile=count):
            first = k.let("first", tile * size)
            pixels = k.let("count", minimum(self.pixels - first, size)) if self._leftover else size
            for group in k.loop("group", self._product.groups):
                yield Tile(image, first, pixels, group)

    def runs(self, tile: Tile) -> Iterator[tuple[Expr, int]]:
        """Cover a tile as (first slot, pixels), with a number of pixels that is known now."""
        if is_static(tile.count):
            yield 0, tile.count
            return
        with self._k.when(tile.count == self._size):
            yield 0, self._size
        with self._k.otherwise():
            if self._rows.is_whole:
                yield 0, self._leftover
            else:
                yield from ((slot, 1) for slot in self._k.loop("slot", tile.count))

    def pieces(self, tile: Tile, pixels: int) -> Iterator[tuple[Expr, int, Expr]]:
        """Cover a tile as (first slot, pixels in a piece, pieces), with `pixels` where it can."""
        k = self._k
        if pixels == self._size:
            yield from ((slot, count, 1) for slot, count in self.runs(tile))
            return
        whole = k.let("pieces", quotient(tile.count, pixels))
        with k.when(whole > 0):
            yield 0, pixels, whole
        if self._rows.is_whole and self.pixels % pixels:
            with k.when(tile.count > whole * pixels):
                yield whole * pixels, self.pixels % pixels, 1
        elif not self._rows.is_whole and self._width % pixels:
            left = tile.count - whole * pixels
            yield from ((slot, 1, 1) for slot in k.loop("slot", left, start=whole * pixels))

    def filters_of(self, tile: Tile, block: Expr, size: int) -> Iterator[tuple[int, Expr, Expr]]:
        """A block's filters, without its padding, as (place in the block, in the group, in all)."""
        count = self._product.group_filters
        for place in range(size):
            own = block * size + place
            with self._k.when(place < (count % size or size) or own < count):
                yield place, own, tile.group * count + own

    def patch(self, tile: Tile, slot: Expr, copy: View | None, zero: Expr = None) -> View:
        """A pixel's patch in one piece: in `copy`, unless the product has a `patch_stride`."""
        if copy is not None:
            self.copy_patch(tile, *self.corner(tile, slot), copy, zero)
        start = self.patch_address(tile, slot) if copy is None else copy.address()
        return self._k.pointer("patch", start, "int8", (self._product.patch_size,))

    def patch_address(self, tile: Tile, slot: Expr) -> Expr:
        """Where a patch lies, if the product has a `patch_stride`."""
        images = self.source.reshape(self.source.shape[0], -1)
        return images.address(tile.image, (tile.first + slot) * self._product.patch_stride)

    def output_address(self, tile: Tile, slot: Expr) -> Expr:
        channel = tile.group * self._product.group_filters
        return self.output.address(tile.image, tile.first + slot, channel)

    def corner(self, tile: Tile, slot: Expr) -> tuple[Expr, Expr]:
        """The input row and column of a pixel's first tap."""
        k, window = self._k, self._product.window
        pixel = k.let("pixel", tile.first + slot)
        row = 0 if self._rows.most == 1 else k.let("row", quotient(pixel, self._width))
        top = k.let("top", window.y.start(self._rows.first + row))
        column = 0 if self._width == 1 else pixel - row * self._width
        return top, k.let("left", window.x.start(column))

    def is_inside(self, top: Expr, left: Expr, rows: int, columns: int) -> Expr:
        window, (_, height, width, _) = self._product.window, self.source.shape
        inside_y = window.y.inside(top, height, self._product.output_shape[1], rows)
        return all_of(inside_y, window.x.inside(left, width, self._width, columns))

    def input_address(self, tile: Tile, y: Expr, x: Expr) -> Expr:
        channel = tile.group * (self.source.shape[3] // self._product.groups)
        return self.source.address(tile.image, y - self._origin, x, channel)

    def copy_patch(self, tile: Tile, top: Expr, left: Expr, patch: View, zero: Expr = None) -> None:
        """Copy a patch: row by row where it can, else tap by tap, with the padding filled in.

        `zero` is for an input whose zero point is known only at run time.
        """
        k, product, window = self._k, self._product, self._product.window
        patch = patch.reshape(window.y.taps, window.x.taps, -1)
        depth, zero = patch.shape[2], product.input_zero if zero is None else zero

        def copy_taps(ky: Expr, y: Expr) -> None:
            for kx in k.loop("kx", window.x.taps):
                x = k.let("x", left + kx * window.x.dilation)
                with k.when(self.is_inside(y, x, 1, 1)):
                    k.run("memcpy", patch.address(ky, kx), self.input_address(tile, y, x), depth)
                with k.otherwise():
                    k.run("memset", patch.address(ky, kx), zero, depth)

        for ky in k.loop("ky", window.y.taps):
            y = k.let("y", top + ky * window.y.dilation)
            is_run = product.has_rows and self.is_inside(y, left, 1, window.x.taps)
            with k.when(is_run):
                size = window.x.taps * depth
                k.run("memcpy", patch.address(ky), self.input_address(tile, y, left), size)
            with k.otherwise():
                copy_taps(ky, y)

    def allow_overlap(self, copies_first: bool, reach: NDArray[np.int64] | None = None) -> None:
        """Let the output overwrite the input behind the tile or, if that `copies_first`, in it.

        `reach` has, for each pixel of each image, the end of all that is written by then.
        """
        if not self._rows.is_whole:
            return
        product, window = self._product, self._product.window
        images, height, width, channels = product.input_shape
        pixel = np.arange(product.pixels)
        top = window.y.start(pixel // self._width).clip(0, height)
        first_read = (top * width + window.x.start(pixel % self._width).clip(0, width)) * channels
        first_read = (np.arange(images)[:, None] * height * width * channels + first_read).ravel()
        still_needed = np.minimum.accumulate(np.append(first_read, self.source.size)[::-1])[::-1]
        starts = np.arange(0, product.pixels, self._size)
        bounds = np.stack([starts, np.minimum(starts + self._size, product.pixels)])
        starts, ends = bounds[:, None] + np.arange(images)[:, None] * product.pixels
        next_read = still_needed[ends if copies_first and product.groups == 1 else starts]
        written = ends * product.output_shape[3] if reach is None else reach.ravel()[ends - 1]
        distance = max(0, int((written - next_read).max()))
        self._k.may_overlap(distance=distance * self._k.layer.inputs[0].item_bytes)
