"""WAV and FLAC files as people record them, to one channel of int16 at the rate that is wanted."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from microforge.data.datasets.npy import check_sample_size
from microforge.data.datasets.sample import BLOCK, Array, DataError
from microforge.formats.dataset import DatasetSpec

SUFFIXES = {".wav", ".flac"}
FULL_SCALE = 2**15
# A float recording may overshoot a little. More than this is in other units.
_LOUDEST = 4
# libsndfile reads what there is of a WAV file, and only logs that the header promised more.
_PROMISED = re.compile(r"^ *data : (\d+) \(should be (\d+)\)", re.MULTILINE)
# Some recorders count the header too, and one that writes to a pipe promises the most that it can.
_HEADER_BYTES, _OPEN_ENDED_BYTES = 64, 0x7F000000
_UNKNOWN_FRAMES = 2**63 - 1


def read_sound(path: Path, rate: int | None, spec: DatasetSpec) -> tuple[Array, int]:
    """The samples, and their rate. Without a `rate`, it is the file's own."""
    import soundfile

    try:
        with path.open("rb") as stream, soundfile.SoundFile(stream) as file:
            rate = rate or file.samplerate
            _check(file, rate, spec)
            parts = [to_int16(block) for block in _resampled(file, rate, spec.channel)]
    except soundfile.LibsndfileError as error:
        cause = error.error_string.removeprefix("Error : ").rstrip(".")
        raise DataError(f"it cannot be read as sound ({cause}); save it again") from None
    if not sum(map(len, parts)):
        raise DataError("it holds no sound; remove it")
    return np.concatenate(parts), rate


def _check(file: Any, rate: int, spec: DatasetSpec) -> None:
    if file.samplerate != rate and not spec.resample:
        raise DataError(
            f"it is at {file.samplerate} Hz, and {rate} Hz is needed; set `resample: true`"
        )
    if file.channels > 1 and spec.channel not in ("mix", *range(file.channels)):
        raise DataError(
            f"it has {file.channels} channels; set `channel: mix`, or to a number from 0 to "
            f"{file.channels - 1}"
        )
    for promised, held in (map(int, sizes) for sizes in _PROMISED.findall(file.extra_info)):
        if held + _HEADER_BYTES < promised < _OPEN_ENDED_BYTES:
            raise DataError(f"it is cut short, at {held:,} of {promised:,} bytes; copy it again")
    if file.frames == _UNKNOWN_FRAMES:
        raise DataError("it was written to a pipe, and does not give its length; save it again")
    check_sample_size(2 * file.frames * rate // file.samplerate)


def _resampled(file: Any, rate: int, channel: str | int | None) -> Iterator[Array]:
    import soxr

    resampler = soxr.ResampleStream(file.samplerate, rate, 1) if file.samplerate != rate else None
    while len(block := file.read(BLOCK, "float32", always_2d=True)):
        mono = (
            block[:, channel] if isinstance(channel, int) and file.channels > 1 else block.mean(1)
        )
        yield resampler.resample_chunk(mono) if resampler else mono
    if resampler:
        yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def to_int16(samples: Array) -> Array:
    """From int16, or from floats whose full scale is 1."""
    if samples.dtype.kind == "i" and samples.dtype.itemsize == 2:
        return samples.astype(np.int16, copy=False)
    if samples.dtype.kind != "f":
        raise DataError(
            f"its values are {samples.dtype.name}; give int16 samples, or floats from -1 to 1"
        )
    if not (peak := np.abs(samples).max(initial=0)) <= _LOUDEST:
        raise DataError(f"it holds {peak:g}, but sound lies between -1 and 1; scale it")
    steps = np.rint(samples.astype(np.float64) * FULL_SCALE)
    return np.asarray(steps.clip(-FULL_SCALE, FULL_SCALE - 1), np.int16)
