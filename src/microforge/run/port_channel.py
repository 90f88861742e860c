"""The protocol as an export's `measure` application speaks it: with a name, and in windows."""

import re
import struct
import time
from dataclasses import dataclass
from typing import Self

from microforge.formats.board import Board
from microforge.formats.status import CaseError, Status
from microforge.run.channel import Channel
from microforge.run.link import Link, LinkError
from microforge.run.protocol import PAYLOAD_START, Frame, Kind
from microforge.run.serial_link import UnpluggedError

_ABOUT = struct.Struct("<III")
_GREETING_SECONDS = 0.2
_LONGEST_NAME = 120
# What a device sends before its first request has this sequence number.
_UNASKED = 0


@dataclass(frozen=True)
class About:
    """What the application says of itself. The defaults are for firmware that says nothing."""

    name: str = ""
    # 0 is no limit.
    window_bytes: int = 0
    cpu_hz: int = 0
    # The least by which the timer advances; 0 if it stands still.
    step_ticks: int = 1
    measures_stack: bool = True

    @classmethod
    def decode(cls, frame: Frame) -> Self:
        cpu_hz, step, stack = _ABOUT.unpack_from(frame.payload.ljust(_ABOUT.size, b"\0"))
        name = re.sub(rb"[^ -~]", b"?", frame.payload[_ABOUT.size :][:_LONGEST_NAME])
        return cls(name.decode(), frame.argument, cpu_hz, step, bool(stack))


class PortChannel(Channel):
    def __init__(self, link: Link, board: Board) -> None:
        super().__init__(link, board, _fault)
        self.about = About()
        self._greeting = b""

    @property
    def measures_stack(self) -> bool:
        return self.about.measures_stack

    @property
    def noise(self) -> bytes:
        """The last of what the device sent that was no frame."""
        return self._reader.noise

    def greet(self) -> bytes:
        return self._greeting

    def await_greeting(self, deadline: float) -> bytes:
        """The reply to HELLO, or TimeoutError. The board may be in any state, or still booting."""
        self._sequence += 1
        hello = Frame(Kind.HELLO, self._sequence).encode()
        while time.monotonic() < deadline:
            try:
                self._link.write(hello, deadline)
                self._greeting = self._read_greeting(deadline)
            except UnpluggedError:
                raise
            except (TimeoutError, LinkError):
                continue
            return self._greeting
        raise TimeoutError

    def _read_greeting(self, deadline: float) -> bytes:
        while True:
            frame = self._reader.read(min(deadline, time.monotonic() + _GREETING_SECONDS))
            if frame.kind == Kind.ABOUT:
                self.about = About.decode(frame)
            elif frame.kind == Kind.MORE:
                # An earlier host broke off in a payload, and the device takes HELLO for the rest.
                self._link.write(bytes(frame.argument), deadline)
            elif (frame.kind, frame.sequence) == (Kind.DONE, self._sequence):
                return frame.payload

    def _send(self, request: Frame, deadline: float) -> None:
        data, window = request.encode(), self.about.window_bytes
        cuts = range(window, len(request.payload), window) if window else ()
        start = 0
        for end in (PAYLOAD_START + cut for cut in cuts):
            self._link.write(data[start:end], deadline)
            while self._receive(deadline).kind != Kind.MORE:
                pass
            start = end
        self._link.write(data[start:], deadline)

    def _read_frame(self, deadline: float) -> Frame:
        frame = super()._read_frame(deadline)
        if (frame.kind, frame.sequence) == (Kind.ABOUT, _UNASKED):
            raise LinkError(
                Status.FAILED,
                "The device restarted in mid-session; check its watchdog, its stack and its power.",
            )
        return frame


def _fault(_report: bytes) -> CaseError:
    return CaseError(Status.FAILED, "The device reported a fault; reset it, and flash it again.")
