"""From sound to a decision, through the whole route and through the exported C."""

import csv
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from support.shared import ROOT, SHARED, needs_shared
from support.streams import RATE, accumulator, echo, float_dense, run_model, tone, write_clips
from support.workflow import Workspace

from microforge.audio import features
from microforge.report import write_report

CONSUMER = ROOT / "tests/firmware/exports/consumers/stream/main.c"
BANDS = {"kind": "log_mel", "bands": 4, "window_ms": 8, "step_ms": 5, "center": True}
HUM, WHISTLE = tone(300, 0.1), tone(2800, 0.1)


def pushed(finished, samples, *sizes):
    """For each largest size of a piece, the first output and the decision of each inference."""
    library = finished.artifacts / "exports/cmake/tvmgen_default"
    flags = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-ffp-contract=off"]
    sources = [CONSUMER, *library.glob("src/*.c")]
    command = [
        "gcc",
        *flags,
        "-fsanitize=address,undefined",
        "-Iinclude",
        *sources,
        "-lm",
        "-opush",
    ]
    subprocess.run(command, cwd=library, check=True)
    for size in sizes:
        text = subprocess.check_output([library / "push", str(size)], input=samples.tobytes())
        first, second = np.array(text.split(), np.float32).reshape(2, -1, 2)
        assert np.array_equal(first, second)
        yield first


def of_clip(finished, clip):
    outputs = finished.outputs
    rows = slice(*np.cumsum([0, *outputs["slices"]])[clip : clip + 2])
    return np.stack([outputs[f"output_{index}"][rows].ravel() for index in (0, 1)], axis=1)


def table(path):
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def whistle(tmp_path_factory):
    """A float model that fires where the highest band is above the lowest, on the M4."""
    folder = tmp_path_factory.mktemp("whistle")
    clips = {
        "0 other/hum.wav": np.tile(HUM, 3),
        "0 other/twice.wav": np.concatenate([HUM, WHISTLE, HUM, WHISTLE]),
        "1 whistle/last.wav": np.concatenate([HUM, WHISTLE]),
        "1 whistle/too short.wav": np.concatenate([WHISTLE[:160], HUM]),
    }
    (folder / "m.tflite").write_bytes(float_dense([[-1, 0, 0, 1] * 4], [0], (1, 4, 4)))
    return folder, run_model(
        folder,
        "mps2_an386",
        path=folder / "m.tflite",
        dataset=write_clips(folder / "my clips", clips),
        quantize="mixed",
        front_end=BANDS | {"infer_every_ms": 10, "layout": "frames_first"},
        decision={"threshold": 0.9, "average_over": 3},
        shards=3,
    )


def test_the_row_scores_clips_and_covers_the_whole_chain(whistle):
    _, finished = whistle
    row = finished.row
    assert (row.status, row.mismatches, row.samples) == ("ok", 0, 4)
    assert (row.metric, row.score, row.reference_score, row.float_score) == ("top1", 0.5, 0.5, 0.5)
    assert (row.front_end, row.decision, row.miss_rate) == ("log_mel", "0.9 over 3", 0.5)
    assert finished.outputs["slices"].tolist() == [30, 20, 40, 11]
    # The first three inferences of each clip cannot fire.
    assert row.false_accepts_per_hour == pytest.approx(2 / 0.64 * 3600)
    assert "Missed 1 of 2 events. False accepts: 2 in 0.64 s" in " ".join(row.notes)
    assert row.busy_share == pytest.approx(row.latency_ms_mean / 10)
    layers = table(finished.artifacts / "layers.csv")
    dense = next(each["layer"] for each in layers if each["operator"] == "FULLY_CONNECTED")
    before = sum(int(each["instructions"]) for each in layers if int(each["layer"]) < int(dense))
    assert 0.8 * row.instructions < row.front_end_instructions == before < row.instructions
    assert dense in [each["layer"] for each in table(finished.artifacts / "quantization.csv")]
    predictions = table(finished.artifacts / "predictions.csv")
    assert [each["predicted"][0] for each in predictions] == ["0", "1", "1", "0"]


