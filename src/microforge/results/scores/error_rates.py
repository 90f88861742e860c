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
) -> dict[str, float | str | None]:
    """A Comparison's fields. A rate is None without clips of its kind, or their duration."""
    results = Results.open(dataset, outputs, model)
    listening, labels = results.listening, results.labels
    if listening is None or labels is None or model.surroundings is None:
        return {}
    should_fire = listening.are_events(labels)
    # A clip's first inferences cannot fire, which a stream that goes on does not repeat.
    chances = np.diff(results.layout.starts) - model.surroundings.least_inferences + 1
    seconds = chances[~should_fire].clip(0).sum() * (model.surroundings.step_seconds or 0)

    def rates(threshold: float | None) -> tuple[float | None, float | None, int]:
        missed = (listening.classes(labels, threshold) != labels)[should_fire]
        false = int(listening.firings(threshold)[~should_fire].sum())
        return (
            float(missed.mean()) if missed.size else None,
            3600 * false / seconds if seconds else None,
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
    miss_rate, hourly, false = rates(None)
    events = int(should_fire.sum())
    found = [] if miss_rate is None else [f"Missed {round(miss_rate * events)} of {events} events."]
    if not should_fire.all():
        heard = f" in {seconds:,.4g} s, which is {hourly:,.4g} an hour" if seconds else ""
        found.append(f"False accepts: {false}{heard}.")
    return dict(zip(_RATES, (miss_rate, hourly), strict=True)) | {"decided": " ".join(found)}
