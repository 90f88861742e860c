"""Convolutions and dense layers with compact weights.

Their operands are those of `weighted.py`, but that the weights are codes, as [filter, tap]. A float
layer whose codes are integers then has each filter's scale and zero point, and a hybrid layer has
the operands of `hybrid.py`. No plain kernel holds more than a few filters in RAM.
"""

from collections.abc import Iterator

from microforge.compiler.ir.builder import KernelBuilder, Variable, View
from microforge.compiler.ir.expr import Expr, quotient
from microforge.compiler.ir.graph import Layer
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.compact.encoding import Encoding
from microforge.compiler.operators.compact.hybrid import HybridSums, Scaling
from microforge.compiler.operators.compact.rows import RowReader
from microforge.compiler.operators.fixed_point import rescale, rescale_once
from microforge.compiler.operators.transpose_conv import reaching_taps
from microforge.compiler.operators.weighted import BIAS, WEIGHTS, Accumulation, Sums
from microforge.compiler.operators.window import Window

# Several filters are unpacked side by side only while they fit in this.
_LANES_BYTES = 8192


class _FixedSums(Sums):
    """With the interface of `HybridSums`, for an input whose scale does not change."""

    def select(self, row: Expr) -> None:
        pass

    def add(self, total: Variable, element: Expr, weight: Expr, channel: Expr = 0) -> None:
        super().add(total, element, weight)


