"""`front_end: {kind: micro_features}`: TensorFlow's fixed-point "microfrontend"."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from microforge.formats.front_end import Framing, FrontEndSettings, Milliseconds
from microforge.formats.values import Count, Number, WholeNumber

# Below an FFT of 64 points, the logarithm's input would have to be shifted right.
MIN_WINDOW, MAX_WINDOW = 33, 16_384
MAX_CHANNELS = 1024
# The fractional bits of the filters' weights, and of the ratio of signal to noise.
FILTER_BITS = RATIO_BITS = 12

Share = Annotated[Number, Field(ge=0, le=1)]


class MicroFeatures(FrontEndSettings):
    """The defaults are those of pymicro-features, on which ESPHome's wake words are trained."""

    kind: Literal["micro_features"]
    step_ms: Milliseconds = 10
    window_ms: Milliseconds = 30
    channels: Annotated[Count, Field(le=MAX_CHANNELS)] = 40
    low_hz: Annotated[Number, Field(ge=0)] = 125
    high_hz: Annotated[Number, Field(gt=0)] = 7500
    # How much of each frame enters the estimate of the noise, in even and in odd channels.
    even_smoothing: Share = 0.025
    odd_smoothing: Share = 0.06
    smoothing_bits: Annotated[WholeNumber, Field(ge=0, le=16)] = 10
    # With 1, no noise is subtracted.
    min_signal_remaining: Share = 0.05
    pcan: bool = True
    pcan_strength: Share = 0.95
    pcan_offset: Annotated[Number, Field(ge=0, le=1e9)] = 80
    gain_bits: Annotated[WholeNumber, Field(ge=RATIO_BITS, le=31)] = 21
    log: bool = True
    # More would not fit an int16.
    scale_shift: Annotated[WholeNumber, Field(ge=0, le=10)] = 6

    @property
    def framing(self) -> Framing:
        return Framing(window=self.samples_in("window_ms"), step=self.samples_in("step_ms"))

    @property
    def fft_length(self) -> int:
        return 1 << (self.framing.window - 1).bit_length()

    @property
    def correction_bits(self) -> int:
        """A channel is this many bits too small: the FFT divides, and the filters multiply."""
        return self.fft_length.bit_length() - 1 - FILTER_BITS // 2

    @model_validator(mode="after")
    def _check_window(self) -> Self:
        window = self.framing.window
        if not MIN_WINDOW <= window <= MAX_WINDOW:
            raise ValueError(
                f"`window_ms` is {window:,} samples at {self.sample_rate} Hz; "
                f"make it from {MIN_WINDOW} to {MAX_WINDOW:,} of them"
            )
        if self.framing.step > window:
            raise ValueError(
                f"`step_ms` is {self.step_ms:g}, which would skip sound; "
                f"make it at most `window_ms`, which is {self.window_ms:g}"
            )
        return self

    @model_validator(mode="after")
    def _check_band(self) -> Self:
        if self.high_hz >= self.sample_rate / 2:
            raise ValueError(
                f"`high_hz` is {self.high_hz:g}; make it less than {self.sample_rate / 2:g}, "
                "which is half of `sample_rate`"
            )
        spacing = self.sample_rate / self.fft_length
        if self.high_hz - self.low_hz < 2 * spacing:
            raise ValueError(
                f"`low_hz` is {self.low_hz:g} and `high_hz` is {self.high_hz:g}; put `high_hz` at "
                f"least {2 * spacing:g} Hz higher than `low_hz`, which is two bins of the spectrum"
            )
        return self

    @model_validator(mode="after")
    def _check_bits(self) -> Self:
        least = {"smoothing_bits": 0, "gain_bits": RATIO_BITS} if self.pcan else {}
        for key, bits in least.items():
            if getattr(self, key) < bits + self.correction_bits:
                raise ValueError(
                    f"`{key}` is {getattr(self, key)}, too few for PCAN with a window of "
                    f"{self.window_ms:g} ms; make it at least {bits + self.correction_bits}"
                )
        return self
