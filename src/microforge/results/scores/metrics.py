"""Scores a folder of outputs against its data set. Ours look only at the model's first output."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from microforge.data.datasets import semantics
from microforge.data.datasets.masks import MaskShape
from microforge.data.datasets.preprocess import load_function, users_code
from microforge.data.datasets.sample import Array, DataError
from microforge.formats.dataset import Metric, metric_file
from microforge.formats.model import ModelSummary
from microforge.formats.samples import (
    BOXES_FILE,
    DATASET_FILE,
    EXPECTED_FILE,
    LABELS_FILE,
    MASKS_FILE,
    ORIGINAL_FILE,
    DatasetSummary,
    SampleLayout,
    open_tensors,
)
from microforge.formats.status import CaseError, Status
from microforge.results.scores import detection
from microforge.results.scores.listening import Listening
from microforge.results.scores.segmentation import mean_iou, overlaps, predicted_masks

_VALUES_AT_ONCE = 2**18


def score(metric: Metric | None, dataset: Path, outputs: Path, model: ModelSummary) -> float | None:
    """The `metric`, or else the data set's own. None where there is nothing to compare with.

    `outputs` may be a float model's, in place of the quantised model's own.
    """
    results = Results.open(dataset, outputs, model)
    metric = metric or results.summary.metric
    if metric is None or results.summary.random:
        return None
    if file := metric_file(metric):
        return _own_score(file, metric.rpartition(":")[2], results, outputs)
    if results.boxes is not None:
        return _score_boxes(metric, dataset, outputs, model)
    if results.has_labels and metric in detection.IOU_THRESHOLDS:
        raise _misfit(metric, "the labels are no boxes; under `dataset:` give `boxes`")
    if results.labels is not None and model.detections and metric != "mse":
        raise _misfit(metric, "the model finds boxes, but the labels are classes; give `boxes`")
    if metric == "iou" and results.masks is not None:
        return mean_iou(results.mask_overlaps().sum(axis=0), results.mask_shape)
    if metric == "iou" and (results.labels is not None or results.expected is not None):
        raise _misfit(metric, "the labels are no masks of the model's first output")
    if results.masks is not None and (metric != "mse" or results.expected is None):
        raise _misfit(metric, "the labels are masks; use iou")
    if metric == "mse":
        errors = results.squared_errors()
        if errors is None and results.labels is not None:
            raise _misfit(metric, "the labels are classes; use top1")
        return None if errors is None else float(errors.mean())
    if results.labels is None:
        if results.expected is not None:
            raise _misfit(metric, "the labels are not all classes of the model; use mse")
        return None
    if metric == "f1":
        return f1_score(results.labels, results.classes(), results.outputs.shape[2] <= 2)
    if metric == "auc":
        return roc_auc(results.labels, results.positive_scores())
    return float(results.label_in_top(int(metric.removeprefix("top"))).mean())


def meets_target(metric: Metric, value: float, target: float) -> bool:
    return value <= target if metric == "mse" else value >= target


def f1_score(labels: Array, predicted: Array, may_be_binary: bool) -> float:
    """That of class 1 of two, or else the mean over the classes that are labelled or predicted."""
    classes = np.union1d(labels, predicted)
    if may_be_binary and classes.max() <= 1:
        classes = np.array([1])
    hits, named, given = (
        np.bincount(each, minlength=classes.max() + 1)[classes]
        for each in (labels[labels == predicted], predicted, labels)
    )
    return float((2 * hits / np.maximum(named + given, 1)).mean())


def _score_boxes(metric: str, dataset: Path, outputs: Path, model: ModelSummary) -> float | None:
    if model.detections is None:
        raise _misfit(metric, "the model's outputs are no boxes; set `detection` to decode them")
    are_cells = model.detections.centres_only
    if metric != "f1" and are_cells:
        raise _misfit(metric, "the model finds centres and no sizes; use f1")
    if metric not in ("f1", *detection.IOU_THRESHOLDS):
        raise _misfit(metric, "the labels are boxes; use map, map50 or f1")
    scenes = detection.read_scenes(dataset, outputs, model)
    if metric == "f1":
        return detection.f1_by_centres(scenes, are_cells)
    return detection.mean_average_precision(scenes, detection.IOU_THRESHOLDS[metric])


def _own_score(file: Path, name: str, results: "Results", folder: Path) -> float:
    """The user's function of the real outputs and the labels."""
    model = results.model
    tensors = model.outputs if model.detections else model.own_outputs
    stored = zip(open_tensors(folder, "output", len(tensors)), tensors, strict=True)
    real: list[Any] = [
        np.array(
            values if values.dtype.kind == "f" else semantics.dequantise(values, tensor)
        ).reshape(
            *values.shape[: 1 + (values.shape[1] > 1)], *tensor.shape[tensor.shape[:1] == (1,) :]
        )
        for values, tensor in stored
    ]
    if len(results.outputs) > results.summary.samples:
        real = [np.split(values, results.layout.starts[1:-1]) for values in real]
    known = (results.labels, results.masks, results.boxes, results.expected)
    labels = next((np.array(each) for each in known if each is not None), None)
    try:
        function = load_function(file, name, "metric")
        with users_code(key="metric"):
            value = function(tuple(real) if real[1:] else real[0], labels)
    except DataError as error:
        raise CaseError(Status.FAILED, " ".join(f"{error}.".splitlines())) from None
    value = value.item() if isinstance(value, np.ndarray) and value.size == 1 else value
    if not isinstance(value, Real | np.bool_):
        raise CaseError(
            Status.FAILED, f"{file}:{name} returned {type(value).__name__}; return one number."
        )
    if np.isnan(float(value)):
        raise CaseError(Status.FAILED, f"{file}:{name} returned NaN; return one number.")
    return float(value)


