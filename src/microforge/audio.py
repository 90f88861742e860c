"""The very features that a device computes, to train on. docs/audio.md is the manual."""

import os
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray
from pydantic import ValidationError

from microforge.config.errors import ConfigError, explain
from microforge.config.resolve import check_exists
from microforge.config.schema import Options
from microforge.data.datasets.sample import DataError, located
from microforge.data.datasets.sound import read_sound, to_int16
from microforge.data.front_ends.extractor import Extractor
from microforge.data.front_ends.graph import features_draft, open_front_end
from microforge.data.front_ends.host import HostFrontEnd
from microforge.formats.dataset import DatasetSpec
from microforge.formats.front_end_kinds import FrontEnd, front_end_file
from microforge.formats.status import CaseError

__all__ = ["features"]


def features(
    sound: str | os.PathLike[str] | ArrayLike,
    front_end: str | os.PathLike[str] | Mapping[str, Any],
    *,
    frames: int | None = None,
    resample: bool = False,
    channel: Literal["mix"] | int | None = None,
) -> NDArray[np.float32]:
    """A clip's features as `(frames, channels)`, just before they are quantised for the model.

    `sound` is a WAV or FLAC file, or samples at the front end's rate: int16, or floats within 1.
    `front_end` is that key's value in a configuration. With `frames`, the clip's end is cut or
    padded to give that many. Raises ValueError for a wrong argument.
    """
    try:
        settings = Options.model_validate({"front_end": front_end}).front_end
        if settings is None:
            raise ValueError("front_end is None; give a kind, such as 'micro_features'.")
        check_exists("front_end", file := front_end_file(settings))
        stamp = file and (file.resolve(), file.stat().st_mtime_ns)
        if isinstance(sound, str | os.PathLike):
            spec = DatasetSpec(path=Path(sound), resample=resample, channel=channel)
            with located(sound):
                sound, _ = read_sound(Path(sound), settings.sample_rate, spec)
        with located("sound"):
            return _of_samples(np.asarray(sound), settings, frames, stamp)
    except ValidationError as error:
        raise ValueError(str(explain(error))) from None
    except (ConfigError, CaseError) as error:
        raise ValueError(str(error)) from None
    except DataError as error:
        raise ValueError(f"{error}.") from None


def _of_samples(
    samples: NDArray[Any], settings: FrontEnd, frames: int | None, stamp: object
) -> NDArray[np.float32]:
    if samples.size not in samples.shape:
        raise DataError(f"its shape is {samples.shape}; give one clip of one channel")
    framing = _opened(settings, stamp).framing
    samples = to_int16(samples.reshape(-1))
    if frames is not None:
        if not isinstance(frames, int | np.integer) or frames < 1:
            raise ValueError(f"frames is {frames}; give a whole number from 1.")
        # As a data set's `trim: end` and `pad: end` do.
        shortest = framing.span(frames) - 2 * framing.margin
        samples = np.pad(samples, (0, max(shortest - len(samples), 0)))[
            : shortest + framing.step - 1
        ]
    padded = np.pad(samples, framing.margin)
    if len(padded) < framing.window:
        raise DataError(f"it is shorter than one window, {framing.window} samples; pad it")
    frames = (len(padded) - framing.window) // framing.step + 1
    at_once = frames if settings.needs_whole_clip else 1
    windows = sliding_window_view(padded, framing.span(at_once))[:: at_once * framing.step]
    return _compiled(settings, at_once, stamp)(windows).reshape(frames, -1)


@lru_cache(maxsize=16)
def _opened(settings: FrontEnd, _stamp: object) -> Extractor:
    return open_front_end(settings)


@lru_cache(maxsize=16)
def _compiled(settings: FrontEnd, frames: int, stamp: object) -> HostFrontEnd:
    return HostFrontEnd(features_draft(_opened(settings, stamp), frames))
