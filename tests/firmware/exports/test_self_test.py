"""The examples' self-test: what it stores, and that it fails when the bits change."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from support.exports import (
    CONSUMERS,
    QEMU,
    call,
    export_handmade,
    real_model,
)
from support.handmade import ACCUMULATE, handmade_build, tensor
from support.streams import run_model

from microforge.firmware.archive import export_archive
from microforge.firmware.exports.self_test import ExpectedOutput, SelfTest, StoredInput
from microforge.formats.archive import ExportOptions
from microforge.formats.build import REPORT_FILE, BuildReport
from microforge.formats.measurement import MEASUREMENT_FILE, Measurement
from microforge.formats.reference import STAND_IN_FILE, StandIn
from microforge.formats.samples import SLICES_FILE
from microforge.formats.surroundings import AudioInput, Surroundings
from microforge.results.self_test import MAX_BYTES, choose_self_test

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Wdouble-promotion", "-Werror"]
FLOATS = {"inputs": [tensor("x", (4,), "float32")], "outputs": [tensor("y", (4,), "float32")]}
COPY = "for (int i = 0; i < 16; i++) out0[i] = in0[i];"


def example(exports, *flags):
    """Its exit status, its values, and its verdict without the time."""
    library = exports / "cmake/tvmgen_default"
    call("gcc", *STRICT, *flags, "-Iinclude", *library.rglob("*.c"), "-lm", cwd=library)
    done = subprocess.run(library / "a.out", capture_output=True, text=True)
    verdict = re.fullmatch(r"self-test: (.*?)(, \d+ us an inference)?\n", done.stderr)[1]
    return done.returncode, done.stdout.split(), verdict


def stored(inputs, outputs, dtype="int8", **tolerance):
    inputs = np.array(inputs, dtype)
    expected = ExpectedOutput(np.array(outputs, dtype), **tolerance)
    return SelfTest((StoredInput(inputs.tobytes(), inputs[0].nbytes),), (expected,), 0, "a test")


@pytest.mark.parametrize("memory", [{}, {"lends": True, "input_offsets": (8,)}])
def test_state_carries_through_it_and_is_reset_after_it(tmp_path, memory):
    self_test = stored([[1, 2, 3, 4], [5, 5, 5, -5]], [[11, 12, 13, 14], [16, 17, 18, 9]])
    exports = export_handmade(tmp_path, self_test=self_test, **ACCUMULATE, **memory)
    found = example(exports, "-fsanitize=address,undefined")
    assert found == (0, ["10"] * 4, "pass, 8 of 8 values exact")


@pytest.mark.parametrize(
    ("last", "absolute", "status", "verdict"),
    [
        (4, 0, 1, "FAIL, 1 of 4 values wrong"),
        (4, 1, 0, "pass, 1 of 4 values only within the tolerance"),
        (7, 1, 1, "FAIL, 1 of 4 values wrong"),
    ],
)
def test_integers(tmp_path, last, absolute, status, verdict):
    self_test = stored([[1, 2, 3, 4]], [[2, 3, 4, last]], absolute=absolute)
    assert example(export_handmade(tmp_path, self_test=self_test)) == (status, ["1"] * 4, verdict)


@pytest.mark.parametrize(
    ("expected", "relative", "verdict"),
    [
        ([-np.nan, np.inf, -0.0, -100], 0, "pass, 4 of 4 values exact"),
        ([np.nan, np.inf, 0, -100.00001], 0, "FAIL, 1 of 4 values wrong"),
        ([np.nan, np.inf, 0, -100.09], 1e-3, "pass, 1 of 4 values only within the tolerance"),
        ([1, -np.inf, np.nan, -100.11], 1e-3, "FAIL, 4 of 4 values wrong"),
    ],
)
def test_floats_in_an_example_built_with_fast_math(tmp_path, expected, relative, verdict):
    self_test = stored([[np.nan, np.inf, 0, -100]], [expected], "float32", relative=relative)
    exports = export_handmade(tmp_path, self_test=self_test, body=COPY, **FLOATS)
    assert example(exports, "-Ofast")[2] == verdict


def test_a_models_error_fails_it(tmp_path):
    self_test = stored([[1, 2, 3, 4]], [[0] * 4])
    exports = export_handmade(tmp_path, self_test=self_test, body="if (in0[0]) return -2;")
    assert example(exports) == (1, ["0"] * 4, "FAIL, the model returned -2")
    left_out = example(exports, "-DTVMGEN_DEFAULT_NO_SELF_TEST")
    assert left_out == (0, ["0"] * 4, "none, because TVMGEN_DEFAULT_NO_SELF_TEST is defined")


def test_it_does_not_pass_without_a_sample(tmp_path):
    assert (
        example(export_handmade(tmp_path))[2]
        == "none, as no outputs are known, or a sample is too large"
    )


def test_a_case_stores_its_sample_and_fused_multiply_adds_fail(tmp_path):
    (tmp_path / "real.tflite").write_bytes(real_model())
    finished = run_model(tmp_path, path=str(tmp_path / "real.tflite"), samples=3)
    exports = finished.artifacts / "exports"
    assert example(exports, "-ffp-contract=off")[::2] == (0, "pass, 5 of 5 values exact")
    holders = [path for path in exports.rglob("*.[ch]") if "stored_input_0" in path.read_text()]
    assert [path.name for path in holders] == ["self_test.h"] * 6

    # As a compiler would that heeds neither the flags nor the sources' own defences.
    library = shutil.copytree(exports / "cmake/tvmgen_default", tmp_path / "fused")
    gcc = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard", "-O2"]
    layers = call(*gcc, "-ffp-contract=off", "-E", "-P", "src/default_lib1.c", cwd=library)
    (library / "layers.c").write_text(re.sub(r"#pragma .*", "", layers))
    call(*gcc, "-ffp-contract=fast", "-S", "layers.c", cwd=library)
    assert "vfma.f32" in (library / "layers.s").read_text()
    call(
        *(*gcc, "-Iinclude", "example/main.c", "src/default_lib0.c", "layers.s"),
        *("--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", CONSUMERS / "start.c"),
        cwd=library,
    )
    done = subprocess.run([*QEMU.split(), "a.out"], cwd=library, capture_output=True, timeout=60)
    assert b"self-test: FAIL" in done.stdout + done.stderr


def choose(
    folder,
    inputs,
    *,
    clips=None,
    summary=None,
    stand_in=None,
    fields=None,
    runner="qemu",
    **outputs,
):
    """`outputs` are those of the `run` and of the `reference`, an inference a row."""
    build = handmade_build(folder / "archive", **(fields or {}))
    report = BuildReport.read(build / REPORT_FILE)
    model = report.model.model_copy(update=summary)
    report.model_copy(update={"model": model}).write(build / REPORT_FILE)
    export_archive(build, build / "model.tar", ExportOptions())
    for name, values in {"dataset": inputs, **outputs}.items():
        (folder / name).mkdir()
        role, first = ("input", model.inputs) if name == "dataset" else ("output", model.outputs)
        if values is not None:
            np.save(folder / name / f"{role}_0.npy", np.array(values, first[0].dtype)[:, None])
    if "run" in outputs:
        times = {f"latency_ms{end}": 1 for end in ("", "_min", "_max", "_mean", "_stddev")}
        measured = {"inferences": 1, "instructions": None, "stack_bytes": 8, **times}
        Measurement(runner=runner, latency_source="timer", **measured).write(
            folder / "run" / MEASUREMENT_FILE
        )
    if clips:
        np.save(folder / "dataset" / SLICES_FILE, clips)
    if stand_in:
        stand_in.write(folder / "reference" / STAND_IN_FILE)
    return choose_self_test({name: folder / name for name in ("archive", "dataset", *outputs)})


def test_the_sample_with_the_most_telling_outputs_is_chosen(tmp_path):
    inputs = np.arange(12).reshape(3, 4)
    outputs = [[127, -128, -128, -128], [90, -100, -120, -128], [-128, 127, -128, -128]]
    chosen = choose(tmp_path, inputs, reference=outputs)
    assert (chosen.sample, chosen.inputs[0].content) == (1, bytes([4, 5, 6, 7]))
    assert chosen.outputs[0].values.tolist() == [outputs[1]]


NEAR, FAR, TRUE = ([[1, 2, 3, last]] for last in (4.001, 5, 4))
CALLS_EXP = {"preamble": "#define GROWTH(x) expf(x)"}


@pytest.mark.parametrize(
    ("outputs", "fields", "expected", "origin", "relative"),
    [
        ({"reference": TRUE, "run": TRUE}, {"preamble": "/* exp(x) */"}, TRUE, "tflite-micro", 0),
        ({"reference": TRUE, "run": TRUE}, CALLS_EXP, TRUE, "tflite-micro", 1e-3),
        ({"reference": TRUE, "run": NEAR}, {}, NEAR, "microforge ran", 0),
        ({"reference": TRUE, "run": FAR}, {}, TRUE, "tflite-micro", 1e-3),
        ({"reference": TRUE}, {}, TRUE, "tflite-micro", 1e-3),
        ({"reference": None, "run": FAR}, {}, FAR, "microforge ran", 0),
    ],
)
def test_what_is_expected_and_how_closely(tmp_path, outputs, fields, expected, origin, relative):
    summary = {"float_arithmetic": True}
    chosen = choose(tmp_path, TRUE, summary=summary, fields=FLOATS | fields, **outputs)
    assert chosen.outputs[0].values.tobytes() == np.array(expected, "float32").tobytes()
    assert (chosen.outputs[0].relative, chosen.origin.endswith(origin)) == (relative, True)


def test_a_users_own_firmware_is_not_believed(tmp_path):
    given = {"summary": {"float_arithmetic": True}, "fields": FLOATS, "runner": "serial"}
    chosen = choose(tmp_path / "a", TRUE, reference=TRUE, run=NEAR, **given)
    assert chosen.outputs[0].values.tolist() == TRUE
    assert choose(tmp_path / "b", TRUE, reference=None, run=NEAR, **given) is None


def test_a_stand_in_for_the_reference_brings_its_tolerance(tmp_path):
    chosen = choose(tmp_path, TRUE, reference=TRUE, stand_in=StandIn(note="", allowances=(3,)))
    assert (chosen.outputs[0].absolute, chosen.origin) == (3, "the reference, litert")


def test_nothing_is_stored_without_outputs_or_past_the_limit(tmp_path):
    assert choose(tmp_path / "unknown", TRUE, reference=None) is None
    large = {"inputs": [tensor("x", (MAX_BYTES,))]}
    assert choose(tmp_path / "large", np.zeros((1, MAX_BYTES)), fields=large, run=TRUE) is None


def test_a_model_with_state_stores_the_start_of_the_data_set(tmp_path):
    inputs, outputs = np.arange(40).reshape(10, 4), np.zeros((10, 4))
    outputs[5] = 1, 2, 3, 4
    chosen = choose(tmp_path, inputs, fields=ACCUMULATE, run=outputs)
    assert (chosen.inputs, chosen.inferences) == ((StoredInput(bytes(range(24)), 4),), 6)


@pytest.mark.parametrize("is_one_signal", [True, False])
def test_a_stream_stores_the_clip_that_fires_and_each_sound_once(tmp_path, is_one_signal):
    audio = AudioInput(sample_rate=16000, step=1, frame_step=1)
    summary = {"surroundings": Surroundings(own_layers=(0, 0), own_outputs=1, audio=audio)}
    windows = np.arange(12)[:, None] + np.arange(4) * (1 if is_one_signal else 2)
    outputs = np.zeros((12, 4))
    outputs[9] = 1
    chosen = choose(
        tmp_path, windows, clips=[5, 7], summary=summary, fields=ACCUMULATE, run=outputs
    )
    whole = StoredInput(windows[5:10].astype("int8").tobytes(), 4)
    assert (chosen.sample, chosen.inferences) == (1, 5)
    assert chosen.inputs == (StoredInput(bytes(range(5, 13)), 1) if is_one_signal else whole,)
