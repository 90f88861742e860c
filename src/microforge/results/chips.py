"""The console's table of one model on many chips, the fastest first."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Mapping, Sequence

from tabulate import tabulate

from microforge.formats.board import Board
from microforge.formats.row import Row
from microforge.formats.status import Status
from microforge.results.report.wording import number, percent

_HEADERS = ("chip", "core", "MHz", "fits", "variant", "ms", "error", "RAM", "flash")
_LEGEND = (
    "Times are simulated. `error` is the chip model's largest against published silicon;\n"
    "`?` means that none was compared (docs/silicon.md)."
)


def chip_summary(rows: Sequence[Row], boards: Mapping[str, Board], limit_ms: float | None) -> str:
    rows = sorted(rows, key=lambda row: (row.latency_ms or math.inf, _fullness(row), row.board))
    table = tabulate(
        [_line(row, boards[row.board], limit_ms) for row in rows],
        headers=_HEADERS,
        colalign=["left", "left", "right", "left", "left", *["right"] * 4],
        disable_numparse=True,
    )
    remarks: defaultdict[str, list[str]] = defaultdict(list)
    for row in rows:
        # `fits` has the latency's miss.
        misses = (miss for miss in row.misses if "latency_ms" not in miss)
        for remark in filter(None, (row.reason, *misses)):
            remarks[remark].append(row.board)
    lines = [table, ""]
    if any(row.latency_ms for row in rows):
        lines.append(_LEGEND)
    if any(_fits(row, limit_ms) == "barely" for row in rows):
        risks = [f"take more than {limit_ms:g} ms"] if limit_ms else []
        risks += ["fall behind the sound"] if any(row.busy_share for row in rows) else []
        lines.append(f"`barely`: within that error, the chip may {' or '.join(risks)}.")
    if lines[-1]:
        lines.append("")
    for remark, names in remarks.items():
        about = "Every chip" if len(names) == len(rows) > 1 else ", ".join(names)
        lines += [f"{about}:", textwrap.indent(remark, "  ")]
    return "\n".join(lines).rstrip()


def chip_failure(rows: Sequence[Row]) -> str | None:
    """A chip that is too small or too slow is an answer, as long as another will do."""
    if bad := sum(row.status in (Status.MISMATCH, Status.FAILED) for row in rows):
        return f"{bad} of {len(rows)} rows are `mismatch` or `failed`."
    running = [row for row in rows if row.status is Status.OK]
    if not running:
        return "The model runs on no chip."
    is_missed = all(row.misses or (row.busy_share or 0) > 1 for row in running)
    return "No chip meets the limits." if is_missed else None


def _line(row: Row, board: Board, limit_ms: float | None) -> list[str]:
    assert board.chip and board.clock_hz
    error = "?" if row.latency_error is None else f"{row.latency_error:.0%}"
    return [
        *(row.board, board.chip.core, f"{board.clock_hz / 1e6:g}"),
        *(_fits(row, limit_ms), row.variant),
        *((number(row.latency_ms), error) if row.latency_ms else ("", "")),
        _share(row.ram_share, row.ram_excess_bytes),
        _share(row.flash_share, row.flash_excess_bytes),
    ]


def _fits(row: Row, limit_ms: float | None) -> str:
    if row.status is not Status.OK:
        return "too big" if row.status is Status.TOO_BIG else row.status
    # A model that listens must also keep up with the sound.
    share = max((row.latency_ms or 0) / (limit_ms or math.inf), row.busy_share or 0)
    if share > 1:
        return "too slow"
    if row.misses:
        return "over budget"
    return "barely" if share * (1 + (row.latency_error or 0)) > 1 else "yes"


def _share(share: float | None, excess: int | None) -> str:
    if excess:
        return f"{excess:,} bytes over"
    return "" if share is None else percent(share)


def _fullness(row: Row) -> float:
    return max(row.ram_share or 0, row.flash_share or 0)
