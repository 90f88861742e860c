"""Streams a data set, or one shard of it, through one firmware."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from microforge.firmware.archive import read_archive
from microforge.formats.board import Board
from microforge.formats.runner import NativeRunner
from microforge.formats.samples import (
    DATASET_FILE,
    SLICES_FILE,
    DatasetSummary,
    SampleLayout,
    by_inference,
    create_tensors,
    open_tensors,
)
from microforge.formats.status import CaseError, Status
from microforge.run.readings import Readings
from microforge.run.session import open_session
from microforge.run.simulator import COSTED_INFERENCES

# Passes on the inferences, given with their number.
Progress = Callable[[Iterable[int], int], Iterable[int]]


@dataclass(frozen=True)
class Shard:
    """Part `number` of `count`, from 1."""

    number: int = 1
    count: int = 1

    def samples(self, total: int, is_stateful: bool) -> range:
        # State depends on every sample before, so then the first shard takes them all.
        if is_stateful:
            return range(total if self.number == 1 else 0)
        return range(total * (self.number - 1) // self.count, total * self.number // self.count)


def run_shard(
    firmware: Path,
    archive: Path,
    board: Board,
    dataset: Path,
    destination: Path,
    runs_per_sample: int,
    shard: Shard,
    progress: Progress = lambda inferences, _: inferences,
) -> None:
    """Writes `output_<i>.npy`, `readings.npz` and `shard.json` to `destination`."""
    summary = DatasetSummary.read(dataset / DATASET_FILE)
    if not summary.samples * summary.slices:
        raise CaseError(Status.FAILED, f"The data set {summary.name} is empty; add samples.")
    build = read_archive(archive).metadata.build
    model = build.model
    layout, is_stateful = SampleLayout.open(dataset), model.stateful or build.state_bytes > 0
    samples = shard.samples(summary.samples, is_stateful and not layout.are_clips)
    inferences = layout.inferences(samples)
    inputs = by_inference(open_tensors(dataset, "input", len(model.inputs)))
    outputs = by_inference(
        create_tensors(destination, "output", model.outputs, *layout.shape(samples))
    )
    if layout.are_clips:
        np.save(destination / SLICES_FILE, np.diff(layout.starts)[samples.start : samples.stop])
    readings = Readings()
    notes: tuple[str, ...] = ()
    # The same inferences get cycles, however the data set is divided.
    costed = max(0, COSTED_INFERENCES - inferences.start)
    if samples:
        with (
            runnable(firmware, board) as elf,
            open_session(elf, archive, board, costed) as session,
        ):
            # An instruction count is the same every time, so only a timer needs repeats.
            runs = 1 if session.counts_instructions else runs_per_sample
            for index in progress(inferences, len(inferences)):
                if layout.starts_clip(index):
                    session.reset()
                session.write_inputs([tensor[index] for tensor in inputs])
                readings.add(*session.run_repeatedly(runs))
                for stored, values in zip(outputs, session.read_outputs(), strict=True):
                    stored[index - inferences.start] = values
            notes = session.notes
    readings.write_shard(destination, board, len(outputs), len(inferences), notes)


@contextmanager
def runnable(firmware: Path, board: Board) -> Iterator[Path]:
    """Snakemake's cache takes away the permission to execute, which a process needs."""
    is_process = isinstance(board.runner, NativeRunner) or board.architecture == "hexagon"
    if not is_process or os.access(firmware, os.X_OK):
        yield firmware
        return
    with tempfile.TemporaryDirectory(prefix="microforge-") as scratch:
        copy = Path(shutil.copy(firmware, scratch))
        copy.chmod(0o700)
        yield copy
