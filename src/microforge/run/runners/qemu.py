"""QEMU, with the link on its standard input and output, or through a UART on its pty."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from microforge.formats.board import Board
from microforge.formats.runner import QemuRunner
from microforge.formats.status import CaseError, Status
from microforge.run.link import Link
from microforge.run.process import ProcessLink
from microforge.run.runners.gdb import GdbTarget
from microforge.run.serial_link import SerialLink
from microforge.run.timeouts import start_seconds

_PTY = re.compile(rb"redirected to (/\S+) ")


@contextmanager
def connect(
    firmware: Path, board: Board, runner: QemuRunner, arguments: Sequence[str]
) -> Iterator[Link]:
    board.require(runner.program)
    # Any serial device would take the place of standard input and output in Xtensa's `sim`.
    unused = "none" if board.architecture == "xtensa" else "null"
    words = [*_command(runner, firmware, "pty" if board.baud_rate else unused), *arguments]
    with closing(ProcessLink(words, "The emulator")) as emulator:
        if not board.baud_rate:
            yield emulator
            return
        port = emulator.read_until(_PTY, start_seconds(board))[1].decode()
        with closing(SerialLink(port, board.baud_rate, emulator.death)) as link:
            yield link


@contextmanager
def halted(firmware: Path, board: Board, runner: QemuRunner, folder: Path) -> Iterator[GdbTarget]:
    """QEMU's GDB server gets a Unix socket, and so is on no network at all."""
    if not runner.machine:
        raise CaseError(
            Status.UNSUPPORTED, f"GDB cannot debug {board.name}; debug the model on another board."
        )
    socket = folder / "gdb"
    server = f"socket,id=gdb,server=on,wait=off,path={str(socket).replace(',', ',,')}"
    with connect(
        firmware, board, runner, ["-S", "-chardev", server, "-gdb", "chardev:gdb"]
    ) as link:
        deadline = time.monotonic() + start_seconds(board)
        while not socket.exists() and time.monotonic() < deadline:
            # Reading notices an emulator that has died.
            with suppress(TimeoutError):
                link.read(time.monotonic() + 0.05)
        yield GdbTarget(link, (f"target remote {socket}",))


def _command(runner: QemuRunner, firmware: Path, serial: str) -> list[str]:
    if not runner.machine:
        return [runner.program, *runner.arguments, str(firmware.absolute())]
    return [
        runner.program,
        *("-machine", runner.machine, *runner.arguments),
        *("-nic", "none", "-display", "none", "-monitor", "none", "-serial", serial),
        *("-icount", f"shift={runner.icount_shift},align=off,sleep=off"),
        *("-semihosting-config", "enable=on,target=native"),
        *("-no-reboot", "-kernel", str(firmware)),
    ]
