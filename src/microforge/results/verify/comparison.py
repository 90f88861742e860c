"""Finds the first file that is not what a manifest says, and the cause."""

import csv
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from microforge.formats.manifest import CaseHistory, Manifest, manifest_path
from microforge.formats.measurement import MEASUREMENT_FILE, PROFILE_FILE, READINGS_FILE, SHARD_FILE
from microforge.formats.mlperftiny import PERFORMANCE_FILE
from microforge.formats.outcome import Step
from microforge.formats.point import RESULT_FILE
from microforge.formats.row import ROW_FILE, CaseColumns
from microforge.formats.status import RETRIED, Status
from microforge.formats.tuning import TUNING_FILE
from microforge.results.layers import LAYERS_FILE
from microforge.results.verify.artifacts import first_differing_file, sha256_without_builds
from microforge.workflow.contents import sha256_of

# A timer never reads the same twice, and a native program's stack starts at a random address.
_TIMED_FILES = (
    READINGS_FILE,
    SHARD_FILE,
    MEASUREMENT_FILE,
    PROFILE_FILE,
    LAYERS_FILE,
    RESULT_FILE,
    PERFORMANCE_FILE,
    TUNING_FILE,
)
_TIMED_COLUMNS = re.compile(
    r"latency_ms.*|gops|cycles|stack_bytes|ram_bytes|ram_share|busy_share|meets_budgets"
)
_NEED_THE_BOARD = ("run_samples", "join_shards", "compare_outputs")
# A reason's wording may change from one release to the next.
_NOT_COMPARED = ("reason", *CaseColumns.model_fields)


@dataclass(frozen=True)
class RecordedRun:
    path: Path
    manifest: Manifest

    @classmethod
    def read(cls, path: Path) -> Self:
        """Raises ValueError with the cause."""
        file = manifest_path(path)
        if not file.is_file():
            raise ValueError(f"{file} does not exist; ask a run for it, beside the table")
        try:
            return cls(path, Manifest.read(file))
        except ValidationError as error:
            raise ValueError(
                f"{file} is damaged, or from a later microforge ({error.errors()[0]['msg']}); "
                "restore it, or upgrade"
            ) from error

    @property
    def folder(self) -> Path:
        """The working directory of its run."""
        return self.path.resolve().parents[1]

    def cases(self) -> list[tuple[CaseHistory, dict[str, str]]]:
        """Each with its row."""
        with self.path.open(encoding="utf-8", newline="") as file:
            return list(zip(self.manifest.cases, csv.DictReader(file), strict=True))


def first_edit(table: RecordedRun) -> str | None:
    """Checks the table, and those of its artifacts that are still there. Folders need a rebuild."""
    expected = {table.path: table.manifest.table_sha256}
    for case in table.manifest.cases:
        if (artifacts := table.folder / case.artifacts).is_dir():
            expected |= {artifacts / name: sha256 for name, sha256 in case.steps[-1].files.items()}
    for path, sha256 in expected.items():
        if not path.is_dir() and sha256_of(path) != sha256:
            return _edit(path, sha256)
    return None


def differences(old: RecordedRun, new: RecordedRun) -> Iterator[str]:
    """The first for each case that has one."""
    rebuilt = {case.key: (case, row) for case, row in new.cases()}
    for case, row in old.cases():
        if case.key not in rebuilt:
            yield f"{' '.join(case.key)}: the rebuild has no such case."
            continue
        again, new_row = rebuilt[case.key]
        if is_unreached := _is_unreached(row, new_row):
            case = _before_the_board(case, again)
        found = _in_files(case, again, new_row, row["latency_source"] == "timer")
        files = _in_folders(case, old.folder / case.artifacts, new.folder / again.artifacts)
        if found := found or (None if is_unreached else _in_row(case, again, row, new_row)):
            what, causes = found
            if not causes and old.manifest.software.python != new.manifest.software.python:
                causes = [_change("Python", *(t.manifest.software.python for t in (old, new)))]
            why = "; ".join(causes) or (
                "nothing that the manifest records has changed, so look for a file that a kernel "
                "or a preprocessing function includes, or for randomness in one"
            )
            named = f"\nIn the artifacts' folders, {files[0][0]} is the first." if files else ""
            yield f"{' '.join(case.key)}: {what}.\nWhy: {why.rstrip('.')}.{named}"
        elif edit := _edited_folder(case, again, old.folder / case.artifacts, files):
            yield edit


def unreached_boards(old: RecordedRun, new: RecordedRun) -> list[str]:
    """The cases whose board on a serial port did not answer the rebuild, each with the reason."""
    rebuilt = {case.key: row for case, row in new.cases()}
    return [
        f"{' '.join(case.key)}: {rebuilt[case.key]['reason'].partition('. ')[0].rstrip('.')}."
        for case, row in old.cases()
        if case.key in rebuilt and _is_unreached(row, rebuilt[case.key])
    ]


def _is_unreached(row: Mapping[str, str], new_row: Mapping[str, str]) -> bool:
    return row.get("runner") == "serial" and new_row["status"] == Status.UNAVAILABLE


def _before_the_board(old: CaseHistory, new: CaseHistory) -> CaseHistory:
    """`old` without the files that only its board could make again."""
    *earlier, last = old.steps
    steps = [
        s.model_copy(update={"files": {}}) if s.rule in _NEED_THE_BOARD else s for s in earlier
    ]
    files = {name: sha256 for name, sha256 in last.files.items() if name in new.steps[-1].files}
    return old.model_copy(update={"steps": (*steps, last.model_copy(update={"files": files}))})


