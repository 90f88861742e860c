"""What counts as up to date."""

import hashlib
import os
import shutil

import pytest
from support.dense_model import IDENTITY, dense_model
from support.workflow import MODEL, tiny_workspace

TABLE = "results/front door.csv"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    space = tiny_workspace(tmp_path_factory.mktemp("finished"), boards="host")
    assert space.run().returncode == 0
    return space


def test_results_that_were_checked_out_are_held_to_todays_budget(finished, tmp_path):
    shutil.copytree(finished.folder / "results", tmp_path / "results")
    space = tiny_workspace(tmp_path, boards="host", budgets={"ram_bytes": 1})
    (tmp_path / "my model.tflite").write_bytes(dense_model(IDENTITY))
    result = space.run()
    assert result.returncode == 1, result.stdout
    assert "Missed budget: ram_bytes" in result.stdout
    (ours,), (theirs,) = space.rows("front door"), finished.rows("front door")
    assert ours["model_sha256"] != theirs["model_sha256"]


@pytest.mark.parametrize("kept", [[TABLE], ["results", "work"]])
def test_what_was_made_elsewhere_is_made_again(finished, tmp_path, kept):
    """The inputs are the same, but the compiler need not be."""
    space = tiny_workspace(tmp_path, boards="host")
    (tmp_path / "results").mkdir()
    for part in kept:
        if part == TABLE:
            shutil.copy(finished.folder / part, tmp_path / part)
        else:
            shutil.copytree(finished.folder / part, tmp_path / part, dirs_exist_ok=True)
    assert {"import_model", "build_firmware", "aggregate"} <= space.planned()


@pytest.mark.full
def test_results_are_current_without_work_but_not_once_others_replace_them(finished, tmp_path):
    space = tiny_workspace(tmp_path, boards="host")
    (tmp_path / "my model.tflite").write_bytes(dense_model(IDENTITY))
    assert (tmp_path / "my model.tflite").read_bytes() != MODEL
    assert space.run().returncode == 0
    shutil.rmtree(tmp_path / "work")
    assert space.planned() == set()
    # As `git pull` would.
    shutil.copy(finished.folder / TABLE, tmp_path / TABLE)
    assert space.planned() == {"aggregate"}
    shutil.copytree(finished.folder / "results", tmp_path / "results", dirs_exist_ok=True)
    for entry in (tmp_path / "results").rglob("*"):
        os.utime(entry)
    assert {"import_model", "collect_row"} <= space.planned()


def test_an_artifact_that_was_moved_away_is_made_again(finished):
    (exports,) = finished.folder.glob("results/*/*/*/*/exports")
    assert finished.planned() == set()
    moved = exports.rename(finished.folder / "exports")
    try:
        assert finished.planned() == {"collect_row", "aggregate"}
    finally:
        moved.rename(exports)


@pytest.mark.full
def test_editing_what_a_users_file_includes_or_imports_reruns_its_stage(tmp_path):
    (tmp_path / "prepare.py").write_text("from scaling import same as f")
    (tmp_path / "scaling.py").write_text("def same(x): return x")
    (tmp_path / "gain.h").write_text("#define GAIN 1")
    space = tiny_workspace(tmp_path)
    door = {"dataset": {"path": "my data.npz", "preprocess": "prepare.py:f"}}
    door["models"] = {"v1": "my model.tflite"}
    flags = ["-include", str(tmp_path / "gain.h")]
    space.configure(boards="host", cflags=flags, benchmarks={"door": door})
    assert space.run().returncode == 0
    (tmp_path / "scaling.py").write_text("def same(x): return -x")
    (tmp_path / "gain.h").write_text("#define GAIN 2")
    stages = {"build_model", "build_firmware", "prepare_dataset"}
    assert space.planned() & stages == {"build_firmware", "prepare_dataset"}


@pytest.mark.full
def test_a_download_that_was_cut_short_fails_its_row_and_is_fetched_again(tmp_path):
    data = b"a,b,c,d,label\n" + b"1,0,0,0,1\n" * 12
    (tmp_path / "mirror/data.invalid").mkdir(parents=True)
    (tmp_path / "mirror/data.invalid/d.csv").write_bytes(data)
    pinned = {"url": "https://data.invalid/d.csv", "sha256": hashlib.sha256(data).hexdigest()}
    models = {"v1": {"path": "my model.tflite", "dataset": pinned | {"dtype": "int8"}}}
    space = tiny_workspace(tmp_path, models, boards="host", mirror="mirror")
    assert space.run("--until", "download").returncode == 0
    for copy in (
        *tmp_path.glob("work/downloads/*/*.csv"),
        tmp_path / "work/cache" / pinned["sha256"],
    ):
        copy.write_bytes(data[:-60])
    assert space.run().returncode == 1
    assert "has changed since it was checked" in space.rows("front door")[0]["reason"]
    assert space.run().returncode == 0
    assert space.rows("front door")[0]["samples"] == "12"
