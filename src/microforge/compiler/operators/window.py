"""The sliding window of convolutions and pools."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from ai_edge_litert.schema_py_generated import Padding

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, all_of
from microforge.compiler.ir.graph import Layer
from microforge.compiler.ir.operation import Attributes
from microforge.compiler.operators.node import Node

# TFLite Micro keeps strides, dilations and padding in int16.
_LARGEST_STEP = 2**15 - 1


class Axis(Attributes):
    """How the window moves along the height or the width."""

    taps: int
    stride: int = 1
    dilation: int = 1
    # The padding in front. That at the back follows from the output's size.
    padding: int = 0

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def start(self, output: Expr) -> Expr:
        """The input position of an output's first tap."""
        return output * self.stride - self.padding

    def overhang(self, inputs: int, outputs: int) -> int:
        """How far the last window reaches past the input."""
        return max(0, int(self.start(outputs - 1)) + self.span - inputs)

    def inside(self, first: Expr, inputs: int, outputs: int, count: int = 1) -> Expr:
        """Whether `count` positions from `first` miss the padding. Tests only what can fail."""
        return all_of(
            count <= inputs,
            self.padding == 0 or first >= 0,
            self.overhang(inputs, outputs) == 0 or first <= inputs - count,
        )


class Tap(NamedTuple):
    ky: Expr
    kx: Expr
    y: Expr
    x: Expr


class Window(Attributes):
    y: Axis
    x: Axis

    @property
    def taps(self) -> int:
        return self.y.taps * self.x.taps

    def is_padded(self, layer: Layer) -> bool:
        """Whether any tap lies outside the layer's first input."""
        _, height, width, _ = layer.inputs[0].shape
        _, rows, columns, _ = layer.outputs[0].shape
        overhang = self.y.overhang(height, rows) + self.x.overhang(width, columns)
        return self.y.padding + self.x.padding + overhang > 0

    def loop(self, k: KernelBuilder, y: Expr, x: Expr) -> Iterator[Tap]:
        """Loop over the taps of output pixel (y, x) that lie inside the layer's first input."""
        _, height, width, _ = k.layer.inputs[0].shape
        _, rows, columns, _ = k.layer.outputs[0].shape
        for ky, kx in k.grid(ky=self.y.taps, kx=self.x.taps):
            in_y = k.let("in_y", self.y.start(y) + ky * self.y.dilation)
            in_x = k.let("in_x", self.x.start(x) + kx * self.x.dilation)
            inside_y = self.y.inside(in_y, height, rows)
            with k.when(all_of(inside_y, self.x.inside(in_x, width, columns))):
                yield Tap(ky, kx, in_y, in_x)


def read_window(node: Node, options: Any, taps: tuple[int, int], channels: int) -> Window:
    """The window that `options` describe, once the output's shape is seen to agree with it."""
    node.check_rank(node.input(), 4)
    batch, height, width, _ = node.input().shape
    y, x = read_axes(node, options, taps)
    y, rows = padded(y, height, options.padding)
    x, columns = padded(x, width, options.padding)
    node.check_shape(node.output, (batch, rows, columns, channels))
    return Window(y=y, x=x)


def read_axes(node: Node, options: Any, taps: tuple[int, int]) -> tuple[Axis, Axis]:
    node.check(options.padding in (Padding.SAME, Padding.VALID), "its padding is unknown")
    dilation_y = getattr(options, "dilationHFactor", 1)
    dilation_x = getattr(options, "dilationWFactor", 1)
    y = Axis(taps=taps[0], stride=options.strideH, dilation=dilation_y)
    x = Axis(taps=taps[1], stride=options.strideW, dilation=dilation_x)
    for axis in y, x:
        check_steps(node, axis)
    return y, x


def check_steps(node: Node, axis: Axis) -> None:
    steps = axis.taps, axis.stride, axis.dilation, axis.span
    in_range = min(steps) >= 1 and max(steps) <= _LARGEST_STEP
    node.check(in_range, f"its window, stride or dilation is outside 1 to {_LARGEST_STEP}")


def padded(axis: Axis, inputs: int, padding: int) -> tuple[Axis, int]:
    """The axis with its padding, and the number of outputs."""
    if padding == Padding.VALID:
        return axis, (inputs - axis.span) // axis.stride + 1
    outputs = -(-inputs // axis.stride)
    return axis.model_copy(update={"padding": axis.overhang(inputs, outputs) // 2}), outputs
