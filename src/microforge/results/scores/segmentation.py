"""How well predicted masks cover the labelled ones."""

import numpy as np

from microforge.data.datasets import semantics
from microforge.data.datasets.masks import IGNORED, MaskShape
from microforge.data.datasets.sample import Array
from microforge.formats.model import ModelSummary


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
