from pathlib import Path

from microforge.firmware.archive import read_archive
from microforge.formats.archive import ARCHIVE_FILE
from microforge.formats.comparison import COMPARISON_FILE
from microforge.formats.model import SUMMARY_FILE, TFLITE_FILE, ModelSummary
from microforge.formats.outcome import require, succeeded
from microforge.formats.status import CaseError
from microforge.results.scores.comparison import Outputs, compare
from microforge.results.scores.diagnosis import Subject, diagnose
from microforge.workflow.isolation import isolated


def main(
    destination: Path,
    imported: Path,
    archive: Path,
    dataset: Path,
    run: Path,
    reference: Path,
    project: Path | None = None,
    converted: Path | None = None,
    *,
    metric: str | None,
) -> None:
    # The device has a score even if the reference failed.
    require(run)
    model = ModelSummary.read(imported / SUMMARY_FILE)
    is_checked = model.reference is not None and succeeded(reference)
    # Where only a signature was chosen, the model is its own original.
    has_original = converted and any(converted.glob("output_*.npy"))
    outputs = Outputs(run, reference if is_checked else None, converted if has_original else None)
    comparison, first = compare(model, dataset, outputs, metric, destination)
    if first is not None:
        tflite, tar = imported / TFLITE_FILE, archive / ARCHIVE_FILE
        subject = Subject(tflite, tar, project, dataset) if project else None
        difference = _locate(first, subject, destination)
        comparison = comparison.model_copy(update={"difference": difference})
    comparison.write(destination / COMPARISON_FILE)


def _locate(first: tuple[int, int], subject: Subject | None, destination: Path) -> str:
    """There is no `subject` where the user's SDK has built the firmware."""
    sample = f"the first is sample {first[0]}"
    if not subject:
        return (
            f"{sample}. An SDK's firmware has no trace of its layers: run the export's self-test, "
            "and check the compiler's flags."
        )
    if not read_archive(subject.archive).metadata.build.trace_points:
        return f"{sample}, and the C has no trace of its layers."
    try:
        return isolated(
            lambda: diagnose(subject, first, destination), "Tracing", "see comparison.log"
        )
    except CaseError as error:
        return f"{sample}, and its layer is unknown: {error}"
