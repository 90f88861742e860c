"""The real workflow on a tiny model. A run takes seconds, so each test tells a longer story."""

import csv
import hashlib
import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from support.dense_model import IDENTITY, ROTATE, dense_model
from support.workflow import INPUTS, MODEL, SHA256, copy_workflow, started, tiny_workspace

from microforge.formats.row import COLUMNS

AGGREGATE = {"compare_outputs", "collect_row", "aggregate"}
FROM_RUN = {"run_samples", "join_shards"} | AGGREGATE
FROM_FIRMWARE = {"build_firmware", "profile_layers"} | FROM_RUN
FROM_PROJECT = {"generate_project"} | FROM_FIRMWARE
FROM_BUILD = {"build_model", "export_archive"} | FROM_PROJECT
FROM_DATASET = {"prepare_dataset", "run_reference", "profile_layers"} | FROM_RUN


@contextmanager
def edited(file, addition=b"\n# An edit.\n"):
    original = file.read_bytes()
    file.write_bytes(original + addition)
    yield
    file.write_bytes(original)


def cells(row, *columns):
    return tuple(row[column] for column in columns)


def test_each_case_gets_its_row_and_only_what_may_mend_is_tried_again(tmp_path):
    models = {
        "=1+1": {"path": "my model.tflite", "boards": ["mps2_an386", "host"]},
        "empty": "empty.tflite",
        "remote": {"url": "https://models.invalid/a%20b/v2.tflite", "sha256": SHA256},
    }
    space = tiny_workspace(tmp_path / "a b", models, boards=["host"])
    (space.folder / "empty.tflite").touch()

    result = space.run("results/front door.csv")
    assert result.returncode == 0, result.stdout
    host, m4, empty, remote = space.rows("front door")
    assert tuple(host) == COLUMNS
    for row in (host, m4):
        assert cells(row, "model", "status", "reason", "dataset") == (
            "'=1+1",
            "ok",
            "",
            "my data.npz",
        )
        assert cells(row, "samples", "metric", "score", "reference", "reference_score") == (
            "4",
            "top1",
            "0.75",
            "tflite-micro",
            "0.75",
        )
        assert cells(row, "tolerance", "mismatches", "max_abs_error") == ("0", "0", "0")
        assert cells(row, "target", "meets_target") == ("", "")
        artifacts = space.folder / row["artifacts"]
        outputs = np.load(artifacts / "outputs.npz")["output_0"]
        assert outputs.tolist() == np.roll(INPUTS, 1, axis=1)[:, None].tolist()
        firmware = hashlib.sha256((artifacts / "firmware.elf").read_bytes()).hexdigest()
        assert cells(row, "model_sha256", "firmware_sha256") == (SHA256, firmware)
        assert (artifacts / "project/model.tar").read_bytes() == (
            artifacts / "model.tar"
        ).read_bytes()
        assert int(row["ram_bytes"]) >= int(row["workspace_bytes"]) + int(row["stack_bytes"]) + 8
    timing = ("board", "runner", "latency_source", "runs_per_sample")
    assert cells(host, *timing, "instructions", "cycles") == (
        "host",
        "native",
        "timer",
        "10",
        "",
        "",
    )
    assert cells(m4, *timing) == ("mps2_an386", "qemu", "cycle_model", "")
    assert float(m4["latency_ms"]) == int(m4["cycles"]) / 25_000
    with (space.folder / m4["artifacts"] / "layers.csv").open() as file:
        layers = list(csv.DictReader(file))
    assert [cells(layer, "layer", "operator", "shape", "macs") for layer in layers] == [
        (index, "FULLY_CONNECTED", "1x4", "16") for index in "01"
    ]
    for figure in ("instructions", "cycles"):
        assert abs(sum(int(layer[figure]) for layer in layers) - int(m4[figure])) < 60
    assert cells(empty, "status", "artifacts") == ("unsupported", "")
    assert remote["status"] == "unavailable"
    assert "https://models.invalid/a%20b/v2.tflite" in remote["reason"]
    assert "MICROFORGE_MIRROR" in remote["reason"]
    assert remote["reason"] in result.stdout

    mirrored = tmp_path / "mirror/models.invalid/a b/v2.tflite"
    mirrored.parent.mkdir(parents=True)
    mirrored.write_bytes(MODEL)
    result = space.run(MICROFORGE_MIRROR=str(tmp_path / "mirror"))
    assert result.returncode == 0, result.stdout
    *others, remote = space.rows("front door")
    assert cells(remote, "status", "score") == ("ok", "0.75")
    # A timer never reads the same twice, so the host's case did not run again.
    assert others == [host, m4, empty]
    assert "front_door" in result.stdout
    assert " empty" not in result.stdout.partition("\nbenchmark ")[0]

    result = space.run()
    assert result.returncode == 0
    assert "Nothing to be done" in result.stdout

    elsewhere = tiny_workspace(tmp_path / "deeper/other", {"=1+1": "my model.tflite"})
    assert elsewhere.run().returncode == 0
    assert elsewhere.rows("front door") == [m4]
    for name in ("model.tar", "firmware.elf", "outputs.npz", "layers.csv"):
        ours, theirs = (each.folder / m4["artifacts"] / name for each in (space, elsewhere))
        assert ours.read_bytes() == theirs.read_bytes()


