"""`micro_features` equals pymicro-features to the bit, in the reference and when it is compiled."""

import wave

import numpy as np
import pytest
from pydantic import ValidationError
from pymicro_features import MicroFrontend
from support.exactness import assert_exact, reference_outputs
from support.microfrontend import (
    front_end_file,
    hard_sound,
    inferences,
    library_features,
    needs_fdlibm,
)
from support.shared import SHARED, needs_shared

from microforge.formats.micro_features import MicroFeatures

pytestmark = needs_fdlibm


def settings_with(**keys):
    return MicroFeatures(kind="micro_features", **keys)


def python_features(sound):
    front_end, chunks = MicroFrontend(), sound[: sound.size // 160 * 160].reshape(-1, 160)
    rows = [front_end.process_samples(chunk.tobytes()).features for chunk in chunks]
    return np.float32([row for row in rows if row])


def own_features(settings, sound, frames=1):
    inputs = [inferences(settings, frames, sound)]
    (features,) = reference_outputs(front_end_file(settings, frames), inputs, 1)
    return features.reshape(-1, settings.channels)


@pytest.mark.parametrize("frames", [1, 3])
def test_the_defaults_give_the_features_of_pymicro_features(frames):
    sound = hard_sound(320 + 160 * 3000, seed=frames)
    features = own_features(settings_with(), sound, frames)
    np.testing.assert_array_equal(features, python_features(sound))


@needs_shared
def test_speech():
    paths = sorted((SHARED / "datasets" / "wakeword").rglob("*.wav"))
    assert paths
    for path in paths:
        with wave.open(str(path)) as file:
            sound = np.frombuffer(file.readframes(file.getnframes()), np.int16)
        np.testing.assert_array_equal(own_features(settings_with(), sound), python_features(sound))


@pytest.mark.parametrize(
    "keys",
    [
        {"step_ms": 20},
        {"window_ms": 25, "channels": 32, "pcan": False},
        {"sample_rate": 8000, "high_hz": 3800, "low_hz": 0, "channels": 13},
        {"window_ms": 3, "step_ms": 3, "channels": 24},
        {"window_ms": 64, "step_ms": 32, "smoothing_bits": 6, "gain_bits": 18, "scale_shift": 10},
        {"even_smoothing": 1, "odd_smoothing": 0.3, "min_signal_remaining": 1},
        {"pcan_strength": 0.5, "pcan_offset": 0},
        {"log": False},
        {"log": False, "pcan": False},
    ],
    ids=str,
)
def test_other_settings_give_the_features_of_its_library(keys):
    settings, sound = settings_with(**keys), hard_sound(64_000)
    np.testing.assert_array_equal(own_features(settings, sound), library_features(settings, sound))


def check_compiled(settings, frames, tmp_path, *targets):
    sound = hard_sound(settings.framing.span(90))
    expected, inputs = library_features(settings, sound), inferences(settings, frames, sound)
    return assert_exact(front_end_file(settings, frames), tmp_path, targets, [inputs], [expected])


def test_the_m4_computes_them(tmp_path):
    check_compiled(settings_with(), 3, tmp_path, ("mps2_an386", "fast"))


@pytest.mark.full
def test_the_other_cores_compute_them(tmp_path):
    boards = "host", "rpi_pico", "qemu_riscv32", "mps3_an547"
    check_compiled(settings_with(step_ms=20), 2, tmp_path, *((board, "fast") for board in boards))
    check_compiled(settings_with(window_ms=16, log=False), 1, tmp_path, ("host", "plain"))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"window_ms": 2, "step_ms": 1}, "is 32 samples at 16000 Hz; make it from 33 to 16,384"),
        ({"window_ms": 2000}, "is 32,000 samples"),
        ({"step_ms": 40}, "make it at most `window_ms`, which is 30"),
        ({"sample_rate": 8000}, "`high_hz` is 7500; make it less than 4000"),
        ({"low_hz": 7490}, "at least 62.5 Hz higher"),
        ({"smoothing_bits": 2}, "`smoothing_bits` is 2, too few .* at least 3"),
        ({"gain_bits": 14}, "`gain_bits` is 14, too few .* at least 15"),
        ({"scale_shift": 11}, "less than or equal to 10"),
        ({"channels": True}, "expected a number"),
    ],
)
def test_settings_that_cannot_work_are_refused(keys, words):
    with pytest.raises(ValidationError, match=words):
        settings_with(**keys)
