"""The samples that a segmentation model gets most wrong."""

import base64
import csv
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup

from microforge.results.report.cases import (
    ReportedCase,
    fair_share,
    grouped,
    original_text,
    reading,
)
from microforge.results.report.page import Section, section
from microforge.results.scores.predictions import PREDICTIONS_FILE
from microforge.results.scores.segmentation import MASKS_PICTURE, SHOWN_SAMPLES

MOST_PANELS = 24


@dataclass(frozen=True)
class MasksPanel:
    case: ReportedCase
    picture: Markup
    # Each one's name and IoU, from left to right.
    samples: list[tuple[str, float]]


def masks(cases: Sequence[ReportedCase]) -> Section | None:
    drawn = (case for case in cases if (case.folder / MASKS_PICTURE).exists())
    groups = list(grouped(drawn, lambda case: (case.model, case.row.score)).values())
    panels = [_panel(first) for first, *_ in fair_share(groups, MOST_PANELS)]
    if not panels:
        return None
    return section("masks", "Masks", panels=panels, left_out=len(groups) - len(panels))


def _panel(case: ReportedCase) -> MasksPanel:
    path = case.folder / PREDICTIONS_FILE
    with reading(path, case.folder), path.open(encoding="utf-8-sig", newline="") as file:
        samples = [
            (original_text(line["name"]), float(line["iou"])) for line in csv.DictReader(file)
        ]
    picture = base64.b64encode((case.folder / MASKS_PICTURE).read_bytes()).decode()
    return MasksPanel(
        case, Markup(picture), sorted(samples, key=lambda each: each[1])[:SHOWN_SAMPLES]
    )
