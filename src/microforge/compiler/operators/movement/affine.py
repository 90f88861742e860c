"""Trace an index back to the counter that it is computed from."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.operators.activation import Clamp, type_range
from microforge.compiler.operators.add import Add
from microforge.compiler.operators.arithmetic.multiply import Multiply
from microforge.compiler.operators.movement.concatenate import Concatenate
from microforge.compiler.operators.movement.rearrange import Rearrange
from microforge.compiler.operators.node import Conversion

# The most layers that are looked through. Each can double the work.
_DEPTH = 10


@dataclass(frozen=True)
class Affine:
    """`factor * value[element] + offset`, but for overflow. Without a value, the offset."""

    offset: int
    value: GraphValue | None = None
    element: int = 0
    factor: int = 0

    def plus(self, number: int) -> Self:
        return replace(self, offset=self.offset + number)

    def times(self, number: int) -> "Affine":
        offset, factor = self.offset * number, self.factor * number
        return replace(self, offset=offset, factor=factor) if factor else Affine(offset)

    def above(self, other: "Affine") -> int | None:
        """By how much it exceeds `other`, if that is constant."""
        is_parallel = replace(self, offset=0) == replace(other, offset=0)
        return self.offset - other.offset if is_parallel else None


def affine(conversion: Conversion, value: GraphValue, element: int, depth: int = _DEPTH) -> Affine:
    """An element of an integer tensor. If nothing more is known, it is once itself."""
    if value.data is not None:
        return Affine(int(value.data.flat[element]))
    itself, layer = Affine(0, value, element, 1), conversion.writers.get(value)
    if layer is None or not depth:
        return itself

    def operand(position: int, at: int) -> Affine:
        return affine(conversion, layer.inputs[position], at, depth - 1)

    match operation := layer.operation:
        case _ if operation.is_view:
            return operand(0, element)
        case Rearrange():
            indices = np.unravel_index(element, operation.shape)
            return operand(0, operation.offset + int(np.dot(indices, operation.strides)))
        case Concatenate(rows=1):
            for position, part in enumerate(layer.inputs):
                if element < part.size:
                    return operand(position, element)
                element -= part.size
        case Add() | Multiply() if operation.clamp in (Clamp(), type_range(value.dtype)):
            if any(source.size not in (1, value.size) for source in layer.inputs):
                return itself
            a, b = (operand(i, element % source.size) for i, source in enumerate(layer.inputs))
            if isinstance(operation, Add) and operation.subtract:
                b = b.times(-1)
            a, b = (a, b) if b.value is None else (b, a)
            if b.value is None:
                return a.plus(b.offset) if isinstance(operation, Add) else a.times(b.offset)
    return itself
