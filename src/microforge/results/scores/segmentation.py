"""How well predicted masks cover the labelled ones, and a picture of the worst."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from microforge.data.datasets import images, semantics
from microforge.data.datasets.masks import IGNORED, MaskShape
from microforge.data.datasets.sample import Array
from microforge.formats.model import ModelSummary
from microforge.formats.samples import open_tensors

MASKS_PICTURE = "worst_masks.png"
SHOWN_SAMPLES = 4
_SIDE, _GAP = 128, 4
# Okabe and Ito's colours, which stay apart for colour-blind readers. Class 0 is not tinted.
_TINTS = [(230, 159, 0), (86, 180, 233), (0, 158, 115), (240, 228, 66), (0, 114, 178), (213, 94, 0)]


def predicted_masks(real: Array, model: ModelSummary, shape: MaskShape) -> Array:
    """From (samples, all of an output's real values)."""
    planes = shape.planes(real)
    if shape.holds_classes:
        return planes[..., 0].clip(0, IGNORED - 1).astype(np.uint8)
    if shape.is_binary:
        threshold = 0.5 if semantics.last_operator(model) == "LOGISTIC" else 0
        return (planes[..., 0] > threshold).astype(np.uint8)
    return np.asarray(planes.argmax(axis=-1), np.uint8)


def overlaps(predicted: Array, labelled: Array) -> Array:
    """For one sample and each class: the pixels that are in both, and those in either."""
    counted = labelled != IGNORED
    ours, theirs = predicted[counted], labelled[counted]
    both, *each = (np.bincount(x, minlength=IGNORED) for x in (ours[ours == theirs], ours, theirs))
    return np.stack([both, sum(each) - both])


def mean_iou(counts: Array, shape: MaskShape) -> float:
    """Over the classes that occur. A binary mask has only its foreground."""
    both, either = counts[:, 1:] if shape.is_binary else counts
    return float((both[either > 0] / either[either > 0]).mean()) if either.any() else 1.0


def draw_masks(
    dataset: Path, model: ModelSummary, samples: Sequence[tuple[int, Array, Array]], file: Path
) -> None:
    """A column for each (index, label, prediction), with the label above."""
    (inputs,) = open_tensors(dataset, "input", 1)
    height, width = samples[0][1].shape
    size = tuple(max(side * _SIDE // max(width, height), 1) for side in (width, height))
    step, rise = size[0] + _GAP, size[1] + _GAP
    sheet = Image.new("RGBA", (len(samples) * step - _GAP, 2 * rise - _GAP))
    for column, (index, *masks) in enumerate(samples):
        photo = np.asarray(_as_photo(inputs[index, 0], model).resize((size[0], size[1])))
        for row, mask in enumerate(masks):
            classes = np.asarray(
                Image.fromarray(mask).resize((size[0], size[1]), Image.Resampling.NEAREST)
            )
            tints = np.array(_TINTS)[(classes.astype(int) - 1) % len(_TINTS)]
            is_plain = np.isin(classes, (0, IGNORED))[..., None]
            tinted = np.where(is_plain, photo, 0.4 * photo + 0.6 * tints).astype(np.uint8)
            sheet.paste(Image.fromarray(tinted), (column * step, row * rise))
    sheet.save(file)


def _as_photo(values: Array, model: ModelSummary) -> Image.Image:
    """In grey, over its own range, since the input may be normalised in any way."""
    axis = -3 if images.has_channels_first(model.inputs[0]) else -1
    grey = np.atleast_2d(values.astype(np.float64).mean(axis=axis).squeeze())
    grey = grey.reshape(-1, grey.shape[-1])
    return Image.fromarray(
        ((grey - grey.min()) / (np.ptp(grey) or 1) * 255).astype(np.uint8)
    ).convert("RGB")
