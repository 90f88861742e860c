"""The workflow on a computer with no compiler, make or QEMU."""

import csv
import json
import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
from support.bare import bare_path
from support.command import spawn
from support.shared import ROOT
from support.workflow import Workspace, copy_workflow, tiny_workspace

TABLE = "results/front door.csv"


@pytest.mark.full
def test_stand_ins_are_announced_recorded_and_given_up(tmp_path):
    bare, space = bare_path(tmp_path / "bin"), tiny_workspace(tmp_path / "work")
    result = space.run(PATH=bare)
    assert result.returncode == 0, result.stdout
    assert [result.stdout.count(words) for words in ("Zig builds", "simulator runs")] == [1, 1]
    (row,) = space.rows("front door")
    assert [row[name] for name in ("status", "mismatches")] == ["ok", "0"]
    assert [row[name] for name in ("toolchain", "runner")] == ["zig", "simulated"]
    # The board has no chip, whoever runs it.
    assert row["latency_source"] == "cycle_model"
    manifest = json.loads((space.folder / TABLE).with_suffix(".manifest.json").read_text())
    steps = {step["rule"]: step for step in manifest["cases"][0]["steps"]}
    ((name, version),) = steps["build_firmware"]["programs"].items()
    assert (name, "clang version" in version) == ("zig", True)

    assert not space.planned(PATH=bare)
    again = space.planned()
    assert {"build_firmware", "run_samples"} <= again
    assert "build_model" not in again


@pytest.mark.full
def test_verify_takes_the_tools_that_made_the_table(tmp_path):
    bare, space = bare_path(tmp_path / "bin"), tiny_workspace(tmp_path / "work")
    assert space.run(PATH=bare).returncode == 0
    result = spawn(space.folder, "verify", TABLE)
    assert result.status == 0, result.output

    assert space.run().returncode == 0
    result = spawn(space.folder, "verify", TABLE, PATH=bare)
    assert result.status == 1
    assert "firmware.elf, from the rule build_firmware, cannot be made" in result.output
    assert "which was not found; run: apt-get install" in result.output


@pytest.mark.full
def test_the_simulator_counts_as_qemu_does(tmp_path):
    space, figures = tiny_workspace(tmp_path, toolchain="zig"), []
    for runner in ("qemu", "simulated"):
        assert space.run("--config", f"runner={runner}").returncode == 0
        (row,) = space.rows("front door")
        assert (row["runner"], row["status"]) == (runner, "ok")
        names = ("firmware_sha256", "instructions", "cycles", "latency_source")
        figures.append([row[name] for name in names])
    assert all(figures[0])
    assert figures[0] == figures[1]


@pytest.mark.full
def test_zig_has_the_c_library_that_mlperf_tinys_commands_need(tmp_path):
    space = Workspace(tmp_path)
    space.configure(toolchain="zig", project_type="mlperftiny", samples=1)
    assert space.run().returncode == 0
    row, _ = space.rows("kws")
    assert [row[name] for name in ("status", "mismatches")] == ["ok", "0"]


@pytest.mark.full
def test_the_readmes_command_needs_no_root():
    """With the Python packages of this environment, as tests use no network."""
    # Others cannot enter pytest's own folders.
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        checkout = copy_workflow(home / "microforge")
        shutil.copy(ROOT / "run", checkout)
        # The system's, if it can load the same packages: another may lie in root's home.
        python = shutil.which(f"python{sysconfig.get_python_version()}", path=os.defpath)
        create = [python or sys.executable, "-m", "venv", "--without-pip", checkout / ".venv"]
        subprocess.run(create, check=True)
        (site,) = checkout.glob(".venv/lib/python*/site-packages")
        (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
        shutil.copy(ROOT / "envs/requirements.lock", checkout / ".venv/.installed-requirements")
        path = bare_path(home / "bin", "id", "apt-get")
        settings = {"cwd": checkout, "env": {"PATH": path, "HOME": scratch}, "text": True}
        if os.geteuid() == 0:
            user = pwd.getpwnam("nobody")
            for file in (home, *home.rglob("*")):
                os.chown(file, user.pw_uid, user.pw_gid, follow_symlinks=False)
            settings |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        probe = [Path(path, "env"), checkout / ".venv/bin/python", "-c", "import ziglang"]
        if subprocess.run(probe, **settings).returncode:
            pytest.skip("only root can read this Python or its packages")

        command = ["./run", "--samples", "3", "--config", "offline=true"]
        result = subprocess.run(command, capture_output=True, **settings)
        assert result.returncode == 0, result.stdout + result.stderr
        assert "Installing" not in result.stderr
        row, _ = csv.DictReader((checkout / "results/kws.csv").read_text().splitlines())
        wanted = {"model": "bundled", "status": "ok", "mismatches": "0", "toolchain": "zig"}
        assert {name: row[name] for name in wanted} == wanted


@pytest.mark.full
def test_a_clusters_nodes_build_as_the_submitting_host_has_planned(tmp_path):
    bare, space = bare_path(tmp_path / "bin"), tiny_workspace(tmp_path / "work")
    # Its nodes have every tool.
    qsub = tmp_path / "bin/qsub"
    qsub.write_text(
        f'#!/bin/bash\nexport PATH="{os.environ["PATH"]}"\n'
        f'setsid sh "${{@: -1}}" >>{tmp_path}/jobs.log 2>&1 &\necho $!\n'
    )
    qsub.chmod(0o755)
    arguments = ("--profile", "profiles/cluster", "--seconds-between-status-checks", "1")
    result = space.run(*arguments, PATH=bare)
    assert result.returncode == 0, result.stdout
    (row,) = space.rows("front door")
    assert [row[name] for name in ("toolchain", "runner")] == ["zig", "simulated"]
