"""The window, filters and gains of `micro_features`.

The microfrontend computes them in float32, so each step here rounds to float32 as well. No float32
function of the machine's own is called, so the tables are the same everywhere.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.formats.micro_features import FILTER_BITS, MicroFeatures

WINDOW_BITS = 12
# fdlibm's ln(2) in two parts, and its polynomial in s^2 for ln((1 + s) / (1 - s)) / s - 2.
_LN2_HIGH, _LN2_LOW = 0.69313812256, 9.0580006145e-06
_SERIES = np.array(
    [0.1479819864, 0.15313838422, 0.1818357259, 0.22222198546, 2 / 7, 2 / 5, 2 / 3, 0], np.float32
)

Floats = NDArray[np.float32]
Table = NDArray[np.int16]


@dataclass(frozen=True)
class MelBands:
    """Band b lies between the peaks of channels b - 1 and b. The weights are those of each bin."""

    # The first bin of each band, and the one after the last band.
    edges: Table
    falling: Table
    rising: Table


def hann_window(size: int) -> Table:
    angles = np.float32(2 * math.pi) / np.float32(size) * np.arange(0.5, size, dtype=np.float32)
    return _nearest((0.5 - 0.5 * _rounded(math.cos, angles)) * 2**WINDOW_BITS)


def mel_bands(settings: MicroFeatures) -> MelBands:
    bands, limits = settings.channels + 1, np.array([settings.low_hz, settings.high_hz], np.float32)
    low, high = _mels(limits)
    peaks = low + (high - low) / np.float32(bands) * np.arange(bands + 1, dtype=np.float32)
    spacing = np.float32(settings.sample_rate / settings.fft_length)
    first = int(np.float32(1.5) + limits[0] / spacing)
    mels = _mels(np.arange(first, settings.fft_length // 2 + 1, dtype=np.float32) * spacing)
    ends = np.searchsorted(mels, peaks[1:], side="right")
    band = np.repeat(np.arange(bands), np.diff(ends, prepend=0))
    falling = (peaks[band + 1] - mels[: len(band)]) / (peaks[band + 1] - peaks[band])
    weights = (_nearest(edge * 2**FILTER_BITS) for edge in (falling, 1 - falling))
    return MelBands(np.array([first, *(first + ends)], np.int16), *weights)


def pcan_gains(settings: MicroFeatures) -> Table:
    """The gains for a noise of 0 and 1, and then a parabola through three gains of each octave."""
    noise = np.array([0, 1, *(part * 2**bits for bits in range(1, 32) for part in (1, 1.5, 2))])
    levels = noise.astype(np.float32) / 2 ** (settings.smoothing_bits - settings.correction_bits)
    exponent = -float(np.float32(settings.pcan_strength))

    def power(level: float) -> float:
        # Any gain over 1 saturates, and that of no noise at all may be infinite.
        return float(max(level, 2**-64) ** exponent)

    real = _rounded(power, levels + np.float32(settings.pcan_offset)) * 2.0**settings.gain_bits
    gains = _nearest(np.minimum(real, 32767)).astype(int)
    start, middle, end = gains[2:].reshape(-1, 3).T
    slope = 4 * middle - 3 * start - end
    parabolas = np.stack([start, slope, end - start - slope, 0 * start], axis=1)
    return np.array([*gains[:2], *parabolas.flat[:-1]]).astype(np.int16)


def _mels(hertz: Floats) -> Floats:
    return 1127 * _log1p(hertz / np.float32(700))


def _log1p(x: Floats) -> Floats:
    """ln(1 + x) by the method of fdlibm, which newlib has, and glibc up to 2.40.

    Its last bit is not always the nearest, and decides how some of the filters' weights round.
    """
    whole, is_small = 1 + x, x < 0.41422
    exponent = np.frexp(whole / np.float32(math.sqrt(2)))[1] * ~is_small
    fraction = np.where(is_small, x, np.ldexp(whole, -exponent) - 1)
    lost = np.where(whole < 2, x - (whole - 1), 1 - (whole - x)) / whole * ~is_small
    octaves, s = exponent.astype(np.float32), fraction / (2 + fraction)
    half_square, series = 0.5 * fraction * fraction, np.polyval(_SERIES, s * s)
    rest = half_square - (s * (half_square + series) + (octaves * _LN2_LOW + lost))
    return np.asarray(octaves * _LN2_HIGH - (rest - fraction), np.float32)


def _rounded(function: Callable[[float], float], values: NDArray[Any]) -> Floats:
    return np.array([function(value) for value in values.tolist()], np.float32)


def _nearest(values: NDArray[Any]) -> Table:
    return np.asarray(np.floor(values + np.float32(0.5)), np.int16)
