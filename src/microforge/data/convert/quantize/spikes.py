"""Finds the rare values that lie so far from the rest that they would waste a tensor's range."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np

from microforge.data.convert.quantize.scales import Span
from microforge.data.datasets.sample import Array
from microforge.data.draft import DraftTensor

# At each end, this share of an input's values, and of the inferences, may be spikes.
_RARE_VALUES = 0.002
_RARE_INFERENCES = 0.02
# Fewer than this cannot tell what is rare.
_FEWEST = 50
_MOST_VALUES = 2**22


@dataclass(frozen=True)
class Spikes:
    tensor: DraftTensor
    whole: Span
    # Without them.
    usual: Span
    # Of the inferences that have any.
    share: float

    @property
    def wasted_bits(self) -> float:
        return math.log2(self.whole.width / self.usual.width)


def input_spikes(tensor: DraftTensor, inferences: Sequence[Array]) -> Spikes | None:
    step = max(len(inferences) * tensor.size // _MOST_VALUES, 1)
    values = np.concatenate([x.ravel()[n % step :: step] for n, x in enumerate(inferences)])
    if values.size < _FEWEST:
        return None
    share = max(_RARE_VALUES, 2 / values.size)
    bulk = Span.of(np.quantile(values, [share, 1 - share], method="nearest"))
    usual = Span.of(values[(values >= bulk.low - bulk.width) & (values <= bulk.high + bulk.width)])
    spikes = _notable(tensor, list(map(Span.of, inferences)), usual)
    # What nearly every inference has is a feature with a large unit.
    return spikes if spikes and spikes.share <= 0.5 else None


def inner_spikes(spans: Mapping[DraftTensor, Sequence[Span]]) -> list[Spikes]:
    found = []
    for tensor, each in spans.items():
        if len(each) >= _FEWEST:
            fence = 3 * np.quantile(
                [span.width for span in each], 1 - _RARE_INFERENCES, method="lower"
            )
            found.append(_notable(tensor, each, reduce(or_, (s for s in each if s.width <= fence))))
    return list(filter(None, found))


def _notable(tensor: DraftTensor, spans: Sequence[Span], usual: Span) -> Spikes | None:
    whole = reduce(or_, spans)
    share = sum((span | usual).width > 2 * usual.width for span in spans) / len(spans)
    return Spikes(tensor, whole, usual, share) if 0 < 2 * usual.width <= whole.width else None


def remark_on(spikes: Sequence[Spikes], why_kept: str | None) -> str:
    worst = max(spikes, key=lambda each: each.wasted_bits)
    others = f" and {len(spikes) - 1} more" if spikes[1:] else ""
    found = (
        f"Rare spikes in {worst.tensor.name!r}{others} span {worst.whole.low:.3g} to "
        f"{worst.whole.high:.3g}, against {worst.usual.low:.3g} to {worst.usual.high:.3g} otherwise"
    )
    bits = f"{worst.wasted_bits:.1f} bits of the range"
    if why_kept is None:
        return f"{found}; these outliers would waste {bits}, so they are clipped."
    return f"{found}; these outliers waste {bits}, but {why_kept}."
