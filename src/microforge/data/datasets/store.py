"""Writes samples, as they come, to the folder that `formats.samples` describes."""

import json
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from microforge.data.datasets import clips, labels, semantics, tensors
from microforge.data.datasets.npy import ArrayWriter
from microforge.data.datasets.sample import BLOCK, Array, DataError, Reading, Sample, located
from microforge.formats.model import TensorInfo
from microforge.formats.samples import (
    EXPECTED_FILE,
    LABELS_FILE,
    MASKS_FILE,
    NAMES_FILE,
    ORIGINAL_FILE,
    SLICES_FILE,
)

_FIRST_INPUT = "input_0.npy"

# Gives a file's writer from its name, type and row shape.
_Opener = Callable[[str, DTypeLike, tuple[int, ...]], ArrayWriter]


@dataclass
class Contents:
    samples: int = 0
    slices: int = 1
    longest_clip: int = 0
    labelled: bool = False
    classes_seen: set[int] = field(default_factory=set)
    # The files that have a row for every sample.
    files: set[str] = field(default_factory=set)
    real_values: int = 0
    clamped_values: int = 0


def store(
    samples: Iterable[Sample], reading: Reading, folder: Path, as_clips: bool = False
) -> Contents:
    contents, labeller = Contents(), labels.Labeller(reading)
    writers: dict[str, ArrayWriter] = {}

    def writer(file: str, dtype: DTypeLike, shape: tuple[int, ...]) -> ArrayWriter:
        if file not in writers:
            writers[file] = stack.enter_context(closing(ArrayWriter(folder / file, dtype, shape)))
        return writers[file]

    with ExitStack() as stack, (folder / NAMES_FILE).open("w", encoding="utf-8") as names:
        for sample in samples:
            with located(f"sample {sample.name}" if sample.name.isdecimal() else sample.name):
                (_write_clip if as_clips else _write_inputs)(sample, reading, contents, writer)
                _write_label(sample, labeller, contents, writer)
            names.write(json.dumps(sample.name) + "\n")
            contents.samples += 1
            # Before the next one is read.
            del sample
    contents.files = {file for file in writers if writers[file].rows == contents.samples}
    for file in writers.keys() - contents.files - {_FIRST_INPUT}:
        (folder / file).unlink()
    if LABELS_FILE in contents.files:
        _write_classes(folder, labeller, contents)
    elif EXPECTED_FILE in contents.files:
        labeller.remark_on_values()
    return contents


def _write_clip(sample: Sample, reading: Reading, contents: Contents, writer: _Opener) -> None:
    (tensor,), inferences = reading.model.inputs, clips.inferences_of(sample, reading)
    writer(SLICES_FILE, np.int64, ()).append(np.array(len(inferences)))
    contents.longest_clip = max(contents.longest_clip, len(inferences))
    rows = writer(_FIRST_INPUT, tensor.dtype, (1, *tensor.shape))
    # A few at a time, since windows of sound overlap.
    step = max(1, BLOCK // semantics.size(tensor))
    for start in range(0, len(inferences), step):
        for block in tensors.convert(inferences[start : start + step], tensor, reading.spec):
            rows.append(block.tensor)
            _count_clamped(block.real, tensor, contents)


def _write_inputs(sample: Sample, reading: Reading, contents: Contents, writer: _Opener) -> None:
    inputs = reading.model.inputs
    if len(sample.values) != len(inputs):
        raise DataError(
            f"it has {len(sample.values)} input(s), but the model has {len(inputs)}; use an .npz "
            "file, or a `preprocess` function that returns a tuple with one array for each"
        )
    for index, (stored, tensor) in enumerate(zip(sample.values, inputs, strict=True)):
        values = tensors.shaped(stored, tensor, sample.may_have_slices)
        if not contents.samples and not index:
            contents.slices = len(values)
        if len(values) != contents.slices:
            raise DataError(
                f"it has {len(values)} slices, but the first sample has "
                f"{contents.slices}; cut all to one length"
            )
        keeps_original = index == 0 and semantics.may_reconstruct(reading.model)
        for block in tensors.convert(values, tensor, reading.spec):
            writer(f"input_{index}.npy", tensor.dtype, values.shape).append(block.tensor)
            real = block.real
            _count_clamped(real, tensor, contents)
            if keeps_original:
                original = semantics.dequantise(block.tensor, tensor) if real is None else real
                writer(ORIGINAL_FILE, np.float32, values.shape).append(original)


def _count_clamped(real: Array | None, tensor: TensorInfo, contents: Contents) -> None:
    if real is not None and semantics.is_quantised(tensor):
        (low, high), step = tensors.real_range(tensor), tensor.scale or 0
        contents.real_values += real.size
        contents.clamped_values += int(np.count_nonzero((real < low - step) | (real > high + step)))


def _write_label(
    sample: Sample, labeller: labels.Labeller, contents: Contents, writer: _Opener
) -> None:
    if not contents.samples:
        contents.labelled = sample.label is not None
    if contents.labelled != (sample.label is not None):
        raise DataError("some samples have a label and some do not; label all or none")
    if sample.label is None:
        return
    label = labeller.interpret(sample.label)
    if label.key is not None:
        writer(LABELS_FILE, np.int64, ()).append(np.array(label.key))
    if label.mask is not None:
        writer(MASKS_FILE, np.uint8, label.mask.shape).append(label.mask)
    if label.expected is not None:
        writer(EXPECTED_FILE, np.float64, label.expected.shape).append(label.expected)


def _write_classes(folder: Path, labeller: labels.Labeller, contents: Contents) -> None:
    """Only the whole set tells which class each key stands for."""
    classes = np.array(labeller.classes(), np.int64)
    contents.classes_seen = set(classes.tolist())
    numbers = classes[np.load(folder / LABELS_FILE)]
    np.save(folder / LABELS_FILE, numbers)
    if semantics.size(labeller.model.outputs[0]) == 1:
        # A single output should give the class's number.
        np.save(folder / EXPECTED_FILE, numbers.astype(np.float64).reshape(-1, 1))
        contents.files.add(EXPECTED_FILE)
