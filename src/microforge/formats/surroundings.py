"""What the convert stage put before and after a model's own layers.

It is stored in the `.tflite` file's metadata, so the file is whole without its configuration.
"""

from typing import Annotated, Literal

from pydantic import Field

from microforge.formats.decision import Decision
from microforge.formats.detection import DetectionOutputs
from microforge.formats.record import Record
from microforge.formats.values import Count

METADATA_NAME = b"microforge"

_NotNegative = Annotated[int, Field(ge=0, lt=2**28)]


class AudioInput(Record):
    """The input is a window of int16 samples, which moves on by `step` for each inference."""

    sample_rate: Count
    step: Annotated[Count, Field(lt=2**28)]
    frame_step: Count
    # Zeros before and after a clip.
    margin: _NotNegative = 0
    # The inferences in which some of the model's frames are still zero.
    filling: _NotNegative = 0
    # One inference judges a clip, which must therefore be as long as the window.
    is_whole_clip: bool = False


class Surroundings(Record):
    format_version: Literal[1] = 1
    # The first of the model's own operators, and the first behind them.
    own_layers: tuple[_NotNegative, _NotNegative]
    # They come first.
    own_outputs: Count
    audio: AudioInput | None = None
    # Its class is the last output.
    decision: Decision | None = None
    # The outputs that `detection` added.
    detections: DetectionOutputs | None = None

    @property
    def is_stream(self) -> bool:
        """Then each sample is a clip, which starts from the initial state."""
        return bool(self.audio or self.decision)

    @property
    def step_seconds(self) -> float | None:
        """The time from one inference to the next."""
        if self.audio:
            return self.audio.step / self.audio.sample_rate
        return self.decision.step_ms / 1000 if self.decision and self.decision.step_ms else None

    @property
    def least_inferences(self) -> int:
        """The last of these is the first that can fire."""
        filling = self.audio.filling if self.audio else 0
        return filling + self.decision.average_over if self.decision else 1
