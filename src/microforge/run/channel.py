"""Requests and their replies over a link, and the cause when a reply does not come."""

import time
from collections.abc import Callable

from microforge.formats.board import Board
from microforge.formats.runner import HardwareRunner
from microforge.formats.status import CaseError, Status
from microforge.run.link import Link, LinkError
from microforge.run.protocol import Frame, FrameReader, Kind
from microforge.run.timeouts import line_baud_rate, start_seconds, transfer_seconds

_FIRST_GREETING_SECONDS = 0.5
_LONGEST_PROBE_SECONDS = 5.0
_NO_HELLO, _DAMAGED, _NOT_UNDERSTOOD = 2, 3, 4
_SEGGER = "1366:"
_REFUSALS = {
    1: "speaks another version of the protocol; build the firmware again",
    _NO_HELLO: "restarted in mid-session; check its power and its reset line",
    _NOT_UNDERSTOOD: "does not understand a request; build the firmware again",
}


class Channel:
    """`explain_fault` turns the payload of a FAULT frame into the error to raise."""

    def __init__(
        self, link: Link, board: Board, explain_fault: Callable[[bytes], CaseError]
    ) -> None:
        self._link = link
        self._reader = FrameReader(link)
        self._board = board
        self._explain_fault = explain_fault
        self._sequence = 0

    @property
    def measures_stack(self) -> bool:
        return True

    def greet(self) -> bytes:
        """A UART loses what arrives before the firmware listens, so there HELLO is repeated."""
        seconds = start_seconds(self._board)
        end = time.monotonic() + seconds
        patience = _FIRST_GREETING_SECONDS if line_baud_rate(self._board) else seconds
        while (left := end - time.monotonic()) > 0:
            try:
                return self._exchange(Kind.HELLO, 0, b"", min(patience, left))[-1]
            except TimeoutError:
                patience *= 2
        if noise := self._reader.skipped_bytes:
            raise _failed(
                f"sent {noise} bytes of noise and no answer in its first {seconds:g} s; "
                "check its clock, the baud rate and the connection"
            )
        raise _failed(
            f"stayed silent for {seconds:g} s after its start; check that it is a "
            f"{self._board.name} and that nothing else reads its port, or raise start_timeout"
        )

    def request(
        self,
        kind: Kind,
        argument: int = 0,
        payload: bytes = b"",
        *,
        seconds: float | None = None,
        reply_bytes: int = 0,
    ) -> list[bytes]:
        """The payloads of any trace frames, then that of the reply."""
        seconds = seconds or start_seconds(self._board)
        seconds += transfer_seconds(self._board, len(payload) + reply_bytes)
        skipped = self._reader.skipped_bytes
        try:
            return self._exchange(kind, argument, payload, seconds)
        except TimeoutError:
            raise self._explain_silence(kind, seconds, skipped) from None

    def _exchange(self, kind: int, argument: int, payload: bytes, seconds: float) -> list[bytes]:
        self._sequence = (self._sequence + 1) % 2**16
        deadline = time.monotonic() + seconds
        self._send(Frame(kind, self._sequence, argument, payload), deadline)
        frames = [self._receive(deadline)]
        while frames[-1].kind != Kind.DONE:
            frames.append(self._receive(deadline))
        return [frame.payload for frame in frames]

    def _send(self, request: Frame, deadline: float) -> None:
        self._link.write(request.encode(), deadline)

    def _read_frame(self, deadline: float) -> Frame:
        return self._reader.read(deadline)

    def _receive(self, deadline: float) -> Frame:
        """The next frame that answers the last request, unless that is refused."""
        while True:
            frame = self._read_frame(deadline)
            if frame.kind == Kind.FAULT:
                raise self._explain_fault(frame.payload)
            if frame.sequence != self._sequence:
                continue  # It answers a request that was given up.
            if (frame.kind, frame.argument) == (Kind.REFUSED, _DAMAGED):
                raise _failed(f"received a request damaged by noise; {noise_advice(self._board)}")
            if frame.kind == Kind.REFUSED:
                raise _failed(_REFUSALS.get(frame.argument, _REFUSALS[_NOT_UNDERSTOOD]))
            return frame

    def _explain_silence(self, kind: Kind, seconds: float, skipped: int) -> CaseError:
        waited = f"did not answer {kind.name} within {seconds:.3g} s"
        setting = "inference_timeout" if kind == Kind.RUN else "start_timeout"
        if line_baud_rate(self._board):
            patience = min(start_seconds(self._board), _LONGEST_PROBE_SECONDS)
            # A device that has restarted refuses this, and one that missed a frame obeys.
            try:
                self._exchange(Kind.RESET, 0, b"", patience)
            except TimeoutError:
                pass
            else:
                return _failed(
                    f"{waited}, but answers now: noise has cost a frame, or it needs longer; "
                    f"{noise_advice(self._board)}, or raise {setting}"
                )
        if noise := self._reader.skipped_bytes - skipped:
            return _failed(f"{waited}, and sent {noise} bytes of noise; check the connection")
        if kind == Kind.RUN:
            where = "its firmware" if self._board.runner.kind == "serial" else "firmware.elf"
            return _failed(
                f"hung: it {waited}; look for an endless loop in {where}, or raise {setting}"
            )
        return _failed(f"fell silent: it {waited}; {noise_advice(self._board)}, or raise {setting}")


def noise_advice(board: Board) -> str:
    """What to do when bytes are damaged or lost on their way to the device."""
    usb_ids = board.runner.usb_ids if isinstance(board.runner, HardwareRunner) else ()
    if any(usb_id.startswith(_SEGGER) for usb_id in usb_ids):
        return "check the connection and turn off the J-Link's mass storage (JLinkExe: MSDDisable)"
    return "check the connection"


def _failed(what: str) -> LinkError:
    return LinkError(Status.FAILED, f"The device {what}.")
