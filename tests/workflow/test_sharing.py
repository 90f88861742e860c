"""Snakemake's cache between workflows, and this workflow inside another."""

import json
import subprocess
import sys

import pytest
from support.workflow import MODEL, SHA256, copy_workflow, tiny_workspace

CACHED_STAGES = ("imported", "build", "archive", "project", "firmware")
REMOTE = {"v1": {"url": "https://models.invalid/m.tflite", "sha256": SHA256}}

IMPORTER = """
configfile: "config/config.yaml"

import microforge

module forge:
    snakefile: str(microforge.workflow_root() / "Snakefile")
    config: config["microforge"]
    prefix: "forge"

use rule * from forge as forge_*

rule copy:
    default_target: True
    input: "forge/results/door.csv"
    output: "copy.csv"
    shell: "cp {input} {output}"

onsuccess:
    forge.end_run()
"""


def were_run(space):
    """A folder that was stored is a link, and one that was fetched holds links."""
    folders = (next(space.folder.glob(f"work/**/{stage}.log")) for stage in CACHED_STAGES)
    return {log.stem for log in folders if log.with_suffix("").is_symlink()}


@pytest.mark.full
def test_the_cache_serves_another_checkout_and_keeps_no_failure(tmp_path):
    (tmp_path / "cache").mkdir()
    (tmp_path / "mirror/models.invalid").mkdir(parents=True)
    (tmp_path / "mirror/models.invalid/m.tflite").write_bytes(MODEL)
    cache = {"SNAKEMAKE_OUTPUT_CACHE": str(tmp_path / "cache")}

    def run(name, **settings):
        space = tiny_workspace(tmp_path / name, REMOTE, boards=["host"], **settings)
        return space, space.run("--cache", **cache)

    assert run("offline")[1].returncode == 1
    assert not any((tmp_path / "cache").iterdir())
    first, result = run("first", mirror=str(tmp_path / "mirror"))
    assert (result.returncode, were_run(first)) == (0, set(CACHED_STAGES)), result.stdout
    elsewhere = copy_workflow(tmp_path / "checkout")
    second, result = run("second", mirror="../mirror", workflow=elsewhere)
    assert (result.returncode, were_run(second)) == (0, set()), result.stdout
    ours, theirs = (space.rows("front door")[0] for space in (first, second))
    assert (theirs["score"], theirs["firmware_sha256"]) == ("0.75", ours["firmware_sha256"])
    for space in (first, second):
        assert "Nothing to be done" in space.run("--cache", **cache).stdout

    third, result = run("third", mirror="../mirror", cflags="-Os")
    assert (result.returncode, were_run(third)) == (0, {"project", "firmware"}), result.stdout
    assert run("offline", mirror="../mirror")[1].returncode == 0


@pytest.mark.full
def test_another_workflow_imports_this_one(tmp_path):
    (tmp_path / "mirror/models.invalid").mkdir(parents=True)
    (tmp_path / "mirror/models.invalid/m.tflite").write_bytes(MODEL)
    (tmp_path / "config").mkdir()
    ours = {"offline": True, "mirror": "mirror", "boards": "host"}
    ours["benchmarks"] = {"door": {"models": REMOTE}}
    (tmp_path / "config/config.yaml").write_text(json.dumps({"theirs": 1, "microforge": ours}))
    (tmp_path / "Snakefile").write_text(IMPORTER)
    command = [sys.executable, "-m", "snakemake", "--cores", "2"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    assert "Table: forge/results/door.csv" in result.stdout
    assert "door,v1,host,fast,native,ok," in (tmp_path / "copy.csv").read_text()
    assert (tmp_path / "forge/results/door/v1/host/fast/model.tar").is_file()
