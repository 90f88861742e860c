"""Gives a convolution or a dense layer its compact operation, once its own converter has run."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.graph import GraphValue, Layer
from microforge.compiler.ir.source import PACKED_BITS, FileTensor
from microforge.compiler.operators.advice import SMALLER_LAYER, SYMMETRIC_WEIGHTS
from microforge.compiler.operators.compact.constants import Stored, codes_of, stored_form
from microforge.compiler.operators.compact.encoding import Encoding, smallest_encoding
from microforge.compiler.operators.compact.hybrid import LONGEST_SUM, Scaling, emit_quantized
from microforge.compiler.operators.compact.matmul import hybrid_matrix_product
from microforge.compiler.operators.compact.product import (
    CompactConv,
    CompactDense,
    CompactDepthwise,
    CompactProduct,
    CompactTransposeConv,
)
from microforge.compiler.operators.conv import Conv
from microforge.compiler.operators.dense import Dense, DenseRoundedOnce
from microforge.compiler.operators.depthwise import Depthwise
from microforge.compiler.operators.matrix_product import MatrixProduct
from microforge.compiler.operators.node import MalformedError, Node
from microforge.compiler.operators.transpose_conv import TransposeConv
from microforge.compiler.operators.weighted import BIAS, WEIGHTS

Converter = Callable[[Node], None]

# Weights that would save less are expanded: the code that unpacks them takes about as much.
LEAST_SAVED_BYTES = 256

_OPERATIONS: dict[type, type[CompactProduct]] = {
    Conv: CompactConv,
    Dense: CompactDense,
    DenseRoundedOnce: CompactDense,
    Depthwise: CompactDepthwise,
    TransposeConv: CompactTransposeConv,
}


class Packed(NamedTuple):
    """A matrix of codes, and then each row's scale and zero point if it has them."""

    encoding: Encoding
    operands: list[NDArray[Any]]

    @property
    def size_bytes(self) -> int:
        codes, *affine = self.operands
        return self.encoding.size_bytes(codes) + sum(a.nbytes for a in affine if np.ptp(a))


def packed(stored: Stored) -> Packed | None:
    """None if the scale changes within a row."""
    codes, storage, affine = np.ascontiguousarray(stored.codes), stored.storage, []
    if stored.scales is not None and stored.zeros is not None:
        if any((own != own[:, :1]).any() for own in (stored.scales, stored.zeros)):
            return None
        affine = [stored.scales[:, 0].copy(), stored.zeros[:, 0].astype(codes.dtype)]
        # A code of 0 is then no weight of 0.
        storage = "dense" if storage == "sparse" and affine[1].any() else storage
    codes = codes.view(np.uint16) if codes.dtype == np.float16 else codes
    return Packed(smallest_encoding(codes, storage, stored.bits), [codes, *affine])


def is_hybrid(source: FileTensor, weights: FileTensor) -> bool:
    return source.dtype == "float32" and weights.dtype in ("int8", "uint8", "int4", "int2")


def hybrid_codes(node: Node, weights: FileTensor) -> Stored:
    """With their scales."""
    node.follow_litert("has no hybrid form, with int8 weights for float32 values")
    node.require(not weights.zero_points.any(), "its weights have a zero point", SYMMETRIC_WEIGHTS)
    stored = codes_of(node, weights).scaled(node, weights)
    # The first converters called such weights uint8.
    return replace(stored, codes=stored.codes.view(np.int8))


def with_inputs(node: Node, tensors: Mapping[int, FileTensor]) -> Node:
    """The node with other operands at some positions."""
    inputs = tuple(tensors.get(i, own) for i, own in enumerate(node.operator.inputs))
    return replace(node, operator=replace(node.operator, inputs=inputs))


def as_float_weights(tensor: FileTensor, data: NDArray[np.float32]) -> FileTensor:
    scales, zeros = tensor.scales[:0], tensor.zero_points[:0]
    return replace(tensor, dtype="float32", data=data, scales=scales, zero_points=zeros)


