"""What convolutions and dense layers share: a sum of products, a bias, and requantisation.

Such a layer's operands are the input, the weights and the bias and, unless it is float, each
output channel's multiplier (or one for all) as significands and shifts.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.builder import KernelBuilder, Variable
from microforge.compiler.ir.expr import Expr, as_expr, call
from microforge.compiler.ir.graph import Layer
from microforge.compiler.ir.operation import Attributes
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.activation import Clamp, fused_activation
from microforge.compiler.operators.advice import PLAIN_WEIGHTS, SYMMETRIC_WEIGHTS, for_empty_tensor
from microforge.compiler.operators.fixed_point import INT32_MAX, Multiplier, rescale
from microforge.compiler.operators.node import Node, Operand
from microforge.compiler.operators.rescaling import LARGEST_SHIFT

INPUT, WEIGHTS, BIAS, SIGNIFICANDS, SHIFTS = range(5)
Rescale = Callable[[Expr, Expr, Expr], Expr]

_CURVES = ("LOGISTIC", "TANH", "UNIDIRECTIONAL_SEQUENCE_LSTM")
_BIAS_TYPES = {"int8": ("int32",), "int16": ("int64", "int32"), "float32": ("float32",)}


class Accumulation(Attributes):
    input_zero: int
    output_zero: int
    clamp: Clamp


def read_weighted(
    node: Node,
    activation: int,
    channel_axis: int = 0,
    *,
    positions: tuple[int, int, int] = (INPUT, WEIGHTS, BIAS),
    default_bias_type: str | None = None,
) -> tuple[Accumulation, list[Operand]]:
    """Check the operands at `positions`, and turn their scales into multipliers."""
    source, weights = node.input(positions[INPUT]), node.input(positions[WEIGHTS])
    node.require(
        source.size * weights.size > 0, "its input or weights are empty", for_empty_tensor(node)
    )
    output, channels = node.output, weights.shape[channel_axis]
    dtype = node.common_type([source, output], list(_BIAS_TYPES))
    is_float = dtype == "float32"
    fits = weights.dtype == (dtype if is_float else "int8")
    node.require(fits, f"it has {weights.dtype} weights for {dtype} values", PLAIN_WEIGHTS)
    if (
        weights.is_appended
        and node.conversion.reference == "tflite-micro"
        and not _rounds_apart(node)
    ):
        node.follow_litert("misreads weights that are stored behind the flatbuffer")

    bias_type = default_bias_type or _BIAS_TYPES[dtype][0]
    bias: Operand = np.zeros(channels, bias_type)
    if (given := node.optional_input(positions[BIAS])) is not None:
        node.check(given.size == channels, f"it has {given.size} biases for {channels} channels")
        if given.dtype == dtype == "int16":
            bias = node.constant(given, "bias").astype(bias_type)
        else:
            bias, bias_type = given, node.common_type([given], _BIAS_TYPES[dtype])
    operands: list[Operand] = [source, weights, bias]
    if is_float:
        clamp = fused_activation(node, activation)
        return Accumulation(input_zero=0, output_zero=0, clamp=clamp), operands

    node.check_activations(source, output)
    _check_weight_scales(node, weights, channel_axis)
    products = [float(source.scale) * float(scale) for scale in weights.scales]
    multipliers = [Multiplier.nearest(product / float(output.scale)) for product in products]
    significands, shifts = np.array(multipliers).T
    node.check(shifts.max() <= LARGEST_SHIFT[bias_type], "its output scale is far too small")
    accumulation = Accumulation(
        input_zero=source.zero_point,
        output_zero=output.zero_point,
        clamp=fused_activation(node, activation),
    )
    return accumulation, [*operands, significands.astype("int32"), shifts.astype("int8")]


def _rounds_apart(node: Node) -> bool:
    """Whether LiteRT would be a step from us somewhere, so that a repaired file serves better."""
    return any(
        tensor.dtype == "int16" or (tensor.dtype == "int8" and operator.name in _CURVES)
        for subgraph in node.conversion.subgraphs
        for operator in subgraph.operators
        for tensor in operator.outputs
    )


def _check_weight_scales(node: Node, weights: FileTensor, channel_axis: int) -> None:
    node.check(weights.is_quantized, "its weights have no scale")
    may_be_offset = node.operator.name == "FULLY_CONNECTED" and len(weights.scales) == 1
    is_centred = may_be_offset or not weights.zero_points.any()
    node.require(is_centred, "its weights have a zero point", SYMMETRIC_WEIGHTS)
    counts = (1, weights.shape[channel_axis])
    node.check(len(weights.scales) in counts, "its weight scales do not match its channels")


class Sums:
    """Writes the arithmetic of a plain kernel; the kernel itself says which products to add."""

    def __init__(
        self,
        k: KernelBuilder,
        accumulation: Accumulation,
        scale: Rescale = rescale,
        weight_zero: int = 0,
    ) -> None:
        self._k = k
        self._scale = scale
        self._accumulation = accumulation
        operands = k.layer.inputs
        self._dtype = operands[BIAS].dtype
        self._is_float = self._dtype == "float32"
        self._weight_zero = weight_zero
        self._can_wrap = self._dtype == "int32" and _sum_bound(k.layer, weight_zero) > INT32_MAX
        self._bias = per_operand(k, BIAS, "bias")
        if not self._is_float:
            self._significands = per_operand(k, SIGNIFICANDS, "significands")
            self._shifts = per_operand(k, SHIFTS, "shifts")

    def start(self) -> Variable:
        return self._k.variable("sum", 0, self._dtype)

    def add(self, total: Variable, element: Expr, weight: Expr) -> None:
        if not self._is_float:
            element -= self._accumulation.input_zero
            weight -= self._weight_zero
        total.value = self._plus(total.value, as_expr(element * weight, self._dtype))

    def finish(self, total: Variable, channel: Expr) -> Expr:
        result = self._plus(total.value, as_expr(self._bias(channel), self._dtype))
        if not self._is_float:
            scaled = self._scale(result, self._significands(channel), self._shifts(channel))
            result = call("int32", "mf_wrapping_add", scaled, self._accumulation.output_zero)
        return self._accumulation.clamp.apply(result)

    def _plus(self, a: Expr, b: Expr) -> Expr:
        return call("int32", "mf_wrapping_add", a, b) if self._can_wrap else a + b


def per_operand(k: KernelBuilder, position: int, name: str) -> Callable[[Expr], Expr]:
    """As `per_channel`, for an operand that need not be constant."""
    data = k.layer.inputs[position].data
    if data is None:
        return k.input(position, name).flat.__getitem__
    return per_channel(k, name, data.ravel())


def per_channel(k: KernelBuilder, name: str, values: NDArray[Any]) -> Callable[[Expr], Expr]:
    """Looks a channel's value up in flash or, if all channels agree, gives it as a number."""
    if (values == values[0]).all():
        return lambda _: values[0].item()
    return k.constant(name, values).__getitem__


def _sum_bound(layer: Layer, weight_zero: int) -> int:
    """No sum of the layer, bias included, is larger in magnitude."""
    source, weights, bias = layer.inputs[: BIAS + 1]
    largest_bias = INT32_MAX if bias.data is None else _magnitude(bias.data)
    return (
        weights.size // bias.size * (128 + abs(weight_zero)) << 8 * source.item_bytes
    ) + largest_bias


def _magnitude(data: NDArray[Any]) -> int:
    return max(int(data.max()), -int(data.min()))
