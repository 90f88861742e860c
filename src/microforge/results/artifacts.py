"""Fills a case's folder in `results/`. With copies, so that a user's edit reaches no run."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

from microforge.firmware.exports import EXPORTS_FOLDER, write_exports
from microforge.formats.archive import ARCHIVE_FILE
from microforge.formats.build import REPORT_FILE, BuildReport
from microforge.formats.comparison import COMPARISON_FILE
from microforge.formats.conversion import (
    CONVERSION_FILE,
    QUANTIZATION_FILE,
    ConversionReport,
    LayerRounding,
)
from microforge.formats.measurement import FIRMWARE_FILE, OUTPUTS_FILE, PROFILE_FILE, LayerCounts
from microforge.formats.mlperftiny import PERFORMANCE_FILE
from microforge.formats.model import TFLITE_FILE
from microforge.formats.npu import NPU_FILE, PARTITION_FILE, Breach, NpuReport, Placement
from microforge.formats.original import ORIGINAL_FILE
from microforge.formats.outcome import OUTCOME_FILE, read_outcome, succeeded
from microforge.formats.point import RESULT_FILE
from microforge.formats.template import TEMPLATE_FOLDER, TEMPLATE_LOG
from microforge.formats.tuning import TUNING_FILE
from microforge.results.files import as_text, cell_text, write_csv
from microforge.results.layers import LAYERS_FILE, write_layers
from microforge.results.self_test import choose_self_test

# By a stage's folder, the files that are kept if it has them.
_KEPT = {
    "point": (TFLITE_FILE,),
    "converted": (TFLITE_FILE, CONVERSION_FILE),
    "build": (REPORT_FILE, TUNING_FILE, ORIGINAL_FILE),
    "archive": (ARCHIVE_FILE,),
    "firmware": (FIRMWARE_FILE,),
    "run": (OUTPUTS_FILE, PERFORMANCE_FILE),
    "template": (TEMPLATE_LOG,),
}
# Of these, all is kept but the records that the row has taken in.
_KEPT_WHOLE = {"project": "project", "comparison": "", "npu": "", "measured": ""}
_RECORDS = (OUTCOME_FILE, COMPARISON_FILE, RESULT_FILE, ".snakemake_timestamp")


def write_artifacts(folders: Mapping[str, Path], destination: Path) -> None:
    made = {name: folder for name, folder in folders.items() if succeeded(folder)}
    for name, folder in made.items():
        for file in _KEPT.get(name, ()):
            if (folder / file).exists():
                shutil.copyfile(folder / file, destination / file)
        if name in _KEPT_WHOLE:
            _copy_folder(folder, destination / _KEPT_WHOLE[name])
    if (destination / FIRMWARE_FILE).exists():
        (destination / FIRMWARE_FILE).chmod(0o755)
    if "build" in folders:
        _write_layers(folders["build"], made, destination)
    if "archive" in made:
        archive = made["archive"] / ARCHIVE_FILE
        write_exports(archive, destination / EXPORTS_FOLDER, choose_self_test(made))
    if "converted" in made:
        _write_quantization(ConversionReport.read(made["converted"] / CONVERSION_FILE), destination)
    if "npu" in made:
        _write_partition(NpuReport.read(made["npu"] / NPU_FILE).placements, destination)
    if "template" in made and (project := made["template"] / TEMPLATE_FOLDER).is_dir():
        shutil.copytree(project, destination / TEMPLATE_FOLDER, symlinks=True, ignore=_special)


def _write_layers(build: Path, made: Mapping[str, Path], destination: Path) -> None:
    """A plan that did not fit has them too, since they show where its memory goes."""
    shortfall = read_outcome(build).shortfall
    if plan := BuildReport.read(build / REPORT_FILE) if "build" in made else shortfall:
        profile = made.get("profile")
        counts = LayerCounts.read(profile / PROFILE_FILE) if profile else LayerCounts()
        write_layers(plan.layers, counts, destination / FIRMWARE_FILE, destination / LAYERS_FILE)


def _copy_folder(folder: Path, destination: Path) -> None:
    """Without the files' modes: Snakemake's cache lets everyone write to what it holds."""
    destination.mkdir(exist_ok=True)
    for entry in folder.iterdir():
        if entry.is_dir():
            _copy_folder(entry, destination / entry.name)
        elif entry.name not in _RECORDS:
            shutil.copyfile(entry, destination / entry.name)


def _special(folder: str, names: list[str]) -> list[str]:
    """A template's build for an emulator may leave these."""
    return [name for name in names if (p := Path(folder, name)).is_fifo() or p.is_socket()]


def _write_quantization(report: ConversionReport, destination: Path) -> None:
    if report.layers:
        lines = (map(cell_text, each.model_dump().values()) for each in report.layers)
        write_csv(destination / QUANTIZATION_FILE, [LayerRounding.model_fields, *lines])


def _write_partition(placements: Sequence[Placement], destination: Path) -> None:
    columns = [name for name in (*Placement.model_fields, *Breach.model_fields) if name != "breach"]
    cells = (each.model_dump(exclude_none=True) | dict(each.breach or ()) for each in placements)
    lines = ([as_text(str(each.get(name, ""))) for name in columns] for each in cells)
    write_csv(destination / PARTITION_FILE, [columns, *lines])