def compacting(convert: Converter, source_position: int = 0) -> Converter:
    def convert_compactly(node: Node) -> None:
        weights = node.input(WEIGHTS)
        if is_hybrid(node.input(source_position), weights):
            _convert_hybrid(node, convert)
            return
        stored = stored_form(node, weights)
        is_narrow = weights.dtype in PACKED_BITS and weights.dtype != "uint4" and stored is not None
        convert(with_inputs(node, {WEIGHTS: replace(weights, dtype="int8")}) if is_narrow else node)
        layer = node.conversion.layers[-1]
        if stored is None or type(layer.operation) not in _OPERATIONS or weights.zero_points.any():
            return
        found = packed(stored.viewed(lambda array: _by_filter(node, array)))
        if found and layer.inputs[WEIGHTS].size_bytes - found.size_bytes >= LEAST_SAVED_BYTES:
            codes, *affine = map(GraphValue.constant, found.operands)
            inputs = (layer.inputs[0], codes, *layer.inputs[BIAS:], *affine)
            operation = _compact_operation(layer, found.encoding)
            node.conversion.layers[-1] = replace(layer, operation=operation, inputs=inputs)

    return convert_compactly


def _by_filter(node: Node, weights: NDArray[Any]) -> NDArray[Any]:
    name, options = node.operator.name, node.operator.options
    if name == "BATCH_MATMUL" and options and options.adjY:
        return weights.reshape(-1, weights.shape[-1])
    if name in ("BATCH_MATMUL", "DEPTHWISE_CONV_2D"):
        return weights.reshape(-1, weights.shape[-1]).T
    return weights.reshape(len(weights), -1)


def _compact_operation(
    layer: Layer, encoding: Encoding, scaling: Scaling | None = None
) -> CompactProduct:
    rounds_once = isinstance(layer.operation, DenseRoundedOnce)
    return _OPERATIONS[type(layer.operation)](
        **dict(layer.operation), encoding=encoding, scaling=scaling, rounds_once=rounds_once
    )


def _convert_hybrid(node: Node, convert: Converter) -> None:
    weights, layers = node.input(WEIGHTS), node.conversion.layers
    stored = hybrid_codes(node, weights)
    convert(with_inputs(node, {WEIGHTS: as_float_weights(weights, stored.as_floats())}))
    layer = layers.pop()
    if isinstance(layer.operation, MatrixProduct):
        layers.append(hybrid_matrix_product(node, layer, layer.operation, stored))
        return
    found = packed(stored.viewed(lambda array: _by_filter(node, array)))
    if found is None:
        raise MalformedError("its weight scales do not match its channels")
    codes, scales, _ = found.operands
    too_long = f"its sums have more than {LONGEST_SUM:,} terms"
    node.require(codes.shape[1] <= LONGEST_SUM, too_long, SMALLER_LAYER)
    source = layer.inputs[0]
    is_asymmetric, scaling = _arithmetic(node, layer)
    rows = source.size // codes.shape[1] if isinstance(layer.operation, Dense) else source.shape[0]
    quantized, *ranges = emit_quantized(node, source, rows, is_asymmetric)
    own = GraphValue.constant(scales[: len(weights.scales)])
    inputs = (quantized, GraphValue.constant(codes), layer.inputs[BIAS], own, *ranges)
    operation = _compact_operation(layer, found.encoding, scaling)
    layers.append(replace(layer, operation=operation, inputs=inputs))


def _arithmetic(node: Node, layer: Layer) -> tuple[bool, Scaling]:
    """Whether LiteRT gives this layer's input a zero point, and how it scales the sums."""
    weights, options = node.input(WEIGHTS), node.operator.options
    match layer.operation:
        case Dense():
            is_asymmetric = bool(options and options.asymmetricQuantizeInputs)
            is_sparse = is_asymmetric and weights.storage == "sparse"
            return is_asymmetric, "sparse" if is_sparse else "at once"
        case Conv():
            is_grouped = weights.shape[3] != layer.inputs[0].shape[3]
            return (True, "in turn") if is_grouped or np.ptp(weights.scales) else (False, "at once")
        case Depthwise():
            return True, "at once"
    return True, "each term"
