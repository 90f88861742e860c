"""WHILE. Only what its body changes is carried from trip to trip: operands, and variables."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from microforge.compiler.ir.control import LoopEnd, LoopExit, LoopStart, new_token
from microforge.compiler.ir.graph import GraphValue, Layer
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.control.calls import passed_through
from microforge.compiler.operators.control.inline import (
    Passed,
    callees,
    check_receiver,
    hand_over,
    inline,
)
from microforge.compiler.operators.control.trips import Carried, bound_trips, progression
from microforge.compiler.operators.node import VALUE_TYPES, Conversion, Node, Operand
from microforge.compiler.operators.reshape import Copy, Reshape


def convert_while(node: Node) -> None:
    conversion, outputs, (condition, body) = node.conversion, node.operator.outputs, callees(node)
    initial = [Passed.of(conversion, tensor) for tensor in node.inputs]
    node.check(len(outputs) == len(initial), "it has not one output for each operand")
    unchanged = passed_through(conversion.subgraphs, body)
    changing = [i for i in range(len(initial)) if unchanged.get(i) != i]
    current = [
        replace(passed, content=_like(passed.value)) if i in changing else passed
        for i, passed in enumerate(initial)
    ]
    variables, first = _Variables(conversion), len(conversion.layers)
    flag = _convert_condition(node, condition, current, variables)
    condition_layers = _cut(conversion, first)
    following = inline(node, body, current, len(outputs))
    body_layers = _cut(conversion, first)
    _check_carried(node, initial, following, changing)

    operands = {
        i: Carried(initial[i].value, current[i].value, following[i].value) for i in changing
    }
    assigned = variables.close(node)
    carried = {each.current: each for each in (*operands.values(), *assigned.values())}
    trips, flags = bound_trips(conversion, flag, carried)
    conversion.trips[body] = max(trips, conversion.trips.get(body, 0))
    known = dict(enumerate(initial))
    if trips:
        results: list[FileTensor | GraphValue] = []
        for i, each in operands.items():
            counter = None if flags else progression(conversion, each.current, carried)
            if counter and not counter.overflows(trips):
                last = np.full(each.current.shape, counter.after(trips), counter.dtype)
                known[i] = replace(initial[i], content=GraphValue.constant(last))
                results.append(_like(each.current))
            else:
                del known[i]
                results.append(outputs[i])
        for key, each in assigned.items():
            results.append(result := _like(each.current))
            conversion.update_state(key, result)
        _emit(node, trips, list(carried.values()), (condition_layers, body_layers), flags, results)
    for i, passed in known.items():
        hand_over(node, passed, outputs[i])


class _Variables:
    """Gives each variable a new value for a trip to read, as the body may assign to it."""

    def __init__(self, conversion: Conversion) -> None:
        self._conversion = conversion
        self._initial = {key: state.after for key, state in conversion.states.items()}
        self._current = {key: _like(value) for key, value in self._initial.items()}
        for key, value in self._current.items():
            conversion.update_state(key, value)

    def assigned(self) -> list[Hashable]:
        states = self._conversion.states.items()
        return [key for key, s in states if s.after is not self._current.get(key, s.before)]

    def close(self, node: Node) -> dict[Hashable, Carried]:
        """Those that the body assigns to. All have their values from before the loop again."""
        states, carried = self._conversion.states, {}
        for key in self.assigned():
            state = states[key]
            # The trip has read the first contents of a variable that it was the first to use.
            before = state.before if key in self._initial else _like(state.before)
            current = self._current.get(key, state.before)
            carried[key] = Carried(self._initial.get(key, before), current, state.after)
            states[key] = replace(state, before=before, after=carried[key].initial)
        for key, value in self._initial.items():
            if key not in carried:
                node.emit(
                    Reshape() if value.data is None else Copy(), [value], [self._current[key]]
                )
                self._conversion.update_state(key, value)
        return carried


def _convert_condition(
    node: Node, number: int, arguments: Sequence[Passed], variables: _Variables
) -> GraphValue:
    (flag,) = inline(node, number, arguments, 1)
    is_flag = flag.tensor.dtype == "bool" and flag.value.size == 1
    node.check(is_flag, "its condition is not one bool")
    advice = "assign to variables in the loop's body only, and convert the model again"
    node.require(not variables.assigned(), "its condition assigns to a variable", advice)
    return flag.value


def _check_carried(
    node: Node, initial: Sequence[Passed], following: Sequence[Passed], changing: Sequence[int]
) -> None:
    for i in changing:
        value = initial[i].value
        node.require(
            value.size and value.size == following[i].value.size,
            f"its operand {i} is empty, or changes its size from trip to trip",
            "collect a loop's steps in a tf.TensorArray of a fixed size, and convert it again",
        )
        node.common_type([initial[i].tensor], VALUE_TYPES)
    inputs = [node.conversion.subgraphs[number].inputs for number in callees(node)]
    for passed, *receivers in zip(following, *inputs, node.operator.outputs, strict=True):
        for tensor in receivers:
            check_receiver(node, passed, tensor)


def _emit(
    node: Node,
    trips: int,
    carried: Sequence[Carried],
    parts: tuple[Sequence[Layer], Sequence[Layer]],
    flags: Sequence[GraphValue],
    results: Sequence[FileTensor | GraphValue],
) -> None:
    layers, token, (condition, body) = node.conversion.layers, new_token(), parts
    operands: list[Operand] = [np.array(trips, np.uint64), *(each.initial for each in carried)]
    node.emit(LoopStart(), operands, [token, *(each.current for each in carried)])
    first = len(layers)
    # Without flags nothing reads the condition, and the build drops its layers.
    layers += condition
    if flags:
        node.emit(LoopExit(), [token, *flags], [token := new_token()])
    layers += body
    node.emit(LoopEnd(), [token, *(each.following for each in carried)], [new_token(), *results])
    layers[first:] = [replace(layer, runs=layer.runs * trips) for layer in layers[first:]]


def _cut(conversion: Conversion, first: int) -> list[Layer]:
    """The layers from `first` on, which must wait for the marker that goes before them."""
    layers = conversion.layers[first:]
    del conversion.layers[first:]
    return layers


def _like(value: GraphValue) -> GraphValue:
    return GraphValue(value.shape, value.dtype)
