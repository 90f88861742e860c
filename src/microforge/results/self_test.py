"""Chooses the sample of the exports' self-test from a case's data set, reference and run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.firmware.archive import read_archive
from microforge.firmware.exports.self_test import ExpectedOutput, SelfTest, StoredInput
from microforge.formats.archive import ARCHIVE_FILE
from microforge.formats.measurement import MEASUREMENT_FILE, Measurement
from microforge.formats.model import ModelSummary
from microforge.formats.reference import StandIn
from microforge.formats.samples import Role, SampleLayout, by_inference, open_tensors
from microforge.results.scores.tolerance import Tolerance, output_tolerances

# A model with one inference larger than this has no self-test.
MAX_BYTES = 2**20
# What the inferences of a model with state may take, and how many it needs to show that state.
_SEQUENCE_BYTES = 2**16
_SHORTEST_SEQUENCE, _LONGEST_SEQUENCE = 4, 256
_CANDIDATES = 64
# A sequence ends once its outputs have taken this many different values.
_ENOUGH_VALUES = 16
# The functions whose last bits differ between C libraries.
_INEXACT_CALL = re.compile(rb"\b(?:exp|expm1|log|log1p|log10|pow|erfc?|a?(?:sin|cos|tan)[h2]?)f?\(")
_COMMENT = re.compile(rb"/\*.*?\*/", re.DOTALL)

_Tensors = Sequence[NDArray[Any]]


def choose_self_test(made: Mapping[str, Path]) -> SelfTest | None:
    """`made` has the folders of the stages that succeeded, with the archive's among them.

    The run's outputs are expected to the bit, if the reference does not contradict them. Else the
    reference's are expected, within the row's tolerance.
    """
    archive = read_archive(made["archive"] / ARCHIVE_FILE)
    build = archive.metadata.build
    model = build.model
    inputs = _tensors(made.get("dataset"), "input", len(model.inputs))
    run, reference = (
        _tensors(made.get(name), "output", len(model.outputs)) for name in ("run", "reference")
    )
    # What a user's SDK has built is what the self-test is meant to check.
    if run and Measurement.read(made["run"] / MEASUREMENT_FILE).runner == "serial":
        run = None
    known = reference or run
    size = sum(each.size_bytes for each in model.inputs + model.outputs)
    if inputs is None or not known or size > MAX_BYTES:
        return None

    layout = SampleLayout.open(made["dataset"])
    candidates = _sequences(layout, model) if build.is_stateful else _single_inferences(layout)
    # Outputs that are saturated, or a detector's silence, would hide a wrong bit.
    chosen = max(candidates, key=lambda each: _variety(known, each), default=None)
    if not chosen:
        return None
    chosen = _shortened(known, chosen)
    inputs, run, reference = (
        [each[chosen.start : chosen.stop] for each in tensors or ()]
        for tensors in (inputs, run, reference)
    )

    stand_in = StandIn.find(made["reference"]) if reference else None
    tolerances = output_tolerances(model, stand_in)
    expected, origin = reference, f"the reference, {(stand_in or model).reference}"
    if run and not any(
        tolerance.exceeded(*pair).any()
        for tolerance, *pair in zip(tolerances, run, reference, strict=False)
    ):
        if [each.tobytes() for each in run] != [each.tobytes() for each in reference]:
            expected, origin = run, "the firmware that microforge ran"
        if not any(_INEXACT_CALL.search(_COMMENT.sub(b"", c)) for c in archive.code.values()):
            tolerances = [Tolerance()] * len(run)
    return SelfTest(
        tuple(_stored(each, _stride(model, index)) for index, each in enumerate(inputs)),
        tuple(
            ExpectedOutput(np.array(values), tolerance.absolute, tolerance.relative)
            for values, tolerance in zip(expected, tolerances, strict=True)
        ),
        layout.place(chosen.start)[0],
        origin,
    )


def _tensors(folder: Path | None, role: Role, count: int) -> _Tensors | None:
    """The reference's folder is empty for a model that has none."""
    if folder is None or not all((folder / f"{role}_{n}.npy").exists() for n in range(count)):
        return None
    return by_inference(open_tensors(folder, role, count))


def _single_inferences(layout: SampleLayout) -> Iterator[range]:
    """Spread over the data set, which may be sorted by class."""
    count = len(layout.inferences())
    return (range(start, start + 1) for start in range(0, count, count // _CANDIDATES + 1))


def _sequences(layout: SampleLayout, model: ModelSummary) -> Iterator[range]:
    """As much as fits of what ran from the initial state."""
    step = sum(_stride(model, index) for index in range(len(model.inputs)))
    step += sum(each.size_bytes for each in model.outputs)
    longest = min(1 + _SEQUENCE_BYTES // max(step, 1), _LONGEST_SEQUENCE)
    spacing = len(layout.samples) // _CANDIDATES + 1
    return (each[:longest] for each in islice(layout.runs(), 0, None, spacing))


def _variety(outputs: _Tensors, inferences: range) -> int:
    return sum(np.unique(each[inferences.start : inferences.stop]).size for each in outputs)


def _shortened(outputs: _Tensors, inferences: range) -> range:
    enough = min(_variety(outputs, inferences), _ENOUGH_VALUES)
    starts = (inferences[:length] for length in range(_SHORTEST_SEQUENCE, len(inferences)))
    return next((each for each in starts if _variety(outputs, each) >= enough), inferences)


def _stride(model: ModelSummary, index: int) -> int:
    """The bytes of an input that are new in each inference."""
    tensor, audio = model.inputs[index], model.surroundings and model.surroundings.audio
    step = audio.step * np.dtype(tensor.dtype).itemsize if audio else tensor.size_bytes
    return min(step, tensor.size_bytes)


def _stored(windows: NDArray[Any], stride: int) -> StoredInput:
    """Without the overlap, unless the data set's windows are not cut from one signal."""
    whole = [each.tobytes() for each in windows]
    size = len(whole[0])
    content = whole[0] + b"".join(each[size - stride :] for each in whole[1:])
    if all(content[n * stride : n * stride + size] == each for n, each in enumerate(whole)):
        return StoredInput(content, stride)
    return StoredInput(b"".join(whole), size)
