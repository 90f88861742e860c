"""float32 arithmetic in a draft, from operators that IEEE 754 defines to the bit."""

import math
from dataclasses import dataclass

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.polynomial import chebyshev

from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft, DraftTensor

Operand = DraftTensor | Array | float

_OPTIONS = {
    "ADD": schema.AddOptionsT,
    "SUB": schema.SubOptionsT,
    "MUL": schema.MulOptionsT,
    "DIV": schema.DivOptionsT,
    "MAXIMUM": schema.MaximumMinimumOptionsT,
}
# Half a step of a float32 near 1, to which the roots are rounded anyway.
_SERIES_ERROR = 2.0**-24


@dataclass(frozen=True)
class FloatMath:
    graph: Draft

    def cast(self, integers: DraftTensor) -> DraftTensor:
        return self.graph.add("CAST", [integers], DraftTensor(integers.shape))

    def binary(self, name: str, left: Operand, right: Operand) -> DraftTensor:
        operands = [
            x if isinstance(x, DraftTensor) else np.array(x, np.float32, ndmin=1)
            for x in (left, right)
        ]
        shape = np.broadcast_shapes(*(operand.shape for operand in operands))
        return self.graph.add(name, operands, DraftTensor(shape), _OPTIONS[name]())

    def columns(self, row: DraftTensor, wanted: range) -> DraftTensor:
        """Of a tensor `[1, n]`."""
        indices = np.array([[0, wanted.start], [1, wanted[-1] + 1], [1, wanted.step]], np.int32)
        output, options = row.alike((1, len(wanted))), schema.StridedSliceOptionsT()
        return self.graph.add("STRIDED_SLICE", [row, *indices], output, options)

    def largest(self, rows: DraftTensor) -> DraftTensor:
        """Of all its elements, as `[1, 1]`."""
        operands = rows, np.array([0, 1], np.int32)
        options = schema.ReducerOptionsT(keepDims=True)
        return self.graph.add("REDUCE_MAX", operands, DraftTensor((1, 1)), options)

    def product(self, rows: DraftTensor, weights: Array) -> DraftTensor:
        """With weights `[units, depth]`. Every kernel adds a sum's products in the same order."""
        output = DraftTensor((rows.shape[0], len(weights)))
        operands = rows, weights.astype(np.float32)
        return self.graph.add("FULLY_CONNECTED", operands, output, schema.FullyConnectedOptionsT())

    def logarithm(self, x: DraftTensor, low: float, high: float, factor: float) -> DraftTensor:
        """`factor * ln(x)` for x from `low` to `high`. LOG's last bit differs between C libraries.

        Each square root halves the logarithm, until the root r is within a factor e of the middle c
        of its range. Then ln(r) = ln(c) + 2 atanh(z), where z = (r - c) / (r + c) is below 0.47.
        """
        middle, reach = math.log(high * low) / 2, max(math.log(high / low) / 2, 0.1)
        while reach > 1:
            x, middle, reach, factor = (
                self.graph.add("SQRT", [x]),
                middle / 2,
                reach / 2,
                2 * factor,
            )
        centre = float(np.float32(math.exp(middle)))
        z = self.binary("DIV", self.binary("SUB", x, centre), self.binary("ADD", x, centre))
        square = self.binary("MUL", z, z)
        *lower, highest = (2 * factor * term for term in _atanh_series(math.tanh(reach / 2)))
        total: Operand = highest
        for term in reversed(lower):
            total = self.binary("ADD", self.binary("MUL", square, total), term)
        return self.binary("ADD", self.binary("MUL", z, total), factor * math.log(centre))


def _atanh_series(bound: float) -> list[float]:
    """The coefficients of z, z^3 and so on, for z up to `bound`. Taylor's would be twice as many.

    In Chebyshev's polynomials, atanh(bound * t) is the sum of 2 q^n / n * T_n(t) over odd n.
    """
    q = bound / (1 + math.sqrt(1 - bound**2))
    terms = [0.0, 2 * q]
    while (term := 2 * q ** (len(terms) + 1) / (len(terms) + 1)) > _SERIES_ERROR:
        terms += [0.0, term]
    return [float(c) / bound**n for n, c in enumerate(chebyshev.cheb2poly(terms)) if n % 2]
