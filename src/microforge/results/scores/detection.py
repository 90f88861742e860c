"""How well a detector's boxes match the labelled ones: COCO's mAP, and F1 by centres."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from microforge.data.datasets.sample import Array
from microforge.formats.model import ModelSummary
from microforge.formats.samples import BOXES_FILE
from microforge.formats.status import CaseError, Status

# As COCO's evaluation computes them, since an IoU or a recall often equals one.
IOU_THRESHOLDS = {"map": np.linspace(0.5, 0.95, 10), "map50": np.array([0.5])}
_RECALLS = np.linspace(0, 1, 101)
_MOST_OF_A_CLASS = 100

# What becomes of a detection. One in a crowd counts neither way.
HIT, FALSE_ALARM, IN_CROWD = 1, 0, -1


@dataclass(frozen=True)
class Scene:
    """One image's objects. A box is top, left, bottom and right, as shares of the image."""

    # Rows of class, box and whether it is a crowd.
    labelled: Array
    # Rows of class, box and score, the best first.
    found: Array

    @property
    def objects(self) -> int:
        return int((self.labelled[:, 5] == 0).sum())

    def by_class(self) -> Iterator[tuple[int, "Scene"]]:
        for number in np.union1d(self.labelled[:, 0], self.found[:, 0]):
            parts = (rows[rows[:, 0] == number] for rows in (self.labelled, self.found))
            yield int(number), Scene(*parts)

    def outcomes_by_overlap(self, thresholds: Array) -> Array:
        """For each threshold and each detection."""
        found, labelled = self.found[:, None, 1:5], self.labelled[None, :, 1:5]
        low, high = np.maximum(found, labelled)[..., :2], np.minimum(found, labelled)[..., 2:]
        shared = (high - low).clip(0).prod(axis=-1)
        own, other = ((box[..., 2:] - box[..., :2]).prod(axis=-1) for box in (found, labelled))
        whole = np.where(self.labelled[:, 5] > 0, own, own + other - shared)
        ious = np.divide(shared, whole, out=np.zeros_like(shared), where=shared > 0)
        return self._match(ious >= thresholds[:, None, None], ious)

    def outcomes_by_centre(self, are_cells: bool) -> Array:
        """For each detection. It may take an object whose box holds its centre."""
        found, labelled = self.found[:, None, 1:5], self.labelled[None, :, 1:5]
        ours, theirs = ((box[..., :2] + box[..., 2:]) / 2 for box in (found, labelled))
        fits = _holds(labelled, ours)
        if are_cells:
            # An object may be smaller than the cell that rightly reports it.
            fits |= _holds(found, theirs)
        (outcomes,) = self._match(fits[None], -np.square(ours - theirs).sum(axis=-1))
        return np.asarray(outcomes)

    def _match(self, fits: Array, closeness: Array) -> Array:
        """Each detection in turn takes the closest free object that fits, or the last of equals."""
        fits = fits & (self.found[:, None, 0] == self.labelled[None, :, 0])
        is_crowd = self.labelled[:, 5] > 0
        outcomes = np.where((fits & is_crowd).any(axis=2), IN_CROWD, FALSE_ALARM)
        is_free = np.tile(~is_crowd, (len(fits), 1))
        for turn in np.flatnonzero(fits.any(axis=(0, 2))):
            choices = fits[:, turn] & is_free
            best = -1 - np.where(choices, closeness[turn], -np.inf)[:, ::-1].argmax(axis=1)
            has_choice = choices.any(axis=1)
            outcomes[has_choice, turn] = HIT
            is_free[has_choice, best[has_choice]] = False
        return outcomes


def _holds(box: Array, point: Array) -> Array:
    return np.asarray(((box[..., :2] <= point) & (point <= box[..., 2:])).all(axis=-1))


def read_scenes(dataset: Path, outputs: Path, model: ModelSummary) -> list[Scene]:
    assert model.detections
    labels = np.load(dataset / BOXES_FILE, mmap_mode="r")
    columns = (np.load(outputs / f"output_{i}.npy", mmap_mode="r") for i in model.detections.places)
    scenes = []
    for labelled, boxes, classes, scores, count in zip(labels, *columns, strict=True):
        found = np.column_stack([classes.ravel(), boxes.reshape(-1, 4), scores.ravel()])
        found = found[: int(count.flat[0])].astype(np.float64)
        if not np.isfinite(found).all():
            raise CaseError(
                Status.FAILED, "The model's boxes have NaN; check the model and the data set."
            )
        best_first = found[np.argsort(-found[:, 5], kind="stable")]
        scenes.append(Scene(np.array(labelled[labelled[:, 0] >= 0]), best_first))
    return scenes


def mean_average_precision(scenes: Iterable[Scene], thresholds: Array) -> float | None:
    """Over the classes that have objects. None if none has."""
    precisions = [
        _average_precision(parts, thresholds)
        for parts in _by_class(scenes)
        if any(part.objects for part in parts)
    ]
    return float(np.mean(precisions)) if precisions else None


def f1_by_centres(scenes: Iterable[Scene], are_cells: bool) -> float | None:
    """The mean over the classes that are labelled or found. None if none is."""
    scores = []
    for parts in _by_class(scenes):
        outcomes = np.concatenate([part.outcomes_by_centre(are_cells) for part in parts])
        if total := sum(part.objects for part in parts) + (outcomes != IN_CROWD).sum():
            scores.append(2 * (outcomes == HIT).sum() / total)
    return float(np.mean(scores)) if scores else None


def _by_class(scenes: Iterable[Scene]) -> Iterable[list[Scene]]:
    classes = defaultdict(list)
    for scene in scenes:
        for number, part in scene.by_class():
            classes[number].append(part)
    return classes.values()


def _average_precision(scenes: Sequence[Scene], thresholds: Array) -> float:
    """The mean, over the thresholds and 101 recalls, of the best precision from that recall on."""
    scenes = [Scene(scene.labelled, scene.found[:_MOST_OF_A_CLASS]) for scene in scenes]
    order = np.argsort(-np.concatenate([scene.found[:, 5] for scene in scenes]), kind="stable")
    objects, curves = sum(scene.objects for scene in scenes), []
    for outcomes in np.hstack([scene.outcomes_by_overlap(thresholds) for scene in scenes])[
        :, order
    ]:
        hits = np.cumsum(outcomes[outcomes != IN_CROWD])
        precision = np.append(hits / np.arange(1, len(hits) + 1), 0)
        best_beyond = np.maximum.accumulate(precision[::-1])[::-1]
        curves.append(best_beyond[np.searchsorted(hits / objects, _RECALLS)])
    return float(np.mean(curves))
