"""float32 convolution: four patches are interleaved, and `gemm.h` runs four filters over them.

A tap costs two loads for 16 products. Each sum takes its products in the plain kernel's order, and
the padding's zeros change no sum of finite weights, so the results are the same to the bit.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, minimum
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.micro import instantiate
from microforge.compiler.kernels.product import (
    Geometry,
    Tile,
    TileLoops,
    geometry_of,
)
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.conv import Conv
from microforge.compiler.operators.dense import Dense
from microforge.compiler.operators.weighted import WEIGHTS, Sums
from microforge.compiler.operators.window import Axis
from microforge.formats.processor import Processor

_SIDE = 4
_MOST_COLUMN_BYTES = 32 * 1024


@dataclass(frozen=True)
class FloatGemm(Strategy):
    layer: Layer
    operation: Conv | Dense
    geometry: Geometry
    processor: Processor

    name = f"float gemm {_SIDE}x{_SIDE}"

    @property
    def row_axis(self) -> Axis | None:
        return self.geometry.window.y if self.geometry.is_image else None

    def cycles(self) -> float:
        geometry, size = self.geometry, self.geometry.patch_size
        block = size * 43 + 80 + 14 * _SIDE**2
        gathering = _SIDE * (4 * size + 20 * geometry.window.taps)
        tiles = sum(count for _, count in geometry.tile_counts(_SIDE))
        # Its stalls are left out, as they are for the other float kernel, which has more.
        return tiles * (-(-geometry.group_filters // _SIDE) * block + gathering)

    def write(self, k: KernelBuilder, band: int | None) -> None:
        geometry, size, count = self.geometry, self.geometry.patch_size, self.geometry.group_filters
        walk, arithmetic = TileLoops(k, geometry, _SIDE, band), Sums(k, self.operation.accumulation)
        given = self.layer.inputs[WEIGHTS].array.reshape(geometry.groups, count, size)
        padded = np.pad(given, [(0, 0), (0, -count % _SIDE), (0, 0)])
        weights = k.constant("weights", padded.reshape(len(given), -1, _SIDE, size).swapaxes(2, 3))
        columns = k.scratch("columns", "float32", (size, _SIDE))
        sums = k.scratch("sums", "float32", (_SIDE, _SIDE))
        walk.allow_overlap(copies_first=True)
        for tile in walk.tiles():
            for slot in k.loop("slot", _SIDE):
                target = k.pointer("column", columns.address(0, slot), "float32", columns.shape)
                gather_column(k, geometry, walk, tile, minimum(slot, tile.count - 1), target)
            shape = _SIDE, geometry.output_shape[3]
            results = k.pointer("results", walk.output_address(tile, 0), "float32", shape)
            for block in k.loop("block", weights.shape[1]):
                operands = columns.address(), weights.address(tile.group, block), sums.address()
                k.run(float_gemm_kernel(k, size, self.processor), *operands)
                filters = minimum(count - block * _SIDE, _SIDE) if count % _SIDE else _SIDE
                for i, slot in k.grid(i=filters, slot=tile.count):
                    total, f = arithmetic.start(), block * _SIDE + i
                    total.value = sums[i, slot]
                    results[slot, f] = arithmetic.finish(total, tile.group * count + f)


def gather_column(
    k: KernelBuilder, geometry: Geometry, walk: TileLoops, tile: Tile, slot: Expr, target: View
) -> None:
    window, depth = geometry.window, geometry.patch_size // geometry.window.taps
    top, left = walk.corner(tile, slot)
    for ky, kx in k.grid(ky=window.y.taps, kx=window.x.taps):
        y, x = (
            k.let("y", top + ky * window.y.dilation),
            k.let("x", left + kx * window.x.dilation),
        )
        start = target.address((ky * window.x.taps + kx) * depth)
        taps = k.pointer("taps", start, "float32", (depth, _SIDE))
        with k.when(walk.is_inside(y, x, 1, 1)):
            source = k.pointer("source", walk.input_address(tile, y, x), "float32", (depth,))
            for channel in k.unrolled("channel", depth, 8):
                taps[channel, 0] = source[channel]
        with k.otherwise():
            for channel in k.unrolled("channel", depth, 8):
                taps[channel, 0] = 0.0


def float_gemm_kernel(k: KernelBuilder, taps: int, processor: Processor) -> str:
    vmla = processor.is_dual_issue
    # At most five taps are written out, which fit a cache of 1 KiB.
    unroll = max(size for size in range(1, min(taps, 4) + 1) if size + taps % size <= 5)
    size = (unroll + taps % unroll) * (72 if vmla else 136) + 60
    return instantiate(k, "MF_FLOAT_GEMM", size, taps=taps, unroll=unroll, vmla=vmla)


def find(layer: Layer, processor: Processor) -> Iterator[Strategy]:
    operation = layer.operation
    if not (processor.has_fpu and isinstance(operation, Conv | Dense)):
        return
    weights = layer.inputs[WEIGHTS]
    if weights.dtype == "float32" and weights.data is not None and np.isfinite(weights.data).all():
        geometry = geometry_of(layer, operation)
        if geometry.pixels > 1 and 4 * _SIDE * geometry.patch_size <= _MOST_COLUMN_BYTES:
            yield FloatGemm(layer, operation, geometry, processor)
