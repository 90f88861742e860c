"""Folds into a layer what follows it: a batch norm's scale and shift, a ReLU, a transposition."""

from collections.abc import Mapping

import numpy as np
from ai_edge_litert.schema_py_generated import ActivationFunctionType

from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft, DraftOperator, DraftTensor

SoleReaders = Mapping[DraftTensor, DraftOperator]

# The positions of the input, the weights and the bias, and the weights' axis of output channels.
WEIGHTED = {
    "CONV_2D": (0, 1, 2, 0),
    "DEPTHWISE_CONV_2D": (0, 1, 2, 3),
    "FULLY_CONNECTED": (0, 1, 2, 0),
    "TRANSPOSE_CONV": (2, 1, 3, 0),
}
_TAKE_ACTIVATION = {*WEIGHTED, "ADD", "SUB", "MUL"}
_KEEP_ORDER = (
    "RESHAPE",
    "QUANTIZE",
    "DEQUANTIZE",
    "RELU",
    "RELU6",
    "LEAKY_RELU",
    "TANH",
    "LOGISTIC",
)


def fold_layers(draft: Draft) -> None:
    """Each weighted layer must have a bias, and constants of its own."""
    for graph in draft.with_bodies():
        graph.drop_unused()
        readers, folded = graph.sole_readers(), set()
        for operator in graph.operators:
            while operator not in folded and (follower := _fold_next(operator, readers)):
                folded.add(follower)
        graph.operators = [operator for operator in graph.operators if operator not in folded]
        for operator in graph.operators:
            if operator.name == "FULLY_CONNECTED":
                _fold_transposition(operator, readers)


def _fold_next(operator: DraftOperator, readers: SoleReaders) -> DraftOperator | None:
    """Returns the operator that is no longer needed."""
    if operator.name not in _TAKE_ACTIVATION or not operator.output.is_float:
        return None
    if operator.options.fusedActivationFunction != ActivationFunctionType.NONE:
        return None
    last, follower = operator, readers.get(operator.output)
    if follower and _commutes(follower, after := readers.get(follower.output)):
        last, follower = follower, after
    if follower is None or follower.output.shape != last.output.shape:
        return None
    if follower.name in ("RELU", "RELU6"):
        operator.options.fusedActivationFunction = getattr(ActivationFunctionType, follower.name)
    elif not (operator.name in WEIGHTED and _fold_constant(operator, follower)):
        return None
    last.outputs = follower.outputs
    return follower


def _commutes(first: DraftOperator, second: DraftOperator | None) -> bool:
    if first.name == "MAX_POOL_2D":
        return second is not None and second.name in ("RELU", "RELU6")
    keeps_channels = first.name == "SLICE" and first.input().shape[-1] == first.output.shape[-1]
    return keeps_channels or first.name == "RESHAPE"


def _fold_constant(layer: DraftOperator, follower: DraftOperator) -> bool:
    constants = [tensor.data for tensor in follower.operands if tensor.data is not None]
    if follower.name not in ("ADD", "MUL") or len(constants) != 1:
        return False
    _, *positions, axis = WEIGHTED[layer.name]
    weights, bias = map(layer.input, positions)
    rows = np.broadcast_to(constants[0], follower.output.shape).reshape(-1, bias.size)
    if not np.isfinite(values := rows[0]).all() or (rows != values).any():
        return False
    if follower.name == "ADD":
        bias.data = bias.array + values
        return True
    if weights.given_scales:
        if values.min() <= 0 or len(weights.given_scales) not in (1, len(values)):
            return False
        weights.given_scales = tuple((values * weights.given_scales).tolist())
    weights.data = weights.array * values.reshape(-1, *[1] * (len(weights.shape) - axis - 1))
    bias.data = bias.array * values
    return True


def _fold_transposition(dense: DraftOperator, readers: SoleReaders) -> None:
    """A dense layer can compute its units in the order in which they are wanted."""
    weights, bias = dense.input(1), dense.input(2)
    follower = readers.get(dense.output)
    while follower and follower.name in _KEEP_ORDER:
        follower = readers.get(follower.output)
    if not follower or follower.name != "TRANSPOSE" or dense.output.size != bias.size:
        return
    source, axes = follower.input(), follower.input(1).array
    units: Array = np.arange(bias.size).reshape(source.shape).transpose(axes).ravel()
    weights.data, bias.data = weights.array[units], bias.array[units]
    if len(weights.given_scales) == bias.size:
        weights.given_scales = tuple(weights.given_scales[unit] for unit in units)
    vars(follower).update(vars(DraftOperator.reshape(source, follower.output)))
