"""Writes the loop that reads one row of packed weights."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, as_expr, call
from microforge.compiler.operators.compact.encoding import GROUP, Encoding
from microforge.compiler.operators.lanes import widened
from microforge.compiler.operators.weighted import per_channel

Elements = Iterator[tuple[Expr, Expr]]


class RowReader:
    def __init__(
        self,
        k: KernelBuilder,
        encoding: Encoding,
        matrix: NDArray[Any],
        scales: NDArray[np.float32] | None = None,
        zeros: NDArray[Any] | None = None,
    ) -> None:
        """With each row's scale and zero point, its codes are read as float32."""
        self._k, self._encoding, self._length = k, encoding, matrix.shape[1]
        self._dtype = matrix.dtype.name
        self.arrays = {name: k.constant(name, own) for name, own in encoding.pack(matrix).items()}
        self._scale = None if scales is None else per_channel(k, "scales", scales)
        self._zero = None if zeros is None else per_channel(k, "zeros", zeros)

    @property
    def skips_zeros(self) -> bool:
        return self._encoding.kind == "blocks"

    def elements(self, row: Expr) -> Elements:
        """Each weight's place in the row, rising, and its value."""
        k = self._k
        scale = k.let("scale", self._scale(row)) if self._scale else None
        zero = k.let("zero", self._zero(row)) if self._zero else 0
        for place, code in self._blocks(row) if self.skips_zeros else self._groups(row):
            if scale is None:
                yield place, widened(code, self._dtype)
            else:
                yield place, as_expr(code - zero, "float32") * scale

    def _groups(self, row: Expr) -> Elements:
        k, encoding, stored = self._k, self._encoding, self.arrays["weights"]
        if tables := self.arrays.get("tables"):
            start = tables.address(row if encoding.kind == "row tables" else 0)
            tables = k.pointer("table", start, tables.dtype, tables.shape[1:])
        # Of the stored array, for each whole group.
        step = encoding.bits or GROUP
        for first, count, group in self._spans():
            own = k.pointer("codes", stored.address(row, group * step), stored.dtype, (step,))
            if encoding.kind == "whole":
                yield from ((first + i, own[i]) for i in range(count))
                continue
            octets = [k.let("octet", own[i]) for i in range(-(-count * encoding.bits // 8))]
            for i, field in enumerate(np.argsort(encoding.field_order(count)).tolist()):
                code = _field(octets, field * encoding.bits, encoding.bits, is_signed=not tables)
                yield first + i, tables[code] if tables else code

    def _spans(self) -> Iterator[tuple[Expr, int, Expr]]:
        """Each group's first element, its length and its number."""
        whole, rest = divmod(self._length, GROUP)
        yield from ((group * GROUP, GROUP, group) for group in self._k.loop("group", whole))
        if rest:
            yield whole * GROUP, rest, whole

    def _blocks(self, row: Expr) -> Elements:
        k, size = self._k, self._encoding.block
        weights, gaps, starts = (self.arrays[name] for name in ("weights", "gaps", "starts"))
        first, end = k.let("first", starts[row]), k.variable("end", 0)
        for kept in k.loop("kept", k.let("blocks", starts[row + 1] - first)):
            place = k.let("place", end.value + gaps[first + kept] * size)
            end.value = place + size
            own = k.pointer("codes", weights.address(first + kept), weights.dtype, (size,))
            yield from ((place + i, own[i]) for i in range(size))


def _field(octets: list[Expr], start: int, bits: int, is_signed: bool) -> Expr:
    index, shift = divmod(start, 8)
    window = octets[index] | octets[index + 1] << 8 if shift + bits > 8 else octets[index]
    if is_signed:
        return call("int32", "mf_wrapping_shift", window, 32 - shift - bits) >> 32 - bits
    return window >> shift & 2**bits - 1
