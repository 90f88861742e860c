"""Counts the samples on which the device and the reference disagree."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.formats.model import ModelSummary
from microforge.formats.reference import StandIn
from microforge.formats.samples import SampleLayout

_VALUES_AT_ONCE = 2**18


@dataclass(frozen=True)
class Tolerance:
    """A value may differ from the reference's by `absolute + relative * abs(reference)`."""

    absolute: float = 0
    relative: float = 0

    def exceeded(self, device: NDArray[Any], reference: NDArray[Any]) -> NDArray[np.bool_]:
        """NaN agrees with NaN alone, and an infinity with the same infinity."""
        if device.dtype.kind != "f":
            return np.asarray(absolute_errors(device, reference) > self.absolute)
        close = np.isclose(
            device.astype(np.float64),
            reference.astype(np.float64),
            rtol=self.relative,
            atol=self.absolute,
            equal_nan=True,
        )
        return np.asarray(~close)


@dataclass(frozen=True)
class Disagreement:
    samples: int
    max_abs_error: float
    # The first inference that differs, as (sample, slice).
    first: tuple[int, int] | None


def tolerance_for(model: ModelSummary, dtype: str) -> Tolerance:
    if np.dtype(dtype).kind == "f":
        return Tolerance(1e-4, 1e-3) if model.float_arithmetic else Tolerance()
    # LiteRT rounds some layers once where TFLite Micro, whose arithmetic is ours, rounds twice.
    return Tolerance(1) if model.reference == "litert" and dtype != "bool" else Tolerance()


def output_tolerances(model: ModelSummary, stand_in: StandIn | None = None) -> list[Tolerance]:
    if stand_in is None:
        return [tolerance_for(model, output.dtype) for output in model.outputs]
    usual = output_tolerances(model.model_copy(update={"reference": stand_in.reference}))
    return [
        replace(tolerance, absolute=max(tolerance.absolute, allowance))
        for tolerance, allowance in zip(usual, stand_in.allowances, strict=True)
    ]


def absolute_errors(device: NDArray[Any], reference: NDArray[Any]) -> NDArray[Any]:
    if device.dtype.kind == "f":
        same = (device == reference) | (np.isnan(device) & np.isnan(reference))
        with np.errstate(invalid="ignore"):
            return np.where(same, 0.0, np.abs(device.astype(np.float64) - reference))
    # Unsigned arithmetic wraps to the right distance, even between the ends of int64.
    high, low = np.maximum(device, reference), np.minimum(device, reference)
    return np.asarray(high.astype(np.uint64) - low.astype(np.uint64))


def disagreement(
    device: Sequence[NDArray[Any]],
    reference: Sequence[NDArray[Any]],
    model: ModelSummary,
    stand_in: StandIn | None = None,
    layout: SampleLayout | None = None,
) -> Disagreement:
    """Each array is one output: (samples, slices, *shape), unless a `layout` says otherwise."""
    samples, slices = reference[0].shape[:2]
    layout = layout or SampleLayout.even(samples, slices)
    differs = np.zeros((samples, slices), bool)
    largest = []
    tolerances = output_tolerances(model, stand_in)
    for ours, theirs, tolerance in zip(device, reference, tolerances, strict=True):
        if ours.shape != theirs.shape or ours.dtype != theirs.dtype:
            raise ValueError(
                f"the device gave {ours.dtype} {ours.shape}, "
                f"and the reference {theirs.dtype} {theirs.shape}"
            )
        step = max(1, _VALUES_AT_ONCE // max(1, theirs[0].size))
        for start in range(0, samples, step):
            rows = slice(start, start + step)
            beyond = tolerance.exceeded(ours[rows], theirs[rows])
            differs[rows] |= beyond.any(axis=tuple(range(2, beyond.ndim)))
            largest.append(absolute_errors(ours[rows], theirs[rows]).max(initial=0))
    first = layout.place(int(differs.argmax())) if differs.any() else None
    by_sample = np.logical_or.reduceat(differs.ravel(), layout.starts[:-1])
    return Disagreement(int(by_sample.sum()), np.max(largest).item(), first)
