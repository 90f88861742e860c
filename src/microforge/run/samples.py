"""Streams a data set, or one shard of it, through one firmware."""

import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from microforge.firmware.archive import read_archive
from microforge.formats.board import Board
from microforge.formats.measurement import Measurement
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
from microforge.run.session import DeviceSession, Inference, open_session
from microforge.run.simulator import COSTED_INFERENCES

# Passes on the inferences, given with their number.
Progress = Callable[[Iterable[int], int], Iterable[int]]


class Device(Protocol):
    """What a data set needs of a session."""

    @property
    def counts_instructions(self) -> bool: ...

    @property
    def notes(self) -> tuple[str, ...]: ...

    def infer(
        self, inputs: Sequence[NDArray[Any]], runs: int, resets: bool
    ) -> tuple[list[Inference], list[NDArray[Any]]]: ...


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
    """`stream_shard`, through a firmware of our own."""

    @contextmanager
    def start(costed: int) -> Iterator[DeviceSession]:
        with runnable(firmware, board) as elf, open_session(elf, archive, board, costed) as session:
            yield session

    stream_shard(start, archive, board, dataset, destination, runs_per_sample, shard, progress)


def stream_shard(
    start: Callable[[int], AbstractContextManager[Device]],
    archive: Path,
    board: Board,
    dataset: Path,
    destination: Path,
    runs_per_sample: int,
    shard: Shard,
    progress: Progress,
) -> None:
    """Writes `output_<i>.npy`, `readings.npz` and `shard.json` to `destination`.

    `start` is told how many of the inferences a cycle model should time.
    """
    summary = DatasetSummary.read(dataset / DATASET_FILE)
    if not summary.samples * summary.slices:
        raise CaseError(Status.FAILED, f"The data set {summary.name} is empty; add samples.")
    build = read_archive(archive).metadata.build
    model = build.model
    layout = SampleLayout.open(dataset)
    samples = shard.samples(summary.samples, build.is_stateful and not layout.are_clips)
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
        with start(costed) as session:
            # An instruction count is the same every time, so only a timer needs repeats.
            runs = 1 if session.counts_instructions else runs_per_sample
            for index in progress(inferences, len(inferences)):
                given = [tensor[index] for tensor in inputs]
                timed, results = session.infer(given, runs, layout.starts_clip(index))
                readings.add(*timed)
                for stored, values in zip(outputs, results, strict=True):
                    stored[index - inferences.start] = values
            notes = session.notes
    readings.write_shard(destination, board, len(outputs), len(inferences), notes)


def predict_latency(firmware: Path, archive: Path, board: Board, dataset: Path) -> Measurement:
    """The time that a whole run on this simulated board gives, from just the timed inferences."""
    layout, readings = SampleLayout.open(dataset), Readings()
    timed = layout.inferences()[:COSTED_INFERENCES]
    with open_session(firmware, archive, board) as session:
        inputs = by_inference(open_tensors(dataset, "input", len(session.build.model.inputs)))
        for index in timed:
            given = [tensor[index] for tensor in inputs]
            readings.add(*session.infer(given, 1, layout.starts_clip(index))[0])
    return readings.summarise(
        board.clock_hz, board.is_chip_model, runner=board.runner.kind, inferences=len(timed)
    )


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
