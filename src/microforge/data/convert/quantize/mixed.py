"""Finds the fewest tensors that need 16 bits."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import TypeVar

from microforge.data.convert.quantize.calibrated import Calibrated
from microforge.data.convert.quantize.roles import only_moves, products
from microforge.data.convert.quantize.widths import spread
from microforge.data.draft import Draft, DraftTensor

T = TypeVar("T")

# Each trial runs the whole data set.
_MOST_REMOVALS = 12
# For each element, by the type that it is converted to.
_CONVERSION_CYCLES = {"int16": 8, "int8": 17}
_WIDE_OUTPUT_CYCLES, _WIDE_PRODUCT_CYCLES = 12, 0.7


def fewest_that_suffice(ranked: Sequence[T], suffices: Callable[[Sequence[T]], bool]) -> list[T]:
    """`ranked` has the most harmful first, and all of them together must suffice."""
    too_few, enough = -1, 0
    while enough < len(ranked) and not suffices(ranked[:enough]):
        too_few, enough = enough, min(max(2 * enough, 1), len(ranked))
    between = range(too_few + 1, enough)
    chosen = list(
        ranked[: between.start + bisect_left(between, True, key=lambda n: suffices(ranked[:n]))]
    )
    # The last is known to be needed. One before it may only have ranked high.
    for candidate in chosen[-2::-1][:_MOST_REMOVALS]:
        if suffices(fewer := [each for each in chosen if each is not candidate]):
            chosen = fewer
    return chosen


def without_costly_conversions(
    calibrated: Calibrated, widened: Sequence[DraftTensor]
) -> list[DraftTensor]:
    """Also widens a neighbour where converting for it would take longer than 16 bits do."""
    chosen = list(widened)
    while True:
        rewriting = calibrated.quantized(8, chosen)
        converted = {op.input() for op in rewriting.draft.operators if op.name == "QUANTIZE"}
        candidates = (
            tensor
            for tensor in calibrated.effects
            if tensor not in chosen
            and any(
                rewriting.stored.get(t) in converted for t in spread(calibrated.draft, [tensor])
            )
        )
        costs = {t: _cycles(calibrated.quantized(8, [*chosen, t]).draft) for t in candidates}
        if not costs or min(costs.values()) >= _cycles(rewriting.draft):
            return chosen
        chosen.append(min(costs, key=costs.__getitem__))


def _cycles(draft: Draft) -> float:
    """Roughly what 16 bits add on a Cortex-M4."""
    total = 0.0
    for operator in (each for each in draft.operators if each.outputs):
        output = operator.output
        if operator.name == "QUANTIZE" and operator.input().quantization:
            total += _CONVERSION_CYCLES.get(output.dtype, 0) * output.size
        elif output.dtype == "int16" and not only_moves(operator):
            total += _WIDE_OUTPUT_CYCLES * output.size + _WIDE_PRODUCT_CYCLES * products(operator)
    return total
