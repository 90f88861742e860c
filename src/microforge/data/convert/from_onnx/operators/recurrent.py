"""RNN, GRU and LSTM, each as a loop over one step's layers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from microforge.data.convert.from_onnx.axes import concatenated, sliced, taken
from microforge.data.convert.from_onnx.builder import DraftBuilder, Term
from microforge.data.convert.from_onnx.call import Converter, NodeCall
from microforge.data.convert.from_onnx.loops import repeat
from microforge.data.convert.from_onnx.operators.functions import clipped, hard_sigmoid, leaky_relu
from microforge.data.convert.from_onnx.operators.products import dense
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.datasets.sample import Array

Activation = Callable[[DraftBuilder, Strided], Strided]

_WEIGHTS, _RECURRENT, _BIAS, _LENGTHS, _FIRST_STATE, _PEEPHOLES = 1, 2, 3, 4, 5, 7
_ACTIVATIONS = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}
_BUILTIN = {"sigmoid": "LOGISTIC", "tanh": "TANH", "relu": "RELU"}


@dataclass(frozen=True)
class RecurrentCell:
    """One direction's constants. Each array has the gates along its first axis."""

    weights: Array
    recurrent: Array
    bias: Array
    recurrent_bias: Array
    activations: Sequence[Activation]
    resets_after: bool

    def from_input(self, builder: DraftBuilder, x: Strided, gates: slice) -> Strided:
        return _affine(builder, x, self.weights[gates], self.bias[gates])

    def from_state(self, builder: DraftBuilder, h: Strided, gates: slice) -> Strided:
        return _affine(builder, h, self.recurrent[gates], self.recurrent_bias[gates])

    def gates(
        self, builder: DraftBuilder, x: Strided, h: Strided, gates: slice, activation: int
    ) -> list[Strided]:
        total = builder.add(self.from_input(builder, x, gates), self.from_state(builder, h, gates))
        opened, units = self.activations[activation](builder, total), h.shape[1]
        return [
            sliced(builder, opened, {1: range(n, n + units)})
            for n in range(0, opened.shape[1], units)
        ]


def _affine(builder: DraftBuilder, value: Strided, weights: Array, bias: Array) -> Strided:
    return builder.add(dense(builder, value, weights.reshape(-1, weights.shape[-1])), bias.ravel())


def _rnn(cell: RecurrentCell, builder: DraftBuilder, x: Strided, h: Strided) -> list[Strided]:
    return cell.gates(builder, x, h, slice(1), 0)


def _gru(cell: RecurrentCell, builder: DraftBuilder, x: Strided, h: Strided) -> list[Strided]:
    (update, reset), last = cell.gates(builder, x, h, slice(2), 0), slice(2, 3)
    if cell.resets_after:
        recalled = builder.multiply(reset, cell.from_state(builder, h, last))
    else:
        recalled = cell.from_state(builder, builder.multiply(reset, h), last)
    candidate = cell.activations[1](
        builder, builder.add(cell.from_input(builder, x, last), recalled)
    )
    return [builder.add(candidate, builder.multiply(update, builder.subtract(h, candidate)))]


def _lstm(
    cell: RecurrentCell, builder: DraftBuilder, x: Strided, h: Strided, c: Strided
) -> list[Strided]:
    admit, release, keep = cell.gates(builder, x, h, slice(3), 0)
    (candidate,) = cell.gates(builder, x, h, slice(3, 4), 1)
    c = builder.add(builder.multiply(keep, c), builder.multiply(admit, candidate))
    return [builder.multiply(release, cell.activations[2](builder, c)), c]


_STEPS: dict[str, Callable[..., list[Strided]]] = {"RNN": _rnn, "GRU": _gru, "LSTM": _lstm}


