"""The table of stages, against the scripts and the rules."""

import inspect
import runpy
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.shared import ROOT

from microforge.config.plan import load_plan
from microforge.workflow import stages
from microforge.workflow.description import located, portable
from microforge.workflow.fingerprint import library_versions
from microforge.workflow.route import Layout, plan_jobs, route

PINNED = {"url": "https://models.invalid/m.tflite", "sha256": "0" * 64}
MODELS = {
    "plain": {"path": "m.tflite", "variants": ["fast", "tuned", "relay"], "template": "."},
    "keras": {"path": "m.keras", "dataset": PINNED, "shards": 2},
    "archive": {"path": "m.tar"},
    "serial": {"path": "m.tflite", "boards": "rpi_pico", "runner": "serial", "port": "tty"},
    "npu": {**PINNED, "boards": ["ethos_u55_128", "ethos_n78"]},
}
SWEEP = {"grid": {"operator": "dense", "channels": 4, "arithmetic": ["tflite", "vta"]}}


@pytest.fixture
def cases(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for suffix in ("tflite", "keras", "tar"):
        Path(f"m.{suffix}").touch()
    benchmarks = {"models": {"models": MODELS}, "sweep": {"boards": "host", **SWEEP}}
    return list(load_plan(ROOT, {"inherit": False, "benchmarks": benchmarks}).cases())


def test_every_stage_is_on_some_route_and_every_script_is_used(cases):
    taken = [stage for case in cases for stage in route(case)]
    table = [each for each in vars(stages).values() if isinstance(each, stages.Stage)]
    assert [stage.name for stage in table if stage not in taken] == []
    others = {"aggregate.py", "report.py", "run_sweep.py"}
    scripts = {file.name for file in (ROOT / "scripts").glob("*.py")}
    assert {stage.script.name for stage in taken} == scripts - others
    assert {name for stage in table for name in stage.inputs} <= {stage.makes for stage in taken}


def test_each_script_takes_its_stages_inputs_and_settings(cases):
    for case in cases:
        for job in plan_jobs(case, Layout.in_workflow(case))["row"].with_earlier():
            main = runpy.run_path(str(job.stage.script))["main"]
            inspect.signature(main).bind(job.output, **job.inputs, **job.settings)


@settings(derandomize=True, database=None)
@given(st.lists(st.sampled_from(["<workflow>", "/scripts/", "/resources/", str(ROOT), "a"])))
def test_a_users_text_reaches_a_job_as_it_is(parts):
    value = {"name": ["".join(parts)]}
    assert located(portable(value)) == value


def test_a_description_does_not_say_where_the_workflow_is():
    assert portable(ROOT / "resources/a.npz") == "<workflow>/resources/a.npz"


def test_keras_has_a_version_of_its_own_that_only_conversion_depends_on():
    assert "keras" in library_versions(stages.CONVERT.script)
    assert "keras" not in library_versions(stages.IMPORT.script)
