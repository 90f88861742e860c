"""The front ends `log_mel` and `mfcc`, whose float32 features are the same on every core."""

import math

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from microforge.data.datasets.mel_filters import MEL_SCALES, mel_filters
from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft, DraftOperator, DraftTensor, Quantization
from microforge.data.front_ends.float_math import FloatMath
from microforge.data.front_ends.frames import Finish, each_frame
from microforge.formats.front_end import Framing
from microforge.formats.mel_features import LogMel, MelSettings, Mfcc

_FULL_SCALE = 2.0**15
_SAMPLES = Quantization("int16", (1 / _FULL_SCALE,))
# The window amplifies by this, and the filters take it back. That keeps the square of what
# rounding leaves in an empty bin away from the denormal numbers.
_HEADROOM = 2.0**16
# The constant term of each raised cosine.
_PEDESTALS = {"hann": 0.5, "hamming": 0.54, "rectangular": 1.0}
_LOG_FACTORS = {"ln": 1.0, "log10": 1 / math.log(10), "db": 10 / math.log(10)}


def add_mel_features(
    settings: LogMel | Mfcc, graph: Draft, samples: DraftTensor, finish: Finish
) -> DraftTensor:
    """From int16 samples `[1, n]`, to finished features `[frames, channels]`."""

    def finished(graph: Draft, bands: DraftTensor) -> DraftTensor:
        if isinstance(settings, Mfcc):
            bands = FloatMath(graph).product(bands, cosine_weights(settings))
        return finish(graph, bands)

    def features_of(body: Draft, window: DraftTensor, *gain: DraftTensor) -> DraftTensor:
        bands = _log_bands(settings, FloatMath(body), window, *gain)
        return bands if settings.needs_loudest_band else finished(body, bands)

    gain = [_gain(settings, graph, samples)] if settings.normalize else []
    features = each_frame(graph, samples, settings.framing, features_of, *gain)
    if not settings.needs_loudest_band:
        return features
    return finished(graph, _against_loudest(settings, FloatMath(graph), features))


def _gain(settings: MelSettings, graph: Draft, samples: DraftTensor) -> DraftTensor:
    """What normalising the clip does to each band. A silent clip counts as one step loud."""
    floats = FloatMath(graph)
    peak = (_largest_magnitude if settings.normalize == "peak" else _largest_sample)(graph, samples)
    gain = floats.binary("DIV", _FULL_SCALE, floats.binary("MAXIMUM", peak, 1))
    return gain if settings.power == 1 else floats.binary("MUL", gain, gain)


def _largest_sample(graph: Draft, samples: DraftTensor) -> DraftTensor:
    """TFLite Micro has no int16 REDUCE_MAX, and its pool wants a scale."""
    row = DraftTensor((1, 1, samples.size, 1), "int16", quantization=_SAMPLES)
    graph.operators.append(DraftOperator.reshape(samples, row))
    options = schema.Pool2DOptionsT(
        padding=schema.Padding.VALID, strideW=1, strideH=1, filterWidth=samples.size, filterHeight=1
    )
    largest = graph.add("MAX_POOL_2D", [row], row.alike((1, 1, 1, 1)), options)
    return FloatMath(graph).cast(graph.reshaped(largest, (1, 1)))


