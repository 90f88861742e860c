"""Fits a front end to a model's input: how many frames, in which order, and how often."""

import math
from dataclasses import dataclass

from microforge.data.draft import Draft, DraftTensor
from microforge.data.draft.history import latest_rows
from microforge.data.front_ends.extractor import Extractor
from microforge.data.front_ends.graph import features_draft
from microforge.formats.status import CaseError, Status
from microforge.formats.surroundings import AudioInput


@dataclass(frozen=True)
class Feeding:
    # From samples to the model's input.
    draft: Draft
    audio: AudioInput


def feed(extractor: Extractor, wanted: DraftTensor, is_stream: bool, as_stored: bool) -> Feeding:
    """`is_stream` if the model keeps state, or a decision follows it."""
    settings, framing, channels = extractor.settings, extractor.framing, extractor.channels
    if not (wanted.is_float or wanted.quantization):
        raise _misfit(wanted, "it has no scale", "give a float or a quantised model")
    is_transposed, frames = _has_channels_first(extractor, wanted), wanted.size // channels
    fresh = _fresh_frames(extractor, wanted, frames)
    # Features that depend on the whole window cannot be kept for the next one.
    computed = frames if settings.needs_whole_clip else fresh
    graph = features_draft(extractor, computed, wanted.quantization, as_stored)
    features = latest_rows(graph, "features", graph.outputs[0], frames)
    if is_transposed:
        operands = [features, DraftTensor.integers([1, 0])]
        features = graph.add("TRANSPOSE", operands, features.alike((channels, frames)))
    if features.dtype != wanted.dtype:
        features = graph.add("QUANTIZE", [features], features.stored_as(wanted.quantization))
    graph.outputs = [graph.reshaped(features, wanted.shape)]
    audio = AudioInput(
        sample_rate=settings.sample_rate,
        step=fresh * framing.step,
        frame_step=framing.step,
        margin=framing.margin,
        filling=math.ceil(frames / computed) - 1,
        is_whole_clip=not (is_stream or settings.infer_every_ms),
    )
    return Feeding(graph, audio)


def _has_channels_first(extractor: Extractor, wanted: DraftTensor) -> bool:
    channels, layout = extractor.channels, extractor.settings.layout
    axes = [extent for extent in wanted.shape if extent > 1] or [1]
    if wanted.size == channels or channels == 1:
        return False
    is_flat = len(axes) == 1 and wanted.size % channels == 0
    fitting = [
        name
        for name, extent in (("frames_first", axes[-1]), ("channels_first", axes[0]))
        if (extent == channels or is_flat) and layout in (None, name)
    ]
    if not fitting:
        cause = f"the front end gives frames of {channels} values"
        order = f", and its `layout` is {layout}" if layout else ""
        raise _misfit(wanted, cause + order, "give the settings that the model was trained with")
    if len(fitting) > 1 and not (is_flat and extractor.settings.lists_frames_first):
        advice = "add `layout: frames_first` or `layout: channels_first` to the front end"
        raise _misfit(wanted, "its shape does not tell frames from channels", advice)
    return fitting[0] == "channels_first"


def _fresh_frames(extractor: Extractor, wanted: DraftTensor, frames: int) -> int:
    settings, step = extractor.settings, extractor.framing.step
    if settings.infer_every_ms is None:
        return frames
    fresh, rest = divmod(settings.samples_in("infer_every_ms"), step)
    if rest or fresh > frames:
        step_ms = 1000 * step / settings.sample_rate
        advice = f"make `infer_every_ms` a multiple of {step_ms:.7g}, up to {frames * step_ms:.7g}"
        raise _misfit(wanted, f"it holds {frames} frames of {step_ms:g} ms", advice)
    return fresh


def _misfit(wanted: DraftTensor, cause: str, advice: str) -> CaseError:
    shown = f"{wanted.dtype}{list(wanted.shape)}"
    return CaseError(
        Status.UNSUPPORTED,
        f"The front end cannot feed the model's input, {shown}: {cause}; {advice}.",
    )
