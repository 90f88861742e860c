"""The runner `serial`: a board that holds an export's `measure` application, and may restart."""

import errno
import re
import statistics
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from microforge.firmware.archive import Archive, read_archive
from microforge.formats.board import Board
from microforge.formats.runner import SerialRunner
from microforge.formats.status import CaseError, Status
from microforge.run.flash_command import run_flash_command
from microforge.run.link import Link, LinkError
from microforge.run.port import hold_port, open_port
from microforge.run.port_channel import About, PortChannel
from microforge.run.serial_link import PortError, UnpluggedError
from microforge.run.session import HELLO, DeviceSession, Inference
from microforge.run.timeouts import start_seconds

_ATTEMPTS = 3
# Reading the state is slow on a UART, so it is done this seldom, and the inferences since are kept.
_INFERENCES_BETWEEN_SAVES = 64
# How long a port may take to appear, where nothing is known to have restarted its board.
_PORT_SECONDS = 2.0
_REOPEN_SECONDS = 0.05
# A timer that steps by more of the latency than this, or a clock that is further off, gets a note.
_NOTABLE_SHARE = 0.01
_TEXT = re.compile(rb"[ -~]{8,}")


@contextmanager
def open_port_session(archive: Path, board: Board, exports: Path) -> Iterator["PortSession"]:
    """`exports` is where the user will find the application, should the board not hold it."""
    runner = board.runner
    assert isinstance(runner, SerialRunner)
    with (
        hold_port(runner.port, board.timeouts.busy),
        closing(PortSession(read_archive(archive), board, runner.port)) as session,
    ):
        if runner.flash_command:
            run_flash_command(runner.flash_command, archive, runner.port, runner.flash_seconds)
        try:
            session.connect(start_seconds(board) if runner.flash_command else _PORT_SECONDS)
        except CaseError as error:
            is_other_port = isinstance(error, PortError) and error.number != errno.ENOENT
            if is_other_port or error.status is not Status.UNAVAILABLE:
                raise
            if runner.flash_command:
                reason = (
                    f"{error.reason} flash_command ended well: check that it flashes `measure`."
                )
                status = error.status if isinstance(error, PortError) else Status.FAILED
                raise CaseError(status, reason) from error
            raise CaseError(
                Status.UNAVAILABLE,
                f"{error.reason} The board needs the `measure` application of one of the exports "
                f"in {exports}: flash that with your SDK (docs/measure.md), and run again.",
            ) from error
        yield session


