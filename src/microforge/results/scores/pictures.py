"""Pictures of the samples that a model gets most wrong, with their labels and its results."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from PIL import Image, ImageDraw

from microforge.data.datasets import images
from microforge.data.datasets.masks import IGNORED
from microforge.data.datasets.sample import Array
from microforge.formats.model import ModelSummary
from microforge.formats.samples import open_tensors

MASKS_PICTURE = "worst_masks.png"
BOXES_PICTURE = "worst_boxes.png"
SHOWN_SAMPLES = 4
_MASK_SIDE, _BOXES_SIDE, _GAP = 128, 224, 4
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_TINTS = [(230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66), (0, 114, 178), (213, 94, 0)]

_Marks = TypeVar("_Marks")
# A box's class, its top, left, bottom and right as shares of the picture, and its caption.
DrawnBox = tuple[int, Array, str]


def draw_masks(
    dataset: Path, model: ModelSummary, samples: Sequence[tuple[int, Array, Array]], file: Path
) -> None:
    height, width = samples[0][1].shape
    _sheet(dataset, model, samples, _fitted(width, height, _MASK_SIDE), _tinted).save(file)


def draw_boxes(
    dataset: Path,
    model: ModelSummary,
    samples: Sequence[tuple[int, list[DrawnBox], list[DrawnBox]]],
    file: Path,
) -> None:
    (inputs,) = open_tensors(dataset, "input", 1)
    size = _fitted(*_as_photo(inputs[0, 0], model).size, _BOXES_SIDE)
    _sheet(dataset, model, samples, size, _outlined).save(file)


def _fitted(width: int, height: int, side: int) -> tuple[int, int]:
    longer = max(width, height)
    return max(width * side // longer, 1), max(height * side // longer, 1)


def _sheet(
    dataset: Path,
    model: ModelSummary,
    samples: Sequence[tuple[int, _Marks, _Marks]],
    size: tuple[int, int],
    mark: Callable[[Image.Image, _Marks], Image.Image],
) -> Image.Image:
    """A column for each (index, label, prediction), with the label above."""
    (inputs,) = open_tensors(dataset, "input", 1)
    step, rise = size[0] + _GAP, size[1] + _GAP
    sheet = Image.new("RGBA", (len(samples) * step - _GAP, 2 * rise - _GAP))
    for column, (index, label, prediction) in enumerate(samples):
        photo = _as_photo(inputs[index, 0], model).resize(size)
        for row, marks in enumerate((label, prediction)):
            sheet.paste(mark(photo.copy(), marks), (column * step, row * rise))
    return sheet


def _tinted(photo: Image.Image, mask: Array) -> Image.Image:
    """Class 0 is not tinted."""
    classes = np.asarray(Image.fromarray(mask).resize(photo.size, Image.Resampling.NEAREST))
    tints, grey = np.array(_TINTS)[(classes.astype(int) - 1) % len(_TINTS)], np.asarray(photo)
    is_plain = np.isin(classes, (0, IGNORED))[..., None]
    return Image.fromarray(np.where(is_plain, grey, 0.4 * grey + 0.6 * tints).astype(np.uint8))


def _outlined(photo: Image.Image, boxes: list[DrawnBox]) -> Image.Image:
    """The first box lies on top."""
    pen, last = ImageDraw.Draw(photo), np.subtract(photo.size, 1)
    for number, corners, caption in reversed(boxes):
        points = np.sort(corners.reshape(2, 2)[:, ::-1].clip(0, 1), axis=0) * last
        (left, top), (right, bottom) = points.round().tolist()
        tint = _TINTS[number % len(_TINTS)]
        pen.rectangle((left, top, right, bottom), outline=tint, width=2)
        if caption:
            # Above the box, where there is room.
            place = max(min(left, last[0] - pen.textlength(caption)), 0), max(top - 12, 0)
            pen.rectangle(pen.textbbox(place, caption), fill=tint)
            pen.text(place, caption, fill="black")
    return photo


def _as_photo(values: Array, model: ModelSummary) -> Image.Image:
    """In grey, over its own range, since the input may be normalised in any way."""
    axis = -3 if images.has_channels_first(model.inputs[0]) else -1
    values = values.astype(np.float64)
    has_channels = values.ndim != 3 or len(values) != 1 or values.shape[axis] <= 4
    grey = np.atleast_2d((values.mean(axis=axis) if has_channels else values).squeeze())
    grey = grey.reshape(-1, grey.shape[-1])
    return Image.fromarray(
        ((grey - grey.min()) / (np.ptp(grey) or 1) * 255).astype(np.uint8)
    ).convert("RGB")