class CompactProduct(Operation):
    accumulation: Accumulation
    encoding: Encoding
    # Only a hybrid layer has it.
    scaling: Scaling | None = None
    # As `DenseRoundedOnce` does.
    rounds_once: bool = False

    def macs(self, layer: Layer) -> int:
        return layer.outputs[0].size * layer.inputs[WEIGHTS].shape[1]

    def sums(self, k: KernelBuilder) -> _FixedSums | HybridSums:
        if self.scaling:
            return HybridSums(k, self.accumulation.clamp, self.scaling)
        return _FixedSums(k, self.accumulation, rescale_once if self.rounds_once else rescale)

    def rows(self, k: KernelBuilder) -> RowReader:
        operands = k.layer.inputs
        affine = operands[BIAS + 1 :] if operands[0].dtype == "float32" else ()
        return RowReader(k, self.encoding, *(v.array for v in (operands[WEIGHTS], *affine)))

    def blocks(self, k: KernelBuilder, run: int, most: int = 4) -> Iterator[tuple[Expr, View]]:
        """A loop over blocks of filters: the first one's number, and all as [tap, lane].

        No block crosses a multiple of `run`.
        """
        rows, (filters, taps) = self.rows(k), k.layer.inputs[WEIGHTS].shape
        dtype, size = ("float32", 4) if k.layer.inputs[0].dtype == "float32" else ("int8", 1)
        fitting = range(1, min(most, max(1, _LANES_BYTES // (size * taps))) + 1)
        lanes = max(count for count in fitting if run % count == 0)
        block = k.scratch("block", dtype, (taps, lanes))
        for number in k.loop("filters", filters // lanes):
            if rows.skips_zeros:
                k.run("memset", block.address(), 0, block.size * size)
            for lane in k.loop("lane", lanes):
                for tap, weight in rows.elements(number * lanes + lane):
                    block[tap, lane] = weight
            yield number * lanes, block


class CompactDense(CompactProduct):
    """Each weight is unpacked as it is used. Those that are left out add nothing, not even NaN."""

    def plain(self, k: KernelBuilder) -> None:
        units, depth = k.layer.inputs[WEIGHTS].shape
        source, output = k.input().reshape(-1, depth), k.output().reshape(-1, units)
        rows, sums = self.rows(k), self.sums(k)
        for row in k.loop("row", source.shape[0]):
            sums.select(row)
            vector = k.pointer("vector", source.address(row), source.dtype, (depth,))
            for unit in k.loop("unit", units):
                total = sums.start()
                for i, weight in rows.elements(unit):
                    sums.add(total, vector[i], weight, unit)
                output[row, unit] = sums.finish(total, unit)


class CompactConv(CompactProduct):
    window: Window

    def plain(self, k: KernelBuilder) -> None:
        source, output, sums = k.input(), k.output(), self.sums(k)
        depth = k.layer.inputs[WEIGHTS].shape[1] // self.window.taps
        run = output.shape[3] * depth // source.shape[3]
        for first, block in self.blocks(k, run):
            channel = (
                0 if depth == source.shape[3] else k.let("channel", quotient(first, run) * depth)
            )
            for n, y, x, totals in _pixels(k, sums, output, first, block):
                for tap in self.window.loop(k, y, x):
                    taps = block.address((tap.ky * self.window.x.taps + tap.kx) * depth)
                    _add_pixel(k, sums, totals, source.at(n, tap.y, tap.x, channel), taps, depth)


class CompactDepthwise(CompactProduct):
    window: Window

    def plain(self, k: KernelBuilder) -> None:
        source, output, sums = k.input(), k.output(), self.sums(k)
        multiplier = output.shape[3] // source.shape[3]
        for first, block in self.blocks(k, output.shape[3], most=8):
            for n, y, x, totals in _pixels(k, sums, output, first, block):
                for tap in self.window.loop(k, y, x):
                    address = source.address(n, tap.y, tap.x, first if multiplier == 1 else 0)
                    pixel = k.pointer("pixel", address, source.dtype, source.shape[3:])
                    address = block.address(tap.ky * self.window.x.taps + tap.kx)
                    taps = k.pointer("taps", address, block.dtype, block.shape[1:])
                    for lane, (c, total) in enumerate(totals):
                        element = pixel[lane if multiplier == 1 else quotient(c, multiplier)]
                        sums.add(total, element, taps[lane], c)


class CompactTransposeConv(CompactProduct):
    window: Window

    def macs(self, layer: Layer) -> int:
        return layer.inputs[0].size * self.window.taps * layer.outputs[0].shape[3]

    def plain(self, k: KernelBuilder) -> None:
        source, output, sums = k.input(), k.output(), self.sums(k)
        _, height, width, depth = source.shape
        for first, block in self.blocks(k, output.shape[3]):
            for n, y, x, totals in _pixels(k, sums, output, first, block):
                for in_y, ky in reaching_taps(k, "y", self.window.y, y, height):
                    for in_x, kx in reaching_taps(k, "x", self.window.x, x, width):
                        taps = block.address((ky * self.window.x.taps + kx) * depth)
                        _add_pixel(k, sums, totals, source.at(n, in_y, in_x, 0), taps, depth)


def _pixels(
    k: KernelBuilder, sums: _FixedSums | HybridSums, output: View, first: Expr, block: View
) -> Iterator[tuple[Expr, Expr, Expr, list[tuple[Expr, Variable]]]]:
    """A loop over the output's pixels. Its body adds to the channels' sums, which it stores."""
    for n in k.loop("n", output.shape[0]):
        sums.select(n)
        for y, x in k.grid(y=output.shape[1], x=output.shape[2]):
            totals = [(first + lane, sums.start()) for lane in range(block.shape[1])]
            yield n, y, x, totals
            for channel, total in totals:
                output[n, y, x, channel] = sums.finish(total, channel)


def _add_pixel(
    k: KernelBuilder,
    sums: _FixedSums | HybridSums,
    totals: list[tuple[Expr, Variable]],
    pixel: View,
    taps: Expr,
    depth: int,
) -> None:
    """The products of one input pixel's channels with the weights at the address `taps`."""
    elements = k.pointer("pixel", pixel.address(), pixel.dtype, (depth,))
    dtype = "float32" if pixel.dtype == "float32" else "int8"
    weights = k.pointer("taps", taps, dtype, (depth, len(totals)))
    for c in k.loop("c", depth):
        element = k.let("element", elements[c])
        for lane, (channel, total) in enumerate(totals):
            sums.add(total, element, weights[c, lane], channel)
