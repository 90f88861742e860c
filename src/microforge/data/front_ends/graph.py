"""A front end of any kind as a draft, from samples to features in the type that is wanted."""

from functools import partial

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.draft import Draft, DraftTensor, Quantization
from microforge.data.front_ends.extractor import Extractor
from microforge.data.front_ends.from_file import open_file
from microforge.data.front_ends.mel import add_mel_features
from microforge.data.front_ends.micro_features import add_micro_features
from microforge.formats.front_end import FileFrontEnd, FrontEndSettings
from microforge.formats.front_end_kinds import FrontEnd
from microforge.formats.micro_features import MicroFeatures
from microforge.formats.status import CaseError, Status


def open_front_end(settings: FrontEnd) -> Extractor:
    extractor = _of_its_kind(settings)
    for key in ("mean", "std"):
        if (count := np.size(getattr(settings, key))) not in (1, extractor.channels):
            raise CaseError(
                Status.UNSUPPORTED,
                f"The front end's `{key}` has {count} numbers, but a frame has "
                f"{extractor.channels} channels; give one, or one for each.",
            )
    return extractor


def _of_its_kind(settings: FrontEnd) -> Extractor:
    if isinstance(settings, FileFrontEnd):
        return open_file(settings)
    if isinstance(settings, MicroFeatures):
        add = partial(add_micro_features, settings)
    else:
        add = partial(add_mel_features, settings)
    return Extractor(settings, settings.framing, settings.channels, add)


def features_draft(
    extractor: Extractor, frames: int, wanted: Quantization | None = None, as_stored: bool = False
) -> Draft:
    """Its output is `[frames, channels]`, in float32 unless other values are `wanted`.

    With `as_stored`, features in that very type that have no scale are taken to have its scale.
    For uint8 it gives int8, since few of TFLite Micro's operators take uint8.
    """
    graph = Draft([DraftTensor((1, extractor.framing.span(frames)), "int16", "samples")])
    finish = partial(_finish, extractor.settings, wanted, as_stored)
    graph.outputs = [extractor.add(graph, graph.inputs[0], finish)]
    return graph


def _finish(
    settings: FrontEndSettings,
    wanted: Quantization | None,
    as_stored: bool,
    graph: Draft,
    features: DraftTensor,
) -> DraftTensor:
    signed = wanted and wanted.signed()
    if wanted and settings.mean is None and settings.std is None:
        if as_stored and features.dtype == wanted.dtype and not features.quantization:
            features = graph.reshaped(features, features.shape, wanted)
        if features.quantization == signed:
            return features
    if not features.is_float:
        name = "DEQUANTIZE" if features.quantization else "CAST"
        features = graph.add(name, [features], features.stored_as(None))
    steps = (
        ("SUB", settings.mean, schema.SubOptionsT()),
        ("DIV", settings.std, schema.DivOptionsT()),
    )
    for name, numbers, options in steps:
        if numbers is not None:
            features = graph.add(name, [features, np.array(numbers, np.float32)], options=options)
    return graph.add("QUANTIZE", [features], features.stored_as(signed)) if signed else features
