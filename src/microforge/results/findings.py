"""What each stage's folder has to say for a case's row."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from microforge.formats.build import REPORT_FILE, BuildReport
from microforge.formats.comparison import COMPARISON_FILE, Comparison
from microforge.formats.conversion import (
    CONVERSION_FILE,
    SIGNATURES_FILE,
    ConversionReport,
    Signatures,
)
from microforge.formats.fit import Shortfall
from microforge.formats.measurement import (
    FOOTPRINT_FILE,
    MEASUREMENT_FILE,
    Footprint,
    LayerCounts,
    Measurement,
)
from microforge.formats.model import SUMMARY_FILE, ModelSummary
from microforge.formats.npu import NPU_FILE, PARTITION_FILE, NpuReport, Placement
from microforge.formats.outcome import read_outcome
from microforge.formats.point import RESULT_FILE, PointResult
from microforge.formats.row import ResultColumns
from microforge.formats.samples import DATASET_FILE, DatasetSummary
from microforge.formats.status import Status
from microforge.formats.template import TEMPLATE_FILE, TemplateReport


@dataclass(frozen=True)
class Findings:
    cells: Mapping[str, Any] = field(default_factory=dict)
    status: Status = Status.OK
    # The cause of any other status. With `ok`, a remark for the row's `reason`.
    reason: str = ""
    notes: Sequence[str] = ()
    shortfall: Shortfall | None = None


def read_findings(name: str, folder: Path) -> Findings:
    """`name` is what the route calls the folder."""
    outcome = read_outcome(folder)
    if outcome.status is Status.OK:
        return _READERS[name](folder) if name in _READERS else Findings()
    return Findings(status=outcome.status, reason=outcome.reason, shortfall=outcome.shortfall)


def _imported(folder: Path) -> Findings:
    model = ModelSummary.read(folder / SUMMARY_FILE)
    cells, remarks = {"model_sha256": model.sha256}, [model.reference_note]
    if (folder / SIGNATURES_FILE).exists():
        signatures = Signatures.read(folder / SIGNATURES_FILE)
        cells["signature"] = signatures.compiled or ""
        remarks.append(signatures.remark)
    return Findings(cells, reason=" ".join(filter(None, remarks)))


def _converted(folder: Path) -> Findings:
    report = ConversionReport.read(folder / CONVERSION_FILE)
    return Findings({"quantize": report.quantize}, reason=" ".join(report.remarks))


def _build(folder: Path) -> Findings:
    report = BuildReport.read(folder / REPORT_FILE)
    return Findings({"workspace_bytes": report.workspace_bytes}, notes=report.notes)


def _firmware(folder: Path) -> Findings:
    footprint = Footprint.read(folder / FOOTPRINT_FILE)
    cells = footprint.model_dump(include={"firmware_sha256", "flash_bytes"})
    # The row adds the stack, once a run has measured it.
    cells |= {"artifact_sha256": footprint.firmware_sha256, "ram_bytes": footprint.static_ram_bytes}
    return Findings(cells)


def _dataset(folder: Path) -> Findings:
    dataset = DatasetSummary.read(folder / DATASET_FILE)
    return Findings({"dataset": dataset.name, "samples": dataset.samples}, notes=dataset.notes)


def _run(folder: Path) -> Findings:
    measurement = Measurement.read(folder / MEASUREMENT_FILE)
    cells = measurement.model_dump(include=set(ResultColumns.model_fields))
    if measurement.runner == "serial" and not measurement.stack_bytes:
        cells["stack_bytes"] = None
    return Findings(cells, notes=measurement.notes)


def _prediction(folder: Path) -> Findings:
    return Findings(
        {"predicted_latency_ms": Measurement.read(folder / MEASUREMENT_FILE).latency_ms}
    )


def _comparison(folder: Path) -> Findings:
    comparison = Comparison.read(folder / COMPARISON_FILE)
    cells = comparison.model_dump(include=set(ResultColumns.model_fields))
    if comparison.scoring_failure:
        return Findings(cells, Status.FAILED, comparison.scoring_failure)
    remarks = (comparison.reference_note, comparison.why_unscored)
    notes = [comparison.decided] if comparison.decided else []
    return Findings(cells, reason=" ".join(filter(None, remarks)), notes=notes)


def stream_cells(
    build: BuildReport, counts: LayerCounts, latency_ms: float | None
) -> dict[str, float | None]:
    """The front end's share of an inference, and an inference's share of real time."""
    surroundings, cells = build.model.surroundings, dict[str, float | None]()
    if surroundings and surroundings.audio and counts.instructions:
        counted = zip(build.layers, counts.instructions, strict=True)
        first = surroundings.own_layers[0]
        cells["front_end_instructions"] = sum(n for layer, n in counted if layer.index < first)
    if surroundings and surroundings.step_seconds and latency_ms:
        cells["busy_share"] = latency_ms / 1000 / surroundings.step_seconds
    return cells


def _template(folder: Path) -> Findings:
    report = TemplateReport.read(folder / TEMPLATE_FILE)
    remark = "The figures are of microforge's own firmware; the template's was not measured."
    reason = remark if report.status is Status.OK else report.reason
    return Findings({"template_steps": " ".join(report.steps)}, report.status, reason)


def _measured(folder: Path) -> Findings:
    result = PointResult.read(folder / RESULT_FILE)
    return Findings(result.cells, result.status, result.reason, result.notes)


def _npu(folder: Path) -> Findings:
    """`runner` and `score` stay empty, because nothing was executed."""
    report = NpuReport.read(folder / NPU_FILE)
    cells = report.model_dump(include={"host_ops", "npu_partitions", "artifact_sha256"})
    share = cells["macs_offloaded"] = report.macs_offloaded
    if report.status is not Status.OK:
        return Findings(cells, report.status, report.reason)
    if not report.npu_partitions:
        return Findings(cells, Status.UNSUPPORTED, _why_nothing(report.placements))
    cells |= report.model_dump(include={"cycles", "latency_ms", "ram_bytes", "flash_bytes"})
    if report.cycles is not None:
        cells["latency_source"] = "vendor_estimate"
    # The console's table has no columns for these.
    macs = "" if share is None else f", with {share:.1%} of the MACs"
    places = (
        f"NPU partitions: {report.npu_partitions}{macs}. Operators on the CPU: {report.host_ops}."
    )
    return Findings(cells, reason=f"{report.reason} {places}", notes=report.notes)


def _why_nothing(placements: Sequence[Placement]) -> str:
    left = [each for each in placements if each.breach]
    if not left:
        return "Nothing goes to the NPU, because the model leaves it no work; use a CPU board."
    worst = max(left, key=lambda each: each.macs)
    return (
        f"Nothing goes to the NPU, not even layer {worst.layer}, {worst.operator} "
        f"({worst.breach}); see {PARTITION_FILE}, and convert the model to int8 operators that "
        "the NPU has, or use a CPU board."
    )


_READERS: dict[str, Callable[[Path], Findings]] = {
    "converted": _converted,
    "imported": _imported,
    "build": _build,
    "firmware": _firmware,
    "dataset": _dataset,
    "run": _run,
    "prediction": _prediction,
    "comparison": _comparison,
    "template": _template,
    "measured": _measured,
    "npu": _npu,
}
