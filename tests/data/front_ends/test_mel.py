"""`log_mel` and `mfcc`: their keys, their definition, and the same bits on every core."""

import numpy as np
import pytest
from pydantic import ValidationError
from support.device import BOARDS, needs_clang, run_build
from support.exactness import build_for, import_bytes, reference_outputs
from support.mel import (
    MLPERF_KWS,
    TOLERANCE,
    defined_features,
    drawn_keys,
    error_in_nepers,
    framed,
    mel_features,
    mel_model,
    mel_settings,
    sounds,
    speech,
)
from support.shared import needs_shared

from microforge.data.draft import Draft, DraftTensor, Quantization
from microforge.data.draft.writer import write_draft
from microforge.data.front_ends.float_math import FloatMath
from microforge.data.front_ends.mel import add_mel_features
from microforge.formats.front_end import Framing

LIBROSA = {"kind": "mfcc", "convention": "librosa"}
# With MLPerf's, this has every operator that a mel front end can have.
ELABORATE = LIBROSA | {
    "fft_length": 400,
    "window_samples": 333,
    "step_samples": 200,
    "bands": 24,
    "normalize": "peak",
    "preemphasis": 0.97,
    "subtract_max": True,
}


def largest_error(s, clips):
    pairs = zip(mel_features(s, clips), clips, strict=True)
    return max(error_in_nepers(s, found, defined_features(s, clip)) for found, clip in pairs)


@pytest.mark.parametrize("convention", ["tensorflow", "librosa"])
@pytest.mark.parametrize("seed", range(12))
def test_features_are_as_defined(seed, convention):
    assert largest_error(mel_settings(**drawn_keys(seed, convention)), sounds(4100)) < TOLERANCE


@needs_shared
@pytest.mark.parametrize("keys", [MLPERF_KWS, LIBROSA | {"sample_rate": 16_000}])
def test_features_of_speech_are_as_defined(keys):
    assert largest_error(mel_settings(**keys), speech()) < TOLERANCE


@pytest.mark.parametrize("normalize", [None, "peak", "largest_sample"])
@pytest.mark.parametrize("samples", [480, 1440])
def test_the_loudest_clips_are_within_the_logarithms_range(samples, normalize):
    """The second clip's largest sample is 1, so normalising by it amplifies by 32,768."""
    clips = np.stack([sounds(samples)[0], np.minimum(sounds(samples)[0], 1)])
    clips[0] = np.where(clips[0] < 0, -32768, 32767)
    s = mel_settings(kind="log_mel", power=2, low_hz=0, log_offset=1e-16, normalize=normalize)
    assert largest_error(s, clips) < TOLERANCE


@pytest.mark.parametrize("normalize", ["peak", "largest_sample"])
def test_the_peak_may_be_any_sample(normalize):
    s = mel_settings(kind="log_mel", window_samples=64, step_samples=37, normalize=normalize)
    clips = sounds(s.framing.span(4))[2] + 999 * np.eye(s.framing.span(4), dtype=np.int16)
    found = mel_features(s, clips)
    gains = found - mel_features(s.model_copy(update={"normalize": None}), clips)
    np.testing.assert_allclose(gains.max(axis=(1, 2)), np.log(32768 / clips.max(axis=1)), atol=0.01)


@pytest.mark.parametrize(("low", "high"), [(1e-16, 1e20), (1e-10, 1e4), (1e-6, 1e3), (1, 1.5)])
def test_the_logarithm_is_close(low, high):
    x = np.geomspace(low, high, 100_000, dtype=np.float32)[None]
    graph = Draft([DraftTensor(x.shape)])
    graph.outputs = [FloatMath(graph).logarithm(graph.inputs[0], low, high, 1)]
    (found,) = reference_outputs(write_draft(graph), [x[None]], 1)
    assert np.abs(found - np.log(x, dtype=np.float64)).max() < 2e-5


def assert_same_bits(keys, board, tmp_path, variant="fast"):
    s = mel_settings(**keys)
    inputs = [framed(s, sounds(1200))]
    # A constant leaves mere rounding errors in most bins.
    inputs[0] = np.concatenate([inputs[0], np.full_like(inputs[0][:1], 1)])
    content = mel_model(s, inputs[0].shape[-1])
    imported, summary = import_bytes(content, tmp_path)
    assert summary.reference == "tflite-micro"
    folder, report = build_for(imported, board if isinstance(board, str) else board.name, variant)
    (found,) = run_build(folder, board, inputs, tmp_path, sanitize=True).outputs
    (wanted,) = reference_outputs(content, inputs, 1)
    np.testing.assert_array_equal(found.view(np.int32), wanted.view(np.int32))
    return report


