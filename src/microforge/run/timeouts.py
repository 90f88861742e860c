"""How long a device may take, where neither the board nor the user has said."""

from microforge.formats.board import Board
from microforge.formats.runner import RenodeRunner, SerialRunner, SimulatedRunner

# An emulator shares its host with other work; a board answers at once or never.
_START_SECONDS = {
    "native": 60.0,
    "qemu": 60.0,
    "simulated": 60.0,
    "renode": 180.0,
    "hardware": 10.0,
    "serial": 10.0,
}
_INFERENCE_SECONDS = 60.0
# This covers soft-float code, unoptimised, on a busy host.
_SECONDS_PER_MAC = 2e-6
# Timing takes some 30 ns an instruction, and a Cortex-M0+ needs many for a MAC in soft float.
_SIMULATED_SECONDS_PER_MAC = 2e-5
# Ten bits a byte, and as long again for the probe's buffering.
_BIT_TIMES_PER_BYTE = 20
# Whatever the baud rate, on a busy host Renode takes in only a few hundred bytes a second.
_RENODE_SECONDS_PER_BYTE = 0.02
# The host waits after each window of 40 bytes or more, and an adapter may hold a reply for 16 ms.
_WINDOW_SECONDS_PER_BYTE = 0.001


def line_baud_rate(board: Board) -> int | None:
    """None where nothing travels over a serial line. The simulator stands in for a board's UART."""
    return None if isinstance(board.runner, SimulatedRunner) else board.baud_rate


def start_seconds(board: Board) -> float:
    """For the first answer, and for any later one that takes no inference."""
    return board.timeouts.start or _START_SECONDS[board.runner.kind]


def inference_seconds(board: Board, macs: int) -> float:
    is_simulated = isinstance(board.runner, SimulatedRunner)
    per_mac = _SIMULATED_SECONDS_PER_MAC if is_simulated else _SECONDS_PER_MAC
    return board.timeouts.inference or _INFERENCE_SECONDS + per_mac * macs


def transfer_seconds(board: Board, size: int) -> float:
    """What sending `size` bytes adds to a time-out."""
    if isinstance(board.runner, RenodeRunner):
        return size * _RENODE_SECONDS_PER_BYTE
    baud_rate = line_baud_rate(board)
    waits = size * _WINDOW_SECONDS_PER_BYTE if isinstance(board.runner, SerialRunner) else 0.0
    return waits + size * _BIT_TIMES_PER_BYTE / baud_rate if baud_rate else 0.0
