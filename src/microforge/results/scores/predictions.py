"""`predictions.csv` and `confusion.csv`: what the model made of each sample."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np

from microforge.data.datasets.sample import Array
from microforge.formats.dataset import metric_file
from microforge.formats.model import ModelSummary
from microforge.formats.samples import NAMES_FILE
from microforge.results.files import as_text, write_csv
from microforge.results.scores import detection
from microforge.results.scores.metrics import Results
from microforge.results.scores.pictures import (
    BOXES_PICTURE,
    MASKS_PICTURE,
    SHOWN_SAMPLES,
    DrawnBox,
    draw_boxes,
    draw_masks,
)
from microforge.results.scores.segmentation import mean_iou, overlaps

PREDICTIONS_FILE = "predictions.csv"
CONFUSION_FILE = "confusion.csv"

_COLUMNS = ("sample", "name", "label", "predicted", "correct", "output", "squared_error")
# More boxes, or more scores beside them, would hide the picture.
_MOST_DRAWN, _MOST_CAPTIONED = 20, 6


def write_predictions(
    dataset: Path, outputs: Path, model: ModelSummary, destination: Path, metric: str | None = None
) -> None:
    """Writes both files into the folder `destination`; the matrix only if there are classes."""
    results = Results.open(dataset, outputs, model)
    summary, labels = results.summary, results.labels
    reconstructs = summary.autoencoder and not (summary.metric or "").startswith("top")
    regresses = labels is None and results.expected is not None
    # A mean over slices that would mislead as a score would as a class, unless it is asked for.
    asked = metric or summary.metric
    is_unsuited = bool(summary.why_unscored and (asked is None or metric_file(asked)))
    has_shapes = results.masks is not None or results.boxes is not None
    is_no_class = has_shapes or model.detections is not None or is_unsuited
    classifies = results.can_classify and not (reconstructs or regresses or is_no_class)
    destination.mkdir(parents=True, exist_ok=True)
    own_columns = {}
    if results.masks is not None:
        own_columns = {"iou": _rate_masks(results, dataset, destination)}
    elif results.boxes is not None and model.detections:
        own_columns = _rate_boxes(results, dataset, outputs, destination, metric or summary.metric)
    if classifies and summary.random and results.original is not None:
        classifies = False
    predicted = results.classes() if classifies else None
    single_outputs = results.mean_outputs(0) if results.has_single_score else None
    if results.listening:
        single_outputs = results.listening.peaks()
    errors = None if classifies else results.squared_errors()

    def class_name(number: int) -> str | int:
        named = 0 <= number < len(summary.classes)
        return as_text(summary.classes[number]) if named else int(number)

    def rows(names: Iterable[str]) -> Iterator[Sequence[object]]:
        yield (*_COLUMNS, *own_columns)
        for index, name in enumerate(names):
            label = None if labels is None else labels[index]
            guess = None if predicted is None else predicted[index]
            yield (
                index,
                as_text(json.loads(name)),
                None if label is None else class_name(label),
                None if guess is None else class_name(guess),
                None if label is None or guess is None else bool(label == guess),
                _figure(single_outputs, index),
                _figure(errors, index),
                *(_figure(values, index) for values in own_columns.values()),
            )

    with (dataset / NAMES_FILE).open(encoding="utf-8") as names:
        write_csv(destination / PREDICTIONS_FILE, rows(names))
    if labels is None or predicted is None:
        (destination / CONFUSION_FILE).unlink(missing_ok=True)
        return
    counts = Counter(zip(map(int, labels), map(int, predicted), strict=True))
    numbers = sorted(
        {number for pair in counts for number in pair} | {*range(len(summary.classes))}
    )
    header = ["label/predicted", *map(class_name, numbers)]
    matrix = ([class_name(row), *(counts[row, column] for column in numbers)] for row in numbers)
    write_csv(destination / CONFUSION_FILE, [header, *matrix])


def _rate_masks(results: Results, dataset: Path, destination: Path) -> Array:
    """Each sample's IoU, as the table will have it. Also draws the worst."""
    assert results.masks is not None
    predicted, shape = results.predicted_masks(), results.mask_shape
    ious = np.array(
        [mean_iou(overlaps(*pair), shape) for pair in zip(predicted, results.masks, strict=True)]
    ).round(6)
    worst = np.argsort(ious, kind="stable")[:SHOWN_SAMPLES]
    shown = [(int(index), np.array(results.masks[index]), predicted[index]) for index in worst]
    draw_masks(dataset, results.model, shown, destination / MASKS_PICTURE)
    return ious


def _rate_boxes(
    results: Results, dataset: Path, outputs: Path, destination: Path, metric: str | None
) -> dict[str, Array]:
    """Each sample's counts, by centres for `f1` and else at an IoU of 0.5. Also draws the worst."""
    model, names = results.model, results.summary.classes
    assert model.detections
    scenes, are_cells = (
        detection.read_scenes(dataset, outputs, model),
        model.detections.centres_only,
    )
    outcomes = [
        scene.outcomes_by_centre(are_cells)
        if are_cells or metric == "f1"
        else scene.outcomes_by_overlap(detection.IOU_THRESHOLDS["map50"])[0]
        for scene in scenes
    ]
    objects = np.array([scene.objects for scene in scenes])
    hits, false_alarms = (
        np.array([(each == outcome).sum() for each in outcomes])
        for outcome in (detection.HIT, detection.FALSE_ALARM)
    )
    has_several = model.detections.classes > 1

    def drawn(row: Array, remark: str) -> DrawnBox:
        number = int(row[0])
        name = " ".join(names[number].split())[:16] if number in range(len(names)) else number
        return number, row[1:5], f"{name} {remark}".strip() if has_several else remark

    shown = [
        (
            int(index),
            [drawn(row, "crowd" if row[5] else "") for row in scenes[index].labelled],
            [
                drawn(row, f"{row[5]:.2f}" if rank < _MOST_CAPTIONED else "")
                for rank, row in enumerate(scenes[index].found[:_MOST_DRAWN])
            ],
        )
        for index in np.argsort(hits - objects - false_alarms, kind="stable")[:SHOWN_SAMPLES]
    ]
    draw_boxes(dataset, model, shown, destination / BOXES_PICTURE)
    return {"objects": objects, "missed": objects - hits, "false_alarms": false_alarms}


def _figure(values: Array | None, index: int) -> str | None:
    return None if values is None else f"{values[index]:.7g}"
