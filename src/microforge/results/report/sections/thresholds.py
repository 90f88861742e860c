"""How a decision's threshold trades misses for false accepts."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass

from markupsafe import Markup
from matplotlib.ticker import PercentFormatter

from microforge.results.report.cases import ReportedCase, fair_share, grouped, reading
from microforge.results.report.chart import BAD, SERIES, chart
from microforge.results.report.page import Section, section
from microforge.results.scores.error_rates import THRESHOLDS_FILE

MOST_PANELS = 24


@dataclass(frozen=True)
class ThresholdPanel:
    cases: list[ReportedCase]
    # None unless some clips should fire and some should not.
    curve: Markup | None


def thresholds(cases: Sequence[ReportedCase]) -> Section | None:
    rated = (case for case in cases if (case.folder / THRESHOLDS_FILE).exists())
    groups = list(grouped(rated, lambda case: (case.model, case.row.model_sha256)).values())
    panels = [ThresholdPanel(group, _curve(group[0])) for group in fair_share(groups, MOST_PANELS)]
    if not panels:
        return None
    return section("thresholds", "Decisions", panels=panels, left_out=len(groups) - len(panels))


def _curve(case: ReportedCase) -> Markup | None:
    if case.row.miss_rate is None:
        return None
    is_timed = case.row.false_accepts_per_hour is not None
    column = "false_accepts_per_hour" if is_timed else "false_accepts"
    path = case.folder / THRESHOLDS_FILE
    with reading(path, case.folder), path.open(encoding="utf-8-sig", newline="") as file:
        lines = list(csv.DictReader(file))
        points = [(float(line[column]), float(line["miss_rate"])) for line in lines]
        chosen = [line["configured"] for line in lines].index("true")
        # Neighbouring thresholds often give the same point.
        lowest = dict(
            reversed([(p, line["threshold"]) for p, line in zip(points, lines, strict=True)])
        )
    with chart(f"Misses against false accepts: {case.model}, {case.row.decision}") as drawn:
        axes = drawn.axes
        axes.plot(*zip(*points, strict=True), color=SERIES[0], clip_on=False)
        (dots,) = axes.plot(*zip(*lowest, strict=True), ".", color=SERIES[0], clip_on=False)
        drawn.describe(dots, [f"Threshold {threshold}" for threshold in lowest.values()])
        (marker,) = axes.plot(*points[chosen], "o", color=BAD, clip_on=False)
        drawn.describe(marker, [f"The configured threshold, {lines[chosen]['threshold']}"])
        axes.set_xlabel("False accepts an hour" if is_timed else "False accepts")
        axes.set_ylabel("Missed")
        axes.set(xlim=(0, max(1, *(false for false, _ in points))), ylim=(0, 1))
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        axes.grid()
    return drawn.svg