@pytest.mark.full
def test_a_change_reruns_its_stage_and_what_follows(tmp_path):
    workflow = copy_workflow(tmp_path / "check out")
    library = workflow / "src/microforge"
    compiler = tmp_path / "my cc"
    compiler.write_text(f'#!/bin/sh\nexec {shutil.which("gcc")} "$@"\n')
    compiler.chmod(0o755)
    settings = {"workflow": workflow, "boards": ["host"], "toolchain": str(compiler)}
    space = tiny_workspace(tmp_path / "work", **settings)
    result = space.run()
    assert result.returncode == 0, result.stdout

    for file, expected in (
        (library / "config/plan.py", set()),
        (library / "results/table.py", {"aggregate"}),
        (library / "results/scores/metrics.py", AGGREGATE),
        (library / "data/reference/run.py", {"run_reference"} | AGGREGATE),
        (next((library / "firmware/project").rglob("*.c")), FROM_PROJECT),
        (library / "compiler/build.py", FROM_BUILD),
        (space.folder / "my data.npz", FROM_DATASET),
        (space.folder / "my model.tflite", {"import_model"} | FROM_BUILD | FROM_DATASET),
    ):
        with edited(file):
            assert space.planned() == expected, file

    tiny_workspace(space.folder, **settings, runs_per_sample=3)
    assert space.planned() == FROM_RUN
    tiny_workspace(space.folder, **settings)
    with edited(compiler):
        assert space.planned() == FROM_FIRMWARE


def test_a_mismatch_names_its_layer_and_fails_every_run(tmp_path):
    workflow = copy_workflow(tmp_path / "workflow")
    space = tiny_workspace(tmp_path / "work", workflow=workflow, boards=["host"])
    # Stands in for a fault of the compiler: the second of three layers doubles one value.
    (space.folder / "my model.tflite").write_bytes(dense_model(IDENTITY, IDENTITY, ROTATE))
    wrong = dense_model(IDENTITY, np.diag([1, 2, 1, 1]), ROTATE)
    (space.folder / "wrong.tflite").write_bytes(wrong)
    script = workflow / "scripts/import_model.py"
    text, count = re.subn(
        r"(?<=import_model\()\s*tflite", "Path('wrong.tflite')", script.read_text()
    )
    assert count == 1
    script.write_text(text)

    assert space.run().returncode == 1
    (row,) = space.rows("front door")
    assert cells(row, "status", "mismatches", "max_abs_error") == ("mismatch", "2", "8")
    assert "in sample 1, layer 1 (FULLY_CONNECTED) is the first to differ" in row["reason"]
    kept = np.load(space.folder / row["artifacts"] / "first_difference.npz")
    assert kept["device"].tolist() == [[0, 16, 0, -2]]
    assert kept["reference"].tolist() == [[0, 8, 0, -2]]

    result = space.run()
    assert result.returncode == 1
    assert started(result) == FROM_BUILD


@pytest.mark.full
def test_a_run_without_an_ok_row_fails_again(tmp_path):
    space = tiny_workspace(tmp_path, {"page": "page.tflite"})
    (tmp_path / "page.tflite").write_text("<!DOCTYPE html><title>404</title>")
    assert space.run().returncode == 1
    assert [row["status"] for row in space.rows("front door")] == ["unsupported"]

    result = space.run()
    assert result.returncode == 1
    assert started(result) == {"aggregate"}
    assert result.stdout.rstrip().endswith("No row is `ok`.")


def test_a_mistake_stops_the_run_before_any_job(tmp_path):
    space = tiny_workspace(tmp_path, boards=["mps2_an368"])
    result = space.run()
    assert result.returncode == 1
    assert "unknown board 'mps2_an368'; did you mean 'mps2_an386'?" in result.stdout
    assert "Traceback" not in result.stdout

    tiny_workspace(tmp_path)
    result = space.run("results/kwss.csv")
    assert result.returncode == 1
    assert "unknown benchmark 'kwss'; did you mean 'kws'?" in result.stdout
    assert "Traceback" not in result.stdout
    assert not (tmp_path / "work").exists()
