"""MLPerf Tiny's folder form: `y_labels.csv` and the files that it names."""

import os
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile
from pathlib import Path, PurePosixPath

import numpy as np

from microforge.data.datasets import files, labels
from microforge.data.datasets.files import FileEntry
from microforge.data.datasets.sample import (
    Array,
    DataError,
    Reading,
    Sample,
    blocks,
    listing,
    located,
)
from microforge.formats.delimited import CsvRow, is_missing, is_number, number, read_rows
from microforge.formats.model import ModelSummary

# The form names a folder after its task, and the task fixes what a byte is.
_BYTES_OF_TASK = {"kws01": "int8", "ic01": "uint8", "vww01": "uint8"}


def read_folder(list_file: Path, folder_name: str, reading: Reading) -> Iterator[Sample]:
    spec = reading.spec
    configured = spec.dtype or spec.uint8_to_int8 or reading.preprocess
    byte_type = None if configured else _BYTES_OF_TASK.get(folder_name.lower())
    reading.labels_are = "positions"
    for entry in read_list(list_file, reading.model):
        sample = files.read_file(list_file.parent / entry.name, entry, reading, byte_type)
        if byte_type and entry.name.lower().endswith(".bin"):
            sample = _follow_task(sample, folder_name, reading)
        yield sample


def read_list(path: Path, model: ModelSummary) -> Iterator[FileEntry]:
    with located(path.name):
        rows = (row for row in read_rows(path) if row.cells)
        for row in dropwhile(lambda row: _is_heading(row, path.parent), rows):
            with located(f"line {row.line}"):
                entry = _entry(row.cells, model)
            yield entry


def _is_heading(row: CsvRow, folder: Path) -> bool:
    name, *others = row.cells
    is_sample = PurePosixPath(name).suffix.lower() in files.SUFFIXES
    # Unlike Path's, this test takes a title that is too long for a file's name.
    is_sample = is_sample or os.path.isfile(folder / name)  # noqa: PTH113
    has_only_gaps = all(map(is_missing, others or [name]))
    return not (is_sample or has_only_gaps or any(map(is_number, others)))


def _entry(cells: list[str], model: ModelSummary) -> FileEntry:
    values = [number(cell) for cell in cells[1:] if is_number(cell)]
    numbers = [int(value) for value in values if value.is_integer()]
    if len(cells) not in (3, 5) or not cells[0] or len(numbers) != len(cells) - 1:
        raise DataError(
            f"it reads [{listing(cells, 6)}]; write the file's name, the number of classes, the "
            "class and, optionally, window bytes and stride bytes, as whole numbers"
        )
    name = PurePosixPath(cells[0].replace("\\", "/"))
    if name.is_absolute() or ".." in name.parts:
        raise DataError(f"{name} is outside the folder; move it in")
    classes, label, *slicing = numbers
    labels.check_class_count(classes, model, "check that the data set is meant for this model")
    if not 0 <= label < classes:
        raise DataError(
            f"the label is {label}, but the {classes} classes are numbered 0 to {classes - 1}; "
            "correct it"
        )
    if min(slicing, default=1) < 1:
        raise DataError("window and stride must be positive; correct them")
    return FileEntry(str(name), label, *slicing)


def _follow_task(sample: Sample, task: str, reading: Reading) -> Sample:
    """The image tasks subtract 128 from each byte for an int8 model."""
    (values,) = sample.values
    if values.dtype != np.uint8:
        return sample
    shifted = (values ^ 0x80).view(np.int8)
    # Bytes that someone has already shifted leap from 0 to 255 wherever a picture is mid-grey.
    if _leaps(values) > 4 * _leaps(values.view(np.int8)) + values.size // 50:
        raise DataError(
            f"{sample.name}: MLPerf's {task} holds unsigned pixels, but these bytes look signed; "
            "under `dataset:` add `dtype: int8` if they are, or else `uint8_to_int8: true`"
        )
    if reading.model.inputs[0].dtype != "int8" or reading.spec.normalises:
        return sample
    note = f"The folder is named {task}, so its bytes are read as MLPerf's: uint8, minus 128."
    reading.note_once(note)
    return replace(sample, values=(shifted,))


def _leaps(pixels: Array) -> int:
    parts = (block.astype(np.int16) for block in blocks(pixels))
    return sum(int(np.count_nonzero(np.abs(part[3:] - part[:-3]) > 192)) for part in parts)