def _largest_magnitude(graph: Draft, samples: DraftTensor) -> DraftTensor:
    """In chunks, so that the clip is never there in float32. They overlap a little to cover it."""

    def largest_of(body: Draft, chunk: DraftTensor) -> DraftTensor:
        floats = FloatMath(body)
        return floats.largest(body.add("ABS", [floats.cast(chunk)]))

    count = max(math.isqrt(samples.size) // 2, 1)
    step = samples.size // count
    chunks = Framing(window=samples.size - (count - 1) * step, step=step)
    return FloatMath(graph).largest(each_frame(graph, samples, chunks, largest_of))


def _log_bands(
    settings: MelSettings, floats: FloatMath, window: DraftTensor, gain: DraftTensor | None = None
) -> DraftTensor:
    taper, filters = window_weights(settings), filter_weights(settings)
    tapered = floats.binary("MUL", _emphasised(settings, floats, window), taper * _HEADROOM)
    used = np.flatnonzero(filters.any(axis=0)).tolist()
    bins = range(used[0], used[-1] + 1)
    weights = filters[:, bins] / (_FULL_SCALE * _HEADROOM) ** settings.power
    bands = floats.product(_spectrum(settings, floats, tapered, bins), weights)
    # No bin exceeds the sum of the frame's magnitudes.
    loudest = math.fsum(taper) * (1 + settings.preemphasis)
    if gain:
        bands = floats.binary("MUL", bands, gain)
        loudest *= _FULL_SCALE if settings.normalize == "largest_sample" else 1
    if settings.log_offset:
        bands = floats.binary("ADD", bands, settings.log_offset)
    if settings.log_floor > settings.log_offset:
        bands = floats.binary("MAXIMUM", bands, settings.log_floor)
    low = max(settings.log_offset, settings.log_floor)
    high = low + loudest**settings.power * max(map(math.fsum, filters))
    return floats.logarithm(bands, low, high, _LOG_FACTORS[settings.log])


def _emphasised(settings: MelSettings, floats: FloatMath, window: DraftTensor) -> DraftTensor:
    """As in HTK and Kaldi, a frame's first sample stands in for the one before it."""
    if not settings.preemphasis:
        return floats.cast(window)
    parts = [floats.columns(window, range(count)) for count in (1, window.size - 1)]
    options = schema.ConcatenationOptionsT(axis=1)
    delayed = floats.graph.add("CONCATENATION", parts, window.alike(), options)
    share = floats.binary("MUL", floats.cast(delayed), settings.preemphasis)
    return floats.binary("SUB", floats.cast(window), share)


def _spectrum(
    settings: MelSettings, floats: FloatMath, frame: DraftTensor, bins: range
) -> DraftTensor:
    """The magnitude or the power of each of these bins."""
    length = settings.transform_length
    options = bytes(flexbuffers.Dumps({"T": schema.TensorType.FLOAT32, "fft_length": length}))
    pairs = floats.graph.add("SignalRfft", [frame], DraftTensor((1, length + 2)), options)
    parts = [floats.columns(pairs, range(2 * bins.start + i, 2 * bins.stop, 2)) for i in (0, 1)]
    power = floats.binary("ADD", *(floats.binary("MUL", part, part) for part in parts))
    return power if settings.power == 2 else floats.graph.add("SQRT", [power])


def _against_loudest(settings: MelSettings, floats: FloatMath, bands: DraftTensor) -> DraftTensor:
    loudest = floats.largest(bands)
    if settings.top_db:
        bands = floats.binary("MAXIMUM", bands, floats.binary("SUB", loudest, settings.top_db))
    return floats.binary("SUB", bands, loudest) if settings.subtract_max else bands


def window_weights(settings: MelSettings) -> Array:
    """The window function, in the middle of the frame."""
    length, pedestal = settings.window_length, _PEDESTALS[settings.window_function]
    # tf.signal's periodic window of an odd length is the symmetric one.
    period = length - length % 2 if settings.convention == "tensorflow" else length
    taper = [pedestal - (1 - pedestal) * math.cos(2 * math.pi * n / period) for n in range(length)]
    zeros = settings.framing.window - length
    return np.pad(taper, (zeros // 2, zeros - zeros // 2))


def filter_weights(settings: MelSettings) -> Array:
    length = settings.transform_length
    filters = mel_filters(
        np.arange(length // 2 + 1) * settings.sample_rate / length,
        settings.bands,
        settings.range_hz,
        MEL_SCALES[settings.mel_scale],
        has_equal_areas=settings.mel_norm == "slaney",
        is_straight_in_mel=settings.convention == "tensorflow",
    )
    # A bin on a triangle's corner has no weight, whichever way the corner was rounded.
    return np.where(filters > 1e-12 * filters.max(), filters, 0)


def cosine_weights(settings: Mfcc) -> Array:
    """DCT-II. librosa's is orthonormal, and tf.signal's has a first row that is larger by √2."""
    bands, lifter, rows = settings.bands, settings.lifter, []
    for n in range(settings.coefficients):
        scale = math.sqrt((1 if n == 0 and settings.convention == "librosa" else 2) / bands)
        if lifter:
            scale *= 1 + lifter / 2 * math.sin(math.pi * (n + 1) / lifter)
        rows.append([scale * math.cos(math.pi * n * (i + 0.5) / bands) for i in range(bands)])
    return np.array(rows)
