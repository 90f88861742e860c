"""Models that tflite-micro refuses, dies of, or would misread."""

import multiprocessing
import os
import signal
import sys

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import ModelT
from support.dense_model import ROTATE, dense_model
from support.exactness import assert_exact, import_bytes, litert_outputs
from support.layers import LAYERS, Draw
from support.models import ModelWriter, options
from support.shared import SHARED, needs_shared
from support.workflow import Workspace

from microforge.compiler.importer.reader import read_subgraphs
from microforge.data.reference.attempt import InterpreterError, attempt
from microforge.data.reference.interpreters import LiteRt, TfliteMicro
from microforge.data.reference.run import inner_tensors, run_reference
from microforge.formats.reference import StandIn
from microforge.formats.status import CaseError, Status

INPUTS = np.int8([[[9, 0, 3, -1]], [[-128, 127, 5, 6]]])
ROTATED = np.roll(INPUTS, 1, axis=-1).tolist()


def by_offset(content):
    """The same model, with its buffers and custom options behind the flatbuffer."""
    model, start, tail = ModelT.InitFromPackedBuf(content), 1 << 14, b""
    for buffer in model.buffers:
        if buffer.data is not None:
            buffer.offset, buffer.size = start + len(tail), len(buffer.data)
            tail, buffer.data = tail + bytes(buffer.data), None
    for op in model.subgraphs[0].operators:
        if op.customOptions is not None:
            op.largeCustomOptionsOffset = start + len(tail)
            op.largeCustomOptionsSize = len(op.customOptions)
            tail, op.customOptions = tail + bytes(op.customOptions), None
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output()).ljust(start, b"\0") + tail


def six_axes(d):
    x = d.input((2, 1, 2, 3, 2, 2), "int8")
    inputs = [x, d.integers([5, 4, 3, 2, 1, 0])]
    return d.moved("TRANSPOSE", inputs, x, (2, 2, 3, 2, 1, 2), "Transpose")


def referenced(content, inputs, tmp_path):
    folder, model = import_bytes(content, tmp_path)
    np.save(folder / "input_0.npy", inputs[:, None])
    run_reference(folder / "model.tflite", model, folder, folder)
    return folder, model, np.load(folder / "output_0.npy")[:, 0]


def test_litert_checks_weights_that_are_stored_by_offset(tmp_path):
    folder, model, outputs = referenced(by_offset(dense_model(ROTATE)), INPUTS, tmp_path)
    assert (model.reference, "behind the flatbuffer" in model.reference_note) == ("litert", True)
    assert (outputs.tolist(), StandIn.find(folder)) == (ROTATED, None)


def test_tflite_micro_gets_them_repaired_where_litert_would_round_apart(tmp_path):
    d = Draw(0)
    y = LAYERS["FULLY_CONNECTED"](d, "FULLY_CONNECTED", d.input((2, 5), "int8"))
    content = d.writer.finish(LAYERS["TANH"](d, "TANH", y))
    _, model, outputs = referenced(by_offset(content), d.inputs[0], tmp_path)
    assert (model.reference, model.reference_note) == ("tflite-micro", "")
    assert outputs.tolist() == referenced(content, d.inputs[0], tmp_path)[2].tolist()


def test_a_custom_kernel_gets_options_that_are_stored_by_offset():
    w = ModelWriter()
    x = w.input((2,), "float32")
    (graph,) = read_subgraphs(by_offset(w.finish(w.operator("Mine", [x], w.like(x), b"abc"))))
    assert graph.operators[0].options == b"abc"


def test_a_refusal_is_quoted_and_litert_is_the_reference(tmp_path):
    d = Draw(0)
    content = d.writer.finish(six_axes(d))
    _, model, outputs = referenced(content, d.inputs[0], tmp_path)
    assert model.reference == "litert"
    assert "Transpose op only supports 1D-5D input arrays" in model.reference_note
    assert outputs.tolist() == d.inputs[0].transpose(0, 6, 5, 4, 3, 2, 1).tolist()


def test_a_refusal_that_comes_only_with_an_inference_counts_too(tmp_path):
    d = Draw(0)
    inputs = [d.input((3, 9), "int8"), d.integers(1)]
    y = d.add("ARG_MAX", inputs, d.output((3,), "int64"), "ArgMax", outputType=4)
    folder, model = import_bytes(d.writer.finish(y), tmp_path)
    TfliteMicro(folder / "model.tflite", model)
    assert (model.reference, "INT64" in model.reference_note.upper()) == ("litert", True)


def test_what_tflite_micro_runs_has_no_note(tmp_path):
    d = Draw(0)
    x = d.input((1, 1, 2, 1, 3), "int8")
    shape = (2, 2, 2, 2, 3)
    wide = d.moved("BROADCAST_TO", [x, d.writer.constant(np.int64(shape))], x, shape)
    content = d.writer.finish(wide, d.add("CAST", [d.input((4,), "int32")], d.output((4,), "bool")))
    (report,) = assert_exact(content, tmp_path, [("host", "plain")]).values()
    assert (report.model.reference, report.model.reference_note) == ("tflite-micro", "")


