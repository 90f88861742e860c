"""Holds a row against the user's `budgets`, `expect` and `require`."""

from dataclasses import dataclass, field

from microforge.formats.budgets import Budgets, Expectations, Gates
from microforge.formats.row import Row
from microforge.formats.status import Status
from microforge.results.scores.metrics import meets_target

# By `latency_source`: what a time that was not measured on a chip leaves out.
_LEFT_OUT = {
    "instructions": "counts one cycle for each instruction",
    "cycle_model": "leaves out wait states",
    "chip_model": "is simulated",
    "estimate": "counts only steps and transfers",
    "vendor_estimate": "is the vendor's estimate",
}
_NOT_RUN = (Status.UNAVAILABLE, Status.EXPORTED)


@dataclass
class _Check:
    misses: list[str] = field(default_factory=list)
    passed: list[str] = field(default_factory=list)
    unjudged: list[str] = field(default_factory=list)

    @property
    def is_met(self) -> bool | None:
        if self.misses:
            return False
        return True if self.passed and not self.unjudged else None


def judge(row: Row, gates: Gates) -> Row:
    """A miss leaves the status as it is. A gate that proves less than it seems to gets a note."""
    budgets, expectations = _check_budgets(row, gates.budgets), _check_expect(row, gates.expect)
    misses, notes = [*budgets.misses, *expectations.misses], list(row.notes)
    if gates.require and row.status is not Status.OK:
        misses.append(f"Missed requirement: the status is {row.status}, not ok.")
    for kind, check in (("Budget", budgets), ("Expectation", expectations)):
        if check.unjudged:
            advice = "" if gates.require else "; set `require: ok` to fail such a run"
            columns = ", ".join(check.unjudged)
            notes.append(f"{kind} not judged: {columns}, as the case is {row.status}{advice}.")
    times = [column for column in budgets.passed if column in ("latency_ms", "cycles")]
    if times and (left_out := _LEFT_OUT.get(row.latency_source or "")):
        notes.append(
            f"Budget met only on a lower bound or an estimate: {' and '.join(times)}. "
            f"The figure {left_out}, so a chip may miss the budget."
        )
    verdicts = {"meets_budgets": budgets.is_met, "meets_expectations": expectations.is_met}
    return row.model_copy(update={**verdicts, "misses": tuple(misses), "notes": tuple(notes)})


def _check_budgets(row: Row, budgets: Budgets) -> _Check:
    check, lacking = _Check(), []
    for column, limit in budgets.model_dump(exclude_none=True).items():
        value = getattr(row, column)
        if value is None:
            lacking.append(column)
        elif not _is_within(row, column, value, limit):
            check.misses.append(f"Missed budget: {column} is {value:,.10g}, against {limit:,.10g}.")
        elif column == "ram_bytes" and row.status in _NOT_RUN:
            # The stack is still to come.
            lacking.append(column)
        else:
            check.passed.append(column)
    if _is_excused(row):
        check.unjudged = lacking
    elif lacking:
        advice = "; set those to null for it" if row.status is Status.OK else ""
        columns = " or ".join(lacking)
        check.misses.append(f"Missed budget: the case has no {columns} to check{advice}.")
    return check


def _check_expect(row: Row, expect: Expectations) -> _Check:
    check = _Check()
    for column, expected in expect.model_dump(exclude_none=True).items():
        found = getattr(row, column)
        allowed = expected if isinstance(expected, tuple) else (expected,)
        if found in allowed:
            check.passed.append(column)
        elif found is None and _is_excused(row):
            check.unjudged.append(column)
        else:
            check.misses.append(
                f"Missed expectation: {column} is {'empty' if found is None else found}, "
                f"not {' or '.join(map(str, allowed))}."
            )
    return check


def _is_excused(row: Row) -> bool:
    """A case may wait for a tool or a file, and a grid may have points that a board cannot take."""
    is_no_point = bool(row.parameters) and row.status is Status.UNSUPPORTED
    return row.status in _NOT_RUN or is_no_point


def _is_within(row: Row, column: str, value: float, limit: float) -> bool:
    return meets_target(str(row.metric), value, limit) if column == "score" else value <= limit
