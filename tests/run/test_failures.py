"""One firmware for each board misbehaves in the way that its first input byte selects."""

import os
import signal
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.device import EMULATED, build_device, run_samples, write_dataset
from support.handmade import handmade_build

from microforge.compiler.operators.movement.gather import INDEX_OUT_OF_RANGE
from microforge.firmware.archive import export_archive
from microforge.formats.archive import ExportOptions
from microforge.formats.board import Timeouts
from microforge.formats.status import CaseError, Status
from microforge.run import open_session

M4, RV32, XTENSA = "mps2_an386", "qemu_riscv32", "qemu_xtensa"
CORTEX_M = [name for name in EMULATED if name not in (RV32, XTENSA)]
DEEDS = {
    "nothing": "work[0] = work[12] = kept[0] = kept[4] = out0[0] = out0[3] = 0;",
    "after workspace": "work[13] ^= 1;",
    "before workspace": "work[-1] ^= 1;",
    "after state": "kept[5] ^= 1;",
    "after output": "out0[4] ^= 1;",
    "after input": "in0[4] ^= 1;",
    "change input": "in0[3] ^= 1;",
    "read after workspace": "out0[0] = work[13];",
    "read after input": "out0[0] = in0[4];",
    "read after weights": "out0[0] = table[3];",
    "signed overflow": "{ volatile int32_t big = INT32_MAX; big += in0[0]; }",
    "error": "return -3;",
    "bad index": f"return {INDEX_OUT_OF_RANGE};",
    "trap": "__builtin_trap();",
    "wild store": "*(volatile int *)0x70000000 = 0;",
    "other wild store": "*(volatile int *)0x24000000 = 0;",
    "unaligned load": "{ int8_t *volatile odd = work + 1; out0[0] = *(volatile int *)odd; }",
    "recurse": "out0[0] = recurse(1 << 30);",
    "hang": "for (;;) {}",
}
PREAMBLE = """
__attribute__((section(".rodata.tvm"))) static const int8_t weights[3] = {1, 2, 3};
static int recurse(int depth) {
  volatile int frame[16] = {depth};
  return depth ? recurse(depth - 1) ^ frame[0] : 0;
}
"""


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    cases = "".join(f"case {i}: {deed} break;\n" for i, deed in enumerate(DEEDS.values()))
    body = f"const int8_t *volatile table = weights; switch (in0[0]) {{ {cases} }}"
    return handmade_build(tmp_path_factory.mktemp("build"), body, state=5, preamble=PREAMBLE)


@pytest.fixture(scope="module")
def devices(build):
    return {
        **{name: build_device(build, name, build) for name in EMULATED},
        "host": build_device(build, "host", build),
        "sanitized": build_device(build, "host", build, sanitize=True),
    }


def sample(deed):
    return np.full((1, 4), list(DEEDS).index(deed), np.int8)


def children(pid):
    return {int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()}


def is_running(pid):
    try:
        return "zombie" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def failure(device, build, deed, tmp_path):
    """The reason for which a run fails at its second sample, leaving nothing behind."""
    dataset = write_dataset(build, [np.stack([sample("nothing"), sample(deed)])], tmp_path)
    before = children(os.getpid())
    with pytest.raises(CaseError) as caught:
        run_samples(device.firmware, device.archive, device.board, dataset, tmp_path / "out")
    assert caught.value.status == Status.FAILED
    assert children(os.getpid()) == before
    assert not list((tmp_path / "out").iterdir())
    return caught.value.reason


@pytest.mark.parametrize("board", ["host", M4, "sanitized"])
def test_the_first_and_last_bytes_may_be_written(devices, board):
    device = devices[board]
    with open_session(device.firmware, device.archive, device.board) as session:
        session.write_inputs([sample("nothing")])
        session.run()
        assert session.read_outputs()[0][0, 3] == 0


@pytest.mark.parametrize("board", ["host", M4])
@pytest.mark.parametrize(
    ("deed", "cause"),
    [
        ("after workspace", "outside its workspace, over the guard byte at offset 13"),
        ("before workspace", "outside its workspace, over the guard byte at offset -1"),
        ("after state", "outside its state, over the guard byte at offset 5"),
        ("after output", "outside its output 0, over the guard byte at offset 4"),
        ("after input", "outside its input 0"),
        ("change input", "changed its input 0"),
        ("error", "returned the error -3"),
        ("bad index", "An index in the data is out of range"),
    ],
)
def test_a_misdeed_is_named(devices, build, board, deed, cause, tmp_path):
    assert cause in failure(devices[board], build, deed, tmp_path)


