"""The serial path, against QEMU's pty."""

import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from support.device import BOARDS, WITH_UART, build_device, run_build
from support.handmade import handmade_build

from microforge.formats.status import CaseError
from microforge.run import connect, open_session
from microforge.run.serial_link import SerialLink

QUICK = ("mps2_an386", "qemu_riscv32")
SAMPLES = np.array([[[0, 3, 10, 13]], [[17, 19, -1, 126]]], np.int8)  # A terminal's special bytes.


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return handmade_build(tmp_path_factory.mktemp("build"))


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in QUICK else pytest.mark.full) for n in WITH_UART]
)
def test_the_uart_gives_the_outputs_and_counts_of_semihosting(build, name, tmp_path):
    direct = run_build(build, name, [SAMPLES], tmp_path)
    serial = run_build(build, BOARDS[name].through_uart(), [SAMPLES], tmp_path)
    assert np.array_equal(serial.outputs[0], SAMPLES + 1)
    assert serial.measurement.instructions == direct.measurement.instructions


def test_an_emulator_that_dies_behind_its_pty_is_named(build, tmp_path):
    device = build_device(build, BOARDS["mps2_an386"].through_uart(), tmp_path)
    children = Path(f"/proc/self/task/{os.getpid()}/children")
    before = set(children.read_text().split())
    with connect(device.firmware, device.board) as link:
        assert isinstance(link, SerialLink)
        with pytest.raises(TimeoutError):
            link.read(time.monotonic() + 0.05)
    with open_session(device.firmware, device.archive, device.board) as session:
        (emulator,) = set(children.read_text().split()) - before
        os.kill(int(emulator), signal.SIGKILL)
        with pytest.raises(CaseError, match=r"The emulator died \(Killed\)"):
            session.run()
