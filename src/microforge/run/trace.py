"""Looks inside one inference, with a project's trace firmware.

That is built and run apart, so the table's figures owe nothing to it.
"""

import math
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.firmware.make import build_firmware
from microforge.firmware.project.generate import BOARD_FILE
from microforge.formats.archive import ARCHIVE_FILE
from microforge.formats.board import Board
from microforge.formats.build import TracePoint
from microforge.formats.measurement import FIRMWARE_FILE, LayerCounts, Trace
from microforge.formats.runner import NativeRunner
from microforge.formats.samples import (
    DATASET_FILE,
    DatasetSummary,
    SampleLayout,
    by_inference,
    open_tensors,
)
from microforge.formats.status import CaseError, Status
from microforge.run.session import DeviceSession, TracePart, Tracing, open_session


def trace_sample(project: Path, dataset: Path, inference: int) -> Trace:
    """`inference` counts through all slices of all samples."""
    with _trace_session(project) as session:
        parts = _run_traced(session, dataset, inference, Tracing.TENSORS)
        outputs = session.read_outputs()
    points = session.build.trace_points
    by_point: list[list[TracePart]] = [[] for _ in points]
    for part in parts:
        by_point[part.point].append(part)
    counts = _sum_by_layer(session, parts)
    return Trace(
        points=points,
        tensors=tuple(_assemble(i, point, by_point[i]) for i, point in enumerate(points)),
        outputs=tuple(outputs),
        layer_instructions=counts.instructions,
        layer_cycles=counts.cycles,
    )


def count_layers(project: Path, dataset: Path, inference: int = 0) -> LayerCounts:
    """The counts of `trace_sample`, without the time that sending tensors takes."""
    if isinstance(Board.read(project / BOARD_FILE).runner, NativeRunner):
        return LayerCounts()
    with _trace_session(project) as session:
        return _sum_by_layer(session, _run_traced(session, dataset, inference, Tracing.COUNTS))


@contextmanager
def _trace_session(project: Path) -> Iterator[DeviceSession]:
    board = Board.read(project / BOARD_FILE)
    with tempfile.TemporaryDirectory(prefix="microforge-") as scratch:
        build_firmware(project, Path(scratch), trace=True)
        with open_session(Path(scratch, FIRMWARE_FILE), project / ARCHIVE_FILE, board) as session:
            yield session


def _run_traced(
    session: DeviceSession, dataset: Path, inference: int, tracing: Tracing
) -> Sequence[TracePart]:
    summary, layout = DatasetSummary.read(dataset / DATASET_FILE), SampleLayout.open(dataset)
    if inference not in layout.inferences():
        raise CaseError(
            Status.FAILED,
            f"The data set {summary.name} has no inference {inference}; "
            f"choose one below {len(layout.inferences())}.",
        )
    build = session.build
    inputs = by_inference(open_tensors(dataset, "input", len(build.model.inputs)))
    for index in layout.leading_to(inference, build.state_bytes > 0):
        session.write_inputs([tensor[index] for tensor in inputs])
        parts = session.run(tracing if index == inference else Tracing.NOTHING).trace
    for part in parts:
        if not 0 <= part.point < len(build.trace_points):
            raise _bad_trace(part.point, "is not in the build's report")
    return parts


def _sum_by_layer(session: DeviceSession, parts: Sequence[TracePart]) -> LayerCounts:
    """Layers that are fused over rows take turns, so each has many parts."""
    build = session.build
    instructions, cycles, stalls = ([0] * len(build.layers) for _ in range(3))
    for part in parts:
        layer = build.trace_points[part.point].layer
        instructions[layer] += part.instructions or 0
        cycles[layer] += part.cycles or 0
        stalls[layer] += part.stalls or 0
    return LayerCounts(
        instructions=tuple(instructions) if session.counts_instructions else None,
        cycles=tuple(cycles) if any(cycles) else None,
        stalls=tuple(stalls) if any(part.stalls is not None for part in parts) else None,
    )


def _assemble(index: int, point: TracePoint, parts: Sequence[TracePart]) -> NDArray[Any]:
    size = math.prod(point.shape) * np.dtype(point.dtype).itemsize
    data, delivered = np.zeros(size, np.uint8), np.zeros(size, bool)
    for part in parts:
        end = part.offset + len(part.data)
        if part.offset < 0 or end > size:
            raise _bad_trace(index, f"has {size} bytes, but got bytes {part.offset} to {end}")
        data[part.offset : end] = np.frombuffer(part.data, np.uint8)
        delivered[part.offset : end] = True
    if not delivered.all():
        raise _bad_trace(index, f"got only {delivered.sum()} of its {size} bytes")
    return data.view(point.dtype).reshape(point.shape)


def _bad_trace(point: int, problem: str) -> CaseError:
    return CaseError(Status.FAILED, f"Trace point {point} {problem}; report it as a bug.")