@pytest.mark.parametrize(
    ("board", "deed", "causes"),
    [
        *(
            (
                name,
                "trap",
                ["hard fault in tvmgen_default_layers at model/src/", "undefined instruction"],
            )
            for name in CORTEX_M
        ),
        *(
            (name, "wild store", ["hard fault", "bus error at address 0x70000000"])
            for name in CORTEX_M
            if name != "mps3_an547"
        ),
        *((name, "recurse", ["stack overflow"]) for name in EMULATED),
        # The MPS3 has DDR memory at the first address.
        ("mps3_an547", "other wild store", ["hard fault", "bus error at address 0x24000000"]),
        (RV32, "trap", ["trap in tvmgen_default_layers", "a breakpoint"]),
        (RV32, "wild store", ["trap", "forbidden store at address 0x70000000"]),
        (XTENSA, "unaligned load", ["trap in tvmgen_default_layers", "an unaligned access at"]),
        (XTENSA, "wild store", ["trap", "bus error at address 0x70000000"]),
        ("host", "wild store", ["Segmentation fault"]),
        ("host", "recurse", ["stack overflow"]),
        ("sanitized", "after workspace", ["global-buffer-overflow"]),
        ("sanitized", "before workspace", ["global-buffer-overflow"]),
        ("sanitized", "after output", ["global-buffer-overflow"]),
        ("sanitized", "read after workspace", ["global-buffer-overflow"]),
        ("sanitized", "read after input", ["global-buffer-overflow"]),
        ("sanitized", "read after weights", ["global-buffer-overflow"]),
        ("sanitized", "signed overflow", ["signed integer overflow"]),
    ],
)
def test_a_crash_is_named(devices, build, board, deed, causes, tmp_path):
    reason = failure(devices[board], build, deed, tmp_path)
    assert all(cause in reason for cause in causes), reason


@pytest.mark.parametrize("board", ["host", M4])
def test_a_hang_times_out(devices, build, board, tmp_path):
    impatient = devices[board].board.model_copy(update={"timeouts": Timeouts(inference=1)})
    device = replace(devices[board], board=impatient)
    assert "hung: it did not answer RUN within 1 s" in failure(device, build, "hang", tmp_path)


def test_a_dead_emulator_is_named(devices):
    device = devices[M4]
    before = children(os.getpid())
    with open_session(device.firmware, device.archive, device.board) as session:
        (emulator,) = children(os.getpid()) - before
        os.kill(emulator, signal.SIGKILL)
        with pytest.raises(CaseError, match=r"The emulator died \(Killed\)"):
            session.run()


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"program": "no-such-emulator"}, Status.UNAVAILABLE, "needs no-such-emulator"),
        ({"machine": "no-such-machine"}, Status.FAILED, "unsupported machine"),
    ],
)
def test_an_emulator_that_does_not_start_is_named(devices, change, status, cause):
    device = devices[M4]
    runner = device.board.runner.model_copy(update=change)
    board = device.board.model_copy(update={"runner": runner})
    with (
        pytest.raises(CaseError, match=cause) as caught,
        open_session(device.firmware, device.archive, board),
    ):
        pass
    assert caught.value.status == status


def test_a_firmware_of_another_archive_is_refused(devices, tmp_path):
    device = devices["host"]
    export_archive(handmade_build(tmp_path), tmp_path / "other.tar", ExportOptions())
    with (
        pytest.raises(CaseError, match="another archive"),
        open_session(device.firmware, tmp_path / "other.tar", device.board),
    ):
        pass


def test_data_of_another_type_is_refused(devices):
    device = devices["host"]
    with (
        open_session(device.firmware, device.archive, device.board) as session,
        pytest.raises(CaseError, match=r"int8\[1, 4\], but the data is uint8"),
    ):
        session.write_inputs([np.zeros((1, 4), np.uint8)])


HANGING_PARENT = """
import sys, time
from pathlib import Path
from microforge.formats.board import Board
from microforge.run import connect
from microforge.run.protocol import Frame, FrameReader, Kind

firmware, deadline = Path(sys.argv[1]), time.monotonic() + 60
connection = connect(firmware, Board.read(firmware.parent / "project" / "board.json"))
link = connection.__enter__()
for frame in (Kind.HELLO, 1), (Kind.WRITE, 2, 0, bytes.fromhex(sys.argv[2])), (Kind.RUN, 3):
    link.write(Frame(*frame).encode(), deadline)
reader = FrameReader(link)
print(reader.read(deadline), reader.read(deadline), flush=True)
reader.read(deadline)
"""


@pytest.mark.parametrize("board", ["host", M4])
def test_a_spinning_device_dies_with_a_killed_parent(devices, board):
    arguments = [HANGING_PARENT, devices[board].firmware, sample("hang").tobytes().hex()]
    with subprocess.Popen([sys.executable, "-c", *arguments], stdout=subprocess.PIPE) as parent:
        parent.stdout.readline()
        (device,) = children(parent.pid)
        parent.kill()
    deadline = time.monotonic() + 10
    while is_running(device):
        if time.monotonic() > deadline:
            os.kill(device, signal.SIGKILL)
            pytest.fail("the device outlived its parent")
        time.sleep(0.01)