def test_the_m4_has_the_references_bits_from_tuned_kernels(tmp_path):
    report = assert_same_bits(MLPERF_KWS, "mps2_an386", tmp_path)
    kernels = " ".join(layer.kernel for layer in report.layers)
    assert "fpu fft" in kernels and "float bands" in kernels and "fused 20 steps" in kernels
    # The whole matrix of the filters would take 20,320 bytes.
    assert report.constant_bytes < 10_000


def test_the_host_has_the_references_bits(tmp_path):
    assert_same_bits(ELABORATE, "host", tmp_path)


@pytest.mark.full
@pytest.mark.parametrize(
    ("keys", "board", "toolchain", "variant"),
    [
        (ELABORATE, "mps2_an386", None, "small"),
        (MLPERF_KWS, "host", None, "plain"),
        (MLPERF_KWS, "rpi_pico", None, "fast"),
        (ELABORATE, "qemu_riscv32", None, "fast"),
        (MLPERF_KWS, "mps2_an386", "zig", "fast"),
        (MLPERF_KWS, "rpi_pico", "zig", "fast"),
        pytest.param(MLPERF_KWS, "mps3_an547", None, "fast", marks=needs_clang),
        pytest.param(ELABORATE, "mps3_an547", None, "fast", marks=needs_clang),
    ],
)
def test_every_core_has_the_references_bits(keys, board, toolchain, variant, tmp_path):
    board = BOARDS[board].overridden(toolchain, None).run_by("simulated") if toolchain else board
    assert_same_bits(keys, board, tmp_path, variant)


@pytest.mark.parametrize(("top_db", "kept"), [(None, "int8"), (80, "float32")])
def test_frames_are_finished_at_once_unless_they_await_the_loudest(top_db, kept):
    def finish(graph, features):
        stored = features.stored_as(Quantization("int8", (1.0,)))
        return graph.add("QUANTIZE", [features], stored)

    s = mel_settings(**LIBROSA, top_db=top_db)
    graph = Draft([DraftTensor((1, s.framing.span(3)), "int16")])
    features = add_mel_features(s, graph, graph.inputs[0], finish)
    assert (features.shape, features.dtype) == ((3, 20), "int8")
    assert graph.operators[0].outputs[-1].dtype == kept
    assert s.needs_whole_clip == (top_db is not None)


@pytest.mark.parametrize(
    ("keys", "framing"),
    [
        (MLPERF_KWS, Framing(window=480, step=320)),
        ({"kind": "mfcc", "sample_rate": 22_050}, Framing(window=662, step=441)),
        (LIBROSA, Framing(window=2048, step=512, margin=1024)),
        (LIBROSA | {"window_samples": 401}, Framing(window=402, step=512, margin=201)),
        (LIBROSA | {"window_ms": 20, "center": False}, Framing(window=2048, step=512)),
    ],
)
def test_framing(keys, framing):
    assert mel_settings(**keys).framing == framing


@pytest.mark.parametrize("off", [None, False, "None", "none"])
def test_a_default_of_librosas_can_be_turned_off_and_stays_off(off):
    s = mel_settings(**LIBROSA, top_db=off, mel_norm=off)
    assert (s.top_db, s.mel_norm, s.needs_whole_clip) == (None, None, False)
    assert type(s).model_validate_json(s.model_dump_json()) == s


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"window_ms": 25, "window_samples": 400}, "`window_ms` or `window_samples`, but not both"),
        ({"step_ms": 10, "step_samples": 160}, "`step_ms` or `step_samples`, but not both"),
        ({"window_ms": 25.01}, "make it a whole number"),
        ({"window_ms": 1000}, "16,000 samples; make it 4 to 8,192"),
        ({"window_samples": 2}, "2 samples; make it 4 to 8,192"),
        ({"step_samples": 10**7}, "make it 1,048,576 or fewer"),
        ({"fft_length": 256}, "only 256; make that 480 or more"),
        ({"fft_length": 490}, "no prime factor above 5, such as 500"),
        ({"fft_length": 625}, "such as 640"),
        ({"high_hz": 8001}, "at most half the sample rate, 8000"),
        ({"low_hz": 3790}, "62.5 Hz"),
        ({"log_offset": 0}, "silence would have no logarithm"),
        ({"top_db": 80}, "`top_db` needs `log: db`"),
        ({"coefficients": 21}, "at most `bands`, 20"),
        ({"bands": 257}, "less than or equal to 256"),
        ({"power": True}, "expected a number"),
        ({"n_mels": 40}, "Extra inputs"),
    ],
)
def test_bad_keys_are_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        mel_settings(kind="mfcc", **keys)
