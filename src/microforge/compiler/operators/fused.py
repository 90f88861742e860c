"""Several float32 elementwise layers in one loop. Each step still rounds as its layer did."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, as_expr
from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.operation import OPERATIONS, Attributes, Operation
from microforge.compiler.operators.elementwise import Elementwise, broadcast, merge_axes

# Gives an input's element for the output's indices.
_Reader = Callable[[Sequence[Expr]], Expr]


class FusedStep(Attributes):
    """What was a layer. Its operands count through the inputs, and then the earlier steps."""

    name: str
    # Its operation's fields, in JSON.
    fields: str
    operands: tuple[int, ...]

    def operation(self) -> Elementwise:
        operation = OPERATIONS[self.name].model_validate_json(self.fields)
        assert isinstance(operation, Elementwise)
        return operation


class StridedInput(Attributes):
    """An input that is not broadcast: output element i takes its element `offset + i * stride`."""

    position: int
    offset: int
    stride: int


class FusedElementwise(Operation):
    """The last step gives the output, and the others float32."""

    steps: tuple[FusedStep, ...]
    strided: tuple[StridedInput, ...]

    def plain(self, k: KernelBuilder) -> None:
        self.write(k, lanes=1)

    def write(self, k: KernelBuilder, lanes: int) -> None:
        """Takes `lanes` elements through each step together, so that none awaits its operand."""
        result, strided = k.layer.outputs[0], {each.position for each in self.strided}
        seen = [(result if i in strided else v).shape for i, v in enumerate(k.layer.inputs)]
        shape, *shapes = (own or (1,) for own in merge_axes(result.shape, seen))
        readers = list(self._readers(k, shape, shapes))
        output = k.output().reshape(*shape)
        for outer in k.indices(shape[:-1]):
            for start, count in k.chunks("chunk", shape[-1], lanes):
                places = [(*outer, start + lane) for lane in range(count)]
                for place, value in zip(places, self._compute(k, readers, places), strict=True):
                    output[place] = value

    def _compute(
        self, k: KernelBuilder, readers: Sequence[_Reader], places: Sequence[Sequence[Expr]]
    ) -> list[Expr]:
        values = [[k.let("element", read(place)) for place in places] for read in readers]
        # An operation asks its builder for the type of its result.
        inner = copy.copy(k)
        inner.layer = replace(k.layer, outputs=(GraphValue((), "float32"),))
        for number, step in enumerate(self.steps, 1):
            own, operation = inner if number < len(self.steps) else k, step.operation()
            lanes = zip(*(values[operand] for operand in step.operands), strict=True)
            results = (operation.compute(own, *operands) for operands in lanes)
            dtype = "float32" if own is inner else None
            values.append([k.let("value", as_expr(result, dtype)) for result in results])
        return values[-1]

    def _readers(
        self, k: KernelBuilder, shape: tuple[int, ...], shapes: Sequence[tuple[int, ...]]
    ) -> Iterator[_Reader]:
        result, strided = k.layer.outputs[0], {each.position: each for each in self.strided}
        numbers = _float_constants(k)
        for position, (value, own) in enumerate(zip(k.layer.inputs, shapes, strict=True)):
            if position in numbers:
                yield _always(numbers[position])
                continue
            view, slicing = k.input(position, f"input_{position}"), strided.get(position)
            # Among different types, only a char may alias another in C.
            can_alias = result.dtype == value.dtype or result.item_bytes == 1
            if can_alias and (slicing.stride > 0 if slicing else value.size == result.size):
                k.may_overlap(input=position)
            if slicing:
                yield _strided(view.flat, slicing, shape)
            elif value.size == 1:
                yield _always(k.let("scalar", view.flat[0]))
            else:
                yield _broadcast(view.reshape(*own))


def _float_constants(k: KernelBuilder) -> dict[int, Expr]:
    """Single numbers, by position, from one array. TVM would simplify `x * 0` with a literal."""
    found = {
        position: value.data.item()
        for position, value in enumerate(k.layer.inputs)
        if value.data is not None and value.size == 1 and value.dtype == "float32"
    }
    if not found:
        return {}
    array = k.constant("numbers", np.array([*found.values()], np.float32))
    return {position: k.let("number", array[i]) for i, position in enumerate(found)}


def _always(element: Expr) -> _Reader:
    return lambda _: element


def _broadcast(view: View) -> _Reader:
    return lambda place: view[broadcast(place, view.shape)]


def _strided(view: View, slicing: StridedInput, shape: Sequence[int]) -> _Reader:
    def read(place: Sequence[Expr]) -> Expr:
        flat = reduce(lambda at, axis: at * shape[axis] + place[axis], range(len(shape)), 0)
        return view[slicing.offset + flat * slicing.stride]

    return read
