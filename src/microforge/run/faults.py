"""Puts a device's report of a fault into words."""

import struct
from collections.abc import Sequence
from pathlib import Path

from microforge.firmware.archive import Archive
from microforge.formats.board import Board
from microforge.formats.status import CaseError, Status
from microforge.run.location import locate, running_layer

_REPORT = struct.Struct("<4I")
# Bits of the Configurable Fault Status Register of Armv7-M.
_CFSR_CAUSES = {
    0: "a jump to memory that cannot be executed",
    1: "a forbidden memory access",
    8: "a jump to unmapped memory",
    9: "a bus error",
    10: "a bus error, from a store shortly before",
    16: "an undefined instruction",
    17: "a jump to an address that is not Thumb code",
    19: "an instruction for a missing coprocessor",
    24: "an unaligned access",
    25: "a division by zero",
}
_ADDRESS_IS_VALID = 1 << 15
# Values of RISC-V's mcause. `mtval` holds the address.
_TRAP_CAUSES = {
    0: "a jump to a misaligned address",
    1: "a jump to memory that cannot be executed",
    2: "an undefined instruction",
    3: "a breakpoint",
    4: "an unaligned load at address {:#010x}",
    5: "a forbidden load at address {:#010x}",
    6: "an unaligned store at address {:#010x}",
    7: "a forbidden store at address {:#010x}",
}
# Values of Xtensa's EXCCAUSE. EXCVADDR holds the address.
_XTENSA_CAUSES = {
    0: "an undefined instruction",
    9: "an unaligned access at address {:#010x}",
    14: "a jump to unmapped memory",
    15: "a bus error at address {:#010x}",
}


def stack_overflow(board: Board) -> CaseError:
    is_users = board.runner.kind == "serial"
    size = "the stack size of the `measure` application" if is_users else "the board's stack_bytes"
    return CaseError(
        Status.FAILED, f"The model caused a stack overflow; use less stack, or raise {size}."
    )


def fault_error(report: bytes, firmware: Path, archive: Archive, board: Board) -> CaseError:
    overflowed, pc, status, address = _REPORT.unpack_from(report)
    if overflowed:
        return stack_overflow(board)
    if board.architecture == "riscv":
        event, cause = "trap", _TRAP_CAUSES.get(status, "an exception").format(address)
    elif board.architecture == "xtensa":
        event, cause = "trap", _XTENSA_CAUSES.get(status, "an exception").format(address)
    else:
        event, cause = "hard fault", _cortex_m_cause(status, address)
    words = [word for (word,) in struct.iter_unpack("<I", report[_REPORT.size :])]
    return CaseError(
        Status.FAILED,
        f"The device took a {event} {_place(pc, words, firmware, archive)}: {cause}; "
        "check cflags and any kernel of your own, or use microforge debug.",
    )


def _place(pc: int, words: Sequence[int], firmware: Path, archive: Archive) -> str:
    """`words` are the return address register, and then the stack from its innermost end."""
    # A return address is that of the instruction after the call, and its lowest bit marks Thumb.
    calls = [(word & ~1) - 1 for word in reversed(words)]
    known = locate(firmware, {*calls, pc})
    layer = running_layer(archive, [known[each] for each in (pc, *calls) if each in known])
    text = f"in layer {layer.index} ({layer.operator}), " if layer else ""
    if not (here := known.get(pc)):
        return f"{text}at pc {pc:#010x}"
    where = f"at {here.file}:{here.line}" if here.file else f"(pc {pc:#010x})"
    return f"{text}in {here.function} {where}"


def _cortex_m_cause(status: int, address: int) -> str:
    cause = next((text for bit, text in _CFSR_CAUSES.items() if status >> bit & 1), "an exception")
    return f"{cause} at address {address:#010x}" if status & _ADDRESS_IS_VALID else cause
