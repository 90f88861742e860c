"""The arrays in flash. Equal ones are stored once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.emit.c_function import c_type

_VALUES_PER_LINE = {1: 20, 2: 12, 4: 8, 8: 4}


class ConstantPool:
    def __init__(self) -> None:
        self._names: dict[tuple[str, bytes], str] = {}
        self._arrays: dict[str, NDArray[Any]] = {}

    @property
    def size_bytes(self) -> int:
        return sum(array.nbytes for array in self._arrays.values())

    def add(self, name: str, array: NDArray[Any]) -> str:
        """The C name of the array: `name`, unless the pool has one like it."""
        name = self._names.setdefault((array.dtype.name, array.tobytes()), name)
        self._arrays.setdefault(name, array)
        return name

    def definitions(self) -> list[str]:
        return [_definition(name, array.ravel()) for name, array in self._arrays.items()]


def _definition(name: str, array: NDArray[Any]) -> str:
    literals, width = _literals(array), _VALUES_PER_LINE[array.itemsize]
    lines = (",".join(literals[start : start + width]) for start in range(0, array.size, width))
    head = f"static const {c_type(array.dtype.name)} {name}[{array.size}] MF_CONSTANT"
    return f"{head} = {{\n  " + ",\n  ".join(lines) + "\n};"


def _literals(array: NDArray[Any]) -> list[str]:
    if array.dtype == np.float32:
        special = {"inf": "INFINITY", "-inf": "-INFINITY", "nan": "NAN"}
        return [special.get(text, f"{text}f") for text in map(str, array)]
    if array.dtype == np.int64:
        # In C, the lowest value is the negation of a literal that does not fit.
        return [str(value) if value > -(2**63) else "INT64_MIN" for value in array.tolist()]
    if array.dtype == np.uint64:
        return [f"{value}u" for value in array.tolist()]
    return list(map(str, array.tolist()))
