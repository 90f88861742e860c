"""A serial port that the user names: held by one job, and opened although it may come and go."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from serial.tools import list_ports

from microforge.run.busy_wait import BusyWait
from microforge.run.runners.probes import Probe, try_lock
from microforge.run.serial_link import USB_WRITE_BYTES, PortError, SerialLink

_POLL_SECONDS = 0.05
_MOST_PORTS_NAMED = 5


@contextmanager
def hold_port(port: str, busy_seconds: float) -> Iterator[None]:
    """Under the name given too, because a link to a port is gone while its board restarts."""
    names = {os.path.abspath(port), os.path.realpath(port)}  # noqa: PTH100
    wait = BusyWait(busy_seconds)
    while True:
        with ExitStack() as locks:
            for name in names:
                if (lock := try_lock(Probe(None, name))) is None:
                    break
                locks.callback(os.close, lock)
            else:
                yield
                return
        wait.pause(port)


def open_port(port: str, baud_rate: int, deadline: float) -> SerialLink:
    """A new USB port is first missing, then has the wrong owner, and then is probed as a modem."""
    while True:
        try:
            return SerialLink(port, baud_rate, longest_write=USB_WRITE_BYTES, exclusive=True)
        except PortError as error:
            if time.monotonic() > deadline:
                raise PortError(_explain(port, error), error.number, error.cause) from error
        time.sleep(_POLL_SECONDS)


def _explain(port: str, error: PortError) -> str:
    if error.number == errno.ENOENT:
        found = sorted(each.device for each in list_ports.comports() if each.vid)
        others = f" (USB has {', '.join(found[:_MOST_PORTS_NAMED])})" if found else ""
        return f"There is no serial port {port}; plug the board in, or correct `port`{others}."
    if error.number in (errno.EBUSY, errno.EAGAIN):
        return f"Another program has {port} open; close your serial monitor."
    if error.number in (errno.EACCES, errno.EPERM):
        return f"You may not open {port}; join its group (on Debian: dialout), and log in again."
    if not Path(port).is_char_device():
        return f"{port} is not a serial port; correct `port`."
    return f"The serial port {port} does not open ({error.cause}); check `port` and `baud_rate`."
