"""The options of TFLite's own custom operators, which are a FlexBuffer map of numbers."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from flatbuffers import flexbuffers

from microforge.compiler.operators.node import MalformedError, Node

MAX_OPTIONS = 64
MAX_INTEGER = 2**31 - 1
_LARGEST_FLOAT = float(np.finfo(np.float32).max)


@dataclass(frozen=True)
class FlexOptions:
    # In the file's order. None stands for anything but a number.
    values: Mapping[str, float | None]

    @classmethod
    def of(cls, node: Node, leading: Sequence[str] = ()) -> Self:
        """TFLite Micro finds the `leading` options by their place, so nothing may come between."""
        try:
            options = cls(_read(node.operator.options))
        except (struct.error, LookupError, TypeError, ValueError, OverflowError) as error:
            raise MalformedError("its options are not a FlexBuffer map") from error
        for name in leading:
            options._number(name)
        is_in_order = list(options.values)[: len(leading)] == list(leading)
        node.check(is_in_order, f"its first options should be {', '.join(leading)}")
        return options

    def integer(self, name: str, low: int, high: int, default: int | None = None) -> int:
        value = self._number(name, default)
        if not low <= value <= high or value != int(value):
            raise MalformedError(
                f"its {name} is {value}, and must be a whole number from {low:,} to {high:,}"
            )
        return int(value)

    def flag(self, name: str, default: bool | None = None) -> bool:
        return bool(self._number(name, default))

    def real(self, name: str) -> float:
        """Rounded to float32, as the interpreters hold it."""
        value = self._number(name)
        if not abs(value) <= _LARGEST_FLOAT:
            raise MalformedError(f"its {name} is {value}, and must be a finite float32")
        return float(np.float32(value))

    def _number(self, name: str, default: float | None = None) -> float:
        value = self.values.get(name, default)
        if value is None:
            raise MalformedError(f"its option {name} is missing, or is not a number")
        return value


def _read(content: bytes) -> dict[str, float | None]:
    """Nothing nested is followed, since a few bytes can describe an endless tree."""
    entries = flexbuffers.GetRoot(content).AsMap
    if len(entries) > MAX_OPTIONS:
        raise MalformedError(f"it has more than {MAX_OPTIONS} options")
    keys, values = entries.Keys, {}
    for place in range(len(entries)):
        entry = entries[place]
        if not entry.IsNull:
            values[keys[place].AsKey] = entry.Value if entry.IsNumeric or entry.IsBool else None
    return values
