"""The `front_end:` value of the configuration. docs/audio.md is its manual."""

from typing import Annotated, Literal, Self

from pydantic import Field, FiniteFloat, model_validator

from microforge.formats.record import Record
from microforge.formats.user_path import UserPath
from microforge.formats.values import Count, Number

MAX_SAMPLE_RATE = 384_000

Milliseconds = Annotated[Number, Field(gt=0, le=60_000)]
Deviation = Annotated[Number, Field(gt=0)]


class Framing(Record):
    """How a front end cuts sound into frames. Lengths are in samples."""

    window: int
    step: int
    # Zeros before and after a clip, which centre each frame on its step.
    margin: int = 0

    def span(self, frames: int) -> int:
        return self.window + (frames - 1) * self.step


class FrontEndSettings(Record):
    """The keys that every kind has."""

    sample_rate: Annotated[Count, Field(le=MAX_SAMPLE_RATE)] = 16_000
    # The model gets (feature - mean) / std, with one number or one for each channel.
    mean: FiniteFloat | tuple[FiniteFloat, ...] | None = None
    std: Deviation | tuple[Deviation, ...] | None = None
    # Of the model's input, where its shape does not tell.
    layout: Literal["frames_first", "channels_first"] | None = None
    # None: each inference gets only new frames.
    infer_every_ms: Milliseconds | None = None

    @model_validator(mode="after")
    def _check_durations(self) -> Self:
        for key, value in self:
            if key.endswith("_ms") and value is not None:
                self.samples_in(key)
        return self

    @property
    def needs_whole_clip(self) -> bool:
        """Whether a frame's features depend on later frames, as they do on a clip's peak."""
        return False

    @property
    def lists_frames_first(self) -> bool:
        """Whether its usual library does, which decides for a model whose input is one row."""
        return True

    def samples_in(self, key: str) -> int:
        """Those of the duration that `key` sets."""
        samples = getattr(self, key) * self.sample_rate / 1000
        if abs(samples - round(samples)) > 0.01 or round(samples) < 1:
            nearest = max(round(samples), 1) * 1000 / self.sample_rate
            raise ValueError(
                f"`{key}` is {samples:g} samples at {self.sample_rate} Hz; make it a whole number "
                f"of them, such as {nearest:.7g}"
            )
        return round(samples)  # type: ignore[no-any-return]


class FileFrontEnd(FrontEndSettings):
    """A `.tflite` file that makes one frame of features from one window of samples."""

    kind: Literal["file"] = "file"
    path: UserPath
    step_ms: Milliseconds | None = None
