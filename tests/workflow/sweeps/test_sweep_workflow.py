"""Sweeps through the real workflow."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.workflow import Workspace

GRID = [
    {"operator": "conv2d", "height": [10, 4], "channels": 4, "kernel": 3},
    {"operator": "conv2d", "height": 4, "channels": 4, "kernel": 3, "groups": 3},
    {"name": "<b>sum</b>", "operator": "add", "height": 3, "channels": 5},
]


@pytest.mark.full
def test_from_a_grid_to_the_table_the_report_and_its_verification(tmp_path):
    space = Workspace(tmp_path / "my work")
    space.configure(benchmarks={"my shapes": {"grid": GRID}})
    result = space.run("results/report.html")
    assert result.returncode == 0, result.stdout
    assert "3 ok, 1 unsupported" in result.stdout
    assert "Traceback" not in result.stdout

    added, small, refused, large = rows = space.rows("my shapes")
    assert rows == space.rows("all")
    assert [row["height"] for row in rows] == ["3", "4", "4", "10"]
    assert (added["model"], added["kernel"], small["layout"]) == ("<b>sum</b>", "", "nhwc")
    assert "`groups` does not divide" in refused["reason"]
    for row in (added, small, large):
        assert (row["reference"], row["tolerance"], row["mismatches"]) == ("tflite-micro", "0", "0")
        assert row["saturated"] == "false"
    rate = 2 * 10 * 10 * 9 * 4 * 4 / int(large["instructions"])
    assert float(large["operations_per_instruction"]) == pytest.approx(rate)
    artifacts = space.folder / large["artifacts"]
    assert np.load(artifacts / "outputs.npz")["output_0"].shape == (2, 1, 10, 10, 4)
    assert {"model.tflite", "model.tar", "firmware.elf"} <= {f.name for f in artifacts.iterdir()}

    report = (space.folder / "results" / "report.html").read_text()
    assert "operations per instruction against height for my shapes on mps2_an386" in report
    assert "against width" not in report
    assert "<b>sum" not in report

    command = [sys.executable, "-m", "microforge", "verify", "results/my shapes.csv"]
    verified = subprocess.run(
        command, cwd=space.folder, capture_output=True, text=True, check=False
    )
    assert "no artifact differs in its 4 cases" in verified.stdout, verified


@pytest.mark.full
def test_only_a_batch_that_is_unfinished_or_lost_runs_again(tmp_path):
    space = Workspace(tmp_path)
    grid = {"operator": "dense", "channels": 8}
    broken = {"grid": grid, "toolchain": str(tmp_path / "absent-gcc")}
    space.configure(boards="host", benchmarks={"good": {"grid": grid}, "broken": broken})
    assert space.run().returncode == 0
    (good,), (waiting,) = space.rows("good"), space.rows("broken")
    assert (good["status"], waiting["status"]) == ("ok", "unavailable")
    assert float(good["gops"]) > 0
    assert space.planned() == {"sweep__broken__host__fast__1", "aggregate"}
    shutil.rmtree(tmp_path / Path(good["artifacts"]).parents[3])
    (tmp_path / "results" / "good.csv").unlink()
    assert "sweep__good__host__fast__1" in space.planned()
