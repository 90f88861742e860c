"""A folder of tensors, one `.npy` file each: a model's inputs, or the outputs that they gave.

Every array has the shape `(samples, slices, *tensor shape)`. A slice is one inference; most
samples have one. The files are memory-mapped, so a data set never has to fit in memory.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from microforge.formats.model import TensorInfo
from microforge.formats.record import Record

DATASET_FILE = "dataset.json"
# One JSON string a line: the samples' names.
NAMES_FILE = "names.jsonl"
# What scoring compares with, each where the data set has it: a class for each sample or pixel, real
# values for each sample's first output, and an autoencoder's input before it was quantised.
LABELS_FILE = "labels.npy"
MASKS_FILE = "masks.npy"
EXPECTED_FILE = "expected.npy"
ORIGINAL_FILE = "original.npy"

Role = Literal["input", "output"]


class DatasetSummary(Record):
    format_version: Literal[1] = 1
    name: str
    samples: int
    slices: int = 1
    # Random inputs check the arithmetic, but have no score.
    random: bool = False
    # The data set's own metric, or the one that suits its labels and the model.
    metric: str | None = None
    # Why it has none, although it has labels.
    why_unscored: str = ""
    # The bar for `metric`; None if `samples:` left a part of the set out.
    target: float | None = None
    # Names by label, where the data set has them.
    classes: tuple[str, ...] = ()
    # The model's output is to be compared with its input.
    autoencoder: bool = False
    # What a user should know about how the data was read.
    notes: tuple[str, ...] = ()

    def target_for(self, metric: str | None) -> float | None:
        """The bar for the configured metric (None: the default), if one is defined."""
        return self.target if metric in (None, self.metric) else None


def open_tensors(folder: Path, role: Role, count: int) -> list[NDArray[Any]]:
    return [np.load(folder / f"{role}_{index}.npy", mmap_mode="r") for index in range(count)]


def create_tensors(
    folder: Path, role: Role, tensors: Sequence[TensorInfo], samples: int, slices: int
) -> list[NDArray[Any]]:
    return [
        np.lib.format.open_memmap(
            folder / f"{role}_{index}.npy", "w+", tensor.dtype, (samples, slices, *tensor.shape)
        )
        for index, tensor in enumerate(tensors)
    ]
