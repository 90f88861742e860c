"""Other publishers' models, and small awkward ones, behave as their indexes say."""

import csv

import numpy as np
import pytest
from support.device import trace_build
from support.exactness import (
    EVERYWHERE,
    QUICK,
    assert_exact,
    build_for,
    fully_written,
    import_bytes,
    random_inputs,
)
from support.shared import SHARED, needs_shared
from tflite_micro.python.tflite_micro import runtime

from microforge.formats.status import CaseError, Status

pytestmark = needs_shared
# Whatever else the quick run leaves to `--full`, it has a real model with each of these.
QUICK_KINDS = ("stateful-lstm", "stateful-resource-variables", "stateful-svdf", "single-layer")


def index(folder):
    path = SHARED / folder / "index.csv"
    rows = csv.DictReader(path.read_text().splitlines()) if path.is_file() else []
    return [{**row, "path": SHARED / folder / row["file"]} for row in rows]


def cases(rows, is_quick=lambda row: True):
    marks = {True: (), False: pytest.mark.full}
    return [pytest.param(row, id=row["path"].stem, marks=marks[is_quick(row)]) for row in rows]


def is_compiled(row):
    return row["runs_in_tflite_micro"] == "yes"


def is_quick(row):
    return int(row["bytes"]) < 70_000 and any(kind in row["kind"] for kind in QUICK_KINDS)


def refusal(row, tmp_path):
    with pytest.raises(CaseError) as caught:
        import_bytes(row["path"].read_bytes(), tmp_path)
    assert caught.value.status == Status.UNSUPPORTED
    return caught.value.reason


CORPUS, CASES = index("corpus"), index("cases")
COMPILED = [row for row in CORPUS if is_compiled(row)]
HYBRID = [row for row in CORPUS if "hybrid" in row["kind"]]


@pytest.mark.full
@pytest.mark.parametrize(
    "row", cases(COMPILED + [row for row in CASES if row["expect"] == "exact"])
)
def test_exact_everywhere(row, tmp_path):
    for report in assert_exact(row["path"].read_bytes(), tmp_path, EVERYWHERE).values():
        assert report.model.reference == "tflite-micro"


@pytest.mark.parametrize(
    ("board", "variant"), [pytest.param(*QUICK[0], marks=pytest.mark.full), QUICK[1]]
)
@pytest.mark.parametrize("row", cases(COMPILED, is_quick))
def test_inner_tensors(row, board, variant, tmp_path):
    """A final softmax saturates on random inputs, and would hide an error before it."""
    content = row["path"].read_bytes()
    imported, summary = import_bytes(content, tmp_path)
    inputs = random_inputs(summary.inputs, samples=5)
    trace = trace_build(build_for(imported, board, variant)[0], board, inputs, tmp_path, 4)
    keep = runtime.InterpreterConfig.kPreserveAllTensors
    content = fully_written(content)
    reference = runtime.Interpreter.from_bytes(content, arena_size=2**26, intrepreter_config=keep)
    for sample in zip(*inputs, strict=True):
        for position, value in enumerate(sample):
            reference.set_input(value, position)
        reference.invoke()
    named = [
        pair for pair in zip(trace.points, trace.tensors, strict=True) if pair[0].tensor is not None
    ]
    assert named
    for point, ours in named:
        theirs = reference.GetTensor(point.tensor, 0)["tensor_data"]
        theirs = theirs if point.channels is None else theirs[..., point.channels]
        slack = {"rtol": 1e-3, "atol": 1e-4} if ours.dtype == "float32" else {"rtol": 0}
        np.testing.assert_allclose(ours, theirs.reshape(ours.shape), err_msg=str(point), **slack)


@pytest.mark.full
@pytest.mark.parametrize("row", cases(HYBRID))
def test_hybrid_models_agree_with_litert(row, tmp_path):
    assert_exact(row["path"].read_bytes(), tmp_path)


@pytest.mark.parametrize("row", cases([row for row in CORPUS if row not in COMPILED + HYBRID]))
def test_a_refusal_names_the_kind_and_each_custom_operator(row, tmp_path):
    reason = refusal(row, tmp_path)
    custom = [name[7:] for name in row["operators"].split() if name.startswith("CUSTOM:")]
    assert all(f"{name} (layer" in reason or f"operator {name!r}" in reason for name in custom)
    assert custom or row["kind"].split()[0] in reason
    assert "damaged" not in reason


@pytest.mark.parametrize("row", cases([row for row in CASES if row["expect"] != "exact"]))
def test_refused_or_close(row, tmp_path):
    try:
        summary = import_bytes(row["path"].read_bytes(), tmp_path)[1]
    except CaseError as error:
        assert error.status == Status.UNSUPPORTED
    else:
        assert (row["expect"], summary.reference) == ("refused_or_close", "litert")
        assert_exact(row["path"].read_bytes(), tmp_path)


@pytest.mark.parametrize("row", cases([row for row in CASES if row["expect"] == "exact"]))
def test_awkward_models_are_imported(row, tmp_path):
    assert import_bytes(row["path"].read_bytes(), tmp_path)[1].reference == "tflite-micro"
