"""Labels that give a class for each pixel of a model's first output."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Self

import numpy as np
from PIL import Image

from microforge.data.datasets import images, semantics
from microforge.data.datasets.sample import Array, DataError, Sample, listing, located
from microforge.formats.model import ModelSummary

# A pixel that counts for no class, as in Pascal VOC and Cityscapes.
IGNORED = 255


@dataclass(frozen=True)
class MaskShape:
    """Of an output that is an image."""

    height: int
    width: int
    channels: int
    has_channels_first: bool
    # The model has taken the arg-max itself.
    holds_classes: bool

    @classmethod
    def of(cls, model: ModelSummary) -> Self | None:
        output, source = model.outputs[0], model.inputs[0]
        is_first = images.has_channels_first(source)
        holds_classes = not semantics.holds_real_values(output)
        match output.shape:
            case (1, channels, height, width) if is_first:
                pass
            case (1, height, width, channels):
                pass
            # Unless the input is an image of that size, these may be a sequence's steps.
            case (1, height, width) if (height, width) == source.shape[1 + is_first :][:2] and len(
                source.shape
            ) == 4:
                channels = 1
            case _:
                return None
        is_image = min(height, width) > 1 and channels < IGNORED
        return (
            cls(height, width, channels, is_first, holds_classes and channels == 1)
            if is_image
            else None
        )

    @property
    def is_binary(self) -> bool:
        return self.channels == 1 and not self.holds_classes

    def planes(self, values: Array) -> Array:
        """An output's values as (..., height, width, channels), from (..., all of them)."""
        if self.has_channels_first:
            first = values.reshape(*values.shape[:-1], self.channels, self.height, self.width)
            return np.moveaxis(first, -3, -1)
        return values.reshape(*values.shape[:-1], self.height, self.width, self.channels)

    def read(self, label: Array) -> Array | None:
        """Each pixel's class, from class numbers or one-hot rows. None if it is neither."""
        pixels = (self.height, self.width)
        if self.channels > 1 and label.size == self.channels * self.height * self.width:
            planes = self.planes(label.ravel())
            is_one_hot = np.isin(planes, (0, 1)).all() and (planes.sum(axis=-1) == 1).all()
            return planes.argmax(axis=-1).astype(np.uint8) if is_one_hot else None
        if np.squeeze(label).shape != pixels:
            return None
        values = np.unique(label)
        if self.is_binary and np.isin(values, (0, IGNORED)).all():
            # Black and white, as an image editor saves it.
            return (label.reshape(pixels) > 0).astype(np.uint8)
        count = IGNORED if self.holds_classes else max(self.channels, 2)
        return (
            label.reshape(pixels).astype(np.uint8)
            if np.isin(values, [*range(count), IGNORED]).all()
            else None
        )


def with_masks(samples: Iterable[Sample], folder: Path, model: ModelSummary) -> Iterator[Sample]:
    """Labels each with the image in `folder` that has its path and stem."""
    shape = MaskShape.of(model)
    if shape is None:
        raise DataError(
            f"it has `masks`, but the model's first output, of shape {model.outputs[0].shape}, is "
            "no image; remove them"
        )
    if not folder.is_dir():
        raise DataError(f"{folder} is no folder; correct `masks`")
    files: dict[PurePosixPath, list[Path]] = {}
    for file in sorted(
        each for each in folder.rglob("*") if each.suffix.lower() in images.SUFFIXES
    ):
        files.setdefault(
            PurePosixPath(file.relative_to(folder).as_posix()).with_suffix(""), []
        ).append(file)
    for sample in samples:
        stem = PurePosixPath(sample.name).with_suffix("")
        if len(found := files.get(stem, [])) != 1:
            raise DataError(
                f"{sample.name} has {len(found)} masks in {folder}; give it one, such as {stem}.png"
            )
        with located(found[0]):
            mask = _read_mask(found[0], shape)
        yield replace(sample, label=mask)


def _read_mask(file: Path, shape: MaskShape) -> Array:
    image = images.decode(file, upright=True)
    image = image.resize((shape.width, shape.height), Image.Resampling.NEAREST)
    pixels = np.atleast_3d(np.asarray(image))
    colours = pixels[..., :3] if pixels.shape[2] > 2 else pixels[..., :1]
    if (colours != colours[..., :1]).any():
        raise DataError(
            "it is in colour; save each pixel's class as a grey value or a palette's index"
        )
    if (mask := shape.read(colours[..., 0])) is None:
        raise DataError(
            f"it has the values {listing(np.unique(colours), 6)}, but the model has "
            f"{max(shape.channels, 2)} classes; number them from 0, and save it as PNG"
        )
    return mask
