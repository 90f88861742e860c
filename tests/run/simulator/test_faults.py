"""A firmware that misbehaves on a simulated chip is told what QEMU, or the chip, would tell it."""

import shutil
import signal
import subprocess
import threading
import time
from functools import cache

import numpy as np
import pytest
from support.device import BOARDS, build_device
from support.handmade import handmade_build

from microforge.formats.board import Region, Timeouts
from microforge.formats.status import CaseError, Status
from microforge.run import open_session
from microforge.run.simulator.link import SimulatedLink

M0PLUS, M4, M33, M7, C3 = "rpi_pico", "nucleo_l4r5zi", "rpi_pico2", "teensy41", "esp32c3_devkitm"
EMULATED_LIKE = {M4: "mps2_an386", M33: "mps2_an521", M7: "mps2_an500", C3: "qemu_riscv32"}
DEEDS = {
    "nothing": "",
    "trap": "__builtin_trap();",
    "undefined": 'CODE(".inst.n 0xdeff", ".insn 2, 0");',
    "wild load": "out0[0] = *(volatile int *)WILD;",
    "wild store": "*(volatile int *)WILD = 0;",
    "recurse": "out0[0] = recurse(1 << 30);",
    "hang": "for (;;) {}",
    "unaligned load": "out0[0] = *(volatile int32_t *)odd;",
    "unaligned store": "*(volatile int16_t *)odd = 0;",
    "unaligned pair": "out0[0] = *(volatile int64_t *)odd;",
    # As numbers, which the assembler cannot refuse.
    "mov.w": 'CODE(".inst.w 0xea4f0000", "nop");',
    "it": 'CODE(".inst.n 0xbf08; .inst.n 0x46c0", "nop");',
    "cbz": 'CODE(".inst.n 0xb100; .inst.n 0x46c0", "nop");',
    "amoadd": 'CODE("nop", ".insn 4, 0x0001202f");',
}
PREAMBLE = """
#define WILD 0x90000000
#ifdef __riscv
#define CODE(thumb, riscv) __asm__ volatile(riscv)
#else
#define CODE(thumb, riscv) __asm__ volatile(thumb)
#endif
static int recurse(int depth) {
  volatile int frame[16] = {depth};
  return depth ? recurse(depth - 1) ^ frame[0] : 0;
}
"""


@pytest.fixture(scope="module")
def device_of(tmp_path_factory):
    cases = "".join(f"case {i}: {deed} break;\n" for i, deed in enumerate(DEEDS.values()))
    body = f"void *volatile odd = work + 1; switch (in0[0]) {{ {cases} }}"
    folder = tmp_path_factory.mktemp("build")
    build = handmade_build(folder, body, preamble=PREAMBLE)

    @cache
    def device_of(name):
        board = BOARDS[name]
        return build_device(build, board.run_by("simulated") if board.chip else board, folder)

    return device_of


def do(device, deed, costed=15, firmware=None, **changes):
    board = device.board.model_copy(update=changes)
    with open_session(firmware or device.firmware, device.archive, board, costed) as session:
        for each in ("nothing", deed):
            session.write_inputs([np.full((1, 4), list(DEEDS).index(each), np.int8)])
            inference = session.run()
    return inference


def failure(device, deed, **options):
    threads = threading.active_count()
    with pytest.raises(CaseError) as caught:
        do(device, deed, **options)
    assert (caught.value.status, threading.active_count()) == (Status.FAILED, threads)
    return caught.value.reason


@pytest.mark.full
@pytest.mark.parametrize("board", EMULATED_LIKE)
@pytest.mark.parametrize("deed", ["trap", "undefined", "wild load", "wild store", "recurse"])
def test_a_crash_gets_qemus_words_whether_timed_or_not(device_of, board, deed):
    expected = failure(device_of(EMULATED_LIKE[board]), deed, costed=0)
    assert [failure(device_of(board), deed, costed=n) for n in (15, 0)] == [expected] * 2


@pytest.mark.parametrize(
    ("board", "deed", "cause"),
    [
        (M0PLUS, "trap", "an undefined instruction"),
        (M0PLUS, "wild store", "a bus error at address 0x90000000"),
        (M0PLUS, "unaligned load", "an unaligned access"),
        (M0PLUS, "unaligned store", "an unaligned access"),
        (M0PLUS, "mov.w", "an undefined instruction"),
        (M0PLUS, "it", "an undefined instruction"),
        (M0PLUS, "cbz", "an undefined instruction"),
        (M4, "unaligned pair", "an unaligned access"),
        (C3, "amoadd", "an undefined instruction"),
    ],
)
def test_what_the_core_cannot_do_is_named_with_its_line(device_of, board, deed, cause):
    reason = failure(device_of(board), deed)
    source = (device_of(board).firmware.parent.parents[1] / "layers.c").read_text().splitlines()
    line = next(number for number, text in enumerate(source, 1) if DEEDS[deed] in text)
    assert f".c:{line}: {cause};" in reason


@pytest.mark.parametrize(
    ("board", "deeds"),
    [
        (M4, ["unaligned load", "unaligned store", "mov.w", "it", "cbz"]),
        (C3, ["unaligned load", "unaligned store", "unaligned pair"]),
    ],
)
def test_other_cores_can(device_of, board, deeds):
    assert all(do(device_of(board), deed).cycles for deed in deeds)


def test_a_cortex_m0plus_overflows_its_stack(device_of):
    assert "stack overflow" in failure(device_of(M0PLUS), "recurse")


@pytest.mark.parametrize("board", [M4, C3])
@pytest.mark.parametrize("costed", [15, 0])
def test_a_hang_times_out(device_of, board, costed):
    reason = failure(device_of(board), "hang", costed=costed, timeouts=Timeouts(inference=0.5))
    assert "hung: it did not answer RUN within 0.5 s" in reason


def test_a_slow_start_is_not_taken_for_a_lost_greeting(device_of, monkeypatch):
    """Over this board's real UART, the greeting is given up and repeated after half a second."""
    run, delays = SimulatedLink._run_until_it_waits, [0.7]

    def run_late(link):
        time.sleep(delays.pop() if delays else 0)
        run(link)

    monkeypatch.setattr(SimulatedLink, "_run_until_it_waits", run_late)
    assert do(device_of(M4), "nothing", timeouts=Timeouts(start=5)).cycles


@pytest.mark.parametrize("board", [M4, C3])
def test_ctrl_c_ends_a_hang_and_its_thread(device_of, board):
    device, threads = device_of(board), threading.active_count()
    user = threading.Timer(0.5, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            user.start()
            do(device, "hang")
    finally:
        user.join()
        signal.signal(signal.SIGINT, before)
    assert threading.active_count() == threads


def test_a_stripped_firmware_is_refused(device_of, tmp_path):
    firmware = shutil.copy(device_of(M4).firmware, tmp_path / "firmware.elf")
    subprocess.run(["arm-none-eabi-strip", firmware], check=True)
    assert "lacks the symbol" in failure(device_of(M4), "nothing", firmware=firmware)


def test_memory_that_the_firmware_was_not_linked_for_is_refused(device_of):
    device = device_of(M4)
    memory = device.board.memory.model_copy(update={"flash": Region(origin=0, size=4096)})
    assert "cannot be laid out" in failure(device, "nothing", memory=memory)
