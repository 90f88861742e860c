"""A board on a cable: take a free one, flash it, and open its serial port."""

import os
import shlex
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from microforge.formats.board import Board
from microforge.formats.runner import ChipId, HardwareRunner
from microforge.formats.status import CaseError, Status
from microforge.run.busy_wait import BusyWait
from microforge.run.link import Link
from microforge.run.runners import openocd
from microforge.run.runners.gdb import GdbTarget
from microforge.run.runners.probes import Probe, attached_probes, is_wanted, try_lock
from microforge.run.serial_link import USB_WRITE_BYTES, SerialLink


@dataclass
class Hold:
    """This process's claim on one probe."""

    probe: Probe
    lock: int
    holders: int = 0
    # The id that the chip has been seen to have.
    chip: ChipId | None = None
    link: Link | None = None

    def end_link(self) -> None:
        """An earlier link must fail rather than talk to other firmware."""
        if self.link:
            self.link.close()


_holds: dict[str, Hold] = {}
_holds_guard = threading.Lock()


@contextmanager
def connect(firmware: Path, board: Board, runner: HardwareRunner) -> Iterator[Link]:
    assert board.baud_rate
    with hold(board, runner) as held:
        held.end_link()
        with _offering_the_estimate(board):
            openocd.flash(board, runner, held.probe, firmware)
        link = SerialLink(held.probe.port, board.baud_rate, longest_write=USB_WRITE_BYTES)
        with closing(link):
            held.link = link
            yield link


@contextmanager
def halted(firmware: Path, board: Board, runner: HardwareRunner) -> Iterator[GdbTarget]:
    """GDB starts OpenOCD on a pipe, so that nothing listens."""
    with hold(board, runner) as held, connect(firmware, board, runner) as link:
        server = shlex.join(openocd.command(runner, held.probe, openocd.SERVE_GDB))
        yield GdbTarget(link, (f"target extended-remote | {server}", "monitor reset halt"))


@contextmanager
def hold(board: Board, runner: HardwareRunner) -> Iterator[Hold]:
    if board.baud_rate in runner.unsupported_baud_rates:
        raise CaseError(
            Status.UNSUPPORTED,
            f"The serial port of {board.name}'s probe cannot run at {board.baud_rate} baud; "
            "set baud_rate to another rate, such as 115200.",
        )
    with _offering_the_estimate(board):
        held = _take_any(board, runner)
    try:
        yield held
    finally:
        _release(held)


@contextmanager
def _offering_the_estimate(board: Board) -> Iterator[None]:
    try:
        yield
    except CaseError as error:
        if error.status != Status.UNAVAILABLE or not board.chip:
            raise
        offer = "For an estimate without the board, set `runner: simulated` (--runner simulated)."
        raise CaseError(error.status, f"{error.reason} {offer}") from error


def _take_any(board: Board, runner: HardwareRunner) -> Hold:
    wait = BusyWait(board.timeouts.busy)
    unfit: dict[Probe, CaseError] = {}
    while True:
        attached = attached_probes(runner)
        probes = [probe for probe in attached if is_wanted(probe, runner) and probe not in unfit]
        if not probes:
            raise next(iter(unfit.values()), _not_attached(board, runner, attached))
        # One that is ours already comes first, so that nested holds mean the same board.
        for probe in sorted(probes, key=lambda probe: probe.identity not in _holds):
            if held := _take(probe):
                try:
                    _check_chip(board, runner, held)
                except BaseException as error:
                    _release(held)
                    if not isinstance(error, CaseError):
                        raise
                    unfit[probe] = error
                else:
                    return held
        if busy := ", ".join(probe.name for probe in probes if probe not in unfit):
            wait.pause(f"{board.name} ({busy})")


def _take(probe: Probe) -> Hold | None:
    with _holds_guard:
        if probe.identity not in _holds:
            if (lock := try_lock(probe)) is None:
                return None
            _holds[probe.identity] = Hold(probe, lock)
        held = _holds[probe.identity]
        # A board that was plugged in again may have another port.
        held.probe = probe
        held.holders += 1
        return held


def _release(held: Hold) -> None:
    with _holds_guard:
        held.holders -= 1
        if not held.holders:
            del _holds[held.probe.identity]
            os.close(held.lock)


def _check_chip(board: Board, runner: HardwareRunner, held: Hold) -> None:
    chip, probe = runner.chip_id, held.probe
    if chip and chip != held.chip:
        try:
            found = openocd.read_word(board, runner, probe, chip.address) & chip.mask
        except CaseError as error:
            # Another kind of chip may not answer at all.
            raise CaseError(Status.UNAVAILABLE, error.reason) from error
        if found != chip.value:
            raise CaseError(
                Status.UNAVAILABLE,
                f"No {board.name} is attached: the chip behind the probe {probe.name} has the id "
                f"{found:#x}, not {chip.value:#x}; plug one in.",
            )
        held.chip = chip


def _not_attached(board: Board, runner: HardwareRunner, attached: list[Probe]) -> CaseError:
    if isinstance(runner.port, str):
        cause = f"there is no {runner.port}; plug it in"
    elif attached:
        cause = (
            f"no probe has the serial number {' or '.join(runner.serial_numbers)}; plug it in, "
            f"or set serial_number to {' or '.join(probe.name for probe in attached)}"
        )
    else:
        cause = f"no serial port has the USB id {' or '.join(runner.usb_ids)}; plug one in"
    return CaseError(Status.UNAVAILABLE, f"No {board.name} is attached: {cause}.")
