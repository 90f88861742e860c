"""Scores the device's outputs, and checks them against the reference's."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from microforge.data.datasets.sample import Array
from microforge.data.datasets.semantics import dequantise
from microforge.formats.comparison import Comparison
from microforge.formats.dataset import metric_file
from microforge.formats.model import ModelSummary, TensorInfo
from microforge.formats.reference import SATURATION_FILE, Saturation, StandIn
from microforge.formats.samples import DATASET_FILE, DatasetSummary, SampleLayout, open_tensors
from microforge.formats.status import CaseError
from microforge.results.scores.error_rates import rate_decisions
from microforge.results.scores.metrics import meets_target, score
from microforge.results.scores.predictions import write_predictions
from microforge.results.scores.tolerance import absolute_errors, disagreement, output_tolerances


@dataclass(frozen=True)
class Outputs:
    """The folders of outputs that one data set gave."""

    device: Path
    reference: Path | None = None
    # Of the model as it was before conversion.
    float_model: Path | None = None


def compare(
    model: ModelSummary, dataset: Path, outputs: Outputs, metric: str | None, destination: Path
) -> tuple[Comparison, tuple[int, int] | None]:
    """Also writes the predictions, and returns the first inference that differs."""
    try:
        cells = _scores(model, dataset, outputs, metric)
        if "score" in cells:
            write_predictions(dataset, outputs.device, model, destination, metric)
        else:
            # Predictions are a courtesy here: a NaN that the reference gives too is no failure.
            with suppress(CaseError):
                write_predictions(dataset, outputs.device, model, destination, metric)
        cells |= rate_decisions(dataset, outputs.device, model, destination)
    except CaseError as error:
        cells = {"scoring_failure": error.reason}
    if outputs.float_model:
        cells["float_max_abs_error"] = _largest_gap(model, outputs.device, outputs.float_model)
    if outputs.reference is None:
        return Comparison(**cells), None
    device, reference = (
        open_tensors(folder, "output", len(model.outputs))
        for folder in (outputs.device, outputs.reference)
    )
    stand_in = StandIn.find(outputs.reference)
    found = disagreement(device, reference, model, stand_in, SampleLayout.open(dataset))
    tolerances = output_tolerances(model, stand_in)
    comparison = Comparison(
        **cells,
        reference=(stand_in or model).reference,
        reference_note=stand_in.note if stand_in else "",
        tolerance=max(tolerance.absolute for tolerance in tolerances),
        relative_tolerance=max(tolerance.relative for tolerance in tolerances),
        mismatches=found.samples,
        max_abs_error=found.max_abs_error,
        saturated=Saturation.read(outputs.reference / SATURATION_FILE).saturated,
    )
    return comparison, found.first


def _largest_gap(model: ModelSummary, device: Path, float_model: Path) -> float:
    """In real values. An original that was quantised gives the same integers as the device."""

    def real(values: Array, tensor: TensorInfo) -> Array:
        return values.astype(np.float64) if values.dtype.kind == "f" else dequantise(values, tensor)

    ours, theirs = (
        open_tensors(each, "output", len(model.own_outputs)) for each in (device, float_model)
    )
    gaps = (
        absolute_errors(real(found, tensor), real(wanted, tensor)).max()
        for tensor, *pair in zip(model.own_outputs, ours, theirs, strict=True)
        for found, wanted in zip(*pair, strict=True)
    )
    return float(np.fromiter(gaps, float).max())


def _scores(
    model: ModelSummary, dataset: Path, outputs: Outputs, configured: str | None
) -> dict[str, Any]:
    summary = DatasetSummary.read(dataset / DATASET_FILE)
    metric = configured or summary.metric

    def score_of(folder: Path | None) -> float | None:
        return None if folder is None else score(metric, dataset, folder, model)

    device_score = score_of(outputs.device)
    cause = summary.why_unscored
    if device_score is None:
        if metric and not summary.random:
            cause = f"the data set lacks the labels that {metric} needs; see docs/datasets.md."
        return {"why_unscored": cause and f"There is no score: {cause}"}
    assert metric
    may_mislead = cause and not metric_file(metric)
    target = summary.target_for(configured)
    return {
        "metric": metric,
        "why_unscored": f"The score may mislead: {cause}" if may_mislead else "",
        "score": device_score,
        "reference_score": score_of(outputs.reference),
        "float_score": score_of(outputs.float_model),
        "target": target,
        "meets_target": None if target is None else meets_target(metric, device_score, target),
    }
