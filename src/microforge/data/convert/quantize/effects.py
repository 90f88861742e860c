"""Measures what rounding one layer, and no other, does to a float model's outputs.

A layer's own error would mislead: one huge channel makes it look small, while the rest are lost.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.convert.quantize import roles
from microforge.data.convert.quantize.calibration import Inputs
from microforge.data.convert.quantize.scales import weight_quantization
from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft, DraftOperator, DraftTensor, Quantization
from microforge.data.draft.folding import WEIGHTED
from microforge.data.draft.running import DraftRun, output_error
from microforge.data.draft.writer import write_draft

MOST_INFERENCES = 32
# The multiplications of all the trials together, which is some seconds of work.
_BUDGET = 3e10
# What an element of a tensor, and an operator, cost in those.
_ELEMENT_COST, _OPERATOR_COST = 30, 10_000


@dataclass(frozen=True)
class Effect:
    """The outputs' relative error if only this tensor, or its layer's weights, were int8."""

    of_activation: float
    of_weights: float | None


def affordable(draft: Draft, inferences: Sequence[Inputs], trials: int) -> Sequence[Inputs]:
    """As many of them as `trials` runs through all leave time for."""
    count = int(np.clip(_BUDGET / (trials * _cost(draft)), 1, MOST_INFERENCES))
    return inferences[:: math.ceil(len(inferences) / count)]


def measure_effects(
    draft: Draft, roundings: Mapping[DraftTensor, Quantization], inferences: Sequence[Inputs]
) -> dict[DraftTensor, Effect]:
    probe, switches = _with_switches(draft, roundings)
    content = bytearray(write_draft(probe))
    constants, writers = _constants_in(content, probe), draft.writers()
    inferences = affordable(draft, inferences, 2 * len(roundings) + 1)

    def outputs() -> list[list[Array]]:
        return list(map(DraftRun(probe, bytes(content)).infer, inferences))

    def error_with(changes: Mapping[DraftTensor, Array]) -> float:
        for tensor, values in changes.items():
            constants(tensor)[:] = values.ravel()
        error = output_error(outputs(), exact)
        for tensor in changes:
            constants(tensor)[:] = tensor.array.ravel()
        return error

    exact, effects = outputs(), {}
    for tensor, switch in switches.items():
        weights = _rounded_weights(writers[tensor]) if tensor in writers else {}
        of_weights = error_with(weights) if weights else None
        effects[tensor] = Effect(error_with({switch: np.array(True)}), of_weights)
    return effects


def _with_switches(
    draft: Draft, roundings: Mapping[DraftTensor, Quantization]
) -> tuple[Draft, dict[DraftTensor, DraftTensor]]:
    """A constant chooses between each tensor and its rounding, so one file serves all trials."""
    probe, switches = Draft(draft.inputs), {}
    chosen: dict[DraftTensor | None, DraftTensor] = {}

    def add_switches(tensors: Sequence[DraftTensor]) -> None:
        for tensor in (each for each in tensors if each in roundings):
            steps, rounded = tensor.stored_as(roundings[tensor]), tensor.stored_as(None)
            switches[tensor] = DraftTensor.constant(np.array(False))
            chosen[tensor] = tensor.stored_as(None)
            probe.operators += [
                DraftOperator("QUANTIZE", [tensor], [steps]),
                DraftOperator("DEQUANTIZE", [steps], [rounded]),
                DraftOperator("SELECT_V2", [switches[tensor], rounded, tensor], [chosen[tensor]]),
            ]

    add_switches(draft.inputs)
    for operator in draft.operators:
        probe.operators.append(
            replace(operator, inputs=[chosen.get(t, t) for t in operator.inputs])
        )
        add_switches(operator.outputs)
    probe.outputs = [chosen.get(tensor, tensor) for tensor in draft.outputs]
    return probe, switches


def _constants_in(content: bytearray, draft: Draft) -> Callable[[DraftTensor], Array]:
    """Gives a constant's place in the file, to write to."""
    model, buffers = schema.Model.GetRootAs(content), dict[DraftTensor, int]()
    for number, graph in enumerate(dict.fromkeys(draft.with_bodies())):
        buffers |= {
            t: model.Subgraphs(number).Tensors(i).Buffer() for i, t in enumerate(graph.tensors())
        }
    return lambda tensor: model.Buffers(buffers[tensor]).DataAsNumpy().view(tensor.dtype)


def _rounded_weights(layer: DraftOperator) -> dict[DraftTensor, Array]:
    axes: dict[DraftTensor, int | None] = {}
    for operator in (layer, *(each for body in layer.bodies for each in body.all_operators())):
        if operator.name in WEIGHTED:
            _, position, _, axis = WEIGHTED[operator.name]
            axes[operator.input(position)] = axis
        elif operator.name == roles.LSTM:
            axes |= dict.fromkeys(t for t in operator.operands if len(t.shape) == 2)
    steps = {t: weight_quantization(t, axis) for t, axis in axes.items() if t.data is not None}
    return {tensor: each.decode(each.encode(tensor.array)) for tensor, each in steps.items()}


def _cost(draft: Draft) -> float:
    total = 1.0
    for operator in draft.operators:
        elements = sum(tensor.size for tensor in operator.outputs)
        total += _OPERATOR_COST + _ELEMENT_COST * elements + roles.products(operator)
        # A guess at the trips is enough here.
        total += 50 * sum(map(_cost, operator.bodies))
    return total
