"""How a run ends: its rows, the short table on the console, and whether it passed."""

import textwrap
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from tabulate import tabulate

from microforge.formats.outcome import read_outcome
from microforge.formats.row import KEY_COLUMNS, ROW_FILE, Row
from microforge.formats.status import SUCCESSES, Status
from microforge.results.points import row_order, sweep_summary
from microforge.results.ratios import Ratios, between_variants
from microforge.workflow.description import located

_FIGURES = {"metric": "", "score": ".4g", "float_score": ".4g", "mismatches": ""}
_FIGURES |= {"instructions": ",", "latency_ms": ".4g", "predicted_latency_ms": ".4g"}
_FIGURES |= {"busy_share": ".1%"}
_FIGURES |= {"ram_bytes": ",", "flash_bytes": ","}
# Few models have these, so they get a column only then.
_RARE_FIGURES = ("float_score", "predicted_latency_ms", "busy_share")
# A count of instructions is no bound on a core that issues two at once.
_SIGNS = {"instructions": "~ ", "chip_model": "~ ", "estimate": ">= ", "vendor_estimate": "~ "}
_RATIOS = ("instructions", "latency", "ram", "flash")


def read_rows(folders: Iterable[Path]) -> list[Row]:
    """The row in each case's artifacts, sorted."""
    return sorted(map(_read_row, folders), key=row_order)


def failure(rows: Sequence[Row]) -> str | None:
    """Why a run with these rows exits non-zero, if it does."""
    bad = sum(row.status in (Status.MISMATCH, Status.FAILED) for row in rows)
    if bad:
        return f"{bad} of {len(rows)} rows are `mismatch` or `failed`."
    if missed := sum(bool(row.misses) for row in rows):
        return f"{missed} of {len(rows)} rows miss a budget, an expectation or `require: ok`."
    return None if any(row.status in SUCCESSES for row in rows) else "No row is `ok`."


def summary(rows: Sequence[Row]) -> str:
    models = [row for row in rows if not row.parameters]
    points = [row for row in rows if row.parameters]
    parts = ((_model_summary, models), (sweep_summary, points))
    return "\n\n".join(summarise(part) for summarise, part in parts if part)


def _model_summary(rows: Sequence[Row]) -> str:
    absent = [name for name in _RARE_FIGURES if all(getattr(row, name) is None for row in rows)]
    figures = [name for name in _FIGURES if name not in absent]
    table = tabulate(
        [[*_key(row), row.status, *(_figure(row, name) for name in figures)] for row in rows],
        headers=[*KEY_COLUMNS, "status", *figures],
        colalign=["left"] * (len(KEY_COLUMNS) + 1) + ["right"] * len(figures),
        disable_numparse=True,
    )
    # The cases of one model often have the same thing to say.
    remarks: defaultdict[tuple[str, str, str], list[Row]] = defaultdict(list)
    for row in rows:
        for remark in filter(None, (row.reason, *row.misses, *row.notes)):
            remarks[row.benchmark, row.model, remark].append(row)
    lines = [table, ""]
    if ratios := between_variants(rows):
        lines += [_ratio_table(ratios), ""]
    for (benchmark, model, remark), about in remarks.items():
        cases = ", ".join(f"{row.board} {row.variant}" for row in about)
        lines += [f"{benchmark} {model} ({cases}):", textwrap.indent(remark, "  ")]
    return "\n".join(lines).rstrip()


def _ratio_table(ratios: Sequence[Ratios]) -> str:
    lines = [
        [*_key(each.row)[:-1], f"{each.row.variant} / {each.baseline.variant}"]
        + [_times(getattr(each, name)) for name in _RATIOS]
        for each in ratios
    ]
    return tabulate(
        lines,
        headers=[*KEY_COLUMNS[:-1], "ratio", *_RATIOS],
        colalign=["left"] * len(KEY_COLUMNS) + ["right"] * len(_RATIOS),
        disable_numparse=True,
    )


def _times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:{'.2f' if ratio >= 0.1 else '.2g'}}x"


def _read_row(folder: Path) -> Row:
    outcome = read_outcome(folder)
    if outcome.status is Status.OK:
        return Row.read(folder / ROW_FILE)
    settings = located(outcome.settings)
    case = settings["case"] | {
        "parameters": settings.get("parameters") or settings.get("point", {})
    }
    return Row(**case, status=outcome.status, reason=outcome.reason)


def _key(row: Row) -> tuple[str, ...]:
    return tuple(getattr(row, column) for column in KEY_COLUMNS)


def _figure(row: Row, name: str) -> str:
    value = getattr(row, name)
    excesses = {"ram_bytes": row.ram_excess_bytes, "flash_bytes": row.flash_excess_bytes}
    if excess := excesses.get(name):
        return f"{excess:,} over"
    if value is None:
        return ""
    sign = _SIGNS.get(row.latency_source or "", "") if name == "latency_ms" else ""
    return f"{sign}{value:{_FIGURES[name]}}"
