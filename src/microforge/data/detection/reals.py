"""Float arithmetic in a draft that gives the same bits on every chip.

C libraries differ in the last bit of `expf`, which is enough to swap two boxes or to drop one. So
only the operations that IEEE 754 rounds exactly are used, and tables.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft, DraftTensor, Shape

# Of x and an exponential function. It takes NumPy's arrays and `Reals` alike.
Curve = Callable[[Any, Callable[[Any], Any]], Any]

# Beyond this, a sigmoid is within float32's step of 0 or 1.
_LARGEST_EXPONENT = 16
_TABLE_STEPS = 16
_POWERS = np.exp(
    np.arange(2 * _LARGEST_EXPONENT * _TABLE_STEPS + 1) / _TABLE_STEPS - _LARGEST_EXPONENT
)
_BINARY: dict[str, tuple[Callable[..., Array], Any]] = {
    "ADD": (np.add, schema.AddOptionsT()),
    "SUB": (np.subtract, schema.SubOptionsT()),
    "MUL": (np.multiply, schema.MulOptionsT()),
    "DIV": (np.divide, schema.DivOptionsT()),
    "MAXIMUM": (np.maximum, None),
    "MINIMUM": (np.minimum, None),
}


def sigmoid(x: Any, exp: Callable[[Any], Any]) -> Any:
    return 1 / (exp(x * -1) + 1)


def tanh(x: Any, exp: Callable[[Any], Any]) -> Any:
    return 2 / (exp(x * -2) + 1) - 1


def exponential(x: Any, exp: Callable[[Any], Any]) -> Any:
    return exp(x)


@dataclass(frozen=True)
class Reals:
    """A float32 tensor. Each operation adds an operator to the graph, unless all is constant."""

    graph: Draft
    tensor: DraftTensor

    @classmethod
    def constant(cls, graph: Draft, values: Any) -> "Reals":
        return cls(graph, DraftTensor.constant(np.array(values, np.float32, order="C", ndmin=1)))

    @classmethod
    def of(cls, graph: Draft, stored: DraftTensor, curve: Curve | None = None) -> "Reals":
        """The `curve` of the real values that a tensor stands for."""
        if curve and stored.quantization and stored.dtype == "int8":
            return cls._tabulated(graph, stored, curve)
        if not stored.is_float:
            name = "DEQUANTIZE" if stored.quantization else "CAST"
            stored = graph.add(name, [stored], DraftTensor(stored.shape))
        return curve(cls(graph, stored), cls._exp) if curve else cls(graph, stored)

    @classmethod
    def joined(cls, parts: Sequence["Reals"], axis: int) -> "Reals":
        graph, tensors = parts[0].graph, [part.tensor for part in parts]
        if not parts[1:]:
            return parts[0]
        if all(tensor.data is not None for tensor in tensors):
            return cls.constant(graph, np.concatenate([t.array for t in tensors], axis))
        shape = list(tensors[0].shape)
        shape[axis] = sum(tensor.shape[axis] for tensor in tensors)
        options = schema.ConcatenationOptionsT(axis=axis)
        return cls(graph, graph.add("CONCATENATION", tensors, DraftTensor(tuple(shape)), options))

    def __add__(self, other: Any) -> "Reals":
        return self._binary("ADD", other)

    def __sub__(self, other: Any) -> "Reals":
        return self._binary("SUB", other)

    def __mul__(self, other: Any) -> "Reals":
        return self._binary("MUL", other)

    def __rtruediv__(self, other: Any) -> "Reals":
        return self.constant(self.graph, other)._binary("DIV", self)

    def clamped(self, low: float, high: float) -> "Reals":
        # In this order of operands, NaN becomes `low`.
        return self._binary("MAXIMUM", low)._binary("MINIMUM", high)

    def floor(self) -> "Reals":
        return Reals(self.graph, self.graph.add("FLOOR", [self.tensor]))

    def reaches(self, other: "Reals") -> "Reals":
        """1 where it is at least as large, and else 0."""
        flags = DraftTensor(self.tensor.shape, "bool")
        self.graph.add("GREATER_EQUAL", [self.tensor, other.tensor], flags)
        return self.of(self.graph, flags)

    def reshaped(self, shape: Shape) -> "Reals":
        if self.tensor.data is not None:
            return self.constant(self.graph, self.tensor.data.reshape(shape))
        return Reals(self.graph, self.graph.reshaped(self.tensor, shape))

    def columns(self, order: Sequence[int]) -> "Reals":
        *others, _ = self.tensor.shape
        operands = [self.tensor, DraftTensor.integers(order)]
        result, options = DraftTensor((*others, len(order))), schema.GatherOptionsT(len(others))
        return Reals(self.graph, self.graph.add("GATHER", operands, result, options))

    def _binary(self, name: str, other: Any) -> "Reals":
        other = other if isinstance(other, Reals) else self.constant(self.graph, other)
        (function, options), first, second = _BINARY[name], self.tensor, other.tensor
        if first.data is not None and second.data is not None:
            return self.constant(self.graph, function(first.data, second.data))
        if name == "MUL" and second.data is not None and np.array_equal(second.data, [1]):
            return self
        result = DraftTensor(np.broadcast_shapes(first.shape, second.shape))
        return Reals(self.graph, self.graph.add(name, [first, second], result, options))

    @classmethod
    def _tabulated(cls, graph: Draft, stored: DraftTensor, curve: Curve) -> "Reals":
        assert stored.quantization
        real = stored.quantization.decode(np.arange(-128, 128)).astype(np.float64)
        table = curve(real, lambda x: np.exp(x.clip(-_LARGEST_EXPONENT, _LARGEST_EXPONENT)))
        signed = graph.add("CAST", [stored], DraftTensor(stored.shape, "int32"))
        places = graph.add("ADD", [signed, DraftTensor.integers([128])], None, _BINARY["ADD"][1])
        return cls._looked_up(graph, table, places)

    @classmethod
    def _looked_up(cls, graph: Draft, table: Array, places: DraftTensor) -> "Reals":
        values = table.astype(np.float32)
        earlier = (t for t in graph.tensors() if t.is_float and np.array_equal(t.data, values))  # type: ignore[arg-type]
        operands = [next(earlier, None) or DraftTensor.constant(values), places]
        result = DraftTensor(places.shape)
        return cls(graph, graph.add("GATHER", operands, result, schema.GatherOptionsT()))

    def _exp(self) -> "Reals":
        """The nearest entry of a table, times 1 + r + r²/2 for the rest, which errs by 5e-6."""
        middle = len(_POWERS) // 2
        steps = (self * _TABLE_STEPS + middle).clamped(0, 2 * middle)
        nearest = (steps + 0.5).floor()
        places = self.graph.add("CAST", [nearest.tensor], DraftTensor(steps.tensor.shape, "int32"))
        rest = steps - nearest
        factor = (rest * (0.5 / _TABLE_STEPS**2) + 1 / _TABLE_STEPS) * rest + 1
        return self._looked_up(self.graph, _POWERS, places) * factor
