"""Merges the findings of a case's stages into its row, and judges it."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from microforge.formats.budgets import Gates
from microforge.formats.build import REPORT_FILE, BuildOptions, BuildReport
from microforge.formats.comparison import COMPARISON_FILE, Comparison
from microforge.formats.fit import Need, Shortfall
from microforge.formats.measurement import PROFILE_FILE, LayerCounts
from microforge.formats.outcome import succeeded
from microforge.formats.point import Point
from microforge.formats.record import Record
from microforge.formats.row import COLUMNS, SATURATED_NOTE, CaseColumns, Row
from microforge.formats.status import RETRIED, Status
from microforge.formats.variant import TRAITS
from microforge.results.findings import Findings, read_findings, stream_cells
from microforge.results.gates import judge
from microforge.results.layers import LAYERS_FILE
from microforge.results.memories import Memories
from microforge.results.points import with_point

# Of two verdicts the earlier one here decides, so what fails the run is never hidden.
_SEVERITY = (Status.MISMATCH, Status.FAILED, Status.UNSUPPORTED, Status.TOO_BIG, Status.UNAVAILABLE)
# Every other stage's failure has been passed on to one of these.
_LAST_STAGES = ("run", "reference", "comparison", "npu", "measured", "template")
_TOO_SLOW = "The chip cannot keep up: an inference outlasts the sound that it covers."
_NOT_RUN = (
    "Nothing was run, so no output is checked and no time is known; ram_bytes is the plan's, "
    "without the stack. Build a library in exports/ with the chip's SDK, and use `runner: serial` "
    "to check and time it on your board."
)


def make_row(
    case: CaseColumns,
    folders: Mapping[str, Path],
    limits: BuildOptions,
    gates: Gates,
    point: Point | None = None,
    memories: Memories = Memories(),  # noqa: B008 (frozen)
    **known: Any,
) -> Row:
    """`folders` has the stages' folders by name, and `known` any cells that need none of them."""
    found = {name: read_findings(name, folder) for name, folder in folders.items()}
    build = _read_if_made(folders, "build", BuildReport, REPORT_FILE)
    cells = case.model_dump() | known
    notes: list[str] = []
    for findings in found.values():
        cells |= findings.cells
        notes += findings.notes
    if cells.get("runner") == "serial":
        notes += _serial_notes(found)
        if build and build.state_bytes:
            cells["runs_per_sample"] = 1
        if build and "ram_bytes" not in cells:
            cells["ram_bytes"] = build.static_ram_bytes + (cells["stack_bytes"] or 0)
    if "firmware" in found and found["firmware"].cells and cells.get("stack_bytes"):
        cells["ram_bytes"] += cells["stack_bytes"]
    is_export_only = "archive" in found and "run" not in found
    if build and is_export_only:
        cells["ram_bytes"] = build.static_ram_bytes
    if build and build.model.is_stream:
        counts = _read_if_made(folders, "profile", LayerCounts, PROFILE_FILE) or LayerCounts()
        cells |= stream_cells(build, counts, cells.get("latency_ms_mean"))

    verdicts = [
        _agreement(cells, _read_if_made(folders, "comparison", Comparison, COMPARISON_FILE), build),
        *([found["archive"]] if is_export_only else []),
        *_stages_verdicts(found),
        # A back end's build has neither a plan to point at nor a variant small.
        _fit(cells, limits, build if "imported" in folders else None),
    ]
    verdict, others = _decide(verdicts)
    status, reason = verdict.status, verdict.reason
    if is_export_only and status is Status.OK:
        status, reason = Status.EXPORTED, f"{_NOT_RUN} {reason}".rstrip()
    if shortfall := verdict.shortfall:
        reason = f"{reason} {memories.advice(shortfall)}".rstrip()
        cells["ram_excess_bytes"] = shortfall.ram.excess or None
        cells["flash_excess_bytes"] = shortfall.flash.excess or None

    if "firmware" in found and found["run"].status is not Status.OK and cells.get("ram_bytes"):
        if status is Status.UNAVAILABLE:
            notes.append("ram_bytes leaves out the stack, which only a run can measure.")
        else:
            cells["ram_bytes"] = None
    elif "profile" in found and found["run"].status is Status.OK and found["profile"].reason:
        cause = found["profile"].reason
        notes.append(f"{LAYERS_FILE} has no counts, because the trace firmware failed: {cause}")
    if cells.get("saturated"):
        notes.append(SATURATED_NOTE)
    if (cells.get("busy_share") or 0) > 1:
        reason = f"{reason} {_TOO_SLOW}".lstrip()
    if cells.get("latency_source") != "timer":
        cells["runs_per_sample"] = None
    if cells.get("latency_source") != "chip_model":
        cells["latency_error"] = None
    cells |= memories.shares(cells.get("ram_bytes"), cells.get("flash_bytes"), shortfall)

    # A back end's own figures become columns of its sweep.
    figures = {name: cells.pop(name) for name in list(cells) if name not in COLUMNS}
    cells["small_may_fit"] = bool(shortfall and shortfall.small_may_fit)
    row = Row(**cells, status=status, reason=reason, notes=(*notes, *others), figures=figures)
    return judge(with_point(row, point) if point else row, gates)


