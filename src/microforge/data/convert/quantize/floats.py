"""Finds the values that no fixed scale can hold, so that the operators on them stay in float."""

from collections.abc import Iterator, Mapping

from microforge.data.convert.quantize import roles
from microforge.data.convert.quantize.scales import MASKED, Span
from microforge.data.draft import Draft, DraftOperator, DraftTensor

# The operand whose small values matter as much as its large ones.
_DIVISORS = {"DIV": 1, "LOG": 0, "RSQRT": 0, "SQRT": 0}
_SUMS = ("ADD", "MEAN", "SUM", "MAXIMUM", "RESHAPE")


def before_divisions(graph: Draft) -> Iterator[DraftOperator]:
    """The squares and sums that lead to a root, a logarithm or a divisor, such as a variance."""
    delicate: set[DraftTensor] = set()
    for operator in reversed(graph.operators):
        if operator.name in _DIVISORS:
            delicate.add(operator.input(_DIVISORS[operator.name]))
        elif not delicate.isdisjoint(operator.outputs):
            is_square = operator.name == "MUL" and operator.input(0) is operator.input(1)
            if operator.name in _SUMS:
                delicate.update(roles.real_inputs(operator))
            if operator.name in (*_SUMS, "SQUARED_DIFFERENCE") or is_square:
                yield operator


def exact_tensors(graph: Draft, spans: Mapping[DraftTensor, Span]) -> set[DraftTensor]:
    """Token numbers and attention masks, and what they are computed from element by element."""
    exact: set[DraftTensor] = set()
    scores: set[DraftTensor] = set()
    for operator in reversed(graph.operators):
        inputs, outputs = roles.real_inputs(operator), roles.real_outputs(operator)
        is_index = operator.name == "CAST" and operator.output.dtype != "float32"
        if is_index or operator.name in ("EQUAL", "NOT_EQUAL"):
            exact.update(inputs)
        elif operator.name == "SOFTMAX":
            scores.update(inputs)
        # A pool's padding is as low as a mask, but only has to be the lowest.
        elif _passes_values_on(operator) and operator.name != "PADV2":
            for tensor in outputs:
                span = spans.get(tensor, Span())
                if span.is_unbounded or (tensor in scores and span.low < MASKED):
                    exact.add(tensor)
            for kind in exact, scores:
                kind.update(() if kind.isdisjoint(outputs) else inputs)
    return exact


def _passes_values_on(operator: DraftOperator) -> bool:
    is_pool = operator.name in ("MAX_POOL_2D", "REDUCE_MAX", "REDUCE_MIN")
    is_moved = roles.only_moves(operator) and not is_pool
    return is_moved or operator.name in roles.ELEMENTWISE or operator.name in roles.JOINS