def _activations(node: NodeCall, directions: int) -> list[Activation]:
    alphas, betas = (iter(node.get(f"activation_{name}", ())) for name in ("alpha", "beta"))

    def activation(name: str) -> Activation:
        if name == "hardsigmoid":
            slope, offset = next(alphas, 0.2), next(betas, 0.5)
            return lambda builder, x: hard_sigmoid(builder, x, slope, offset)
        if name == "leakyrelu":
            slope = next(alphas, 0.01)
            return lambda builder, x: leaky_relu(builder, x, slope)
        node.require(name in _BUILTIN, f"its activation is {name}")
        return lambda builder, x: builder.unary(_BUILTIN[name], x)

    def limited(function: Activation) -> Activation:
        return lambda builder, x: function(builder, clipped(builder, x, -limit, limit))

    limit, usual = node.get("clip", np.inf), _ACTIVATIONS[node.operator]
    functions = [activation(name.lower()) for name in node.get("activations", usual * directions)]
    # The third is on an LSTM's cell state, which is not clipped.
    return [f if place % len(usual) == 2 else limited(f) for place, f in enumerate(functions)]


def _cells(node: NodeCall) -> list[RecurrentCell]:
    weights, recurrent = (node.constant(i, "weights") for i in (_WEIGHTS, _RECURRENT))
    directions, rows, units = recurrent.shape
    biases = node.constant(_BIAS, "bias") if node.has(_BIAS) else np.zeros((directions, 2 * rows))
    activations, count = _activations(node, directions), len(_ACTIVATIONS[node.operator])
    biases = biases.reshape(directions, 2, -1, units)
    return [
        RecurrentCell(
            weights=weights[direction].reshape(rows // units, units, -1),
            recurrent=recurrent[direction].reshape(-1, units, units),
            bias=biases[direction, 0],
            recurrent_bias=biases[direction, 1],
            activations=activations[direction * count :][:count],
            resets_after=bool(node.get("linear_before_reset")),
        )
        for direction in range(directions)
    ]


def _convert(node: NodeCall) -> tuple[Term | None, ...]:
    builder, cells, is_batch_first = node.builder, _cells(node), node.get("layout")
    sequence = builder.transpose(node.value(), (1, 0, 2)) if is_batch_first else node.value()
    count, batch, _ = sequence.shape
    is_whole = not node.has(_LENGTHS) or (node.constant(_LENGTHS, "lengths") == count).all()
    node.require(is_whole, "its sequences have different lengths")
    has_peepholes = node.has(_PEEPHOLES) and node.constant(_PEEPHOLES, "peepholes").any()
    node.require(
        not has_peepholes and not node.get("input_forget"), "it has peepholes or coupled gates"
    )
    shape = (batch, cells[0].recurrent.shape[-1])
    # Before the loop, where any transposition is done once.
    order = sequence.memory_order()
    sequence = Strided.of(builder.laid_out(sequence, order), order)

    def first_state(position: int, direction: int) -> Term:
        if not node.has(position):
            return np.zeros(shape, np.float32)
        given, axis = node.term(position), 1 if is_batch_first else 0
        if isinstance(given, np.ndarray):
            return np.asarray(given.take(direction, axis))
        return taken(builder, given, np.array(direction), axis)

    def run(direction: int) -> list[Term]:
        def trip(
            inner: DraftBuilder, index: Term, states: Sequence[Term]
        ) -> tuple[list[Strided], list[Strided]]:
            x = taken(inner, sequence, index, 0)
            after = _STEPS[node.operator](cells[direction], inner, x, *map(inner.view, states))
            return after, after[: node.wanted[0]]

        initial = [
            first_state(_FIRST_STATE + n, direction) for n in range(1 + (node.operator == "LSTM"))
        ]
        is_backwards = direction == 1 or node.get("direction") == "reverse"
        states, outputs = repeat(builder, count, initial, trip, is_backwards=is_backwards)
        return [*outputs, *states]

    def joined(parts: Sequence[Term]) -> Strided:
        """The directions lie next to the units in memory, as the following layer will want."""
        both = concatenated(builder, parts, parts[0].ndim - 1)
        both = both.reshape((*both.shape[:-1], len(parts), shape[1]))
        if both.ndim == 3:
            return both if is_batch_first else builder.transpose(both, (1, 0, 2))
        return builder.transpose(both, (1, 0, 2, 3) if is_batch_first else (0, 2, 1, 3))

    results = map(joined, zip(*map(run, range(len(cells))), strict=True))
    return tuple(results) if node.wanted[0] else (None, *results)


CONVERTERS: dict[str, Converter] = dict.fromkeys(_STEPS, _convert)
