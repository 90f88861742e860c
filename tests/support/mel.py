"""Mel front ends as models of their own, and their definition in float64."""

import random

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

from microforge.data.draft import Draft, DraftTensor
from microforge.data.draft.writer import write_draft
from microforge.data.front_ends.mel import add_mel_features
from microforge.formats.mel_features import LogMel, Mfcc
from support.exactness import reference_outputs
from support.shared import SHARED

# What docs/mel-features.md states, for `error_in_nepers`.
TOLERANCE = 1e-3
MLPERF_KWS = {
    "kind": "mfcc",
    "bands": 40,
    "low_hz": 20,
    "high_hz": 4000,
    "normalize": "largest_sample",
}


def mel_settings(**keys):
    return (Mfcc if keys["kind"] == "mfcc" else LogMel).model_validate(keys)


def mel_model(settings, samples, finish=lambda _, features: features):
    graph = Draft([DraftTensor((1, samples), "int16")])
    graph.outputs = [add_mel_features(settings, graph, graph.inputs[0], finish)]
    return write_draft(graph)


def framed(settings, clips):
    """With their margins, and without the samples behind the last frame."""
    framing = settings.framing
    padded = np.pad(clips, [(0, 0), (framing.margin, framing.margin)])
    return padded[:, None, : framing.span((padded.shape[1] - framing.window) // framing.step + 1)]


def mel_features(settings, clips):
    """What TFLite Micro makes of each clip."""
    inputs = framed(settings, clips)
    return reference_outputs(mel_model(settings, inputs.shape[-1]), [inputs], 1)[0]


def sounds(samples, seed=0):
    """Loud noise, a voice-like chirp over quiet noise, a whisper, and silence."""
    rng, time = np.random.default_rng(seed), np.arange(samples)
    phase = 0.05 * time * (1 + time / samples)
    voice = sum(np.sin(n * phase) / n for n in range(1, 12)) * 8000 * np.sin(3 * time / samples)
    noise = rng.normal(size=(3, samples))
    clips = [20_000 * noise[0], voice + 30 * noise[1], 2 * noise[2], 0 * time]
    return np.clip(np.rint(clips), -32768, 32767).astype(np.int16)


def speech():
    """A second each of the words yes and no and of a quiet room, at 16 kHz."""
    paths = sorted((SHARED / "datasets" / "yes_no").glob("*/*.wav"))
    return np.stack([soundfile.read(path, 16_000, dtype="int16")[0] for path in paths])


def drawn_keys(seed, convention):
    """Every key that changes the features, for a sample rate of 16 kHz."""
    rng = random.Random(seed)
    length, bands = rng.choice([240, 256, 400, 512, 1024, 2048]), rng.randint(13, 64)
    keys = {
        "kind": rng.choice(["log_mel", "mfcc"]),
        "convention": convention,
        "sample_rate": 16_000,
        "normalize": rng.choice([None, None, "peak", "largest_sample"]),
        "window_samples": rng.choice([length, rng.randint(length // 2, length)]),
        "step_samples": rng.randint(length // 4, length + 50),
        "center": rng.random() < 0.5,
        "preemphasis": rng.choice([0, 0, 0.97]),
        "window_function": rng.choice(["hann", "hann", "hamming", "rectangular"]),
        "fft_length": length,
        "power": rng.choice([1, 2]),
        "bands": bands,
        "low_hz": rng.choice([0, 20, 125, 1200]),
        "high_hz": rng.choice([3800, 7600, 8000]),
    }
    if convention == "librosa":
        keys |= {
            "mel_scale": rng.choice(["slaney", "htk"]),
            "mel_norm": rng.choice(["slaney", None]),
            "top_db": rng.choice([80, 35, None]),
            "subtract_max": rng.random() < 0.3,
        }
    else:
        keys |= {"log": rng.choice(["ln", "ln", "log10"]), "log_offset": rng.choice([1e-6, 1e-2])}
    if keys["kind"] == "mfcc":
        lifter = rng.choice([0, 22]) if convention == "librosa" else 0
        keys |= {"coefficients": rng.randint(1, 13), "lifter": lifter}
    return keys


def normalised(s, clip):
    peaks = {None: 32768, "peak": np.abs(clip.astype(int)).max(), "largest_sample": clip.max()}
    return clip / max(float(peaks[s.normalize]), 1)


def defined_features(s, clip):
    """The textbook's steps, one by one. Frames have all `fft_length` samples, as librosa's do."""
    length, width, is_librosa = s.transform_length, s.window_length, s.convention == "librosa"
    windows = {"hann": np.hanning, "hamming": np.hamming, "rectangular": np.ones}
    taper = windows[s.window_function](width + (is_librosa or width % 2 == 0))[:width]
    if is_librosa or s.center:
        before = (length - width) // 2
        taper = np.pad(taper, (before, length - width - before))
    seen = framed(s, clip[None])[0, 0]
    scale = np.abs(normalised(s, seen)).max() / max(np.abs(seen.astype(int)).max(), 1)
    sound = np.pad(clip * scale, length // 2 * s.center)
    frames = sliding_window_view(sound, len(taper))[:: s.step_length]
    earlier = np.roll(frames, 1, axis=1)
    first = (length - s.framing.window) // 2 * s.center
    earlier[:, first] = frames[:, first]
    spectra = np.abs(np.fft.rfft((frames - s.preemphasis * earlier) * taper, length)) ** s.power
    bands = np.maximum(spectra @ _triangles(s).T + s.log_offset, s.log_floor)
    logs = np.log(bands) if s.log == "ln" else np.log10(bands) * (10 if s.log == "db" else 1)
    logs = np.maximum(logs, logs.max() - (s.top_db or np.inf)) - logs.max() * s.subtract_max
    if s.kind == "log_mel":
        return logs
    # The DCT-II is the spectrum of the mirrored sequence, half a sample later.
    n = np.arange(s.coefficients)
    mirrored = np.fft.fft(np.hstack([logs, logs[:, ::-1]]))[:, n]
    cepstra = (mirrored * np.exp(-0.5j * np.pi * n / s.bands)).real / np.sqrt(2 * s.bands)
    cepstra[:, 0] /= np.sqrt(2) if is_librosa else 1
    return cepstra * (1 + s.lifter / 2 * np.sin(np.pi * (n + 1) / s.lifter) if s.lifter else 1)


def _triangles(s):
    def mel(hz):
        if s.mel_scale == "htk":
            return 2595 * np.log10(1 + hz / 700)
        return np.minimum(hz, 1000) * 3 / 200 + 27 * np.emath.logn(6.4, np.maximum(hz / 1000, 1))

    corners = np.linspace(*mel(np.array(s.range_hz, float)), s.bands + 2)
    grid = np.linspace(0, s.sample_rate / 2, 400_001)
    edges = np.interp(corners, mel(grid), grid)
    bins = np.fft.rfftfreq(s.transform_length, 1 / s.sample_rate)
    at, points = (bins, edges) if s.convention == "librosa" else (mel(bins), corners)
    rows = np.array([np.interp(at, points[i : i + 3], [0, 1, 0]) for i in range(s.bands)])
    return rows * (2 / (edges[2:] - edges[:-2]))[:, None] if s.mel_norm else rows


def error_in_nepers(s, found, wanted):
    """The largest difference as one of natural logarithms, before the lifter's gain."""
    assert found.shape == wanted.shape
    unit = {"ln": 1, "log10": np.log(10), "db": np.log(10) / 10}[s.log]
    return np.abs(found - wanted).max() * unit / (1 + getattr(s, "lifter", 0) / 2)
