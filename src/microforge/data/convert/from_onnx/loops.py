"""WHILE and IF. Their graphs may read values from outside, which then become operands."""

from collections.abc import Callable, Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.convert.from_onnx.axes import updated
from microforge.data.convert.from_onnx.builder import DraftBuilder, Term
from microforge.data.convert.from_onnx.limits import check_shape
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.draft import Draft, DraftOperator, DraftTensor

# From the trip's number and the states, to the next states and this trip's part of each sequence.
Trip = Callable[[DraftBuilder, Term, Sequence[Term]], tuple[Sequence[Term], Sequence[Term]]]


def repeat(
    builder: DraftBuilder,
    count: int,
    initial: Sequence[Term],
    trip: Trip,
    *,
    is_backwards: bool = False,
    may_stop: bool = False,
) -> tuple[list[Term], list[Term]]:
    """The last states, and the sequences with the trip as their first axis.

    With `may_stop`, the loop also ends once its first state is false.
    """
    if count == 1 and not may_stop:
        states, parts = trip(builder, np.array(0), initial)
        return list(states), [part.reshape((1, *part.shape)) for part in parts]
    operands = [builder.laid_out(term) for term in (np.array(0), *initial)]
    inner = DraftBuilder(builder.label)
    inner.draft.inputs = [tensor.alike() for tensor in operands]
    counter, *before = map(Strided.of, inner.draft.inputs)
    index = inner.subtract(count - 1, counter) if is_backwards else counter
    states, parts = trip(inner, index, before)
    if [state.shape for state in states] != [state.shape for state in before]:
        raise ValueError("a state changes its shape")
    results = [inner.add(counter, 1), *states]
    for part in parts:
        check_shape(shape := (count, *part.shape))
        operands.append(builder.constant(np.zeros(shape, part.dtype)))
        inner.draft.inputs.append(operands[-1].alike())
        start = inner.multiply(index, np.eye(len(shape), dtype=np.int32)[0])
        sequence = Strided.of(inner.draft.inputs[-1])
        results.append(updated(inner, sequence, part.reshape((1, *part.shape)), start))
    set_outputs(inner, results)
    for outer, captured in _capture([inner.draft]):
        operands.append(outer)
        inner.draft.outputs += captured

    test = DraftBuilder(builder.label)
    test.draft.inputs = [tensor.alike() for tensor in operands]
    goes_on = test.elementwise("LESS", Strided.of(test.draft.inputs[0]), count, dtype="bool")
    if may_stop:
        goes_on = test.elementwise("LOGICAL_AND", goes_on, Strided.of(test.draft.inputs[1]))
    set_outputs(test, [goes_on])
    outputs = [tensor.alike() for tensor in operands]
    for tensor in outputs:
        tensor.name = builder.label
    bodies = (test.draft, inner.draft)
    builder.draft.operators.append(
        DraftOperator("WHILE", [*operands], outputs, schema.WhileOptionsT(), bodies)
    )
    last: list[Term] = [Strided.of(tensor) for tensor in outputs[1 : len(results)]]
    return last[: len(initial)], last[len(initial) :]


def choose(
    builder: DraftBuilder, condition: Term, *branches: Callable[[DraftBuilder], Sequence[Term]]
) -> list[Strided]:
    """The results of the first branch if `condition` holds, and else those of the second."""
    bodies = []
    for branch in branches:
        inner = DraftBuilder(builder.label)
        set_outputs(inner, branch(inner))
        bodies.append(inner.draft)
    first, second = ([(t.shape, t.dtype) for t in body.outputs] for body in bodies)
    if first != second:
        raise ValueError("its branches give different shapes")
    operands = [builder.laid_out(condition), *(outer for outer, _ in _capture(bodies))]
    outputs = [tensor.alike() for tensor in bodies[0].outputs]
    builder.draft.operators.append(
        DraftOperator("IF", [*operands], outputs, schema.IfOptionsT(), tuple(bodies))
    )
    return list(map(Strided.of, outputs))


def set_outputs(builder: DraftBuilder, terms: Sequence[Term]) -> None:
    """Each gets a tensor of its own, which an operator of this graph writes."""
    for term in terms:
        tensor = builder.laid_out(term)
        is_written = any(tensor in each.outputs for each in reversed(builder.draft.operators))
        if not is_written or tensor in builder.draft.outputs:
            tensor = builder.copied(tensor, tensor.shape)
        builder.draft.outputs.append(tensor)


def _capture(bodies: Sequence[Draft]) -> list[tuple[DraftTensor, list[DraftTensor]]]:
    """Each tensor from outside, with the further input that takes its place in each body."""
    outside: dict[DraftTensor, list[DraftTensor]] = {}
    for body in bodies:
        body.drop_unused()
        own = {*body.inputs, *body.writers()}
        read = (tensor for operator in body.operators for tensor in operator.operands)
        outside |= {tensor: [] for tensor in read if tensor.data is None and tensor not in own}
    for body in bodies:
        inputs: dict[DraftTensor | None, DraftTensor] = {t: t.alike() for t in outside}
        body.inputs += inputs.values()
        for operator in body.operators:
            operator.inputs = [inputs.get(tensor, tensor) for tensor in operator.inputs]
        for tensor, places in outside.items():
            places.append(inputs[tensor])
    return list(outside.items())
