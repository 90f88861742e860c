"""Follows a difference in the outputs back to the first layer that has one."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.data.reference.run import inner_tensors
from microforge.firmware.archive import read_archive
from microforge.formats.build import BuildReport
from microforge.formats.measurement import Trace
from microforge.formats.samples import SampleLayout
from microforge.results.scores.tolerance import absolute_errors, tolerance_for
from microforge.run.trace import trace_sample

DIFFERENCE_FILE = "first_difference.npz"


@dataclass(frozen=True)
class Subject:
    """What it takes to run a case again, on both sides."""

    tflite: Path
    archive: Path
    project: Path
    dataset: Path


def diagnose(subject: Subject, inference: tuple[int, int], destination: Path) -> str:
    """Returns the end of a row's reason, and keeps both tensors in `destination`."""
    build = read_archive(subject.archive).metadata.build
    sample, part = inference
    own = SampleLayout.open(subject.dataset).inferences(range(sample, sample + 1))
    trace = trace_sample(subject.project, subject.dataset, own[part])
    wanted = {point.tensor for point in trace.points if point.tensor is not None}
    reference = inner_tensors(subject.tflite, build.model, subject.dataset, inference, wanted)
    where = f"sample {sample}" + (f", slice {part}" if len(own) > 1 else "")
    return f"in {where}, {first_difference(build, trace, reference, destination)}."


def first_difference(
    build: BuildReport, trace: Trace, reference: Mapping[int, NDArray[Any]], destination: Path
) -> str:
    in_order = sorted(zip(trace.points, trace.tensors, strict=True), key=lambda pair: pair[0].layer)
    for point, ours in in_order:
        if point.tensor is None:
            continue
        theirs = reference[point.tensor]
        if point.channels is not None:
            theirs = theirs[..., list(point.channels)]
        theirs = theirs.reshape(ours.shape)
        beyond = tolerance_for(build.model, point.dtype).exceeded(ours, theirs)
        if beyond.any():
            np.savez(destination / DIFFERENCE_FILE, device=ours, reference=theirs)
            layer = build.layers[point.layer]
            # The result of a loop is traced with the last kernel in it.
            operators = {each.index: each.operator for each in build.model.layers}
            operator = operators.get(layer.index, layer.operator)
            return (
                f"layer {layer.index} ({operator}) is the first to differ, in "
                f"{beyond.sum()} of {beyond.size} values and by up to "
                f"{absolute_errors(ours, theirs).max():g}; both tensors are in {DIFFERENCE_FILE}"
            )
    return "no layer differs in the trace build, so suspect the compiler, its flags or the link"
