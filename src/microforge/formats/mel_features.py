"""The front ends `log_mel` and `mfcc`. docs/mel-features.md is their manual."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from microforge.formats.front_end import Framing, FrontEndSettings, Milliseconds
from microforge.formats.values import Count, Number, refuse_boolean

MAX_FFT_LENGTH = 8192
MAX_BANDS = 256
MAX_STEP = 2**20
# Far enough above the denormal numbers, which Helium takes for zero.
LEAST_LOG_ARGUMENT = 1e-16

# Where tf.signal has no default, the fields have those of MLPerf Tiny's keyword spotter.
_WINDOW_MS, _STEP_MS = 30, 20
_LIBROSA_FFT_LENGTH, _LIBROSA_STEP, _LIBROSA_TOP_DB = 2048, 512, 80
_LIBROSA = {
    "sample_rate": 22_050,
    "center": True,
    "power": 2,
    "bands": 128,
    "low_hz": 0,
    "high_hz": None,
    "mel_scale": "slaney",
    "mel_norm": "slaney",
    "log": "db",
    "log_offset": 0,
    "log_floor": 1e-10,
    "coefficients": 20,
}


def _none_if_off(value: Any) -> Any:
    """YAML reads Python's `None` as text, and `off` as false."""
    return None if value is False or str(value).lower() == "none" else value


_MayBeOff = BeforeValidator(_none_if_off)
_NotNegative = Annotated[Number, Field(ge=0)]
_LogTerm = Annotated[Number, Field(ge=0, le=1e6)]


