"""LSTM and SVDF layers that are hybrid, and LSTMs with float16 weights."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, as_expr, call
from microforge.compiler.ir.graph import GraphValue, Layer
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.activation import Clamp
from microforge.compiler.operators.advice import ONE_WEIGHT_SCALE, SMALLER_LAYER
from microforge.compiler.operators.compact.constants import stored_form
from microforge.compiler.operators.compact.convert import (
    as_float_weights,
    hybrid_codes,
    is_hybrid,
    with_inputs,
)
from microforge.compiler.operators.compact.encoding import Encoding
from microforge.compiler.operators.compact.hybrid import LONGEST_SUM, emit_quantized, quantize_row
from microforge.compiler.operators.compact.product import CompactDense
from microforge.compiler.operators.lanes import Matrix, plain_matrix
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.stateful import lstm, svdf
from microforge.compiler.operators.stateful.lstm_kernel import in_place
from microforge.compiler.operators.weighted import Accumulation

# The file's operands: the input's four matrices, and then the hidden state's.
_LSTM_WEIGHTS = range(1, 9)
_GATES = ("input_gate", "forget_gate", "candidate", "output_gate")


class HybridLstm(Operation):
    """The operands of `Lstm`, with int8 weights. Then come each unit's eight sums of weights."""

    is_time_major: bool
    clip: Clamp
    is_asymmetric: bool
    scales: tuple[float, ...]

    def macs(self, layer: Layer) -> int:
        steps = layer.outputs[0].size // layer.outputs[0].shape[-1]
        return steps * (layer.inputs[3].size + layer.inputs[4].size)

    def plain(self, k: KernelBuilder) -> None:
        self.write(k, plain_matrix)

    def write(self, k: KernelBuilder, matrix: Matrix) -> None:
        matrices = matrix(k, 3, "input_weights"), matrix(k, 4, "hidden_weights")
        source, output, biases = k.input(), k.output(), k.input(5, "biases")
        hidden, cells = in_place(k, 1, "hidden"), in_place(k, 2, "cells")
        sums = k.input(6, "weight_sums") if self.is_asymmetric else None
        (batch, units), depth = hidden.shape, source.shape[2]
        vectors = [k.scratch("vector", "int8", (size,)) for size in (depth, units)]
        scales, zeros = k.scratch("scales", "float32", (2,)), k.scratch("zeros", "int32", (2,))

        def add_part(part: int, unit: Expr, totals: Sequence[Expr]) -> list[Expr]:
            starts = [-zeros[part] * sums[unit, part, gate] if sums else 0 for gate in range(4)]
            dots = matrices[part](vectors[part], unit, starts)
            return [
                total + as_expr(dot, "float32") * (scales[part] * own)
                for total, dot, own in zip(totals, dots, self.scales[4 * part :], strict=False)
            ]

        for b, t in k.grid(b=batch, t=output.size // hidden.size):
            place = (t, b) if self.is_time_major else (b, t)
            for part, start in enumerate((source.address(*place), hidden.address(b))):
                results = vectors[part].address(), scales.address(part), zeros.address(part)
                quantize_row(k, self.is_asymmetric, start, vectors[part].size, *results)
            for unit in k.loop("unit", units):
                totals = add_part(1, unit, add_part(0, unit, [biases[unit, g] for g in range(4)]))
                admit, keep, candidate, show = (
                    k.let(
                        name, call("float32", "tanhf" if name == "candidate" else "mf_logistic", x)
                    )
                    for name, x in zip(_GATES, totals, strict=True)
                )
                cells[b, unit] = self.clip.apply(keep * cells[b, unit] + admit * candidate)
                hidden[b, unit] = call("float32", "tanhf", cells[b, unit]) * show
                output[*place, unit] = hidden[b, unit]


def _as_floats(node: Node, positions: Sequence[int]) -> tuple[Node, list[NDArray[np.int8]]]:
    """The node with those hybrid weights dequantised, and their codes."""
    tensors = {i: tensor for i in positions if (tensor := node.optional_input(i))}
    floats, codes = {}, []
    for position, tensor in tensors.items():
        node.common_type([node.input(1), tensor], ["int8", "uint8"])
        node.require(len(tensor.scales) <= 1, "its weights have several scales", ONE_WEIGHT_SCALE)
        too_long = f"its sums have more than {LONGEST_SUM:,} terms"
        node.require(max(tensor.shape[1:], default=0) <= LONGEST_SUM, too_long, SMALLER_LAYER)
        stored = hybrid_codes(node, tensor)
        floats[position] = as_float_weights(tensor, stored.as_floats())
        codes.append(stored.codes)
    return with_inputs(node, floats), codes


def _side_by_side(matrices: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    return [np.stack(matrices[:4], axis=-1), np.stack(matrices[4:], axis=-1)]


def convert_lstm(node: Node) -> None:
    layers, first = node.conversion.layers, node.optional_input(1)
    if first is None or not is_hybrid(node.input(), first):
        lstm.convert(node)
        forms = [stored_form(node, node.input(position)) for position in _LSTM_WEIGHTS]
        halves = [
            own.codes.view(np.uint16) for own in forms if own and own.codes.dtype == "float16"
        ]
        if len(halves) == len(forms):
            inputs, narrow = layers[-1].inputs, map(GraphValue.constant, _side_by_side(halves))
            layers[-1] = replace(layers[-1], inputs=(*inputs[:3], *narrow, *inputs[5:]))
        return
    floating, codes = _as_floats(node, _LSTM_WEIGHTS)
    lstm.convert(floating)
    layer, weights = layers[-1], _side_by_side(codes)
    operation = HybridLstm(
        **dict(layer.operation),
        is_asymmetric=node.operator.options.asymmetricQuantizeInputs,
        scales=tuple(float(node.input(position).scale) for position in _LSTM_WEIGHTS),
    )
    sums = np.stack([own.sum(axis=1, dtype=np.int32) for own in weights], axis=1)
    inputs = (*layer.inputs[:3], *map(GraphValue.constant, weights), layer.inputs[5])
    layers[-1] = replace(layer, operation=operation, inputs=(*inputs, GraphValue.constant(sums)))


def convert_svdf(node: Node) -> None:
    """Hybrid features are those of a dense layer. As in LiteRT, the memory's weights are float."""
    if not is_hybrid(node.input(), node.input(1)):
        svdf.convert(node)
        return
    floating, (codes, *_) = _as_floats(node, (1, 2))
    svdf.convert(floating)
    layers = node.conversion.layers
    memory, features = layers.pop(), layers.pop()
    source, is_asymmetric = features.inputs[0], node.operator.options.asymmetricQuantizeInputs
    quantized, *ranges = emit_quantized(node, source, source.shape[0], is_asymmetric)
    dense = CompactDense(
        accumulation=Accumulation(input_zero=0, output_zero=0, clamp=Clamp()),
        encoding=Encoding(),
        scaling="at once",
    )
    bias = np.zeros(len(codes), np.float32)
    node.emit(dense, [quantized, codes, bias, node.input(1).scales, *ranges], features.outputs)
    layers.append(memory)
