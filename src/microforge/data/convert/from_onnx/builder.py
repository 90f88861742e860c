"""Adds TFLite operators to a draft, for values in whatever order their memory is."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import groupby
from math import prod
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.convert.from_onnx.errors import NodeError
from microforge.data.convert.from_onnx.limits import check_shape
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft, DraftOperator, DraftTensor, Shape

Term = Strided | Array

# Several of TFLite Micro's kernels take no more.
USUAL_RANK = 4
_NARROWER = {"int64": "int32", "uint64": "int32", "float64": "float32", "float16": "float32"}
_OPTIONS: dict[str, Callable[[], Any]] = {
    "ADD": lambda: schema.AddOptionsT(potScaleInt16=False),
    "SUB": lambda: schema.SubOptionsT(potScaleInt16=False),
    "MUL": schema.MulOptionsT,
    "DIV": schema.DivOptionsT,
}


def device_type(dtype: Any) -> str:
    """The type in which a chip holds such values."""
    name = np.dtype(dtype).name
    return _NARROWER.get(name, name)


def on_device(values: Array | float, dtype: str | None = None) -> Array:
    array = np.asarray(values)
    dtype = dtype or device_type(array.dtype)
    if array.dtype.kind in "iu" and dtype == "int32":
        array = array.clip(
            max(np.iinfo(array.dtype).min, -(2**31)), min(np.iinfo(array.dtype).max, 2**31 - 1)
        )
    return np.asarray(array, dtype)


class DraftBuilder:
    def __init__(self, label: str = "") -> None:
        self.draft = Draft()
        # The name of the tensors that are made next: that of the ONNX node at hand.
        self.label = label
        self._reshaped: dict[tuple[DraftTensor, Shape], DraftTensor] = {}
        self._origins: dict[DraftTensor, DraftTensor] = {}
        self._transposed: dict[tuple[DraftTensor, object], DraftTensor] = {}

    def emit(
        self,
        name: str,
        inputs: Sequence[DraftTensor | None],
        output: DraftTensor,
        options: Any = None,
    ) -> DraftTensor:
        check_shape(output.shape)
        if output.size == 0:
            raise ValueError(f"its result is empty, of shape {list(output.shape)}")
        output.name = self.label
        options = options or (_OPTIONS[name]() if name in _OPTIONS else None)
        self.draft.operators.append(DraftOperator(name, list(inputs), [output], options))
        return output

    def view(self, term: Term) -> Strided:
        return term if isinstance(term, Strided) else Strided.of(self.constant(term))

    def constant(self, values: Array | float, dtype: str | None = None) -> DraftTensor:
        return DraftTensor.constant(on_device(values, dtype))

    def transpose(self, value: Strided, order: Sequence[int]) -> Strided:
        transposed = value.transposed(order) or Strided.of(self.laid_out(value)).transposed(order)
        assert transposed
        return transposed

    def laid_out(self, term: Term, order: Sequence[int] | None = None) -> DraftTensor:
        """A tensor whose axes are the value's, in `order`."""
        if not isinstance(term, Strided):
            return self.constant(term if order is None else term.transpose(order))
        value = term if order is None else self.transpose(term, order)
        if value.is_contiguous:
            return self.reshaped(value.tensor, value.shape)
        key = (value.tensor, value.walks)
        if key not in self._transposed:
            self._transposed[key] = self._rearranged(value)
        return self.reshaped(self._transposed[key], value.shape)

    def reshaped(self, tensor: DraftTensor, shape: Sequence[int]) -> DraftTensor:
        origin, shape = self._origins.get(tensor, tensor), tuple(shape)
        if origin.shape == shape:
            return origin
        if origin.data is not None:
            return replace(origin, shape=shape, data=origin.data.reshape(shape))
        if (origin, shape) not in self._reshaped:
            self._reshaped[origin, shape] = reshaped = self.copied(origin, shape)
            self._origins[reshaped] = origin
        return self._reshaped[origin, shape]

    def copied(self, tensor: DraftTensor, shape: Shape) -> DraftTensor:
        """Always a tensor of its own, as a graph's output must be."""
        self.draft.operators.append(DraftOperator.reshape(tensor, tensor.alike(shape)))
        return self.draft.operators[-1].output

    def cheapest_order(self, values: Sequence[Strided]) -> list[int]:
        """The order of axes into which the fewest elements must move."""

        def moved(order: list[int]) -> int:
            views = ((value, value.transposed(order)) for value in values)
            return sum(
                value.size
                for value, view in views
                if not (
                    view and (view.is_contiguous or (view.tensor, view.walks) in self._transposed)
                )
            )

        largest_first = sorted(values, key=lambda value: -value.size)
        return min((value.memory_order() for value in largest_first), key=moved)

    def unary(self, name: str, value: Term, options: Any = None, dtype: str = "") -> Strided:
        value = self.view(value)
        output = DraftTensor(value.tensor.shape, dtype or value.dtype)
        return replace(value, tensor=self.emit(name, [value.tensor], output, options))

    def elementwise(self, name: str, *terms: Term | float, dtype: str = "") -> Strided:
        """With NumPy's broadcasting. A plain number takes the type of the other operands."""
        operands = [term for term in terms if isinstance(term, Strided | np.ndarray)]
        common = device_type(operands[-1].dtype)
        given = [t if isinstance(t, Strided | np.ndarray) else on_device(t, common) for t in terms]
        # Where only its order counts, a constant may saturate.
        if name in (*_OPTIONS, "FLOOR_MOD") and common == "int32":
            arrays = (term for term in given if isinstance(term, np.ndarray))
            if any((on_device(each) != each).any() for each in arrays):
                raise NodeError("it has a constant beyond int32")
        if not any(isinstance(term, Strided) for term in given):
            given[0] = self.view(given[0])
        shape = np.broadcast_shapes(*(term.shape for term in given))
        check_shape(shape)
        given = [term.reshape((1,) * (len(shape) - term.ndim) + term.shape) for term in given]
        views = [term for term in given if isinstance(term, Strided)]
        lead, order = views[0], self.cheapest_order(views)
        if all((view.shape, view.walks) == (shape, lead.walks) for view in views):
            tensors = [self._beside(lead, term) for term in given]
            constants = zip(tensors, given, strict=True)
            if not lead.lies_in(order) or all(t.size <= term.size for t, term in constants):
                return replace(lead, tensor=self._broadcast(name, tensors, dtype or common))
        tensors = [self.laid_out(term, order) for term in given]
        return Strided.of(self._broadcast(name, tensors, dtype or common), order)

    def add(self, a: Term | float, b: Term | float) -> Strided:
        return self.elementwise("ADD", a, b)

    def subtract(self, a: Term | float, b: Term | float) -> Strided:
        return self.elementwise("SUB", a, b)

    def multiply(self, a: Term | float, b: Term | float) -> Strided:
        return self.elementwise("MUL", a, b)

    def divide(self, a: Term | float, b: Term | float) -> Strided:
        return self.elementwise("DIV", a, b)

    def cast(self, value: Strided, dtype: str) -> Strided:
        if value.dtype == dtype:
            return value
        if dtype == "bool":
            return self.elementwise("NOT_EQUAL", self.cast(value, "float32"), 0, dtype="bool")
        return self.unary("CAST", value, dtype=dtype)

    def _beside(self, lead: Strided, term: Term) -> DraftTensor:
        if isinstance(term, Strided):
            return self.reshaped(term.tensor, lead.tensor.shape)
        if term.size == 1:
            return self.constant(term.reshape(()))
        stored = lead.as_stored(term)
        for axis in range(stored.ndim):
            if (stored == (first := stored.take([0], axis))).all():
                stored = first
        return self.constant(stored)

    def _broadcast(self, name: str, tensors: list[DraftTensor], dtype: str) -> DraftTensor:
        shape = np.broadcast_shapes(*(tensor.shape for tensor in tensors))
        if len(shape) <= USUAL_RANK:
            return self.emit(name, tensors, DraftTensor(shape, dtype))
        # Neighbouring axes along which the same operands repeat are as good as one.
        shapes = [(1,) * (len(shape) - len(tensor.shape)) + tensor.shape for tensor in tensors]
        long = (axis for axis, extent in enumerate(shape) if extent > 1)
        groups = [list(axes) for _, axes in groupby(long, lambda a: [s[a] > 1 for s in shapes])]
        merged = [tuple(prod(each[axis] for axis in axes) for axes in groups) for each in shapes]
        output = DraftTensor(np.broadcast_shapes(*merged), dtype)
        return self.reshaped(self.emit(name, [*map(self.reshaped, tensors, merged)], output), shape)

    def _rearranged(self, value: Strided) -> DraftTensor:
        order = value.memory_order()
        if value.ndim > USUAL_RANK or not value.lies_in(order):
            value = value.reshape(count for count, _ in value.walks)
            order = value.memory_order()
        source = self.reshaped(value.tensor, [value.shape[axis] for axis in order])
        axes = DraftTensor.integers(np.argsort(order))
        return self.emit("TRANSPOSE", [source, axes], source.alike(value.shape))
