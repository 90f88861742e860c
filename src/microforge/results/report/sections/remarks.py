"""What went wrong, and what else the run had to say. Cases with the same words share them."""

from collections.abc import Callable, Iterable, Sequence

from microforge.formats.row import Row
from microforge.formats.status import SUCCESSES, Status
from microforge.results.report.cases import ReportedCase
from microforge.results.report.page import Section, section

# A badge, which may be empty, and a sentence.
Remark = tuple[str, str]

_OVER_BUDGET = "over budget"
# What fails the run comes first.
_URGENT = (Status.MISMATCH, Status.FAILED, _OVER_BUDGET)


def problems(cases: Sequence[ReportedCase]) -> Section | None:
    found = _gather(cases, _problems)
    ordered = sorted(found.items(), key=lambda item: item[0][0] not in _URGENT)
    return section("problems", "Problems", remarks=ordered) if found else None


def notes(cases: Sequence[ReportedCase]) -> Section | None:
    found = _gather(cases, _notes)
    return section("notes", "Notes", remarks=found.items()) if found else None


def _problems(row: Row) -> Iterable[Remark]:
    if row.status not in SUCCESSES:
        yield row.status, row.reason
    yield from ((_OVER_BUDGET, sentence) for sentence in row.misses)


def _notes(row: Row) -> Iterable[Remark]:
    if row.status in SUCCESSES and row.reason:
        yield "", row.reason
    yield from (("", note) for note in row.notes)


def _gather(
    cases: Sequence[ReportedCase], remarks: Callable[[Row], Iterable[Remark]]
) -> dict[Remark, list[ReportedCase]]:
    found: dict[Remark, list[ReportedCase]] = {}
    for case in cases:
        for remark in remarks(case.row):
            found.setdefault(remark, []).append(case)
    return found
