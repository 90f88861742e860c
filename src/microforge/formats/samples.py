"""A folder of tensors, one `.npy` file each: a model's inputs, or the outputs that they gave.

Every array has the shape `(samples, slices, *tensor shape)`. A slice is one inference; most
samples have one. The files are memory-mapped, so a data set never has to fit in memory.

The samples of a stream are clips of any length. Their arrays are `(inferences, 1, *tensor shape)`,
and `SLICES_FILE` has each clip's number of inferences.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

from microforge.formats.model import TensorInfo
from microforge.formats.record import Record

DATASET_FILE = "dataset.json"
# One JSON string a line: the samples' names.
NAMES_FILE = "names.jsonl"
SLICES_FILE = "slices.npy"
# What scoring compares with, each where the data set has it: a class for each sample or pixel, real
# values for each sample's first output, and an autoencoder's input before it was quantised.
LABELS_FILE = "labels.npy"
MASKS_FILE = "masks.npy"
EXPECTED_FILE = "expected.npy"
ORIGINAL_FILE = "original.npy"
# (samples, boxes, 6): a class; top, left, bottom and right, as shares of the image; and whether
# the box is a crowd. Rows of -1 fill a sample up.
BOXES_FILE = "boxes.npy"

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


@dataclass(frozen=True)
class SampleLayout:
    """Which inferences each sample has. They count through the data set, as `by_inference` does."""

    # Each sample's first, and then their number.
    starts: NDArray[np.int64]
    # Each starts from the model's initial state.
    are_clips: bool

    @classmethod
    def open(cls, dataset: Path) -> Self:
        if (dataset / SLICES_FILE).exists():
            return cls(np.concatenate([[0], np.load(dataset / SLICES_FILE).cumsum()]), True)
        if (dataset / DATASET_FILE).exists():
            summary = DatasetSummary.read(dataset / DATASET_FILE)
            return cls.even(summary.samples, summary.slices)
        return cls.even(*open_tensors(dataset, "input", 1)[0].shape[:2])

    @classmethod
    def even(cls, samples: int, slices: int) -> Self:
        return cls(np.arange(samples + 1) * slices, False)

    @property
    def samples(self) -> range:
        return range(len(self.starts) - 1)

    def inferences(self, samples: range | None = None) -> range:
        samples = self.samples if samples is None else samples
        return range(self.starts[samples.start], self.starts[samples.stop])

    def shape(self, samples: range | None = None) -> tuple[int, int]:
        """The first two axes of an array for these samples."""
        samples = self.samples if samples is None else samples
        if self.are_clips:
            return len(self.inferences(samples)), 1
        return len(samples), int(self.starts[-1]) // max(len(self.samples), 1)

    def place(self, inference: int) -> tuple[int, int]:
        """Its sample and its slice."""
        sample = int(self.starts.searchsorted(inference, "right")) - 1
        return sample, inference - int(self.starts[sample])

    def runs(self) -> Iterator[range]:
        """The stretches of inferences that each start from the initial state."""
        bounds = self.starts if self.are_clips else self.starts[[0, -1]]
        return (range(start, stop) for start, stop in pairwise(bounds))

    def leading_to(self, inference: int, is_stateful: bool) -> range:
        """What must run, from the initial state, to give this inference."""
        first = self.starts[self.place(inference)[0]] if self.are_clips else 0
        return range(first if is_stateful else inference, inference + 1)

    def starts_clip(self, inference: int) -> bool:
        return self.are_clips and self.place(inference)[1] == 0


def by_inference(tensors: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
    """Views in which samples and slices are one axis."""
    return [each.reshape(each.shape[0] * each.shape[1], *each.shape[2:]) for each in tensors]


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
