"""What `microforge run` shows while it works, and when it is stopped."""

import os
import pty
import signal
import subprocess
import sys
import termios
from pathlib import Path

import numpy as np
import pytest
from support.command import spawn
from support.shared import ROOT
from support.workflow import INPUTS, LABELS, MODEL, wait_until

RUN = ("run", "door.tflite", "--board", "host")


@pytest.fixture(autouse=True)
def _a_model(_in_an_empty_folder):
    Path("door.tflite").write_bytes(MODEL)


def test_a_log_gets_a_refusal_at_once_and_then_the_table(tmp_path):
    Path("empty.tflite").touch()
    np.savez("d.npz", input_0=INPUTS, labels=LABELS)
    result = spawn(tmp_path, *RUN, "empty.tflite", "--name", "both", "--dataset", "d.npz")
    assert result.status == 0, result.output
    lines = [line for line in result.output.splitlines() if "steps done" not in line]
    assert len(lines) <= 15
    assert "\r" not in result.output
    assert "profile" not in result.output
    (refusal,) = (place for place, line in enumerate(lines) if "both empty is unsupported" in line)
    (row,) = (place for place, line in enumerate(lines) if " ok " in line)
    assert refusal < row
    assert lines[row].split()[5:7] == ["top1", "0.75"]
    (log,) = tmp_path.glob(".snakemake/log/*.log")
    assert "Build: both door host fast" in log.read_text()


@pytest.mark.full
def test_a_board_that_is_not_attached_is_announced_once(tmp_path):
    Path("config/boards").mkdir(parents=True)
    absent = "extends: nrf52840dk\nrunner: {usb_ids: ['0000:0000']}\n"
    Path("config/boards/absent.yaml").write_text(absent)
    result = spawn(tmp_path, "run", "door.tflite", "--board", "absent", "--config", "shards=2")
    assert result.output.count("absent fast is unavailable") == 1, result.output


@pytest.mark.full
@pytest.mark.parametrize(
    ("words", "status", "advice"),
    [
        (["--boards", "host"], 2, "unrecognized arguments: --boards host; see `microforge run -h`"),
        (["door.npz"], 1, "Cannot make door.npz, which is neither a model nor a target"),
        (["results/dor.csv"], 1, "did you mean 'door'"),
    ],
)
def test_a_slip_that_only_snakemake_notices_gets_one_line(tmp_path, words, status, advice):
    result = spawn(tmp_path, *RUN, *words)
    assert (result.status, len(result.output.splitlines())) == (status, 1), result.output
    assert advice in result.output


def test_a_terminal_gets_a_bar_and_ctrl_c_one_line(tmp_path):
    Path("slow.py").write_text("import time\ndef f(x): open('begun', 'w'); time.sleep(600)")
    np.savez("d.npz", input_0=INPUTS)
    dataset = "{path: d.npz, preprocess: 'slow.py:f'}"
    Path("c.yaml").write_text(
        f"benchmarks: {{b: {{dataset: {dataset}, models: {{m: door.tflite}}}}}}"
    )
    terminal, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (24, 80))
    command = [sys.executable, "-m", "microforge", "run", "--configfile", "c.yaml"]
    with subprocess.Popen(command, stdout=theirs, stderr=theirs, process_group=0) as process:
        wait_until(Path("begun").exists)
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(120) == 128 + signal.SIGINT
    shown = os.read(terminal, 1 << 16).decode()
    assert "| 0 of 14 steps" in shown
    assert "Interrupted." in shown
    assert "Error" not in shown
    assert "Traceback" not in shown


@pytest.mark.parametrize("module", ["microforge", "snakemake"])
def test_a_read_only_folder_is_named(module, tmp_path):
    arguments = RUN if module == "microforge" else ("--snakefile", ROOT / "Snakefile")
    # Root may write anywhere, until it gives that up.
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    tmp_path.chmod(0o555)
    command = [*as_user, sys.executable, "-m", module, *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    tmp_path.chmod(0o755)
    assert result.returncode == 1
    assert f"Cannot write in {tmp_path}, which is read-only" in result.stderr
    assert "Traceback" not in result.stderr
