"""From a spectrum to a filter bank's channels: energies, their weighted sums, roots, logarithms."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, as_expr, call
from microforge.compiler.ir.graph import Layer
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.flex_options import MAX_INTEGER, FlexOptions
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.signal.operands import (
    MAX_SAMPLES,
    check_held,
    typed_operands,
    vector_length,
)

_LOG_SEGMENTS = 128


class BinEnergy(Operation):
    """The squared magnitude of the bins from `start` up to `end`, and zero for the others."""

    start: int
    end: int

    def plain(self, k: KernelBuilder) -> None:
        source, output = k.input(), k.output()
        k.may_overlap(distance=None)
        for i in k.loop("i", self.end - self.start, self.start):
            output[i] = _energy(k, source, i)
        self.clear_others(k, output)

    def clear_others(self, k: KernelBuilder, output: View) -> None:
        for first, end in (0, self.start), (self.end, output.size):
            for i in k.loop("i", end - first, first):
                output[i] = 0


def _energy(k: KernelBuilder, spectrum: View, i: Expr) -> Expr:
    real, imaginary = (k.let("part", spectrum[2 * i + part]) for part in (0, 1))
    # Two squares of -32768 exceed an int32.
    return as_expr(real * real, "uint32") + as_expr(imaginary * imaginary, "uint32")


class FilterBank(Operation):
    """Triangular filters. Channel c is the rising edge over band c, and the falling one over c + 1.

    Operand 1 has each band's first bin and its number of bins. Operand 2 has, for the bins of one
    band after another, the weights of the falling and of the rising edge. An input in int16
    is the spectrum itself, whose energies it takes first.
    """

    def macs(self, layer: Layer) -> int:
        return 2 * int(layer.inputs[1].array[:, 1].sum())

    def plain(self, k: KernelBuilder) -> None:
        is_signed = k.layer.inputs[2].array.min() < 0

        def products(weight: Expr, energy: Expr) -> list[Expr]:
            if is_signed:
                return [as_expr(as_expr(weight, "int64") * as_expr(energy, "int64"), "uint64")]
            return [call("uint64", "mf_wide_product", energy, weight)]

        self.write(k, products, ["uint64"], lambda total: total)

    def write(
        self,
        k: KernelBuilder,
        products: Callable[[Expr, Expr], Sequence[Expr]],
        types: Sequence[str],
        joined: Callable[..., Expr],
    ) -> None:
        """A sum is kept in parts of these `types`, to each of which one of `products` is added."""
        source, bands, weights = k.input(), k.input(1, "bands"), k.input(2, "weights")
        output, squares = k.output(), source.dtype == "int16"
        falling, taken = [k.variable("falling", 0, own) for own in types], k.variable("taken", 0)
        for band in k.loop("band", bands.shape[0]):
            rising = [k.variable("rising", 0, own) for own in types]
            width, first = k.let("width", bands[band, 1]), bands[band, 0] * (1 + squares)
            bins = k.pointer("bins", source.address(first), source.dtype, source.shape)
            edges = k.pointer("edges", weights.address(taken.value), "int16", weights.shape)
            for i in k.loop("i", width):
                energy = k.let("energy", _energy(k, bins, i) if squares else bins[i])
                for edge, parts in enumerate((falling, rising)):
                    weight = k.let("weight", edges[i, edge])
                    for part, product in zip(parts, products(weight, energy), strict=True):
                        part.value += product
            with k.when(band > 0):
                output[band - 1] = joined(*(part.value for part in falling))
            for part, following in zip(falling, rising, strict=True):
                part.value = following.value
            taken.value += width


def band_weights(layer: Layer) -> Iterator[tuple[int, NDArray[np.int64]]]:
    """For each band of a `FilterBank`, its first bin and its weights."""
    weights, taken = layer.inputs[2].array.astype(np.int64), 0
    for first, width in layer.inputs[1].array.tolist():
        yield first, weights[taken : taken + width]
        taken += width


class ChannelRoot(Operation):
    """The square root, shifted right by operand 1, which undoes `AutoScale`."""

    def plain(self, k: KernelBuilder) -> None:
        self.write(k, "mf_nearest_root")

    def write(self, k: KernelBuilder, root: str) -> None:
        source, output = k.input(), k.output()
        # C leaves a larger shift undefined. This is what the reference does on x86-64.
        bits = k.let("bits", as_expr(k.input(1, "scale_bits")[()] & 31, "uint32"))
        for i in k.loop("i", output.size):
            output[i] = call("uint32", root, source[i]) >> bits


class ChannelLogarithm(Operation):
    """`scale` times the natural logarithm of the input, which is first shifted left."""

    shift: int
    scale: int

    def plain(self, k: KernelBuilder) -> None:
        source, output = k.input(), k.output()
        fractions = np.arange(_LOG_SEGMENTS + 1) / _LOG_SEGMENTS
        corrections = np.rint((np.log2(1 + fractions) - fractions) * 2**16).astype(np.uint16)
        table = k.constant("corrections", corrections).address()
        for i in k.loop("i", output.size):
            shifted = source[i] << as_expr(self.shift, "uint32")
            output[i] = call("int32", "mf_scaled_logarithm", shifted, self.scale, table)


def convert_energy(node: Node) -> None:
    source, output = typed_operands(node, ["int16"], ["uint32"])
    options = FlexOptions.of(node, ["end_index", "start_index"])
    bins = min(vector_length(node, source) // 2, vector_length(node, output))
    end = options.integer("end_index", 0, bins)
    node.emit(BinEnergy(start=options.integer("start_index", 0, end), end=end), [source])


def convert_filter_bank(node: Node) -> None:
    source, *tables, output = typed_operands(node, ["uint32", *["int16"] * 5], ["uint64"])
    channels = FlexOptions.of(node, ["num_channels"]).integer("num_channels", 1, MAX_SAMPLES)
    node.check_shape(output, [channels])
    bins = vector_length(node, source)
    vector_length(node, *tables[:2])
    listed = vector_length(node, *tables[2:])
    node.check(listed > channels, f"it describes {listed} bands instead of {channels + 1}")
    falling, rising, *columns = (node.constant(table, "filter bank") for table in tables)
    described = np.stack(columns, axis=1)[: channels + 1].astype(int)
    check_held(node, 2 * int(described[:, 2].clip(0).sum()), "filters")
    edges = np.stack([falling, rising], axis=1)
    bands, kept = zip(*(_band(node, edges, bins, *row) for row in described.tolist()), strict=True)
    # A last row keeps the table from being empty.
    weights = np.concatenate([*kept, np.zeros((1, 2), np.int16)])
    node.emit(FilterBank(), [source, np.array(bands, np.uint16), weights])


def _band(
    node: Node, edges: NDArray[Any], bins: int, first: int, start: int, width: int
) -> tuple[tuple[int, int], NDArray[Any]]:
    """Without the zeros that pad it for SIMD, which may even lie past the spectrum."""
    node.check(0 <= start <= start + width <= len(edges), "a band lies outside its weights")
    weights = edges[start : start + width]
    used = np.flatnonzero(weights.any(axis=1))
    if not used.size:
        return (0, 0), weights[:0]
    low, high = int(used[0]), int(used[-1]) + 1
    node.check(first + low >= 0 and first + high <= bins, "a band lies outside its input")
    return (first + low, high - low), weights[low:high]


def convert_square_root(node: Node) -> None:
    source, bits, output = typed_operands(node, ["uint64", "int32"], ["uint32"])
    vector_length(node, source, output)
    node.check_rank(bits, 0)
    node.emit(ChannelRoot(), [source, bits])


def convert_logarithm(node: Node) -> None:
    source, output = typed_operands(node, ["uint32"], ["int16"])
    options = FlexOptions.of(node, ["input_correction_bits", "output_scale"])
    vector_length(node, source, output)
    operation = ChannelLogarithm(
        shift=options.integer("input_correction_bits", 0, 31),
        scale=options.integer("output_scale", 0, MAX_INTEGER),
    )
    node.emit(operation, [source])
