"""The two transforms in MLPerf's recipes, which there come from scikit-image and librosa."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from microforge.data.datasets.mel_filters import mel_filters
from microforge.data.datasets.sample import Array

_FFT = 1024
_HOP = 512
_BANDS = 128


def resize_smoothly(picture: Array, side: int) -> Array:
    """A Gaussian blur against aliasing, then bilinear sampling, with mirrored edges."""
    rows, columns = (_resampling_matrix(size, side) for size in picture.shape[:2])
    resized = (rows @ picture.transpose(2, 0, 1) @ columns.T).transpose(1, 2, 0)
    return np.asarray(np.clip(resized, picture.min(), picture.max()))


def _resampling_matrix(size: int, side: int) -> Array:
    factor = size / side
    sigma = max((factor - 1) / 2, 1e-9)
    radius = int(4 * sigma + 0.5)
    offsets = np.arange(-radius, radius + 1)
    blur = np.exp(-0.5 * (offsets / sigma) ** 2)
    left, fraction = np.divmod((np.arange(side) + 0.5) * factor - 0.5, 1)
    margin = radius + 1
    mirrored = np.pad(np.arange(size), margin, mode="reflect")
    matrix = np.zeros((side, size))
    for step, weight in enumerate((1 - fraction, fraction)):
        taps = mirrored[left.astype(int)[:, None] + step + offsets + margin]
        np.add.at(matrix, (np.arange(side)[:, None], taps), np.outer(weight, blur / blur.sum()))
    return matrix


def log_mel_spectrogram(audio: Array, rate: int) -> Array:
    """Power in decibels, as `(frames, bands)`, from centred Hann windows."""
    frames = sliding_window_view(np.pad(audio, _FFT // 2), _FFT)[::_HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(_FFT + 1)[:-1])) ** 2
    filters = mel_filters(np.fft.rfftfreq(_FFT, 1 / rate), _BANDS, (0, rate / 2))
    return np.asarray(10 * np.log10(power @ filters.T + np.finfo(np.float64).eps))
