"""Several sums of products side by side, so that each input is loaded once for all of them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, as_expr, call, dtype_of
from microforge.compiler.operators.rescaling import plus

# Given a vector, a group and each lane's start, adds `vector[i] * weights[group, i, lane]` over i.
Dots = Callable[[View, Expr, Sequence[Expr]], list[Expr]]
# Prepares the weights that are the layer's operand at a position, under a name.
Matrix = Callable[[KernelBuilder, int, str], Dots]


def lanes_for(count: int) -> int:
    """As many as divide `count` and stay in the registers of a Cortex-M."""
    return next(lanes for lanes in (4, 3, 2, 1) if count % lanes == 0)


def accumulate(total: Expr, product: Expr) -> Expr:
    dtype = dtype_of(total)
    return plus(total, product) if dtype == "int32" else total + as_expr(product, dtype)


def widened(weight: Expr, dtype: str) -> Expr:
    """The graph holds float16 weights as their bits, in uint16."""
    return call("float32", "mf_from_half", weight) if dtype == "uint16" else weight


def plain_matrix(k: KernelBuilder, position: int, name: str) -> Dots:
    weights = k.input(position, name)

    def dots(vector: View, group: Expr, starts: Sequence[Expr]) -> list[Expr]:
        totals = [k.variable("sum", start) for start in starts]
        for i in k.loop("i", weights.shape[1]):
            value = k.let("value", vector[i])
            for lane, total in enumerate(totals):
                weight = widened(weights[group, i, lane], weights.dtype)
                total.value = accumulate(total.value, value * weight)
        return [total.value for total in totals]

    return dots


def zero_point_terms(weights: NDArray[Any], zero: int) -> NDArray[np.int64]:
    """What an input's zero point adds to each sum of [group, i, lane] weights."""
    return np.asarray(-zero * weights.sum(axis=1, dtype=np.int64))
