"""A typed view of the Relax function `main`, for passes to read and rewrite."""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from microforge.compiler.ir.operation import Operation


@dataclass(frozen=True, eq=False)
class GraphValue:
    """A tensor that is written once. Two values are equal only if they are the same object."""

    shape: tuple[int, ...]
    dtype: str
    data: NDArray[Any] | None = None
    # Its index in the `.tflite` file, if it has one.
    tensor: int | None = None
    # Where a pass dropped channels: those of the file's tensor that remain.
    channels: tuple[int, ...] | None = None

    @classmethod
    def constant(cls, data: NDArray[Any]) -> Self:
        return cls(data.shape, data.dtype.name, data)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def item_bytes(self) -> int:
        return np.dtype(self.dtype).itemsize

    @property
    def size_bytes(self) -> int:
        return self.size * self.item_bytes

    @property
    def array(self) -> NDArray[Any]:
        """The contents of a value that is known to be constant."""
        assert self.data is not None
        return self.data


@dataclass(frozen=True, eq=False)
class Layer:
    """One call. `index` and `operator` say which operator of the `.tflite` file it computes.

    Inside a WHILE or an IF, `index` is that of the main subgraph's operator.
    """

    operation: "Operation"
    inputs: tuple[GraphValue, ...]
    outputs: tuple[GraphValue, ...]
    index: int
    operator: str
    # The most times that it runs in an inference: the trips of the loops around it.
    runs: int = 1

    @property
    def macs(self) -> int:
        return self.operation.macs(self)


@dataclass(frozen=True)
class State:
    """A tensor that outlives a run: `before` holds the last run's `after`, or else `initial`."""

    before: GraphValue
    after: GraphValue
    initial: NDArray[Any]


@dataclass(frozen=True)
class Graph:
    inputs: tuple[GraphValue, ...]
    outputs: tuple[GraphValue, ...]
    states: tuple[State, ...]
    layers: tuple[Layer, ...]

    @property
    def results(self) -> tuple[GraphValue, ...]:
        """The values that must exist when a run ends."""
        return self.outputs + tuple(state.after for state in self.states)

    def readers(self) -> defaultdict[GraphValue, list[Layer]]:
        readers = defaultdict(list)
        for layer in self.layers:
            for value in layer.inputs:
                readers[value].append(layer)
        return readers

    def writers(self) -> dict[GraphValue, Layer]:
        return {value: layer for layer in self.layers for value in layer.outputs}
