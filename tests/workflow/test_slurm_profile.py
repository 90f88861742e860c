"""profiles/slurm and its manual, against the plugin that is installed."""

import importlib.util
import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from support.shared import ROOT
from support.workflow import tiny_workspace


def test_the_plugin_reads_every_setting_of_the_profile():
    """It accepts some that it then ignores."""
    plugin = Path(importlib.util.find_spec("snakemake_executor_plugin_slurm").origin).parent
    source = "".join(file.read_text(encoding="utf-8") for file in plugin.glob("*.py"))
    profile = yaml.safe_load((ROOT / "profiles/slurm/config.yaml").read_bytes())
    names = [key[len("slurm-") :].replace("-", "_") for key in profile if key.startswith("slurm-")]
    assert names
    assert [name for name in names if not re.search(rf"settings\.{name}\b", source)] == []


@pytest.mark.full
def test_the_manuals_way_to_name_an_account_reaches_sbatch(tmp_path):
    manual = (ROOT / "docs/cluster.md").read_text(encoding="utf-8")
    arguments = shlex.split(re.search(r"`(--default-resources [^`]*)`", manual)[1])
    submitted = tmp_path / "submitted"
    submitted.touch()
    programs = dict.fromkeys(("sacct", "scontrol", "sinfo", "squeue", "scancel"), "")
    programs |= {"sacctmgr": "echo lab", "sbatch": f'echo "$@" >>{submitted}; exit 1'}
    for name, text in programs.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    space = tiny_workspace(tmp_path / "work", boards=["host"])
    # The plugin waits for ever after it has refused an option.
    space = replace(space, prefix=("timeout", "--signal=KILL", "180"))
    path = f"{tmp_path}:{os.environ['PATH']}"
    result = space.run("--profile", "profiles/slurm", "--retries", "0", *arguments, PATH=path)
    assert re.search(r" -A lab +-p short ", submitted.read_text()), result.stdout
