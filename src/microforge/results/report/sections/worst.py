"""The samples that a segmentation model or a detector gets most wrong."""

import base64
import csv
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from microforge.results.report import wording
from microforge.results.report.cases import (
    ReportedCase,
    fair_share,
    grouped,
    original_text,
    reading,
)
from microforge.results.report.page import Section, render
from microforge.results.scores.pictures import BOXES_PICTURE, MASKS_PICTURE, SHOWN_SAMPLES
from microforge.results.scores.predictions import PREDICTIONS_FILE

MOST_PANELS = 24

# From a line of the predictions: how good the sample is, and that in words.
_Rating = Callable[[Mapping[str, str]], tuple[float, str]]


@dataclass(frozen=True)
class WorstPanel:
    case: ReportedCase
    picture: Markup
    # Each one's name and rating, from left to right.
    samples: list[tuple[str, str]]


def masks(cases: Sequence[ReportedCase]) -> Section | None:
    def rate(line: Mapping[str, str]) -> tuple[float, str]:
        return float(line["iou"]), wording.score(float(line["iou"]), "iou")

    return _section(cases, "masks", "the lowest IoU", MASKS_PICTURE, rate)


def boxes(cases: Sequence[ReportedCase]) -> Section | None:
    def rate(line: Mapping[str, str]) -> tuple[float, str]:
        objects, missed, false = (int(line[key]) for key in ("objects", "missed", "false_alarms"))
        words = f"{missed} of {objects} missed, {wording.counted(false, 'false alarm')}"
        return -missed - false, words

    return _section(cases, "boxes", "the most misses and false alarms", BOXES_PICTURE, rate)


def _section(
    cases: Sequence[ReportedCase], name: str, fault: str, picture: str, rate: _Rating
) -> Section | None:
    drawn = (case for case in cases if (case.folder / picture).exists())
    groups = list(grouped(drawn, lambda case: (case.model, case.row.score)).values())
    panels = [_panel(first, picture, rate) for first, *_ in fair_share(groups, MOST_PANELS)]
    if not panels:
        return None
    left_out = len(groups) - len(panels)
    body = render("worst", name=name, fault=fault, panels=panels, left_out=left_out)
    return Section(name, name.title(), body)


def _panel(case: ReportedCase, picture: str, rate: _Rating) -> WorstPanel:
    path = case.folder / PREDICTIONS_FILE
    with reading(path, case.folder), path.open(encoding="utf-8-sig", newline="") as file:
        samples = [(original_text(line["name"]), *rate(line)) for line in csv.DictReader(file)]
    worst = sorted(samples, key=lambda each: each[1])[:SHOWN_SAMPLES]
    encoded = base64.b64encode((case.folder / picture).read_bytes()).decode()
    return WorstPanel(case, Markup(encoded), [(name, words) for name, _, words in worst])
