"""Batch, layer, group and other normalisations."""

from collections.abc import Sequence
from math import prod

import numpy as np

from microforge.data.convert.from_onnx.axes import along, reduced
from microforge.data.convert.from_onnx.call import Converter, NodeCall
from microforge.data.convert.from_onnx.operators.products import dense
from microforge.data.convert.from_onnx.operators.reductions import REDUCTIONS
from microforge.data.convert.from_onnx.strided import Strided


def _batch(node: NodeCall) -> Strided:
    node.require(
        not node.get("training_mode") and not any(node.wanted[1:]), "it is in training mode"
    )
    if any(isinstance(each, Strided) for each in node.inputs[1:]):
        return _with_computed_statistics(node)
    gain, shift, mean, variance = (
        node.constant(i, "statistics").astype(np.float64) for i in (1, 2, 3, 4)
    )
    gain = gain / np.sqrt(variance + node.get("epsilon", 1e-5))
    # With `spatial: 0`, older opsets have statistics for each element.
    gain, shift = (
        along(each, 1, node.term().ndim) if each.ndim == 1 else each
        for each in (gain, shift - mean * gain)
    )
    return node.builder.add(node.builder.multiply(node.term(), gain), shift)


def _with_computed_statistics(node: NodeCall) -> Strided:
    builder, shape = node.builder, (node.term(1).size, *[1] * (node.term().ndim - 2))
    gain, shift, mean, variance = (node.term(position).reshape(shape) for position in (1, 2, 3, 4))
    spread = builder.unary("SQRT", builder.add(variance, node.get("epsilon", 1e-5)))
    standard = builder.divide(builder.subtract(node.term(), mean), spread)
    return builder.add(builder.multiply(standard, gain), shift)


def _standardized(
    node: NodeCall, x: Strided, axes: Sequence[int], is_centred: bool = True
) -> Strided:
    builder = node.builder
    if is_centred:
        x = builder.subtract(x, reduced(builder, "MEAN", x, axes))
    variance = reduced(builder, "MEAN", builder.multiply(x, x), axes)
    return builder.divide(
        x, builder.unary("SQRT", builder.add(variance, node.get("epsilon", 1e-5)))
    )


def _layer(node: NodeCall, is_centred: bool = True) -> Strided:
    node.require(not any(node.wanted[1:]), "its statistics are used")
    axes = range(node.axis(-1), node.term().ndim)
    scaled = node.builder.multiply(
        _standardized(node, node.value(), axes, is_centred), node.term(1)
    )
    return node.builder.add(scaled, node.term(2)) if node.has(2) else scaled


def _group(node: NodeCall, groups: int) -> Strided:
    builder, shape = node.builder, node.term().shape
    x = node.value().reshape((shape[0], groups, shape[1] // groups, prod(shape[2:])))
    x = _standardized(node, x, (2, 3)).reshape(shape)
    # Before opset 21, GroupNormalization has one of each for a whole group.
    gain, shift = (node.constant(position, "scale and bias") for position in (1, 2))
    gain, shift = (
        along(each.repeat(shape[1] // each.size), 1, len(shape)) for each in (gain, shift)
    )
    return builder.add(builder.multiply(x, gain), shift)


def _unit_length(node: NodeCall) -> Strided:
    builder, x = node.builder, node.value()
    length = REDUCTIONS[f"ReduceL{node.get('p', 2)}"](builder, x, [node.axis(-1)])
    # Zeros stay zeros.
    return builder.divide(x, builder.elementwise("MAXIMUM", length, 1e-30))


def _local_response(node: NodeCall) -> Strided:
    builder, x, size = node.builder, node.value(), node.get("size")
    distances = np.subtract.outer(*[np.arange(x.shape[1])] * 2)
    neighbours = (distances <= (size - 1) // 2) & (-distances <= size // 2)
    energy = dense(builder, builder.multiply(x, x), neighbours * node.get("alpha", 1e-4) / size, 1)
    logarithm = builder.unary("LOG", builder.add(energy, node.get("bias", 1)))
    return builder.multiply(
        x, builder.unary("EXP", builder.multiply(logarithm, -node.get("beta", 0.75)))
    )


def _scaler(node: NodeCall) -> Strided:
    offset, scale = (np.array(node.get(name), np.float32) for name in ("offset", "scale"))
    return node.builder.multiply(
        node.builder.add(node.builder.cast(node.value(), "float32"), -offset), scale
    )


CONVERTERS: dict[str, Converter] = {
    "BatchNormalization": _batch,
    "GroupNormalization": lambda node: _group(node, node.get("num_groups")),
    "InstanceNormalization": lambda node: _group(node, node.term().shape[1]),
    "LRN": _local_response,
    "LayerNormalization": _layer,
    "LpNormalization": _unit_length,
    "RMSNormalization": lambda node: _layer(node, is_centred=False),
    "SimplifiedLayerNormalization": lambda node: _layer(node, is_centred=False),
    "ai.onnx.ml.Scaler": _scaler,
}
