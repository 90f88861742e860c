"""Comparisons, MAXIMUM and MINIMUM, logic, and SELECT."""

import operator
from collections.abc import Callable

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, as_expr, maximum, minimum, select
from microforge.compiler.operators.add import Scaling
from microforge.compiler.operators.elementwise import (
    Elementwise,
    check_broadcast,
    folded,
    read_binary,
    read_unary,
)
from microforge.compiler.operators.node import VALUE_TYPES, Node

RELATIONS: dict[str, Callable[[Expr, Expr], Expr]] = {
    "EQUAL": operator.eq,
    "NOT_EQUAL": operator.ne,
    "LESS": operator.lt,
    "LESS_EQUAL": operator.le,
    "GREATER": operator.gt,
    "GREATER_EQUAL": operator.ge,
}
_COMPARED = ("int8", "int16", "int32", "int64", "float32", "bool")
# Quantised values are compared as real numbers with this many fraction bits.
_FRACTION_BITS = 8


class Compare(Elementwise):
    is_exact = True

    relation: str
    left: Scaling | None = None
    right: Scaling | None = None

    def compute(self, k: KernelBuilder, a: Expr, b: Expr) -> Expr:
        if self.left and self.right:
            a, b = self.left.apply(a, _FRACTION_BITS), self.right.apply(b, _FRACTION_BITS)
        return RELATIONS[self.relation](a, b)


class Extremum(Elementwise):
    """The larger or smaller stored value, whatever the scales. On booleans, `or` and `and`."""

    is_exact = True

    is_maximum: bool

    def compute(self, k: KernelBuilder, a: Expr, b: Expr) -> Expr:
        # With a NaN on either side, TFLite Micro gives the second operand.
        return maximum(b, a) if self.is_maximum else minimum(b, a)


class Select(Elementwise):
    is_exact = True

    def compute(self, k: KernelBuilder, wanted: Expr, a: Expr, b: Expr) -> Expr:
        return select(as_expr(wanted != 0), a, b)


def convert_comparison(node: Node) -> None:
    left, right, relation = node.input(0), node.input(1), node.operator.name
    dtype = node.common_type([left, right], _COMPARED)
    node.common_type([node.output], ["bool"])
    check_broadcast(node, [left, right])
    if folded(node, RELATIONS[relation]):
        return
    scalings = {}
    if dtype == "int8" or (dtype == "int16" and left.is_quantized):
        node.check_quantized(left, right)
        advice = "scale its inputs down, or convert the model again as float32"
        node.require(
            max(left.scale, right.scale) < 1, "it compares with a scale of 1 or more", advice
        )
        scalings = {"left": Scaling.of(left), "right": Scaling.of(right)}
    node.emit(Compare(relation=relation, **scalings), [left, right])


def convert_not(node: Node) -> None:
    source, _ = read_unary(node, ["bool"])
    if not folded(node, np.logical_not, count=1):
        node.emit(Compare(relation="EQUAL"), [source, np.array(False)])


def convert_select(node: Node) -> None:
    wanted, left, right = operands = [node.input(position) for position in range(3)]
    node.common_type([wanted], ["bool"])
    node.common_type([left, right, node.output], VALUE_TYPES)
    check_broadcast(node, operands)
    if node.operator.name == "SELECT":
        # The first version lines a shorter condition up with the first axis, not the last.
        is_plain = wanted.size == 1 or wanted.shape == node.output.shape
        node.require(is_plain, "it broadcasts its condition", "use tf.where, which is SELECT_V2")
    if not folded(node, np.where, count=3):
        node.emit(Select(), operands)


def convert_extremum(node: Node) -> None:
    is_maximum = node.operator.name in ("MAXIMUM", "LOGICAL_OR")
    is_logic = node.operator.name.startswith("LOGICAL")
    types = ["bool"] if is_logic else ["int8", "int16", "int32", "int64", "float32"]
    left, right, _ = read_binary(node, types)
    if not folded(node, np.maximum if is_maximum else np.minimum):
        node.emit(Extremum(is_maximum=is_maximum), [left, right])
