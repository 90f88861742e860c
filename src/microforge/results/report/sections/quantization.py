"""Where quantising a model lost accuracy, layer by layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from microforge.formats.conversion import CONVERSION_FILE, ConversionReport, LayerRounding
from microforge.results.report.cases import ReportedCase, fair_share, grouped, reading
from microforge.results.report.chart import BAD, SERIES, chart
from microforge.results.report.page import Section, section

MOST_PANELS = 30
_MOST_HARMFUL = 5
_MOST_TICKS = 8


@dataclass(frozen=True)
class QuantizationPanel:
    case: ReportedCase
    effects: Markup
    errors: Markup
    most_harmful: list[LayerRounding]


def quantization(cases: Sequence[ReportedCase]) -> Section | None:
    converted = (case for case in cases if (case.folder / CONVERSION_FILE).exists())
    # It is the same on every board.
    groups = list(grouped(converted, lambda case: (case.model, case.row.model_sha256)).values())
    quantized = [group for group in groups if group[0].row.quantize != "none"]
    panels = [panel for first, *_ in fair_share(quantized, MOST_PANELS) if (panel := _panel(first))]
    if not panels:
        return None
    left_out = max(len(quantized) - MOST_PANELS, 0)
    return section("quantization", "Quantisation", panels=panels, left_out=left_out)


def _panel(case: ReportedCase) -> QuantizationPanel | None:
    path = case.folder / CONVERSION_FILE
    with reading(path, case.folder):
        layers = ConversionReport.read(path).layers
    if not layers:
        return None
    ranked = sorted(layers, key=lambda layer: -layer.effect)
    edges, subject = np.arange(len(layers) + 1) - 0.5, f"{case.model}, {case.row.quantize}"
    with chart(f"Output error from each layer alone: {subject}") as effects:
        effects.axes.stairs([each.effect for each in layers], edges, fill=True, color=SERIES[1])
        activations = [each.activation_effect for each in layers]
        effects.axes.stairs(activations, edges, fill=True, color=SERIES[0])
        worst = ranked[0]
        (marker,) = effects.axes.plot(
            layers.index(worst), worst.effect, "v", color=BAD, clip_on=False
        )
        effects.describe(
            marker, [f"The most harmful: {_place(worst)}, {worst.operator} {worst.name}"]
        )
        _label(effects.axes, "Output error, alone", layers)
    with chart(f"Error after each layer: {subject}") as errors:
        errors.axes.stairs([each.error for each in layers], edges, baseline=None, color=SERIES[2])
        _label(errors.axes, "Error so far", layers)
    return QuantizationPanel(case, effects.svg, errors.svg, ranked[:_MOST_HARMFUL])


def _place(layer: LayerRounding) -> str:
    return "in" if layer.layer is None else str(layer.layer)


def _label(axes: Axes, quantity: str, layers: Sequence[LayerRounding]) -> None:
    places = range(0, len(layers), math.ceil(len(layers) / _MOST_TICKS))
    axes.set_xticks(places, [_place(layers[place]) for place in places])
    axes.set_xlim(-0.5, len(layers) - 0.5)
    axes.set_xlabel("Layer (index in the model file)")
    axes.set_ylim(bottom=0)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylabel(quantity)
    axes.grid(axis="y")