class MelSettings(FrontEndSettings):
    """The keys of both kinds. The defaults here are those of `convention: tensorflow`."""

    convention: Literal["tensorflow", "librosa"] = "tensorflow"
    normalize: Annotated[Literal["peak", "largest_sample"] | None, _MayBeOff] = None
    window_ms: Milliseconds | None = None
    window_samples: Count | None = None
    step_ms: Milliseconds | None = None
    step_samples: Count | None = None
    center: bool = False
    preemphasis: Annotated[Number, Field(ge=0, le=1)] = 0
    window_function: Literal["hann", "hamming", "rectangular"] = "hann"
    fft_length: Annotated[Count, Field(le=MAX_FFT_LENGTH)] | None = None
    power: Annotated[Literal[1, 2], BeforeValidator(refuse_boolean)] = 1
    bands: Annotated[Count, Field(le=MAX_BANDS)] = 20
    low_hz: _NotNegative = 125
    # None: half the sample rate.
    high_hz: Annotated[_NotNegative | None, _MayBeOff] = 3800
    mel_scale: Literal["htk", "slaney"] = "htk"
    mel_norm: Annotated[Literal["slaney"] | None, _MayBeOff] = None
    log: Literal["ln", "log10", "db"] = "ln"
    log_offset: _LogTerm = 1e-6
    log_floor: _LogTerm = 0
    # As librosa's `ref=np.max`.
    subtract_max: bool = False
    top_db: Annotated[Annotated[Number, Field(gt=0, le=1000)] | None, _MayBeOff] = None

    @model_validator(mode="before")
    @classmethod
    def _follow_convention(cls, given: Any) -> Any:
        if not isinstance(given, dict) or given.get("convention") != "librosa":
            return given
        keys = {key: value for key, value in _LIBROSA.items() if key in cls.model_fields} | given
        return {"top_db": _LIBROSA_TOP_DB if keys["log"] == "db" else None} | keys

    @model_validator(mode="after")
    def _check_frames(self) -> Self:
        for name in "window", "step":
            if getattr(self, f"{name}_ms") and getattr(self, f"{name}_samples"):
                raise ValueError(f"set `{name}_ms` or `{name}_samples`, but not both")
        window, length = self.window_length, self.transform_length
        if not 4 <= window <= MAX_FFT_LENGTH:
            raise ValueError(
                f"the window has {window:,} samples; make it 4 to {MAX_FFT_LENGTH:,} of them"
            )
        if length < window:
            raise ValueError(
                f"the window has {window:,} samples, and `fft_length` is only {length:,}; "
                f"make that {_next_fft_length(window):,} or more"
            )
        if length != _next_fft_length(length):
            raise ValueError(
                f"`fft_length` is {length:,}; make it an even number with no prime factor above 5, "
                f"such as {_next_fft_length(length):,}"
            )
        if self.step_length > MAX_STEP:
            raise ValueError(
                f"the step has {self.step_length:,} samples; make it {MAX_STEP:,} or fewer"
            )
        return self

    @model_validator(mode="after")
    def _check_bands(self) -> Self:
        (low, high), nyquist = self.range_hz, self.sample_rate / 2
        if high > nyquist:
            raise ValueError(
                f"`high_hz` is {high:g}; make it at most half the sample rate, {nyquist:g}"
            )
        if high - low < (least := 2 * self.sample_rate / self.transform_length):
            raise ValueError(
                f"`low_hz` is {low:g} and `high_hz` {high:g}; put `high_hz` at least two of the "
                f"FFT's bins higher, which is {least:g} Hz"
            )
        return self

    @model_validator(mode="after")
    def _check_logarithm(self) -> Self:
        if max(self.log_offset, self.log_floor) < LEAST_LOG_ARGUMENT:
            raise ValueError(
                "silence would have no logarithm; "
                f"make `log_offset` or `log_floor` at least {LEAST_LOG_ARGUMENT:g}"
            )
        if self.top_db and self.log != "db":
            raise ValueError(f"`top_db` needs `log: db`, not `{self.log}`; change or remove one")
        return self

    @property
    def window_length(self) -> int:
        """The samples that the window function spans."""
        if self.window_ms:
            return self.samples_in("window_ms")
        if self.convention == "librosa":
            return self.window_samples or self.transform_length
        return self.window_samples or round(_WINDOW_MS * self.sample_rate / 1000)

    @property
    def step_length(self) -> int:
        if self.step_ms:
            return self.samples_in("step_ms")
        if self.convention == "librosa":
            return self.step_samples or _LIBROSA_STEP
        return self.step_samples or max(round(_STEP_MS * self.sample_rate / 1000), 1)

    @property
    def transform_length(self) -> int:
        if self.convention == "librosa":
            return self.fft_length or _LIBROSA_FFT_LENGTH
        return self.fft_length or 1 << (self.window_length - 1).bit_length()

    @property
    def range_hz(self) -> tuple[float, float]:
        return self.low_hz, self.sample_rate / 2 if self.high_hz is None else self.high_hz

    @property
    def framing(self) -> Framing:
        """librosa puts a shorter window in the middle of `fft_length` samples.

        Moving it changes no magnitude, so a centred frame does without the zeros around it.
        """
        window, step = self.window_length, self.step_length
        if self.center:
            half = -(-window // 2)
            return Framing(window=2 * half, step=step, margin=half)
        is_padded = self.convention == "librosa"
        return Framing(window=self.transform_length if is_padded else window, step=step)

    @property
    def channels(self) -> int:
        return self.bands

    @property
    def lists_frames_first(self) -> bool:
        return self.convention != "librosa"

    @property
    def needs_loudest_band(self) -> bool:
        return self.subtract_max or self.top_db is not None

    @property
    def needs_whole_clip(self) -> bool:
        return self.needs_loudest_band or self.normalize is not None


class LogMel(MelSettings):
    """The logarithm of each mel band."""

    kind: Literal["log_mel"]


class Mfcc(MelSettings):
    """The first coefficients of the cosine transform of the log-mel bands."""

    kind: Literal["mfcc"]
    coefficients: Count = 10
    lifter: Annotated[Number, Field(ge=0, le=1000)] = 0

    @model_validator(mode="after")
    def _check_coefficients(self) -> Self:
        if self.coefficients > self.bands:
            raise ValueError(
                f"`coefficients` is {self.coefficients}; make it at most `bands`, {self.bands}"
            )
        return self

    @property
    def channels(self) -> int:
        return self.coefficients


def _next_fft_length(least: int) -> int:
    """The first that TFLite Micro can transform: one that divides a power of 30."""
    return next(n for n in range(least + least % 2, 2 * least + 2, 2) if 30**16 % n == 0)
