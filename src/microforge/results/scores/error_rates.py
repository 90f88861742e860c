"""A decision's misses and false accepts, and `thresholds.csv`: how the threshold trades them."""

from pathlib import Path

import numpy as np

from microforge.formats.model import ModelSummary
from microforge.results.files import cell_text, write_csv
from microforge.results.scores.metrics import Results

THRESHOLDS_FILE = "thresholds.csv"
_RATES = ("miss_rate", "false_accepts_per_hour")
_STEPS = 100


def rate_decisions(
    dataset: Path, outputs: Path, model: ModelSummary, destination: Path
) -> dict[str, float | None]:
    """The row's cells. A rate is None without clips of its kind, or without their duration."""
    results = Results.open(dataset, outputs, model)
    listening, labels = results.listening, results.labels
    if listening is None or labels is None or model.surroundings is None:
        return {}
    should_fire = listening.are_events(labels)
    quiet_inferences = np.diff(results.layout.starts)[~should_fire].sum()
    hours = quiet_inferences * (model.surroundings.step_seconds or 0) / 3600

    def rates(threshold: float | None) -> tuple[float | None, float | None, int]:
        missed = (listening.classes(labels, threshold) != labels)[should_fire]
        false = int(listening.firings(threshold)[~should_fire].sum())
        return (
            float(missed.mean()) if missed.size else None,
            false / hours if hours else None,
            false,
        )

    # Probabilities run from 0 to 1, and other scores as far as the clips do.
    peaks, chosen = listening.peaks(), listening.decision.threshold
    steps = np.linspace(min(0, peaks.min()), max(1, peaks.max()), _STEPS + 1)
    thresholds = sorted({chosen, *(float(f"{step:.6g}") for step in steps)})
    lines = (
        (each, *rates(None if each == chosen else each), each == chosen) for each in thresholds
    )
    header = ("threshold", *_RATES, "false_accepts", "configured")
    write_csv(destination / THRESHOLDS_FILE, [header, *(map(cell_text, line) for line in lines)])
    return dict(zip(_RATES, rates(None), strict=False))
