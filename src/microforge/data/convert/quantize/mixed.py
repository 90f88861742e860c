"""Finds the fewest tensors that need 16 bits."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from typing import TypeVar

T = TypeVar("T")

# Each trial runs the whole data set.
_MOST_REMOVALS = 12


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
