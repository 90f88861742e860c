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
    if first is not None and not project:
        difference = (
            f"the first is sample {first[0]}. An SDK's firmware has no trace of its layers: run "
            "the export's self-test, and check the compiler's flags."
        )
        comparison = comparison.model_copy(update={"difference": difference})
    elif first is not None and not read_archive(archive / ARCHIVE_FILE).metadata.build.trace_points:
        difference = f"the first is sample {first[0]}, and the C has no trace of its layers."
        comparison = comparison.model_copy(update={"difference": difference})
    elif first is not None and project:
        subject = Subject(imported / TFLITE_FILE, archive / ARCHIVE_FILE, project, dataset)
        try:
            difference = isolated(
                lambda: diagnose(subject, first, destination), "Tracing", "see comparison.log"
            )
        except CaseError as error:
            difference = f"the first is sample {first[0]}, and its layer is unknown: {error}"
        comparison = comparison.model_copy(update={"difference": difference})
    comparison.write(destination / COMPARISON_FILE)