def test_the_report_has_the_curve(whistle, tmp_path):
    _, finished = whistle
    lines = table(finished.artifacts / "thresholds.csv")
    (chosen,) = (line for line in lines if line["configured"] == "true")
    assert [chosen[key] for key in ("threshold", "miss_rate", "false_accepts")] == [
        "0.9",
        "0.5",
        "2",
    ]
    assert [lines[-1][key] for key in ("threshold", "miss_rate", "false_accepts")] == [
        "1",
        "1",
        "0",
    ]
    write_report([finished.artifacts], tmp_path / "report.html")
    assert "The configured threshold, 0.9" in (tmp_path / "report.html").read_text("utf-8")


def test_pieces_of_random_sizes_give_the_same_decisions(whistle):
    folder, finished = whistle
    samples, _ = soundfile.read(folder / "my clips/0 other/twice.wav", dtype="int16")
    wanted = of_clip(finished, 2)
    assert set(wanted[:, 1]) == {0, 1}
    for found in pushed(finished, samples, 1, 50, 700, 100_000):
        assert np.array_equal(found, wanted)


def test_state_is_reset_for_each_clip_and_a_stream_may_skip_samples(tmp_path):
    (tmp_path / "m.tflite").write_bytes(accumulator((1, 1)))
    (tmp_path / "f.tflite").write_bytes(echo((1, 1), "float32"))
    samples = np.array([8, 1, 1, 8, 1, 1, 8, 1, 1, 8], np.int16) * 1024
    finished = run_model(
        tmp_path,
        path=tmp_path / "m.tflite",
        dataset=write_clips(tmp_path / "clips", {"0/a.wav": samples[:7], "1/a.wav": samples}, 1000),
        front_end={"path": tmp_path / "f.tflite", "sample_rate": 1000, "step_ms": 3},
        decision={"threshold": 1.75},
        caller_owns_memory=True,
        overwrite_inputs=True,
    )
    assert (finished.row.status, finished.row.score) == ("ok", 1)
    wanted = [[1.25, 0], [1.5, 0], [1.75, 0], [2, 1]]
    assert of_clip(finished, 1).tolist() == wanted
    assert [each.tolist() for each in pushed(finished, samples, 1, 5)] == [wanted] * 2


def test_a_decision_scores_slices_of_features(tmp_path):
    (tmp_path / "m.tflite").write_bytes(echo((1, 1), "float32"))
    for name, scores in {"0/a": [1, 0, 1, 0], "0/b": [1, 1, 0, 0], "1/a": [0, 1, 1, 0, 0]}.items():
        (tmp_path / "data" / name).parent.mkdir(exist_ok=True, parents=True)
        np.save(tmp_path / "data" / name, np.array(scores, "f4").reshape(-1, 1))
    (tmp_path / "own.py").write_text("def count(clips, labels):\n    return len(clips[1])\n")
    row = run_model(
        tmp_path,
        path=tmp_path / "m.tflite",
        dataset=tmp_path / "data",
        decision={"threshold": 0.5, "average_over": 2, "step_ms": 450},
        metric=f"{tmp_path}/own.py:count",
    ).row
    assert (row.status, row.score, row.miss_rate) == ("ok", 5, 0)
    assert row.false_accepts_per_hour == pytest.approx(3600 / (6 * 0.45))


