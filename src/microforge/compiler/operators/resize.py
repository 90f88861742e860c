"""RESIZE_NEAREST_NEIGHBOR and RESIZE_BILINEAR. Where each pixel comes from is worked out now."""

from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import (
    ResizeBilinearOptionsT,
    ResizeNearestNeighborOptionsT,
)
from numpy.typing import NDArray

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import as_expr, quotient, select
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.advice import for_empty_tensor
from microforge.compiler.operators.movement.take import narrowed, take
from microforge.compiler.operators.node import Node

_LARGEST_EXTENT = 2**15 - 1
# In an integer layer, a pixel is divided into this many parts.
_ONE = 1024


class ResizeBilinear(Operation):
    """For rows, then columns: the two neighbours of each output, and the second one's share."""

    def plain(self, k: KernelBuilder) -> None:
        source, output = k.input(), k.output()
        rows, row_shares = k.input(1, "rows"), k.input(2, "row_shares")
        columns, column_shares = k.input(3, "columns"), k.input(4, "column_shares")
        is_float = output.dtype == "float32"
        one = 1.0 if is_float else _ONE
        sums = "int64" if output.dtype == "int16" else "int32"
        batch, height, width, channels = output.shape
        for n, y, x in k.grid(n=batch, y=height, x=width):
            down, right = k.let("down", row_shares[y]), k.let("right", column_shares[x])
            corners = [
                (
                    k.pointer(
                        "pixel",
                        source.address(n, rows[y, j], columns[x, i]),
                        source.dtype,
                        [channels],
                    ),
                    down if j else one - down,
                    right if i else one - right,
                )
                for i, j in np.ndindex(2, 2)
            ]
            for c in k.loop("c", channels):
                if is_float:
                    output[n, y, x, c] = sum(pixel[c] * dy * dx for pixel, dy, dx in corners)
                else:
                    terms = (as_expr(pixel[c], sums) * (dy * dx) for pixel, dy, dx in corners)
                    total = k.let("sum", sum(terms))
                    half = select(total > 0, one**2 // 2, -(one**2 // 2))
                    output[n, y, x, c] = quotient(total + half, one**2)


def convert_nearest(node: Node) -> None:
    options, positions = node.options(ResizeNearestNeighborOptionsT), {}
    for axis, (inputs, outputs) in enumerate(_read_extents(node), start=1):
        centres = np.arange(outputs, dtype=np.float32) + np.float32(options.halfPixelCenters / 2)
        real = (centres * _real_step(inputs, outputs, options)).astype(np.float64)
        nearest = np.floor(real + options.alignCorners / 2).astype(np.int64)
        positions[axis] = np.minimum(nearest, inputs - 1)
    take(node, node.input(), positions)


def convert_bilinear(node: Node) -> None:
    source, options = node.input(), node.options(ResizeBilinearOptionsT)
    dtype = node.common_type([source, node.output], ["int8", "int16", "float32"])
    is_both = options.alignCorners and options.halfPixelCenters
    node.check(not is_both, "it aligns both corners and centres")
    tables = []
    for inputs, outputs in _read_extents(node):
        locate = _real_places if dtype == "float32" else _integer_places
        places, one = locate(inputs, outputs, options)
        first = np.maximum(np.floor(places / one), 0)
        second = np.minimum(np.ceil(places / one), inputs - 1)
        # The rounded step of an integer layer drifts, and TFLite Micro then reads past its input.
        advice = "resize in smaller steps"
        node.require(first.max() < inputs, "its step is too fine for integers", advice)
        shares = places - first.astype(places.dtype) * one
        tables += [narrowed(np.stack([first, second], 1)), shares if one == 1 else narrowed(shares)]
    node.emit(ResizeBilinear(), [source, *tables])


def _read_extents(node: Node) -> list[tuple[int, int]]:
    """The input's and the output's height, and their widths."""
    source, size = node.input(), node.integers(1, "size", 2)
    node.check_rank(source, 4)
    node.check_shape(node.output, (source.shape[0], *size, source.shape[3]))
    node.require(
        source.size * node.output.size, "its input or output is empty", for_empty_tensor(node)
    )
    is_small = max(*source.shape[1:3], *size) <= _LARGEST_EXTENT
    node.require(is_small, f"it has a side of over {_LARGEST_EXTENT} pixels", "use a smaller model")
    return list(zip(source.shape[1:3], size, strict=True))


def _spans(inputs: int, outputs: int, options: Any) -> tuple[int, int]:
    return (inputs - 1, outputs - 1) if options.alignCorners and outputs > 1 else (inputs, outputs)


def _real_step(inputs: int, outputs: int, options: Any) -> np.float32:
    span, steps = _spans(inputs, outputs, options)
    return np.float32(span) / np.float32(steps)


def _real_places(inputs: int, outputs: int, options: Any) -> tuple[NDArray[Any], int]:
    half = np.float32(options.halfPixelCenters / 2)
    centres = np.arange(outputs, dtype=np.float32) + half
    return centres * _real_step(inputs, outputs, options) - half, 1


def _integer_places(inputs: int, outputs: int, options: Any) -> tuple[NDArray[Any], int]:
    span, steps = _spans(inputs, outputs, options)
    step = (_ONE * span + steps // 2) // steps
    start = step // 2 - _ONE // 2 if options.halfPixelCenters else 0
    return start + np.arange(outputs) * step, _ONE