def test_an_int64_permutation_is_known_to_be_misread(tmp_path):
    d = Draw(0)
    x = d.input((2, 3, 4), "int8")
    y = d.moved("TRANSPOSE", [x, d.writer.constant(np.int64([2, 0, 1]))], x, (4, 2, 3), "Transpose")
    assert import_bytes(d.writer.finish(y), tmp_path)[1].reference == "litert"


def test_a_model_of_very_many_tensors_is_checked_to_the_bit(tmp_path):
    w = ModelWriter()
    x = w.input((1, 4), "int8", 0.5)
    for _ in range(1100):
        x = w.operator("RELU", [x], w.like(x))
    y = w.operator(
        "SOFTMAX", [x], w.tensor((1, 4), "int8", 1 / 256, -128), options("Softmax", beta=1)
    )
    folder, model, _ = referenced(w.finish(y), INPUTS, tmp_path)
    assert (model.reference, StandIn.find(folder)) == ("tflite-micro", None)
    inner = inner_tensors(folder / "model.tflite", model, folder, (0, 0), range(y.index + 1))
    assert inner[0].tolist() == [[9, 0, 3, -1]]
    assert inner[x.index].tolist() == [[9, 0, 3, 0]]


def refuse(interpreter, value, monkeypatch):
    """Has it abort on an input that holds `value`."""
    infer = interpreter.infer

    def picky(self, inputs):
        if value in inputs[0]:
            os.write(2, f"{interpreter.__name__} dislikes {value}.\n".encode())
            os.abort()
        return infer(self, inputs)

    monkeypatch.setattr(interpreter, "infer", picky)


def test_litert_stands_in_when_tflite_micro_dies_of_a_sample(tmp_path, monkeypatch):
    refuse(TfliteMicro, 127, monkeypatch)
    folder, model, outputs = referenced(dense_model(ROTATE), INPUTS, tmp_path)
    assert outputs.tolist() == ROTATED
    assert 'tflite-micro stops with "TfliteMicro dislikes 127"' in StandIn.find(folder).note
    assert (
        inner_tensors(folder / "model.tflite", model, folder, (1, 0), [2])[2].tolist() == ROTATED[1]
    )


def test_if_both_stop_the_row_has_the_words_of_both(tmp_path, monkeypatch):
    for interpreter in TfliteMicro, LiteRt:
        refuse(interpreter, 127, monkeypatch)
    with pytest.raises(CaseError, match=r"TfliteMicro dislikes 127.*LiteRt dislikes") as raised:
        referenced(dense_model(ROTATE), INPUTS, tmp_path)
    assert raised.value.status is Status.FAILED


def test_a_trial_input_that_neither_takes_decides_nothing(tmp_path, monkeypatch):
    for interpreter in TfliteMicro, LiteRt:
        refuse(interpreter, 1, monkeypatch)
    assert import_bytes(dense_model(ROTATE), tmp_path)[1].reference == "tflite-micro"


def test_a_silent_crash_is_named_and_a_kill_is_no_refusal():
    with pytest.raises(InterpreterError, match="Abort"):
        attempt(os.abort)
    with pytest.raises(CaseError, match="want of memory"):
        attempt(lambda: os.kill(os.getpid(), signal.SIGKILL))


def test_the_trial_works_in_the_worker_of_a_pool(tmp_path):
    d = Draw(0)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        _, model = pool.apply(import_bytes, (d.writer.finish(six_axes(d)), tmp_path))
    assert model.reference == "litert"


def test_without_tflite_micro_a_missing_operator_gives_the_same_graph(tmp_path, monkeypatch):
    w = ModelWriter()
    x = w.input((1, 4), "int8", 0.5)
    y = w.operator("FULLY_CONNECTED", [x, w.constant(np.int8(ROTATE), 0.3)], w.like(x))
    content = w.finish(w.operator("RELU_0_TO_1", [y], w.like(x)))
    asked, _ = import_bytes(content, tmp_path)
    monkeypatch.setitem(sys.modules, "tflite_micro", None)
    folder, model, outputs = referenced(content, INPUTS, tmp_path)
    assert (folder / "graph.json").read_text() == (asked / "graph.json").read_text()
    assert (model.reference, outputs.tolist()) == (
        "litert",
        litert_outputs(content, [INPUTS])[0].tolist(),
    )


@pytest.mark.full
@needs_shared
@pytest.mark.parametrize(
    ("file", "reference", "words"),
    [
        ("cases/converters/weights_by_offset.tflite", "litert", "behind the flatbuffer"),
        ("cases/converters/five_axes_compare.tflite", "tflite-micro", ""),
        ("cases/converters/six_axes_transpose_only_int8.tflite", "litert", "1D-5D"),
        ("datasets/imu/gru.keras", "tflite-micro", "Rare spikes"),
    ],
)
def test_files_from_real_converters_are_ok(tmp_path, file, reference, words):
    door = {"models": {"v1": str(SHARED / file)}}
    if file.endswith(".keras"):
        pytest.importorskip("keras")
        door["dataset"] = str((SHARED / file).with_name("test.npz"))
    space = Workspace(tmp_path)
    space.configure(boards=["host"], benchmarks={"door": door})
    result = space.run()
    (row,) = space.rows("door")
    assert (result.returncode, row["status"], row["reference"]) == (0, "ok", reference), row
    assert words in row["reason"] if words else not row["reason"]