@pytest.mark.parametrize(
    "front_end",
    [
        {"kind": "micro_features", "mean": 10},
        pytest.param({"kind": "mfcc", "convention": "librosa", "sample_rate": RATE,
                      "fft_length": 256, "bands": 20, "coefficients": 5}, marks=pytest.mark.full),
    ],
)  # fmt: skip
def test_the_python_function_gives_the_devices_features(tmp_path, front_end):
    noise = np.random.default_rng(0).normal(0, 0.02, 3200)
    clips = write_clips(tmp_path / "clips", {"a.wav": np.concatenate([HUM, WHISTLE]) + noise})
    wanted = features(clips / "a.wav", front_end)
    assert np.array_equal(wanted, features(soundfile.read(clips / "a.wav")[0], front_end))
    assert len(np.unique(wanted)) > 30
    (tmp_path / "m.tflite").write_bytes(echo((1, *wanted.shape), "float32"))
    settings = {"path": tmp_path / "m.tflite", "dataset": clips, "front_end": front_end}
    finished = run_model(tmp_path, "mps2_an386", **settings)
    assert (finished.row.status, finished.row.max_abs_error) == ("ok", 0)
    assert np.array_equal(finished.outputs["output_0"].reshape(wanted.shape), wanted)


def test_the_python_function_is_imported_alone():
    subprocess.run([sys.executable, "-c", "from microforge.audio import features"], check=True)


def test_the_python_function_pads_or_cuts_to_a_number_of_frames():
    settings = {"kind": "micro_features", "mean": 10}
    whole = features(np.concatenate([HUM, 0 * HUM]), settings)
    for frames in (3, 15):
        assert np.array_equal(features(HUM, settings, frames=frames), whole[:frames])


def test_the_python_function_names_what_is_wrong(tmp_path):
    for sound, front_end, cause in (
        (HUM, {"kind": "mfc"}, "unknown kind 'mfc'"),
        (
            HUM,
            {"kind": "mfcc", "band": 3},
            "at front_end: unknown key 'band'; did you mean 'bands'",
        ),
        (HUM, tmp_path / "f.tflite", "f.tflite does not exist"),
        (HUM[:100], "micro_features", "shorter than one window, 480 samples"),
        (np.zeros((2, 900)), "micro_features", "give one clip"),
        (tmp_path / "a.wav", "micro_features", "a.wav: No such file"),
    ):
        with pytest.raises(ValueError, match=cause):
            features(sound, front_end)


def test_the_bundled_keyword_spotter_runs_from_wav_files(tmp_path):
    space = Workspace(tmp_path)
    space.configure(samples=2)
    result = space.run("results/kws_from_sound.csv")
    assert result.returncode == 0, result.stdout
    (row,) = space.rows("kws_from_sound")
    assert (row["status"], row["mismatches"], row["samples"]) == ("ok", "0", "2")
    assert row["score"] == "1"


@pytest.mark.full
@needs_shared
def test_micro_speech_gets_every_word_right(tmp_path):
    row = run_model(
        tmp_path,
        "mps2_an386",
        path=SHARED / "corpus/tflm_micro_speech_int8.tflite",
        front_end=str(SHARED / "corpus/tflm_audio_preprocessor_int8.tflite"),
        dataset={"path": SHARED / "datasets/yes_no", "classes": ["silence", "?", "yes", "no"]},
    ).row
    assert (row.status, row.mismatches, row.samples, row.score) == ("ok", 0, 3, 1)


@pytest.mark.full
@needs_shared
def test_okay_nabu_gets_every_clip_right_in_any_pieces(tmp_path):
    finished = run_model(
        tmp_path,
        "mps2_an386",
        path=SHARED / "corpus/esphome_okay_nabu_v2.tflite",
        front_end={"kind": "micro_features", "step_ms": 10},
        decision={"threshold": 0.97, "average_over": 5},
        dataset=SHARED / "datasets/wakeword",
    )
    row = finished.row
    assert (row.status, row.mismatches, row.samples, row.score) == ("ok", 0, 6, 1)
    assert (row.miss_rate, row.false_accepts_per_hour) == (0, 0)
    samples, _ = soundfile.read(SHARED / "datasets/wakeword/1_okay_nabu/1.wav", dtype="int16")
    for found in pushed(finished, samples, 7, 3000):
        assert np.array_equal(found, of_clip(finished, 1))
