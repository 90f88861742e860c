"""An ONNX value as a view of a tensor's memory, so that reshaping and transposing cost nothing.

ONNX puts channels first and TFLite last. Each operator asks for the order that it needs, and data
moves only where the memory is not in that order already.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from microforge.data.datasets.sample import Array
from microforge.data.draft import DraftTensor, Shape

# A count of elements and the distance between them: one loop of a nest that walks through memory.
Walk = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Strided:
    """The elements that `walks` visit, outermost first, under `shape`. All are visited once."""

    tensor: DraftTensor
    shape: Shape
    walks: tuple[Walk, ...]

    @classmethod
    def of(cls, tensor: DraftTensor, order: Sequence[int] | None = None) -> Self:
        """`order` says which of the value's axes each of the tensor's is."""
        whole = cls(tensor, tensor.shape, _merged([(tensor.size, 1)]))
        transposed = whole if order is None else whole.transposed(np.argsort(order).tolist())
        assert transposed
        return transposed

    @property
    def dtype(self) -> str:
        return self.tensor.dtype

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return self.tensor.size

    @property
    def is_contiguous(self) -> bool:
        return len(self.walks) <= 1

    def reshape(self, shape: Iterable[int]) -> Self:
        reshaped = replace(self, shape=tuple(map(int, shape)))
        if math.prod(reshaped.shape) != self.size:
            raise ValueError(f"{list(self.shape)} cannot become {list(reshaped.shape)}")
        return reshaped

    def transposed(self, order: Sequence[int]) -> Self | None:
        """None if the memory must be rearranged first."""
        if sorted(order) != list(range(self.ndim)):
            raise ValueError(f"{list(order)} is no order of {self.ndim} axes")
        if (axes := self.walks_by_axis()) is None:
            return None
        shape = tuple(self.shape[axis] for axis in order)
        return replace(self, shape=shape, walks=_merged(w for axis in order for w in axes[axis]))

    def lies_in(self, order: Sequence[int]) -> bool:
        transposed = self.transposed(order)
        return transposed is not None and transposed.is_contiguous

    def walks_by_axis(self) -> list[list[Walk]] | None:
        """None where an axis ends in the middle of a walk."""
        pending, axes = list(self.walks), []
        for extent in self.shape:
            own: list[Walk] = []
            while extent > 1:
                count, stride = pending.pop(0)
                if count % extent == 0 and count > extent:
                    pending.insert(0, (count // extent, stride))
                    count, stride = extent, stride * (count // extent)
                elif extent % count:
                    return None
                own.append((count, stride))
                extent //= count
            axes.append(own)
        return axes

    def memory_order(self) -> list[int]:
        """The axes from the outermost in memory to the innermost, as far as they have an order."""
        if (axes := self.walks_by_axis()) is None:
            return list(range(self.ndim))
        long = sorted((a for a in range(self.ndim) if axes[a]), key=lambda a: -axes[a][-1][1])
        short = [axis for axis in range(self.ndim) if not axes[axis]]
        # An axis of one element may stand anywhere. Where the tensor has one saves a RESHAPE.
        stored = self.tensor.shape
        if len(stored) == self.ndim and [n for n in stored if n > 1] == [
            self.shape[a] for a in long
        ]:
            return [(long if extent > 1 else short).pop(0) for extent in stored]
        return short + long

    def as_stored(self, values: Array) -> Array:
        """`values`, which broadcast to this shape, each where its element lies in the tensor."""
        stored = np.empty(self.size, values.dtype)
        stored[offsets(self.walks)] = np.broadcast_to(values, self.shape).ravel()
        return stored.reshape(self.tensor.shape)


def offsets(walks: Sequence[Walk]) -> Array:
    """The place in memory of each element that is visited."""
    places = np.zeros((), np.int64)
    for count, stride in walks:
        places = np.add.outer(places, np.arange(count) * stride)
    return np.ravel(places)


def _merged(walks: Iterable[Walk]) -> tuple[Walk, ...]:
    merged: list[Walk] = []
    for count, stride in walks:
        if merged and merged[-1][1] == count * stride:
            merged[-1] = (merged[-1][0] * count, stride)
        elif count > 1:
            merged.append((count, stride))
    return tuple(merged)
