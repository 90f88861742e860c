"""Judges each difference between a case's old line and its new one."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from microforge.formats.status import Status
from microforge.results.compare.pairs import OPTIONS, Pair, pair_lines, text_of
from microforge.results.compare.table import COUNTS_AND_REALS, Line, Table, TableError

# The figures that take a tolerance. All but the score are costs.
JUDGED = ("score", "instructions", "cycles", "packets", "latency_ms", "ram_bytes", "flash_bytes")
# What a timer's median may move by with nothing changed: on a shared computer, and on a board.
HOST_NOISE, BOARD_NOISE = 0.25, 0.01
# A spreadsheet keeps fewer digits than the table has.
_ROUNDING = 1e-6

_BARS = ("meets_target", "meets_budgets", "meets_expectations")
_CONTEXT = ("runner", "dataset", "metric", "reference", "latency_source", *OPTIONS)
_DIGESTS = ("model_sha256", "firmware_sha256")
# The figures and checks that a case must not lose.
KEPT = (
    "status",
    *JUDGED,
    "reference",
    "mismatches",
    "reference_score",
    "float_score",
    "workspace_bytes",
    "stack_bytes",
    "host_ops",
    "npu_partitions",
    "macs_offloaded",
    *_BARS,
)
# A user may cut other columns from a table, but without these nothing says that it is right.
_KEPT_COLUMNS = ("status", "score", "reference")
# A figure is judged only if it was measured alike.
_DEPENDS_ON = {
    "score": ("metric", "dataset", "samples"),
    "latency_ms": ("latency_source",),
    "mismatches": ("dataset", "samples", "reference"),
}
# Every other status, those of later releases too, is between these.
_SEVERITY: Mapping[str, int] = {Status.OK: 0, Status.MISMATCH: 2, Status.FAILED: 2}

Verdict = Literal["worse", "better", ""]


@dataclass(frozen=True)
class Change:
    case: str
    column: str
    old: str
    new: str
    verdict: Verdict = ""
    remark: str = ""


def find_changes(old: Table, new: Table, tolerances: Mapping[str, float]) -> list[Change]:
    """`tolerances` has the share of its old value by which a figure may get worse."""
    columns = [name for name in old.columns if name in new.columns]
    if not {"status", *JUDGED}.intersection(columns):
        raise TableError(f"{old.path} and {new.path} share none of status, {', '.join(JUDGED)}.")
    columns += [name for name in _KEPT_COLUMNS if name in old.columns and name not in columns]
    return [each for pair in pair_lines(old, new) for each in _changes(pair, columns, tolerances)]


def _changes(pair: Pair, columns: list[str], tolerances: Mapping[str, float]) -> Iterator[Change]:
    old, new = pair.old, pair.new
    if old is None or new is None:
        before, after = (line.texts.get("status", "there") if line else "" for line in (old, new))
        yield Change(pair.case, "case", before, after, *(("", "new") if new else ("worse", "lost")))
        return
    changed = [name for name in columns if _differs(old, new, name)]
    worsened_by = _severity(new) - _severity(old) if _show(new, "status") else 0
    lost = [name for name in KEPT if name in changed and not _show(new, name)]
    # A case that stops running loses its cells with that, which is one regression.
    if not ("status" in changed and worsened_by > 0):
        for name in lost:
            yield Change(pair.case, name, _show(old, name), "", "worse", "lost")
    for name in ("status", *COUNTS_AND_REALS, *_BARS, *_CONTEXT, *_DIGESTS):
        before, after = _show(old, name), _show(new, name)
        is_implied = "status" in changed and not (before and after) and name != "status"
        if name not in changed or name in (*lost, "latency_ms_stddev") or is_implied:
            continue
        if name == "status":
            yield Change(
                pair.case, name, before, after, _verdict(worsened_by), text_of(new, "reason")
            )
        elif name in _BARS:
            worse_by = (after == "false") - (before == "false") if before else 0
            yield Change(pair.case, name, before, after, _verdict(worse_by))
        elif name not in (*JUDGED, "mismatches") or not before:
            yield Change(pair.case, name, before, after)
        elif causes := [each for each in _DEPENDS_ON.get(name, ()) if each in changed]:
            yield Change(pair.case, name, before, after, "", f"not judged: other {causes[0]}")
        elif judgement := _judge(name, old, new, tolerances.get(name, 0)):
            yield Change(pair.case, name, before, after, *judgement)


def _severity(line: Line) -> int:
    return _SEVERITY.get(text_of(line, "status"), 1)


def _judge(name: str, old: Line, new: Line, tolerance: float) -> tuple[Verdict, str] | None:
    """None for what is only a timer's noise."""
    before, after = old.figures[name], new.figures[name]
    if not (math.isfinite(before) and math.isfinite(after)):
        return _verdict(math.isfinite(before) - math.isfinite(after)), ""
    worse_by = after - before
    remark = f"{worse_by / abs(before):+.2%}" if before else ""
    if name == "latency_ms" and abs(worse_by) <= _noise(old, new):
        return None
    if name == "score":
        metric = _either(old, new, "metric").lower()
        is_fraction = 0 <= min(before, after) <= max(before, after) <= 1
        is_known = (
            metric in ("mse", "auc", "f1", "iou")
            or metric.startswith(("top", "map"))
            or ":" in metric
        )
        if metric != "mse" and (is_known or is_fraction):
            worse_by = -worse_by
        if not is_known:
            remark += f", taking {'higher' if is_fraction else 'lower'} for better"
    if 0 < worse_by <= tolerance * abs(before) * (1 + _ROUNDING):
        return "", f"{remark}, within the tolerance"
    return _verdict(worse_by), remark


def _noise(old: Line, new: Line) -> float:
    runner = _either(old, new, "runner")
    is_host = runner == "native" if runner else _either(old, new, "board") == "host"
    if (_either(old, new, "latency_source") or ("timer" if is_host else "")) != "timer":
        return 0
    spread = max(line.figures.get("latency_ms_stddev", 0) for line in (old, new))
    return max((HOST_NOISE if is_host else BOARD_NOISE) * old.figures["latency_ms"], 2 * spread)


def _either(old: Line, new: Line, name: str) -> str:
    return text_of(new, name) or text_of(old, name)


def _verdict(worse_by: float) -> Verdict:
    return "worse" if worse_by > 0 else "better" if worse_by < 0 else ""


def _differs(old: Line, new: Line, name: str) -> bool:
    before, after = old.figures.get(name), new.figures.get(name)
    if before is None or after is None:
        return before != after or text_of(old, name) != text_of(new, name)
    is_real = not (before.is_integer() and after.is_integer())
    is_same = math.isclose(before, after, rel_tol=_ROUNDING if is_real else 0)
    return not (is_same or (math.isnan(before) and math.isnan(after)))


def _show(line: Line, name: str) -> str:
    if (value := line.figures.get(name)) is not None:
        return f"{value:,.0f}" if value.is_integer() else f"{value:.7g}"
    return text_of(line, name)[: 12 if name in _DIGESTS else None]