def to_retry(row: Row, folders: Mapping[str, Path]) -> list[str]:
    """The stages that ended well, and yet gave a verdict that the next run should test again."""
    if row.status is Status.MISMATCH and "build" in folders:
        return ["build"]
    ended_well = (name for name in _LAST_STAGES if name in folders and succeeded(folders[name]))
    return [name for name in ended_well if read_findings(name, folders[name]).status in RETRIED]


def _serial_notes(found: Mapping[str, Findings]) -> list[str]:
    """What ran is the user's firmware, so ours may have failed without failing the case."""
    firmware, prediction = found.get("firmware"), found.get("prediction")
    if not firmware or firmware.reason:
        cause = firmware.reason if firmware else "Only the board's SDK builds this C."
        return [f"There is no flash_bytes, and ram_bytes is the plan's. {cause}"]
    if prediction and prediction.reason:
        return [f"There is no predicted_latency_ms. {prediction.reason}"]
    return []


def _read_if_made(folders: Mapping[str, Path], name: str, record: type[Record], file: str) -> Any:
    is_made = name in folders and succeeded(folders[name])
    return record.read(folders[name] / file) if is_made else None


def _stages_verdicts(found: Mapping[str, Findings]) -> Iterator[Findings]:
    # A model that was refused has no use for its reference.
    is_refused = "run" in found and found["run"].status in (Status.UNSUPPORTED, Status.TOO_BIG)
    yield from (
        found[n] for n in _LAST_STAGES if n in found and not (is_refused and n == "reference")
    )
    if "imported" in found and "npu" not in found and found["imported"].status is Status.OK:
        yield found["imported"]
    if "converted" in found and found["converted"].status is Status.OK:
        yield found["converted"]


def _decide(verdicts: list[Findings]) -> tuple[Findings, list[str]]:
    """The verdict that counts, and the reasons of the other failures."""
    failures = [each for each in verdicts if each.status is not Status.OK]
    if not failures:
        return Findings(reason=" ".join(filter(None, (each.reason for each in verdicts)))), []
    failures.sort(key=lambda each: _SEVERITY.index(each.status))
    _, *others = dict.fromkeys(each.reason for each in failures)
    return failures[0], others


def _agreement(
    cells: Mapping[str, Any], comparison: Comparison | None, build: BuildReport | None
) -> Findings:
    if not (comparison and comparison.mismatches):
        return Findings()
    # The variant of an archive is whichever made it.
    is_peer = TRAITS[cells["variant"]].is_peer or (build and build.options.traits.is_peer)
    return Findings(
        status=Status.OK if is_peer else Status.MISMATCH,
        reason=f"{comparison.mismatches} of {cells.get('samples')} samples differ from "
        f"{comparison.reference}; {comparison.difference}",
    )


def _fit(cells: Mapping[str, Any], limits: BuildOptions, build: BuildReport | None) -> Findings:
    """The build checks its plan; only now are the code's size and the stack's depth known."""
    is_estimate = cells.get("latency_source") == "vendor_estimate"
    memory = "SRAM" if is_estimate else "RAM"
    shortfall = Shortfall.of(
        build,
        Need(memory=memory, bytes=cells.get("ram_bytes") or 0, limit=limits.ram_limit),
        Need(memory="flash", bytes=cells.get("flash_bytes") or 0, limit=limits.flash_limit),
        "By Vela's estimate the model" if is_estimate else "The built model",
    )
    if not shortfall.exists:
        return Findings()
    return Findings(status=Status.TOO_BIG, reason=shortfall.reason, shortfall=shortfall)
