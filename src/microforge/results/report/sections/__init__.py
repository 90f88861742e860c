"""The page, from top to bottom. A section is one module, one template and one line here."""

from collections.abc import Callable, Sequence

from microforge.results.report.cases import ReportedCase
from microforge.results.report.page import Section
from microforge.results.report.sections import (
    accuracy,
    boards,
    layers,
    partitions,
    quantization,
    remarks,
    summary,
    sweeps,
    thresholds,
    tradeoffs,
    variants,
    worst,
)

# Returns None if it has nothing to show.
Maker = Callable[[Sequence[ReportedCase]], Section | None]


def _of_models(make: Maker) -> Maker:
    """Without the points of sweeps, which would crowd the models out."""

    def narrowed(cases: Sequence[ReportedCase]) -> Section | None:
        models = [case for case in cases if not case.row.parameters]
        return make(models) if models else None

    return narrowed


SECTIONS: tuple[Maker, ...] = (
    remarks.problems,
    _of_models(summary.summary),
    _of_models(boards.boards),
    _of_models(tradeoffs.tradeoffs),
    _of_models(variants.variants),
    sweeps.sweeps,
    _of_models(layers.layers),
    _of_models(partitions.partitions),
    _of_models(accuracy.accuracy),
    _of_models(thresholds.thresholds),
    _of_models(worst.masks),
    _of_models(worst.boxes),
    _of_models(quantization.quantization),
    remarks.notes,
)
