"""Manifests, budgets and the joined table, through the real workflow."""

import json
import shutil
import subprocess
import sys

import pytest
from support.dense_model import ROTATE, dense_model
from support.shared import ROOT
from support.workflow import SHA256, started, tiny_workspace

from microforge.config import load_plan
from microforge.formats.manifest import CaseHistory, Manifest, Software
from microforge.formats.outcome import Step
from microforge.results.verify import RecordedRun, differences


def verify(space, table="results/front door.csv"):
    command = [sys.executable, "-m", "microforge", "verify", space.folder / table]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def write_compiler(path, version, flags=""):
    path.write_text(
        f'#!/bin/sh\n[ "$1" = --version ] && echo "mycc {version}" && exit\n'
        f'exec {shutil.which("gcc")} "$@" {flags}\n'
    )
    path.chmod(0o755)


@pytest.mark.full
def test_a_table_is_reproduced_until_its_compiler_changes(tmp_path):
    settings = {"boards": ["host"], "toolchain": "../my cc", "shards": 2}
    space = tiny_workspace(tmp_path / "a b", **settings, budgets={"score": 0.8})
    write_compiler(tmp_path / "my cc", 1)
    result = space.run("results/all.csv")
    assert result.returncode == 1
    assert "Missed budget: score is 0.75, against 0.8." in result.stdout
    assert space.rows("all") == space.rows("front door")
    assert [(row["status"], row["meets_budgets"]) for row in space.rows("all")] == [("ok", "false")]
    result = space.run("results/all.csv")
    assert (result.returncode, started(result)) == (1, {"aggregate"})

    manifest = json.loads((space.folder / "results/front door.manifest.json").read_text())
    steps = {step["rule"]: step for step in manifest["cases"][0]["steps"]}
    assert steps["import_model"]["inputs"] == {"my model.tflite": SHA256}
    assert steps["build_firmware"]["programs"]["my cc"] == "mycc 1"
    assert steps["collect_row"]["files"]["firmware.elf"] == space.rows("all")[0]["firmware_sha256"]
    assert "apache-tvm" in manifest["software"]["packages"]

    project = space.folder / space.rows("all")[0]["artifacts"] / "project"
    subprocess.run(["make", "-s", "-C", project], check=True)
    result = verify(space)
    assert result.returncode == 0, result.stdout

    write_compiler(tmp_path / "my cc", 2, "-O0")
    result = verify(space)
    assert result.returncode == 1, result.stderr
    assert "firmware.elf, from the rule build_firmware, is the first to differ" in result.stdout
    assert "Why: my cc was mycc 1, and is now mycc 2." in result.stdout

    (space.folder / space.rows("all")[0]["artifacts"] / "model.tar").write_text("edited")
    result = verify(space)
    assert result.returncode == 1
    assert "model.tar differs from the manifest" in result.stdout


@pytest.mark.parametrize(
    ("file", "latency_source", "differs"),
    [
        ("performance.json", "timer", False),
        ("tuning.json", "timer", False),
        ("firmware.elf", "timer", True),
        ("performance.json", "instructions", True),
        ("tuning.json", "cycle_model", True),
    ],
)
def test_only_what_a_timer_measured_may_differ(tmp_path, file, latency_source, differs):
    path = tmp_path / "table.csv"
    path.write_text(f"latency_source\n{latency_source}\n")
    software = Software(microforge="1", commit=None, python="3", platform="", packages={})

    def table(sha256):
        names = dict.fromkeys(("benchmark", "model", "board", "variant", "artifacts"), "x")
        steps = [Step(rule="collect_row", files={file: sha256})]
        cases = [CaseHistory(**names, board_definition={}, steps=steps)]
        return RecordedRun(
            path, Manifest(table_sha256="", software=software, configuration={}, cases=cases)
        )

    assert any(differences(table("a"), table("b"))) == differs


@pytest.mark.full
def test_only_the_table_its_manifest_and_the_inputs_are_needed(tmp_path):
    remote = {"url": "https://models.invalid/m.tflite", "sha256": SHA256, "boards": "host"}
    models = {"v1": "my model.tflite", "remote": remote}
    space = tiny_workspace(tmp_path, models, boards=["host", "mps2_an386"], variants=["tuned"])
    assert space.run().returncode == 0
    for folder in (tmp_path / "work", tmp_path / ".snakemake", *tmp_path.glob("results/*/")):
        shutil.rmtree(folder)
    result = verify(space)
    assert result.returncode == 0, result.stdout + result.stderr
    assert "no artifact differs in its 3 cases" in result.stdout
    assert "as far as they came: 1." in result.stdout

    (tmp_path / "my model.tflite").write_bytes(dense_model(ROTATE))
    result = verify(space)
    assert result.returncode == 1
    assert "from the rule import_model, is the first to differ" in result.stdout
    assert f"Why: the sha256 of my model.tflite was {SHA256[:12]}" in result.stdout

    (tmp_path / "results/front door.manifest.json").write_text("{")
    result = verify(space)
    assert result.returncode == 2
    assert "is damaged" in result.stderr


@pytest.mark.full
def test_a_manifest_plans_only_the_cases_of_its_table(tmp_path, monkeypatch):
    boards = {"boards": ["host", "mps2_an386"], "board_variants": {"host": "small"}}
    space = tiny_workspace(tmp_path, **boards, samples=1)
    assert space.run().returncode == 0
    manifest = json.loads((space.folder / "results/front door.manifest.json").read_text())
    monkeypatch.chdir(space.folder)
    cases = load_plan(ROOT, manifest["configuration"]).benchmarks["front door"]
    planned = [(case.board.name, case.variant) for case in cases]
    assert planned == [("host", "small"), ("mps2_an386", "fast")]
