"""UNIDIRECTIONAL_SEQUENCE_LSTM, in the one form that TFLite Micro has: four gates, and tanh."""

import math
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import (
    ActivationFunctionType,
    UnidirectionalSequenceLSTMOptionsT,
)
from numpy.typing import NDArray

from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.activation import Clamp, type_range
from microforge.compiler.operators.fixed_point import round_half_away
from microforge.compiler.operators.functions.sigmoid import Curve, curve_samples
from microforge.compiler.operators.lanes import zero_point_terms
from microforge.compiler.operators.node import Node, Operand
from microforge.compiler.operators.rescaling import Rescaling, multiplier_for, ratio
from microforge.compiler.operators.stateful.lstm_kernel import Lstm, QuantizedLstm

# Operands, by position. Each range has the input, forget, cell and output gate's.
_INPUT_WEIGHTS, _HIDDEN_WEIGHTS, _BIASES = range(1, 5), range(5, 9), range(12, 16)
_HIDDEN, _CELL = 18, 19
_EXTRAS = {
    "peepholes": range(9, 12),
    "a projection": (16, 17),
    "layer normalisation": range(20, 24),
}

# By the input's type: that of the weights, the biases and the cell.
_TYPES = {
    "int8": ("int8", "int32", "int16"),
    "int16": ("int8", "int64", "int16"),
    "float32": ("float32", "float32", "float32"),
}
_GATE_INPUT_SCALE, _GATE_OUTPUT_SCALE = 2.0**-12, 2.0**-15


def convert(node: Node) -> None:
    options = node.options(UnidirectionalSequenceLSTMOptionsT)
    _require_plain_form(node, options)
    source, hidden, cell, output = node.input(), node.input(_HIDDEN), node.input(_CELL), node.output
    dtype = node.common_type([source, hidden, output], list(_TYPES))
    weight_type, bias_type, cell_type = _TYPES[dtype]
    node.common_type([cell], [cell_type])
    node.check_rank(source, 3)
    node.check_rank(hidden, 2)
    batch, depth, units = source.shape[int(options.timeMajor)], source.shape[2], hidden.shape[1]
    for state in hidden, cell:
        node.check(state.is_variable and hidden is not cell, "its states are not two variables")
        node.check_shape(state, (batch, units))
    node.check_shape(output, (*source.shape[:2], units))
    input_weights = _side_by_side(node, _INPUT_WEIGHTS, (units, depth), weight_type)
    hidden_weights = _side_by_side(node, _HIDDEN_WEIGHTS, (units, units), weight_type)
    biases = _side_by_side(node, _BIASES, (units,), bias_type)
    operands: list[Operand] = [source, hidden, cell, input_weights, hidden_weights]
    results, limit = [output, hidden, cell], options.cellClip
    if dtype == "float32":
        clip = Clamp(low=-limit, high=limit) if limit > 0 else Clamp()
        node.emit(Lstm(is_time_major=options.timeMajor, clip=clip), [*operands, biases], results)
        return

    node.check_activations(source, hidden, cell)
    input_starts = biases + zero_point_terms(input_weights, source.zero_point)
    hidden_starts = zero_point_terms(hidden_weights, hidden.zero_point)
    starts = np.hstack([input_starts, hidden_starts]).astype(bias_type)
    steps = int(min(limit / float(cell.scale), 2**15 - 1)) if limit > 0 else None
    operation = QuantizedLstm(
        is_time_major=options.timeMajor,
        clip=type_range("int16") if steps is None else Clamp(low=-steps, high=steps),
        from_input=_to_gates(node, source, _INPUT_WEIGHTS, bias_type),
        from_hidden=_to_gates(node, hidden, _HIDDEN_WEIGHTS, bias_type),
        kept=_to_state(node, _GATE_OUTPUT_SCALE * float(cell.scale), cell),
        added=_to_state(node, _GATE_OUTPUT_SCALE**2, cell),
        shown=_to_state(node, _GATE_OUTPUT_SCALE**2, hidden),
        cell_curve=_cell_curve(node, cell),
    )
    node.emit(operation, [*operands, starts, curve_samples()], results)


def _require_plain_form(node: Node, options: Any) -> None:
    advice = "use a plain Keras LSTM, or unroll it (unroll=True), and convert the model again"
    for extra, positions in _EXTRAS.items():
        node.require(not any(map(node.optional_input, positions)), f"it has {extra}", advice)
    node.require(node.optional_input(_INPUT_WEIGHTS[0]), "it has no input gate", advice)
    is_tanh = options.fusedActivationFunction == ActivationFunctionType.TANH
    node.require(is_tanh, "its activation is not tanh", advice)


def _side_by_side(node: Node, positions: range, shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
    """The four gates' constants, with the gate as the last axis."""
    tensors = [node.input(position) for position in positions]
    node.common_type(tensors, [dtype])
    for tensor in tensors:
        node.check_shape(tensor, shape)
    return np.stack([node.constant(tensor, "weight") for tensor in tensors], axis=-1)


def _to_gates(node: Node, source: FileTensor, positions: range, sums: str) -> tuple[Rescaling, ...]:
    weights = [node.input(position) for position in positions]
    node.check_quantized(*weights)
    node.require(not any(own.zero_point for own in weights), "its weights have a zero point")
    factors = (ratio([source, own]) / _GATE_INPUT_SCALE for own in weights)
    return tuple(
        Rescaling(multiplier=multiplier_for(node, factor, sums), zero=0, clamp=type_range("int16"))
        for factor in factors
    )


def _to_state(node: Node, scale: float, state: FileTensor) -> Rescaling:
    multiplier = multiplier_for(node, scale / float(state.scale))
    return Rescaling(multiplier=multiplier, zero=state.zero_point, clamp=type_range(state.dtype))


def _cell_curve(node: Node, cell: FileTensor) -> Curve:
    """The cell's scale is taken for a power of two."""
    bits = round_half_away(math.log2(cell.scale / _GATE_INPUT_SCALE))
    node.check(-30 <= bits <= 14, "its cell's scale is out of range")
    return Curve(is_tanh=True, factor=3 << max(bits, 0), shift=max(-bits, 0))