def roc_auc(labels: Array, scores: Array) -> float | None:
    """The chance that a positive outscores a negative, ties counting half. Needs one of each."""
    if labels.max() > 1:
        raise _misfit("auc", f"a label is {labels.max()}, not 0 or 1; use top1")
    positives, negatives = scores[labels == 1], np.sort(scores[labels == 0])
    if not positives.size or not negatives.size:
        return None
    below = np.searchsorted(negatives, positives, "left")
    not_above = np.searchsorted(negatives, positives, "right")
    return float((below + not_above).sum() / (2 * positives.size * negatives.size))


@dataclass(frozen=True)
class Results:
    """A data set and the outputs that it gave. Each method returns one value for each sample."""

    summary: DatasetSummary
    model: ModelSummary
    outputs: Array
    labels: Array | None
    expected: Array | None
    original: Array | None
    masks: Array | None
    boxes: Array | None
    layout: SampleLayout
    # The device's own, for each inference. A float model's outputs have none.
    decisions: Array | None

    @classmethod
    def open(cls, dataset: Path, outputs: Path, model: ModelSummary) -> "Results":
        summary = DatasetSummary.read(dataset / DATASET_FILE)
        (first,) = open_tensors(outputs, "output", 1)
        layout = SampleLayout.open(dataset)
        shape = (*layout.shape(), semantics.size(model.outputs[0]))
        if first.shape[:2] != shape[:2] or first[0, 0].size != shape[2]:
            raise CaseError(
                Status.FAILED,
                f"The outputs have the shape {first.shape}, but the data set needs {shape} "
                "(samples, slices, values); run the case again.",
            )
        names = (LABELS_FILE, EXPECTED_FILE, ORIGINAL_FILE, MASKS_FILE, BOXES_FILE)
        labels, expected, original, masks, boxes = (
            np.load(path, mmap_mode="r") if path.exists() else None
            for path in (dataset / name for name in names)
        )
        last = outputs / f"output_{len(model.outputs) - 1}.npy"
        has_more = len(model.outputs) > len(model.own_outputs) and last.exists()
        is_decided = has_more and model.surroundings and model.surroundings.decision
        decisions = np.load(last, mmap_mode="r").reshape(-1) if is_decided else None
        known = labels, expected, original, masks, boxes
        return cls(summary, model, first.reshape(shape), *known, layout, decisions)

    @cached_property
    def listening(self) -> Listening | None:
        """Where a decision follows the model."""
        surroundings = self.model.surroundings
        if not (surroundings and surroundings.decision):
            return None
        return Listening(self.outputs, self.model, self.layout, self.decisions)

    @property
    def has_labels(self) -> bool:
        return any(each is not None for each in (self.labels, self.expected, self.masks))

    @property
    def has_single_score(self) -> bool:
        return self.outputs.shape[2] == 1 and not semantics.outputs_class_number(self.model)

    @property
    def can_classify(self) -> bool:
        """A single score is a class only if it is a probability, with its threshold at a half."""
        is_probability = semantics.last_operator(self.model) == "LOGISTIC"
        return not self.has_single_score or is_probability or self.listening is not None

    def classes(self) -> Array:
        """Equal scores go to the first class, as in `argmax`."""
        if not self.can_classify:
            raise _misfit("top1", "the model's one output is no probability; use auc or mse")
        if self.listening:
            return self.listening.classes(self.labels)
        if semantics.outputs_class_number(self.model):
            return self._map(lambda real, _: np.array([_most_common(row) for row in real]))
        if self.has_single_score:
            return (self.mean_outputs(0) > 0.5).astype(np.int64)
        return self._map(lambda real, _: real.mean(axis=1).argmax(axis=1))

    def label_in_top(self, k: int) -> Array:
        """Whether the label is among the `k` highest scores."""
        labels = self.labels
        assert labels is not None
        if k == 1:
            return np.asarray(self.classes() == labels)
        count = self.outputs.shape[2]
        if self.listening:
            raise _misfit(f"top{k}", "a decision names one class; use top1")
        if k >= count:
            raise _misfit(f"top{k}", f"the model's output has {count} value(s); use a smaller k")

        def among_best(real: Array, rows: slice) -> Array:
            best = np.argsort(-real.mean(axis=1), axis=1, kind="stable")[:, :k]
            return np.asarray((best == labels[rows, None]).any(axis=1))

        return self._map(among_best)

    def positive_scores(self) -> Array:
        """How strongly each sample is taken for class 1."""
        count = self.outputs.shape[2]
        errors = self.squared_errors() if self.summary.autoencoder else None
        if errors is not None:
            return errors
        if count > 2:
            raise _misfit("auc", f"the model has {count} classes, not two; use top1")
        if self.listening:
            return self.listening.peaks()
        if count == 1 or semantics.last_operator(self.model) in ("SOFTMAX", "LOGISTIC"):
            return self.mean_outputs(count - 1)
        # Of two logits, only the difference says how likely a class is.
        return self._map(lambda real, _: (real[..., 1] - real[..., 0]).mean(axis=1), steps=True)

    def squared_errors(self) -> Array | None:
        """The mean over slices and values: against the expected output, or else the input."""
        truth = self.original if self.summary.autoencoder else self.expected
        if truth is None:
            return None

        def mean_square(real: Array, rows: slice) -> Array:
            wanted = truth[rows].reshape(len(real), -1, real.shape[2])
            return np.asarray(np.square(real - wanted).mean(axis=(1, 2)))

        return self._map(mean_square)

    @property
    def mask_shape(self) -> MaskShape:
        shape = MaskShape.of(self.model)
        assert shape
        return shape

    def predicted_masks(self) -> Array:
        return self._map(
            lambda real, _: predicted_masks(real.mean(axis=1), self.model, self.mask_shape)
        )

    def mask_overlaps(self) -> Array:
        assert self.masks is not None
        return np.stack([*map(overlaps, self.predicted_masks(), self.masks)])

    def mean_outputs(self, index: int) -> Array:
        return self._map(lambda real, _: real[..., index].mean(axis=1))

    def _map(self, function: Callable[[Array, slice], Array], steps: bool = False) -> Array:
        """Applies `function` to the real outputs, a few samples at a time.

        With `steps` they stay in quantised steps, in which equal differences are exactly equal.
        """
        parts = []
        for rows, stored in self._batches():
            if steps or stored.dtype.kind == "f":
                real = stored.astype(np.float64)
            else:
                real = semantics.dequantise(stored, self.model.outputs[0])
            if np.isnan(real).any():
                raise CaseError(
                    Status.FAILED, "The model's output has NaN; check the model and the data set."
                )
            parts.append(function(real, rows))
        return np.concatenate(parts)

    def _batches(self) -> Iterator[tuple[slice, Array]]:
        """Samples, and their outputs as `(samples, slices, values)`."""
        if len(self.outputs) > self.summary.samples:
            for sample, run in enumerate(self.layout.runs()):
                yield slice(sample, sample + 1), np.asarray(self.outputs[None, run, 0])
            return
        step = max(1, _VALUES_AT_ONCE // self.outputs[0].size)
        for start in range(0, len(self.outputs), step):
            yield slice(start, start + step), np.asarray(self.outputs[start : start + step])


def _most_common(values: Array) -> int:
    numbers, counts = np.unique(values, return_counts=True)
    return int(numbers[counts.argmax()])


def _misfit(metric: str, cause: str) -> CaseError:
    return CaseError(Status.FAILED, f"The metric {metric} does not apply: {cause}.")