class PortSession:
    """An inference that a restart or noise has spoilt is repeated, from the state before it."""

    counts_instructions = False

    def __init__(self, archive: Archive, board: Board, port: str) -> None:
        self._archive, self._board, self._port = archive, board, port
        self._link: Link | None = None
        self._device: DeviceSession
        self._about = About()
        self._timer_hz = 0
        # None is the initial state.
        self._saved_state: bytes | None = None
        self._inputs_since: list[Sequence[NDArray[Any]]] = []
        self._seconds: list[float] = []
        self._mishaps: list[str] = []

    def connect(self, port_seconds: float) -> None:
        """A board that is absent, silent or holds other firmware is `unavailable`."""
        channel = self._greeted_channel(port_seconds)
        if len(greeting := channel.greet()) != HELLO.size:
            raise _unavailable(f"The board on {self._port} speaks another protocol.")
        identity, self._timer_hz, *_ = HELLO.unpack(greeting)
        self._about = channel.about
        if identity != self._archive.identity:
            raise _unavailable(
                f"The firmware on {self._port} is stale, or another case's: it holds "
                f"{self._about.name or 'a model'}, from the archive {identity:08x}, "
                f"and this case's is {self._archive.identity:08x}, which also depends on the "
                "board and the options."
            )
        if not (self._timer_hz and self._about.step_ticks):
            raise CaseError(
                Status.FAILED,
                f"The timer of the board on {self._port} stands still; check its SDK's settings.",
            )
        self._device = DeviceSession(channel, Path(self._port), self._archive, self._board)

    def infer(
        self, inputs: Sequence[NDArray[Any]], runs: int, resets: bool
    ) -> tuple[list[Inference], list[NDArray[Any]]]:
        """As `DeviceSession.infer`, but a model with state runs once, to spare sending it."""
        has_state = self._device.build.state_bytes > 0
        if resets:
            self._saved_state, self._inputs_since = None, []
        for attempt in range(1, _ATTEMPTS + 1):
            try:
                if attempt > 1:
                    self._resume()
                inferences, outputs = self._device.infer(inputs, 1 if has_state else runs, resets)
                if len(self._inputs_since) + 1 >= _INFERENCES_BETWEEN_SAVES:
                    self._saved_state, self._inputs_since = self._device.read_state(), []
                elif has_state:
                    self._inputs_since.append(inputs)
                break
            except LinkError as error:
                print(f"Attempt {attempt} at an inference: {error.reason}", file=sys.stderr)
                if attempt == _ATTEMPTS:
                    reason = f"{error.reason} One inference was tried {_ATTEMPTS} times."
                    raise CaseError(Status.FAILED, reason) from error
                self._mishaps.append(error.reason)
        # No inference takes no time, whatever a coarse timer reads.
        step = self._about.step_ticks / self._timer_hz
        inferences = [replace(each, seconds=max(each.seconds or 0, step)) for each in inferences]
        self._seconds += [each.seconds or 0.0 for each in inferences]
        return inferences, outputs

    @property
    def notes(self) -> tuple[str, ...]:
        about, board, notes = self._about, self._board, []
        if self._mishaps:
            notes.append(
                f"Inferences that were repeated after a restart or noise: {len(self._mishaps)}. "
                f"The first cause: {self._mishaps[0]}"
            )
        step = about.step_ticks / self._timer_hz
        if self._seconds and step > _NOTABLE_SHARE * statistics.median(self._seconds):
            notes.append(
                f"The board's timer steps by {step * 1000:.3g} ms, so each time may be off by that."
            )
        expected_hz = board.clock_hz if board.chip else None
        if about.cpu_hz and not expected_hz:
            notes.append(f"The SDK runs the core at {about.cpu_hz / 1e6:g} MHz.")
        elif about.cpu_hz and expected_hz and abs(about.cpu_hz / expected_hz - 1) > _NOTABLE_SHARE:
            notes.append(
                f"The SDK runs the core at {about.cpu_hz / 1e6:g} MHz, but predicted_latency_ms is "
                f"for {expected_hz / 1e6:g} MHz; extend {board.name} with that clock_hz."
            )
        if not about.measures_stack:
            notes.append("ram_bytes leaves out the stack, which this SDK cannot measure safely.")
        return tuple(notes)

    def close(self) -> None:
        if self._link:
            self._link.close()
            self._link = None

    def _resume(self) -> None:
        try:
            self.connect(start_seconds(self._board))
        except LinkError:
            raise
        except CaseError as error:
            after = error.reason
            if isinstance(error, PortError) or isinstance(error.__cause__, TimeoutError):
                after = f"It was not back within {start_seconds(self._board):g} s (start_timeout)."
            raise CaseError(Status.FAILED, f"{self._mishaps[-1]} {after}") from error
        if self._saved_state is not None:
            self._device.write_state(self._saved_state)
        for inputs in self._inputs_since:
            self._device.infer(inputs, 1, resets=False)

    def _greeted_channel(self, port_seconds: float) -> PortChannel:
        """Opening a port may reset its board, and a USB port then vanishes for a while."""
        assert self._board.baud_rate
        seconds = start_seconds(self._board)
        port_deadline, deadline = time.monotonic() + min(port_seconds, seconds), None
        while True:
            self._link = self._link or open_port(self._port, self._board.baud_rate, port_deadline)
            port_deadline = deadline = deadline or time.monotonic() + seconds
            channel = PortChannel(self._link, self._board)
            try:
                channel.await_greeting(deadline)
            except UnpluggedError:
                # A port that is still open would come back under another name.
                self.close()
                time.sleep(_REOPEN_SECONDS)
            except TimeoutError as error:
                raise _unavailable(self._explain_no_answer(channel.noise, seconds)) from error
            else:
                return channel

    def _explain_no_answer(self, noise: bytes, seconds: float) -> str:
        start = f"The board on {self._port}"
        rate = f"that its port runs at {self._board.baud_rate} baud, or set baud_rate"
        if not noise:
            return (
                f"{start} stayed silent for {seconds:g} s; check that nothing else reads it, "
                f"and {rate}."
            )
        lines = _TEXT.findall(noise)
        if 2 * sum(map(len, lines)) > len(noise):
            said = max(lines, key=len)[:80].decode()
            return f"{start} gave no answer in {seconds:g} s, but printed {said!r}."
        return f"{start} sent only noise for {seconds:g} s; check {rate}."


def _unavailable(reason: str) -> CaseError:
    return CaseError(Status.UNAVAILABLE, reason)
