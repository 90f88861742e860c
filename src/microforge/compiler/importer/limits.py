"""Limits on what one inference may ask for. A small file can describe an endless one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from microforge.compiler.importer.reader import LimitError
from microforge.compiler.ir.graph import Layer
from microforge.compiler.ir.source import Operator, Subgraph
from microforge.compiler.operators.control.calls import called_subgraphs
from microforge.compiler.operators.node import OperatorError
from microforge.compiler.operators.window import Window

MAX_TOUCHED_ELEMENTS = 2 * 10**9
MAX_STEPS = 10**10
MAX_OPERANDS = 1024
MAX_NESTING = 8
# The layers of called subgraphs: each as often as it is compiled, and as often as it runs.
MAX_CALLED_LAYERS = 20_000
MAX_LAYER_RUNS = 1_000_000


class _Load(NamedTuple):
    """What running a subgraph takes, with all that it calls."""

    nesting: int
    layers: int
    layer_runs: int
    touched: int


def check_operands(subgraphs: Sequence[Subgraph]) -> None:
    """Bounds the time and memory of converting, which may copy each operand."""
    touched = 0
    for operator in (operator for subgraph in subgraphs for operator in subgraph.operators):
        if len(sizes := _operand_sizes(operator)) > MAX_OPERANDS:
            raise LimitError(f"layer {operator.index} has more than {MAX_OPERANDS:,} operands")
        touched += sum(sizes)
    if touched > MAX_TOUCHED_ELEMENTS:
        raise LimitError(f"its layers read and write more than {MAX_TOUCHED_ELEMENTS:,} elements")


def check_calls(subgraphs: Sequence[Subgraph], trips: Mapping[int, int]) -> None:
    """`trips` has those of each loop's body, once they are known."""
    loads: dict[int, _Load] = {}

    def load(number: int, callers: tuple[int, ...]) -> _Load:
        if number in callers:
            advice = "write the recursion as a loop, and convert the model again"
            raise OperatorError(f"subgraph {number} calls itself", advice)
        if len(callers) + (loads[number].nesting if number in loads else 0) > MAX_NESTING:
            raise LimitError(f"its loops and branches are nested more than {MAX_NESTING} deep")
        if number in loads:
            return loads[number]
        nesting = layers = layer_runs = touched = 0
        for operator in subgraphs[number].operators:
            called = called_subgraphs(subgraphs, operator)
            inner = [load(callee, (*callers, number)) for callee in called]
            times = max(trips.get(called[1], 1), 1) if called and operator.name == "WHILE" else 1
            nesting = max([nesting, *(each.nesting + 1 for each in inner)])
            layers += 1 + sum(each.layers for each in inner)
            layer_runs += times * (1 + sum(each.layer_runs for each in inner))
            # The reference copies a loop's operands on every trip.
            touched += times * sum([*_operand_sizes(operator), *(each.touched for each in inner)])
        loads[number] = _Load(nesting, layers, layer_runs, touched)
        return loads[number]

    for number, subgraph in enumerate(subgraphs):
        total, own = load(number, ()), len(subgraph.operators)
        if total.layers - own > MAX_CALLED_LAYERS:
            raise LimitError(f"its loops and branches hold more than {MAX_CALLED_LAYERS:,} layers")
        if total.layer_runs - own > MAX_LAYER_RUNS:
            raise LimitError(f"over all trips, its loops run more than {MAX_LAYER_RUNS:,} layers")
        if total.touched > MAX_TOUCHED_ELEMENTS:
            raise LimitError(
                f"over all trips, its layers read and write more than {MAX_TOUCHED_ELEMENTS:,} "
                "elements"
            )


def check_work(layers: Sequence[Layer]) -> None:
    if sum(map(_steps, layers)) > MAX_STEPS:
        peak = max(layers, key=_steps)
        raise LimitError(
            f"one inference takes more than {MAX_STEPS:,} multiplications or comparisons, "
            f"the most in layer {peak.index}, {peak.operator}"
        )


def _steps(layer: Layer) -> int:
    window = getattr(layer.operation, "window", None)
    taps = window.taps if isinstance(window, Window) else 0
    return max(layer.macs, layer.outputs[0].size * taps) * layer.runs


def _operand_sizes(operator: Operator) -> list[int]:
    return [tensor.size for tensor in (*operator.inputs, *operator.outputs) if tensor is not None]
