"""`micro_features` as TFLite Micro's signal operators, equal to the microfrontend to the bit."""

from collections.abc import Sequence

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft, DraftOperator, DraftTensor, Quantization
from microforge.data.front_ends.frames import Finish, each_frame
from microforge.data.front_ends.micro_tables import WINDOW_BITS, hann_window, mel_bands, pcan_gains
from microforge.formats.micro_features import RATIO_BITS, MicroFeatures

# What one step of a feature is worth, in pymicro-features and in TensorFlow's training scripts.
FEATURE_SCALE = 10 / 256
_NOISE_WEIGHT_BITS = 14


def add_micro_features(
    settings: MicroFeatures, graph: Draft, samples: DraftTensor, finish: Finish
) -> DraftTensor:
    """From int16 samples `[1, n]`, to what `finish` makes of the features `[frames, channels]`."""

    def features_of(body: Draft, window: DraftTensor) -> DraftTensor:
        channels = _denoised(settings, body, _channels(settings, body, window))
        return finish(body, _compressed(settings, body, channels))

    return each_frame(graph, samples, settings.framing, features_of)


def _channels(settings: MicroFeatures, graph: Draft, window: DraftTensor) -> DraftTensor:
    """The root of each mel filter's energy."""
    size, length, channels = window.size, settings.fft_length, settings.channels
    weights, bands = hann_window(size), mel_bands(settings)
    tapered = DraftTensor(window.shape, "int16")
    _signal(graph, "Window", [window, weights], [tapered], shift=WINDOW_BITS)
    scaled, bits = _scaled(graph, graph.reshaped(tapered, (size,)), weights)

    spectrum = DraftTensor((length + 2,), "int16")
    _signal(graph, "Rfft", [scaled], [spectrum], T=schema.TensorType.INT16, fft_length=length)
    energy = DraftTensor((length // 2 + 1,), "uint32")
    first, end = bands.edges[[0, -1]].tolist()
    _signal(graph, "Energy", [spectrum], [energy], start_index=first, end_index=end)

    starts = bands.edges[:-1]
    tables = bands.falling, bands.rising, starts, starts - first, np.diff(bands.edges)
    sums, roots = DraftTensor((channels,), "uint64"), DraftTensor((channels,), "uint32")
    _signal(graph, "FilterBank", [energy, *tables], [sums], num_channels=channels)
    return _signal(graph, "FilterBankSquareRoot", [sums, bits], [roots])


def _scaled(graph: Draft, frame: DraftTensor, weights: Array) -> tuple[DraftTensor, DraftTensor]:
    """The frame, shifted left as far as its peak allows, and the number of bits.

    Where the window is 1, a sample may still be -32768. The microfrontend leaves that out of the
    peak, so that any shift wraps it to 0, while SignalFftAutoScale would forget the peak so far.
    So 1 stands in for it, and is replaced afterwards.
    """
    bits = DraftTensor((), "int32")
    (whole,) = np.nonzero(weights == 2**WINDOW_BITS)
    if not whole.size:
        return _signal(graph, "FftAutoScale", [frame], [frame.alike(), bits]), bits
    start, size = np.array(whole[:1], np.int32), np.array([whole.size], np.int32)

    def middle_of(source: DraftTensor) -> DraftTensor:
        return graph.add("SLICE", [source, start, size], source.alike((whole.size,)))

    def equals(source: DraftTensor, value: int) -> DraftTensor:
        operands = source, np.array(value, np.int32)
        return graph.add("EQUAL", operands, DraftTensor(source.shape, "bool"))

    def chosen(*operands: DraftTensor | Array) -> DraftTensor:
        return graph.add("SELECT_V2", operands, middle.alike())

    middle = middle_of(frame)
    is_lowest = equals(graph.add("CAST", [middle], DraftTensor(middle.shape, "int32")), -32768)
    stand_ins = chosen(is_lowest, np.array(1, np.int16), middle)
    safe = graph.add("DYNAMIC_UPDATE_SLICE", [frame, stand_ins, start])
    scaled = _signal(graph, "FftAutoScale", [safe], [frame.alike(), bits])
    shifted = chosen(is_lowest, np.array(0, np.int16), middle_of(scaled))
    restored = chosen(equals(bits, 0), middle, shifted)
    return graph.add("DYNAMIC_UPDATE_SLICE", [scaled, restored, start]), bits


def _denoised(settings: MicroFeatures, graph: Draft, channels: DraftTensor) -> DraftTensor:
    one = 2**_NOISE_WEIGHT_BITS
    shares = settings.even_smoothing, settings.odd_smoothing, settings.min_signal_remaining
    even, odd, least = (int(np.float32(share) * one) for share in shares)
    signal, noise = channels.alike(), channels.alike()
    _signal(
        graph,
        "FilterBankSpectralSubtraction",
        [channels],
        [signal, noise],
        alternate_one_minus_smoothing=one - odd,
        alternate_smoothing=odd,
        clamping=False,
        min_signal_remaining=least,
        num_channels=settings.channels,
        one_minus_smoothing=one - even,
        smoothing=even,
        smoothing_bits=settings.smoothing_bits,
        spectral_subtraction_bits=_NOISE_WEIGHT_BITS,
    )
    if not settings.pcan:
        return signal
    shift = settings.gain_bits - settings.correction_bits - RATIO_BITS
    operands = signal, noise, pcan_gains(settings)
    return _signal(graph, "PCAN", operands, [signal.alike()], snr_shift=shift)


def _compressed(settings: MicroFeatures, graph: Draft, channels: DraftTensor) -> DraftTensor:
    """The features: logarithms in int16, or else the channels themselves in float32."""
    if settings.log:
        return _signal(
            graph,
            "FilterBankLog",
            [channels],
            [channels.stored_as(Quantization("int16", (FEATURE_SCALE,)))],
            input_correction_bits=settings.correction_bits,
            output_scale=2**settings.scale_shift,
        )
    real = graph.add("CAST", [channels], channels.stored_as(None))
    # The microfrontend's features are uint16.
    limited = graph.add("MINIMUM", [real, np.array(65535, np.float32)])
    scale = np.array(FEATURE_SCALE, np.float32)
    return graph.add("MUL", [limited, scale], options=schema.MulOptionsT())


def _signal(
    graph: Draft,
    name: str,
    inputs: Sequence[DraftTensor | Array],
    outputs: list[DraftTensor],
    **options: int,
) -> DraftTensor:
    """Adds a signal operator, and returns its first output."""
    tensors = [t if isinstance(t, DraftTensor) else DraftTensor.constant(t) for t in inputs]
    packed = bytes(flexbuffers.Dumps(options))
    graph.operators.append(DraftOperator(f"Signal{name}", [*tensors], outputs, packed))
    return outputs[0]
