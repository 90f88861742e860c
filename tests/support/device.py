"""Takes a build folder along the rest of a case's route, and skips what a test has made."""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from microforge.config.boards import load_boards
from microforge.config.case import Case
from microforge.firmware.make import build_firmware
from microforge.formats.archive import ARCHIVE_FILE, ExportOptions
from microforge.formats.board import Board
from microforge.formats.build import REPORT_FILE, BuildReport
from microforge.formats.measurement import (
    FIRMWARE_FILE,
    FOOTPRINT_FILE,
    MEASUREMENT_FILE,
    Footprint,
    Measurement,
)
from microforge.formats.model import TFLITE_FILE
from microforge.formats.samples import DATASET_FILE, DatasetSummary, open_tensors
from microforge.run.trace import count_layers, trace_sample
from microforge.workflow.local import run_route
from microforge.workflow.route import Layout, plan_jobs

BOARDS = load_boards(Path(__file__).parents[2] / "config" / "boards")
# Whole machines. Hexagon is a process, with no UART, fault handler or libm.
EMULATED = tuple(name for name, board in BOARDS.items() if getattr(board.runner, "machine", None))
WITH_UART = tuple(name for name in EMULATED if BOARDS[name].runner.uart_driver)
ATTACHED = tuple(name for name, board in BOARDS.items() if board.runner.kind == "hardware")

needs_clang = pytest.mark.skipif(not shutil.which("clang-19"), reason="clang-19 is not installed")
needs_renode = pytest.mark.skipif(not shutil.which("renode"), reason="Renode is not installed")

# The sanitizer's red zones take the place of the guard bytes, and catch reads as well. GCC gives
# an array in a named section (workspace, weights) a red zone only when asked.
SANITIZE = (
    "-O1 -fsanitize=address,undefined -fno-sanitize-recover=all -fsanitize-sections=.* "
    "-U{guard} -D{guard}=0"
)
# The library for builds that need one. `support.cmsis_nn.linked_with` sets it.
CMSIS_NN = None


@dataclass(frozen=True)
class Device:
    """A firmware, and what running it needs. As in `results/`, its project lies beside it."""

    firmware: Path
    archive: Path
    board: Board
    footprint: Footprint


@dataclass(frozen=True)
class DeviceRun:
    # Each has the shape (samples, *tensor shape).
    outputs: list[np.ndarray]
    measurement: Measurement
    footprint: Footprint


def build_device(build_folder, board, tmp_path, *, sanitize=False, trace=False, options=None):
    """`board` is a Board or a name. `sanitize` applies on the host only."""
    return make_device(_build_jobs(build_folder, board, tmp_path, sanitize, options), trace)


def plan_from(made, board, folder, variant="fast", **options):
    """The jobs of a case in `folder`. `made` has the stages' folders that exist already."""
    case = Case.alone(folder / TFLITE_FILE, board, variant, **options)
    jobs = plan_jobs(case, Layout.inside(folder))
    for name, path in made.items():
        jobs[name].output.symlink_to(path.absolute())
    return jobs


def make_device(jobs, trace=False):
    project, folder = jobs["project"].output, jobs["firmware"].output
    run_route(jobs["project" if trace else "firmware"])
    if trace:
        build_firmware(project, folder, trace=True)
    project.rename(folder / "project")
    archive = (jobs["archive"].output / ARCHIVE_FILE).rename(folder / ARCHIVE_FILE)
    footprint = Footprint.read(folder / FOOTPRINT_FILE)
    return Device(folder / FIRMWARE_FILE, archive, jobs["firmware"].case.board, footprint)


def run_samples(firmware, archive, board, dataset, destination, runs=10):
    """Copies what the run leaves to `destination`, and returns its Measurement."""
    destination.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        made = {"firmware": Path(firmware).parent, "archive": archive.parent, "dataset": dataset}
        run = plan_from(made, board, Path(scratch), runs_per_sample=runs)["run"]
        try:
            run_route(run)
        finally:
            if run.output.exists():
                shutil.copytree(run.output, destination, dirs_exist_ok=True)
    return Measurement.read(destination / MEASUREMENT_FILE)


def write_dataset(build_folder, inputs, tmp_path, slices=1):
    tensors = BuildReport.read(build_folder / REPORT_FILE).model.inputs
    folder = _new_folder(tmp_path, "dataset")
    samples = len(inputs[0])
    DatasetSummary(name="test", samples=samples, slices=slices).write(folder / DATASET_FILE)
    for index, (tensor, values) in enumerate(zip(tensors, inputs, strict=True)):
        np.save(folder / f"input_{index}.npy", np.reshape(values, (samples, slices, *tensor.shape)))
    return folder


def run_build(build_folder, board_name, inputs, tmp_path, sanitize=False, *, options=None, runs=1):
    """`inputs` has one array for each input, sample axis first. `tmp_path` may be used again."""
    device = build_device(build_folder, board_name, tmp_path, sanitize=sanitize, options=options)
    dataset = write_dataset(build_folder, inputs, tmp_path)
    folder = device.firmware.parent
    measurement = run_samples(device.firmware, device.archive, device.board, dataset, folder, runs)
    count = len(BuildReport.read(build_folder / REPORT_FILE).model.outputs)
    outputs = [np.array(values[:, 0]) for values in open_tensors(folder, "output", count)]
    return DeviceRun(outputs, measurement, device.footprint)


def trace_build(build_folder, board_name, inputs, tmp_path, inference=0, sanitize=False):
    """The Trace of the sample numbered `inference`."""
    run_route(project := _build_jobs(build_folder, board_name, tmp_path, sanitize)["project"])
    return trace_sample(project.output, write_dataset(build_folder, inputs, tmp_path), inference)


def count_build(build_folder, board_name, inputs, tmp_path, inference=0):
    """The LayerCounts of the sample numbered `inference`."""
    run_route(project := _build_jobs(build_folder, board_name, tmp_path)["project"])
    return count_layers(project.output, write_dataset(build_folder, inputs, tmp_path), inference)


def _build_jobs(build_folder, board, tmp_path, sanitize=False, options=None):
    board = BOARDS[board] if isinstance(board, str) else board
    sanitized = sanitize and board.architecture == "host"
    built = BuildReport.read(build_folder / REPORT_FILE).options
    sanitizer = SANITIZE.format(guard=f"TVMGEN_{built.c_name.upper()}_GUARD_BYTES")
    # Tensors get only the alignment that the interface promises.
    board = board.overridden(None, sanitizer if sanitized else "-DMISALIGN_TENSORS")
    given = {"cmsis_nn": CMSIS_NN, **dict(options or ExportOptions())}
    folder = _new_folder(tmp_path, board.name)
    # The build of an old archive says `relay`, but its case is `archive`.
    variant = "archive" if built.variant == "relay" else built.variant
    return plan_from({"build": build_folder}, board, folder, variant, **given)


def _new_folder(tmp_path, name):
    tmp_path.mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix=f"{name}-", dir=tmp_path))
