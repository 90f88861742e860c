"""IF. With a constant condition it is just the branch that is taken."""

from microforge.compiler.ir.control import Else, IfEnd, IfStart, new_token
from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.control.inline import (
    Passed,
    callees,
    check_receiver,
    hand_over,
    inline,
)
from microforge.compiler.operators.node import FIX_SHAPES, Node


def convert_if(node: Node) -> None:
    conversion, outputs, branches = node.conversion, node.operator.outputs, callees(node)
    condition = node.input()
    node.check((condition.dtype, condition.size) == ("bool", 1), "its condition is not one bool")
    arguments = [Passed.of(conversion, tensor) for tensor in node.inputs[1:]]
    if node.is_constant(condition):
        taken = branches[0 if node.constant(condition, "condition").item() else 1]
        for result, output in zip(
            inline(node, taken, arguments, len(outputs)), outputs, strict=True
        ):
            hand_over(node, result, output)
        return

    states, tokens = conversion.states, [new_token() for _ in range(3)]
    before = {key: state.after for key, state in states.items()}
    node.emit(IfStart(), [condition], tokens[:1])
    firsts = inline(node, branches[0], arguments, len(outputs))
    middle, after_first = len(conversion.layers), {key: s.after for key, s in states.items()}
    for key, state in list(states.items()):
        conversion.update_state(key, before.get(key, state.before))
    seconds = inline(node, branches[1], arguments, len(outputs))

    # What differs between the branches: the first's, the second's, and the result.
    chosen: list[tuple[GraphValue, GraphValue, FileTensor | GraphValue]] = []
    common = []
    for first, second, output in zip(firsts, seconds, outputs, strict=True):
        if first.content == second.content:
            common.append((first, output))
        else:
            is_alike = first.value.size == second.value.size
            node.require(is_alike, "its branches give results of different sizes", FIX_SHAPES)
            chosen.append((first.value, second.value, output))
        check_receiver(node, first, output)
        check_receiver(node, second, output)
    for key, state in list(states.items()):
        if (assigned := after_first.get(key, state.before)) is not state.after:
            value = GraphValue(state.before.shape, state.before.dtype)
            chosen.append((assigned, state.after, value))
            conversion.update_state(key, value)
    node.emit(Else(), [tokens[0], *(each[0] for each in chosen)], tokens[1:2])
    conversion.layers.insert(middle, conversion.layers.pop())
    results = [tokens[2], *(each[2] for each in chosen)]
    node.emit(IfEnd(), [tokens[1], *(each[1] for each in chosen)], results)
    for passed, output in common:
        hand_over(node, passed, output)
