"""Triangular filters that are evenly spaced on a mel scale.

The functions are `math`'s, since the last bit of NumPy's depends on the processor.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from microforge.data.datasets.sample import Array

# Slaney's mel scale is linear up to 1 kHz, which is 15 mel, and has 27 steps to a factor of 6.4.
_KNEE_HZ = 1000
_KNEE_MEL = 15
_LOG_STEP = math.log(6.4) / 27


class MelScale(NamedTuple):
    to_mel: Callable[[float], float]
    to_hertz: Callable[[float], float]


def _slaney_mel(hertz: float) -> float:
    ratio = hertz / _KNEE_HZ
    return _KNEE_MEL * ratio if ratio < 1 else _KNEE_MEL + math.log(ratio) / _LOG_STEP


def _slaney_hertz(mel: float) -> float:
    ratio = mel / _KNEE_MEL if mel < _KNEE_MEL else math.exp((mel - _KNEE_MEL) * _LOG_STEP)
    return _KNEE_HZ * ratio


MEL_SCALES = {
    "slaney": MelScale(_slaney_mel, _slaney_hertz),
    "htk": MelScale(
        lambda hertz: 1127 * math.log1p(hertz / 700), lambda mel: 700 * math.expm1(mel / 1127)
    ),
}


def mel_filters(
    hertz: Array,
    bands: int,
    range_hz: tuple[float, float],
    scale: MelScale = MEL_SCALES["slaney"],
    *,
    has_equal_areas: bool = True,
    is_straight_in_mel: bool = False,
) -> Array:
    """The weights `(bands, bins)` for bins at `hertz`. The defaults are librosa's."""
    mels = np.linspace(scale.to_mel(range_hz[0]), scale.to_mel(range_hz[1]), bands + 2)
    edges = np.array([range_hz[0], *map(scale.to_hertz, mels[1:-1]), range_hz[1]])
    bins, corners = hertz, edges
    if is_straight_in_mel:
        bins, corners = np.array([*map(scale.to_mel, hertz)]), mels
    low, peak, high = corners[:-2, None], corners[1:-1, None], corners[2:, None]
    triangles = np.maximum(
        np.minimum((bins - low) / (peak - low), (high - bins) / (high - peak)), 0
    )
    widths = edges[2:, None] - edges[:-2, None]
    return np.asarray(triangles * 2 / widths if has_equal_areas else triangles)
