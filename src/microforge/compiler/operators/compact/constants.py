"""DENSIFY, TFLM_DECODE and DEQUANTIZE of constants. Each result remembers what it was made from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.source import PACKED_BITS, FileStorage, FileTensor
from microforge.compiler.operators import quantize
from microforge.compiler.operators.node import Node

Viewing = Callable[[NDArray[Any]], NDArray[Any]]


@dataclass(frozen=True)
class Stored:
    """A constant is its `codes` or, with scales, `(codes - zeros) * scales`. All have one shape."""

    codes: NDArray[Any]
    storage: FileStorage
    # What a code takes in the file, if that is less than a byte.
    bits: int | None = None
    scales: NDArray[np.float32] | None = None
    zeros: NDArray[np.int64] | None = None

    def viewed(self, viewing: Viewing) -> Self:
        scales, zeros = (None if own is None else viewing(own) for own in (self.scales, self.zeros))
        return replace(self, codes=viewing(self.codes), scales=scales, zeros=zeros)

    def scaled(self, node: Node, tensor: FileTensor) -> Self:
        """With the scales and zero points of `tensor`."""
        node.check(tensor.is_quantized, f"tensor {tensor.index} has no scale")
        node.check(tensor.has_channel_scales, f"tensor {tensor.index} has too few or many scales")
        scales, zeros = (
            np.broadcast_to(tensor.by_channel(own), tensor.shape)
            for own in (tensor.scales, tensor.zero_points)
        )
        return replace(self, scales=scales, zeros=zeros)

    def as_floats(self) -> NDArray[np.float32]:
        values = self.codes.astype(np.float32)
        if self.scales is None or self.zeros is None:
            return values
        return np.asarray((values - self.zeros.astype(np.float32)) * self.scales)


@dataclass(frozen=True, eq=False)
class ExpandedValue(GraphValue):
    stored: Stored | None = None


def stored_form(node: Node, tensor: FileTensor) -> Stored | None:
    """None unless it is a constant that the file stores more compactly than as its own type."""
    value = node.conversion.values.get(tensor)
    if isinstance(value, ExpandedValue):
        return value.stored
    is_compact = tensor.storage != "dense" or tensor.dtype in PACKED_BITS
    if tensor.data is None or tensor.is_variable or not is_compact:
        return None
    if tensor.storage == "sparse":
        node.follow_litert("takes its sparse weights for dense ones")
    return Stored(tensor.data, tensor.storage, PACKED_BITS.get(tensor.dtype))


def codes_of(node: Node, tensor: FileTensor) -> Stored:
    """For any constant."""
    return stored_form(node, tensor) or Stored(node.constant(tensor, "weight"), "dense")


def _define(node: Node, tensor: FileTensor, data: NDArray[Any], stored: Stored) -> None:
    node.check_shape(tensor, data.shape)
    node.check(not tensor.is_variable, f"it expands weights into the variable {tensor.index}")
    node.define(tensor, ExpandedValue(data.shape, data.dtype.name, data, stored=stored))


def convert_densify(node: Node) -> None:
    source = node.input()
    node.common_type([source, node.output], ["int8", "float16", "float32"])
    node.check(source.storage == "sparse", "its input is not sparse")
    data = node.constant(source, "input")
    _define(node, node.output, data, Stored(data, "sparse"))


def convert_decode(node: Node) -> None:
    for output, data in zip(node.operator.outputs, node.operator.options, strict=True):
        advice = "compress the model with look-up tables, or not at all"
        node.require(not isinstance(data, str), f"it is compressed by {data}", advice)
        _define(node, output, data, Stored(data, "tables"))


def convert_dequantize(node: Node) -> None:
    source = node.input()
    if len(source.scales) > 1:
        node.follow_litert("takes the first channel's scale for all")
    if not node.is_constant(source):
        quantize.convert_dequantize(node)
        return
    dtype = node.common_type([source], ["float16", "int8", "uint8", "int16", *PACKED_BITS])
    node.common_type([node.output], ["float32"])
    stored = codes_of(node, source)
    if dtype != "float16":
        stored = stored.scaled(node, source)
    _define(node, node.output, stored.as_floats(), stored)


def keeping_form(convert: Callable[[Node], None]) -> Callable[[Node], None]:
    """For TRANSPOSE and the reshapes, which may stand between compact weights and their layer."""

    def convert_and_keep(node: Node) -> None:
        convert(node)
        source, output = node.conversion.value(node.input()), node.output
        if not isinstance(source, ExpandedValue) or not source.stored or output.is_variable:
            return
        is_turned = node.operator.name == "TRANSPOSE"
        order = node.integers(1, "permutation") if is_turned else range(len(source.shape))
        stored = source.stored.viewed(lambda array: array.transpose(order).reshape(output.shape))
        if (data := node.conversion.value(output).data) is not None:
            kept = ExpandedValue(output.shape, source.dtype, data, stored=stored)
            node.conversion.values[output] = kept

    return convert_and_keep
