"""`log_mel` and `mfcc` beside tf.signal and librosa. `pytest -s` prints the largest errors."""

import numpy as np
import pytest
from support.mel import (
    MLPERF_KWS,
    TOLERANCE,
    drawn_keys,
    error_in_nepers,
    framed,
    mel_features,
    mel_settings,
    normalised,
    sounds,
    speech,
)
from support.shared import needs_shared

pytestmark = pytest.mark.full

SEEDS = range(30)


def tensorflow_features(s, sound):
    tf = pytest.importorskip("tensorflow")
    windows = {"hann": tf.signal.hann_window, "hamming": tf.signal.hamming_window}
    sizes = s.window_length, s.step_length, s.transform_length
    spectra = tf.abs(tf.signal.stft(sound, *sizes, windows.get(s.window_function))) ** s.power
    given = s.model_fields_set
    names = {"bands": "num_mel_bins", "low_hz": "lower_edge_hertz", "high_hz": "upper_edge_hertz"}
    filters = tf.signal.linear_to_mel_weight_matrix(
        num_spectrogram_bins=spectra.shape[-1],
        sample_rate=s.sample_rate,
        **{name: getattr(s, key) for key, name in names.items() if key in given},
    )
    logs = tf.math.log(spectra @ filters + s.log_offset) / (np.log(10) if s.log == "log10" else 1)
    if s.kind == "mfcc":
        logs = tf.signal.mfccs_from_log_mel_spectrograms(logs)[:, : s.coefficients]
    return logs.numpy()


def librosa_features(s, sound):
    librosa = pytest.importorskip("librosa")
    bands = librosa.feature.melspectrogram(
        y=sound,
        sr=s.sample_rate,
        n_fft=s.fft_length,
        hop_length=s.step_samples,
        win_length=s.window_samples,
        window=s.window_function.replace("rectangular", "boxcar"),
        center=s.center,
        power=s.power,
        n_mels=s.bands,
        fmin=s.low_hz,
        fmax=s.high_hz,
        htk=s.mel_scale == "htk",
        norm=s.mel_norm,
    )
    logs = librosa.power_to_db(bands, ref=np.max if s.subtract_max else 1, top_db=s.top_db)
    if s.kind == "mfcc":
        logs = librosa.feature.mfcc(S=logs, n_mfcc=s.coefficients, lifter=s.lifter)
    return logs.T


def largest_error(s, clips, library):
    errors = []
    for clip, found in zip(clips, mel_features(s, clips), strict=True):
        # The peak is that of the samples that lie in a frame.
        covered = framed(s, clip[None]).size - s.framing.margin
        sound = normalised(s, np.where(np.arange(clip.size) < covered, clip, 0))
        errors.append(error_in_nepers(s, found, library(s, np.float32(sound))))
    return max(errors)


@pytest.mark.filterwarnings("ignore:Empty filters")
@pytest.mark.parametrize("is_speech", [False, pytest.param(True, marks=needs_shared)])
@pytest.mark.parametrize("convention", ["tensorflow", "librosa"])
def test_drawn_settings_follow_the_library(convention, is_speech):
    clips = speech() if is_speech else sounds(6000)
    library = librosa_features if convention == "librosa" else tensorflow_features
    # Neither library has our pre-emphasis, and tf.signal centres nothing.
    lacking = {"preemphasis": 0} | ({} if convention == "librosa" else {"center": False})
    drawn = (mel_settings(**drawn_keys(seed, convention) | lacking) for seed in SEEDS)
    errors = [largest_error(s, clips, library) for s in drawn]
    print(f"{convention}, {is_speech=}: median {np.median(errors):.1e}, most {max(errors):.1e}")
    assert max(errors) < TOLERANCE


@pytest.mark.parametrize("keys", [{"kind": "log_mel"}, MLPERF_KWS])
def test_the_defaults_are_tensorflows(keys):
    error = largest_error(mel_settings(**keys), sounds(16_000), tensorflow_features)
    assert error < TOLERANCE


def test_the_defaults_are_librosas():
    librosa = pytest.importorskip("librosa")
    s, clips = mel_settings(kind="mfcc", convention="librosa"), sounds(6000)
    for clip, found in zip(clips, mel_features(s, clips), strict=True):
        wanted = librosa.feature.mfcc(y=np.float32(clip / 32768)).T
        assert error_in_nepers(s, found, wanted) < TOLERANCE