def excused_files(old: RecordedRun, new: RecordedRun) -> list[str]:
    """The names of those that differ, and do not count since another microforge wrote them."""
    rebuilt = {case.key: case for case in new.manifest.cases}
    cases = ((case, rebuilt[case.key]) for case in old.manifest.cases if case.key in rebuilt)
    return sorted({name for case, again in cases for _, name in _excused(case, again)})


def _excused(old: CaseHistory, new: CaseHistory) -> set[tuple[tuple[str, int], str]]:
    """By step. Another release may write other working files, and another project and exports.

    It must still give the same C, and each file among the artifacts. Folders have no suffix. The
    table of layers may gain columns, and the row has its sums.
    """
    rebuilt = _numbered(new.steps)
    pairs = {key: (step, rebuilt.get(key, step)) for key, step in _numbered(old.steps).items()}
    if all(step.code == again.code for step, again in pairs.values()):
        return set()
    results = {name for name in old.steps[-1].files if Path(name).suffix} - {LAYERS_FILE}
    return {
        (key, name)
        for key, (step, again) in pairs.items()
        if step.inputs == again.inputs
        for name, sha256 in step.files.items()
        if again.files.get(name) != sha256 and not (name in results or name.endswith(".c"))
    }


def _edit(path: Path, sha256: str) -> str:
    change = _change("its sha256", sha256, sha256_of(path))
    return f"{path} differs from the manifest: {change}.\nWhy: it has changed since the run."


def _edited_folder(
    old: CaseHistory, new: CaseHistory, kept: Path, files: Sequence[tuple[Path, str, bool]]
) -> str | None:
    for file, sha256, is_edit in files:
        name = file.relative_to(kept).parts[0]
        recorded = old.steps[-1].files[name]
        if is_edit and new.steps[-1].files.get(name) == recorded:
            return _edit(file, sha256)
        # The rebuild is not what the folder was, so it cannot tell which file was edited.
        if is_edit and sha256_without_builds(kept / name) != recorded:
            return _edit(kept / name, recorded)
    return None


def _in_folders(case: CaseHistory, kept: Path, rebuilt: Path) -> list[tuple[Path, str, bool]]:
    """For each folder: a file that differs, its rebuilt sha256, and whether `kept` was edited."""
    return [
        (kept / name / file, sha256_of(rebuilt / name / file), sha256_of(kept / name) != sha256)
        for name, sha256 in case.steps[-1].files.items()
        if (kept / name).is_dir() and (file := first_differing_file(kept / name, rebuilt / name))
    ]


def _in_files(
    old: CaseHistory, new: CaseHistory, new_row: Mapping[str, str], is_timed: bool
) -> tuple[str, list[str]] | None:
    skipped = (ROW_FILE, *(_TIMED_FILES if is_timed else ()))
    rebuilt, excused = _numbered(new.steps), _excused(old, new)
    # What a case could not make then says nothing about now. Nor does what was gathered from it.
    is_whole = not any(step.status in RETRIED for step in old.steps)
    for key, step in _numbered(old.steps if is_whole else old.steps[:-1]).items():
        # If another release has no such step, the artifacts that follow it are still compared.
        again = rebuilt.get(key, step)
        for name, sha256 in step.files.items():
            if again.status is not Status.OK:
                return f"{name}, from the rule {step.rule}, cannot be made", [new_row["reason"]]
            if name in skipped or (key, name) in excused:
                continue
            if again.files.get(name) != sha256:
                change = _change("its sha256", sha256, again.files.get(name))
                causes = _causes(step, again) + _board_changes(old, new)
                if excused and not causes:
                    causes = ["microforge's code for an earlier step has changed"]
                return (
                    f"{name}, from the rule {step.rule}, is the first to differ: {change}",
                    causes,
                )
    return None


def _in_row(
    old: CaseHistory, new: CaseHistory, row: Mapping[str, str], new_row: Mapping[str, str]
) -> tuple[str, list[str]] | None:
    if any(step.status in RETRIED for step in old.steps):
        return None
    for column in (name for name in new_row if name not in _NOT_COMPARED):
        is_noisy = row["latency_source"] == "timer" and _TIMED_COLUMNS.fullmatch(column)
        if column in row and not is_noisy and row[column] != new_row[column]:
            rebuilt = _numbered(new.steps)
            pairs = ((step, rebuilt.get(key, step)) for key, step in _numbered(old.steps).items())
            causes = [cause for pair in pairs for cause in _causes(*pair)]
            change = _change(column, row[column], new_row[column])
            return f"the row differs: {change}", list(dict.fromkeys(causes))
    return None


def _causes(old: Step, new: Step) -> list[str]:
    """All that came before is equal, so the cause is among what this step alone uses."""
    return [
        *_changes("the sha256 of {}", old.inputs, new.inputs),
        *_changes("{}", old.programs, new.programs),
        *_changes("{}", old.libraries, new.libraries),
        *([f"microforge's code for {old.rule} has changed"] if old.code != new.code else []),
    ]


def _board_changes(old: CaseHistory, new: CaseHistory) -> list[str]:
    return _changes("the board's {}", old.board_definition, new.board_definition)


def _changes(title: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> list[str]:
    changed = (name for name in old if old[name] != new.get(name))
    return [_change(title.format(name), old[name], new.get(name)) for name in changed]


def _change(name: str, old: object, new: object) -> str:
    return f"{name} was {_shown(old)}, and is now {_shown(new)}"


def _shown(value: object) -> str:
    text = "none" if value in (None, "") else str(value)
    return text[:12] if re.fullmatch("[0-9a-f]{64}", text) else text


def _numbered(steps: Sequence[Step]) -> dict[tuple[str, int], Step]:
    """A rule may have several jobs in a case: downloads, and shards."""
    seen: Counter[str] = Counter()
    numbered = {}
    for step in steps:
        seen[step.rule] += 1
        numbered[step.rule, seen[step.rule]] = step
    return numbered
