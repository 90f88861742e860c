"""The C library inside pymicro-features, whose Python class fixes every setting, and sounds."""

import ctypes
import platform
from ctypes import POINTER, Structure, byref, c_float, c_int, c_size_t, c_uint16

import micro_features_cpp
import numpy as np
import pytest

from microforge.data.draft import Quantization
from microforge.data.draft.writer import write_draft
from microforge.data.front_ends.graph import features_draft, open_front_end

# The input of ESPHome's models.
WAKE_WORD_INPUT = Quantization("int8", (26 / 255,), -128)
# With another log1pf, or with fused multiply-adds, the library rounds a few weights the other way.
needs_fdlibm = pytest.mark.skipif(
    platform.machine() != "x86_64" or not "2." < platform.libc_ver()[1] < "2.41",
    reason="pymicro-features has other tables than on x86-64 with glibc up to 2.40",
)


class FrontendConfig(Structure):
    _fields_ = (
        ("window_ms", c_size_t),
        ("step_ms", c_size_t),
        ("channels", c_int),
        ("high_hz", c_float),
        ("low_hz", c_float),
        ("unused", c_int),
        ("smoothing_bits", c_int),
        ("even_smoothing", c_float),
        ("odd_smoothing", c_float),
        ("min_signal_remaining", c_float),
        ("pcan", c_int),
        ("pcan_strength", c_float),
        ("pcan_offset", c_float),
        ("gain_bits", c_int),
        ("log", c_int),
        ("scale_shift", c_int),
    )


class FrontendOutput(Structure):
    _fields_ = (("values", POINTER(c_uint16)), ("size", c_size_t))


def library_features(settings, sound):
    """Of each frame, in the units of pymicro-features."""
    library, config = ctypes.CDLL(micro_features_cpp.__file__), FrontendConfig()
    for key, kind in config._fields_:
        value = getattr(settings, key, 0)
        setattr(config, key, value if kind is c_float else int(value))
    state, rows, taken = ctypes.create_string_buffer(1024), [], c_size_t()
    assert library.FrontendPopulateState(byref(config), state, settings.sample_rate)
    library.FrontendProcessSamples.restype = FrontendOutput
    while sound.size:
        samples = ctypes.c_void_p(sound.ctypes.data), c_size_t(sound.size)
        output = library.FrontendProcessSamples(state, *samples, byref(taken))
        rows += [output.values[: output.size]] if output.size else []
        sound = sound[taken.value :]
    library.FrontendFreeStateContents(state)
    return np.float32(rows) * np.float32(10 / 256)


def hard_sound(size, seed=0):
    """Noise and tones at every level, silence, clipping, and -32768 alone and among others."""
    rng, parts = np.random.default_rng(seed), []
    while sum(map(len, parts)) < size:
        time, level = np.arange(rng.integers(500, 1500)), 2 ** rng.uniform(0, 15)
        noise, tone = rng.uniform(-level, level, time.size), np.sin(time * rng.uniform(0, 3))
        # One click in a window of 480, and at the middle of some.
        clicks, centred = rng.random(time.size) < 0.15, (sum(map(len, parts)) + time) % 480 == 240
        kinds = [
            noise,
            np.where(clicks, -32768, noise),
            tone * level,
            np.where(centred, -32768, 0),
            np.where(centred, -32768, noise * np.exp(time % 480 / -60)),
            rng.choice([-32768, 32767], time.size),
            np.where(time < 400, -32768, 0),
            tone * 50_000,
        ]
        parts.append(kinds[len(parts) % len(kinds)])
    return np.concatenate(parts)[:size].clip(-32768, 32767).astype(np.int16)


def front_end_file(settings, frames, wanted=None):
    return write_draft(features_draft(open_front_end(settings), frames, wanted))


def inferences(settings, frames, sound):
    """The samples of one inference after another."""
    spans = np.lib.stride_tricks.sliding_window_view(sound, settings.framing.span(frames))
    return np.ascontiguousarray(spans[:: frames * settings.framing.step, None])
