"""Mel front ends as models of their own, and their definition in float64."""

import numpy as np

from microforge.data.convert.draft import Draft, DraftTensor
from microforge.data.convert.draft.writer import write_draft
from microforge.data.front_ends.mel import add_mel_features
from microforge.formats.mel_features import LogMel, Mfcc
from support.exactness import reference_outputs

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
