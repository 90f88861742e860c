"""How a matrix of weights lies in flash. Each row can be read without the others.

whole   Each code as it is. float16 is kept as its bits, in uint16.
fields  Signed codes of `bits` bits.
table   Indices of `bits` bits into one table, or into each row's own.
blocks  Only the runs of `block` codes that are not all 0, each after a byte that counts those that
        are left out before it.

Eight fields fill `bits` bytes, the first field lowest. Those of four bits lie otherwise: a byte has
fields i and i + 4, so that two masks turn a word into two words of bytes.
"""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.operation import Attributes
from microforge.compiler.ir.source import FileStorage

GROUP = 8
_BLOCKS = (16, 4, 1)
_LONGEST_GAP = 255


class Encoding(Attributes):
    kind: Literal["whole", "fields", "table", "row tables", "blocks"] = "whole"
    bits: int = 0
    block: int = 0

    def field_order(self, count: int) -> list[int]:
        """The elements of a group of `count`, from the lowest field to the highest."""
        return [0, 4, 1, 5, 2, 6, 3, 7] if (self.bits, count) == (4, GROUP) else list(range(count))

    def pack(self, matrix: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """The arrays for the flash, by name."""
        if self.kind == "whole":
            return {"weights": matrix}
        if self.kind == "blocks":
            return _blocks(matrix, self.block)
        if self.kind == "fields":
            return {"weights": self._fields(matrix.astype(np.uint8))}
        indices, tables = _tabulated(matrix if self.kind == "row tables" else matrix.reshape(1, -1))
        return {"weights": self._fields(indices.reshape(matrix.shape)), "tables": tables}

    def size_bytes(self, matrix: NDArray[Any]) -> int:
        return sum(array.nbytes for array in self.pack(matrix).values())

    def _fields(self, codes: NDArray[np.uint8]) -> NDArray[np.uint8]:
        order = np.arange(codes.shape[1])
        whole = order[: len(order) - len(order) % GROUP].reshape(-1, GROUP)
        whole[:] = whole[:, self.field_order(GROUP)]
        digits = np.unpackbits(codes[:, order, None], axis=2, count=self.bits, bitorder="little")
        return np.packbits(digits.reshape(len(codes), -1), axis=1, bitorder="little")


def smallest_encoding(matrix: NDArray[Any], storage: FileStorage, bits: int | None) -> Encoding:
    """Of those that suit the way in which the file stored it."""
    return min(_encodings(matrix, storage, bits), key=lambda each: each.size_bytes(matrix))


def _encodings(matrix: NDArray[Any], storage: FileStorage, bits: int | None) -> Iterator[Encoding]:
    yield Encoding()
    if bits and -(2 ** (bits - 1)) <= matrix.min() <= matrix.max() < 2 ** (bits - 1):
        yield Encoding(kind="fields", bits=bits)
    if storage == "sparse":
        yield from (Encoding(kind="blocks", block=n) for n in _BLOCKS if matrix.shape[1] % n == 0)
    if storage == "tables":
        for rows in matrix.reshape(1, -1), matrix:
            needed = max(1, (_tabulated(rows)[1].shape[1] - 1).bit_length())
            if needed < 8:
                yield Encoding(kind="row tables" if len(rows) > 1 else "table", bits=needed)


def _tabulated(rows: NDArray[Any]) -> tuple[NDArray[np.uint8], NDArray[Any]]:
    """Each element's rank among its row's distinct bit patterns, and those, by rank."""
    patterns = np.ascontiguousarray(rows).view(f"u{rows.itemsize}")
    order = np.argsort(patterns, axis=1)
    rising = np.take_along_axis(patterns, order, axis=1)
    ranks = np.cumsum(np.diff(rising, axis=1, prepend=rising[:, :1]) != 0, axis=1)
    indices = np.empty(rows.shape, np.uint8)
    tables = np.zeros((len(rows), ranks.max() + 1), patterns.dtype)
    np.put_along_axis(indices, order, ranks, axis=1)
    np.put_along_axis(tables, ranks, rising, axis=1)
    return indices, tables.view(rows.dtype)


def _blocks(matrix: NDArray[Any], block: int) -> dict[str, NDArray[Any]]:
    blocks = matrix.reshape(len(matrix), -1, block)
    is_kept = np.any(blocks != 0, axis=2)
    # These keep each gap within a byte, and the arrays from being empty.
    is_kept[:, _LONGEST_GAP :: _LONGEST_GAP + 1] = is_kept[0, 0] = True
    rows, columns = np.nonzero(is_kept)
    is_first = np.diff(rows, prepend=-1) > 0
    gaps = np.where(is_first, columns, np.diff(columns, prepend=0) - 1)
    starts = np.append(0, np.cumsum(is_kept.sum(axis=1)))
    return {
        "weights": blocks[is_kept],
        "gaps": gaps.astype(np.uint8),
        "starts": starts.astype(np.uint16 if starts[-1] < 2**16 else np.int32),
    }
