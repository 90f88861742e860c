"""Cuts a clip into the inferences that a device would make of it."""

from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from microforge.data.datasets import semantics, sound, tensors
from microforge.data.datasets.sample import Array, DataError, Reading, Sample
from microforge.formats.model import ModelSummary
from microforge.formats.surroundings import AudioInput


def audio_input(model: ModelSummary) -> AudioInput | None:
    return model.surroundings.audio if model.surroundings else None


def check_settings(reading: Reading) -> None:
    spec, audio = reading.spec, audio_input(reading.model)
    reading.sample_rate = audio.sample_rate if audio else spec.sample_rate
    if audio and (spec.normalises or spec.uint8_to_int8 or spec.dtype not in (None, "int16")):
        raise DataError(
            "a front end takes plain sound; move `mean` and `std` to `front_end`, and remove "
            "`dtype` and `uint8_to_int8`"
        )
    if audio and spec.sample_rate not in (None, audio.sample_rate):
        raise DataError(
            f"its `sample_rate` is {spec.sample_rate}, and the front end's {audio.sample_rate}; "
            "remove it, and set `resample: true` for files at other rates"
        )
    if spec.resample and not reading.sample_rate:
        raise DataError("`resample` needs the `sample_rate` that the model was trained at; add it")


def from_file(path: Path, reading: Reading) -> Array:
    """The samples for a front end, or else the input of a model that takes raw sound."""
    samples, reading.sample_rate = sound.read_sound(path, reading.sample_rate, reading.spec)
    model, tensor = reading.model, reading.model.inputs[0]
    if audio_input(model):
        return samples
    size = semantics.size(tensor)
    if size not in tensor.shape or not (
        semantics.holds_real_values(tensor) or tensor.dtype == "int16"
    ):
        raise DataError(
            f"it is sound, but the model takes {tensor.dtype}{list(tensor.shape)}; give the model "
            "the `front_end` that makes its features"
        )
    if reading.spec.sample_rate is None:
        reading.note_once(
            f"The model gets the sound itself, at {reading.sample_rate} Hz; set `sample_rate` if "
            "it was trained at another, or `front_end` if it takes features."
        )
    if model.is_stream:
        samples = _fitted(samples, size, None, reading)
        samples = samples[: len(samples) // size * size].reshape(-1, *tensor.shape)
    else:
        samples = _fitted(samples, size, size, reading)
    is_real = semantics.holds_real_values(tensor)
    return samples / np.float32(sound.FULL_SCALE) if is_real else samples


def inferences_of(sample: Sample, reading: Reading) -> Array:
    """A view with the model's input for each, as it is stored."""
    (tensor,), surroundings = reading.model.inputs, reading.model.surroundings
    assert surroundings
    if len(sample.values) != 1:
        raise DataError(
            f"it has {len(sample.values)} arrays, but the model has one input; keep one"
        )
    values, least = sample.values[0], surroundings.least_inferences
    if not (audio := surroundings.audio):
        if len(values := tensors.shaped(values, tensor, sample.may_have_slices)) < least:
            raise DataError(
                f"it has {len(values)} slice(s), and the first decision needs {least}; give longer "
                "clips, or lower `average_over`"
            )
        return values
    if values.size not in values.shape:
        raise DataError(
            f"its shape is {values.shape}, but a front end takes one row of samples; give sound, "
            "or remove `front_end` if these are features"
        )
    window = semantics.size(tensor)
    shortest = window + (least - 1) * audio.step - 2 * audio.margin
    # As in any library, what is too short for a further frame is left over.
    longest = shortest + audio.frame_step - 1 if audio.is_whole_clip else None
    samples = _fitted(sound.to_int16(values.reshape(-1)), shortest, longest, reading)
    windows = sliding_window_view(np.pad(samples, audio.margin), window)[:: audio.step]
    return windows[:, None]


def _fitted(samples: Array, shortest: int, longest: int | None, reading: Reading) -> Array:
    spec, count = reading.spec, len(samples)

    def refusal(need: str, limit: int, advice: str) -> DataError:
        rate = reading.sample_rate or 1
        return DataError(
            f"it lasts {count / rate:.4g} s ({count} samples), but the model {need} "
            f"{limit / rate:.4g} s ({limit}); under `dataset:` add {advice}"
        )

    def at_start(end: str, excess: int) -> int:
        return {"start": excess, "both": excess // 2, "end": 0}[end]

    if count < shortest:
        if not spec.pad:
            raise refusal("needs", shortest, "`pad: end` (or start, or both) to add silence")
        before = at_start(spec.pad, shortest - count)
        return np.pad(samples, (before, shortest - count - before))
    if longest is not None and count > longest:
        if not spec.trim:
            advice = (
                "`trim: end` (or start, or both), or give the model a `decision` to hear it all"
            )
            raise refusal("takes", shortest, advice)
        kept = longest if spec.trim == "end" else shortest
        return samples[at_start(spec.trim, count - kept) :][:kept]
    return samples
