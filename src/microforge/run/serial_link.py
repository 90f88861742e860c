"""A serial port as a link: 8 data bits, no parity, one stop bit, no flow control."""

import os
import select
import termios
from collections.abc import Callable

import serial

from microforge.formats.status import CaseError, Status
from microforge.run.link import LinkError, wait_for

_CHUNK_BYTES = 1 << 16
# A J-Link on a board corrupts longer USB packets while its mass storage is on. Each write is a
# packet of its own, and USB carries these far faster than any UART does.
USB_WRITE_BYTES = 64


class PortError(CaseError):
    """A port does not open. `number` is the system's errno, if it gave one."""

    def __init__(self, reason: str, number: int | None, cause: str) -> None:
        super().__init__(Status.UNAVAILABLE, reason)
        self.number, self.cause = number, cause

    def __reduce__(self) -> tuple[type[CaseError], tuple[Status, str]]:
        """Only the status and the reason cross to another process."""
        return CaseError, (self.status, self.reason)


class UnpluggedError(LinkError):
    """A port that was open has gone."""


class SerialLink:
    """`lost` explains a port that has gone, where the caller knows better than "unplugged"."""

    def __init__(
        self,
        port: str,
        baud_rate: int,
        lost: Callable[[], CaseError] | None = None,
        longest_write: int = _CHUNK_BYTES,
        exclusive: bool = False,
    ) -> None:
        self.port = port
        self._longest_write = longest_write
        self._lost = lost or self._unplugged
        try:
            # Neither direction blocks, so that one deadline can cover many calls.
            self._serial = serial.Serial(
                port, baud_rate, timeout=0, write_timeout=0, exclusive=exclusive or None
            )
        except (OSError, ValueError, termios.error) as error:
            number = error.errno if isinstance(error, OSError) else None
            cause = os.strerror(number) if number else str(error)
            raise PortError(
                f"The serial port {port} does not open ({cause}); check the cable, and that "
                "you may use the port (on Debian: the group dialout).",
                number,
                cause,
            ) from error

    def write(self, data: bytes, deadline: float) -> None:
        for start in range(0, len(data), self._longest_write):
            rest = data[start : start + self._longest_write]
            while rest:
                self._wait_for(select.POLLOUT, deadline)
                try:
                    rest = rest[self._serial.write(rest) or 0 :]
                except serial.SerialException:
                    raise self._lost() from None

    def read(self, deadline: float) -> bytes:
        while True:
            self._wait_for(select.POLLIN, deadline)
            try:
                if data := self._serial.read(_CHUNK_BYTES):
                    return data
            except serial.SerialException:
                raise self._lost() from None

    def close(self) -> None:
        self._serial.close()

    def _wait_for(self, event: int, deadline: float) -> None:
        if not self._serial.is_open:
            raise CaseError(
                Status.FAILED,
                f"The link on {self.port} has ended, or the board has been given other firmware "
                "since; connect again.",
            )
        wait_for(self._serial.fileno(), event, deadline)

    def _unplugged(self) -> CaseError:
        return UnpluggedError(
            Status.FAILED,
            f"The board on {self.port} was unplugged in mid-session; check its cable and power.",
        )
