"""Writes TFLite Micro's signal operators side by side, each with inputs of its own."""

import numpy as np
from ai_edge_litert.schema_py_generated import TensorType
from flatbuffers import flexbuffers

from support.models import ModelWriter

INFERENCES = 12


def flex(**options):
    return bytes(flexbuffers.Dumps(options))


class SignalModel:
    """Each method adds one operator, and returns its outputs. `changed` replaces its options."""

    def __init__(self, seed=0, **changed):
        self.writer, self.rng = ModelWriter(), np.random.default_rng(seed)
        self.inputs, self.outputs, self.changed = [], [], changed

    def finish(self):
        return self.writer.finish(*self.outputs)

    def values(self, shape, dtype):
        """For each inference: random extremes, each extreme alone, zeros, then ever quieter."""
        shape = (INFERENCES, *shape)
        if dtype == "float32":
            return (self.rng.normal(size=shape) * 10.0 ** self.rng.integers(-3, 4)).astype(dtype)
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        values = self.rng.integers(low, high, shape, dtype, endpoint=True)
        values[0] = self.rng.choice(np.array([low, high], dtype), shape[1:])
        values[1], values[2], values[3] = high, low, 0
        bits = np.iinfo(dtype).bits
        values[5] >>= self.rng.integers(0, bits, shape[1:]).astype(dtype)
        for index in range(6, INFERENCES):
            values[index] >>= (index - 5) * bits // 8
        return values

    def given(self, values):
        self.inputs.append(values)
        return self.writer.input(values.shape[1:], values.dtype.name)

    def input(self, shape, dtype="int16"):
        return self.given(self.values(shape, dtype))

    def table(self, size, low=-32768, high=32767):
        values = self.rng.integers(low, high, size, "int16", endpoint=True)
        return self.writer.constant(values)

    def add(self, name, inputs, outputs, **options):
        results = [self.writer.tensor(shape, dtype) for shape, dtype in outputs]
        self.outputs += results
        return self.writer.operator(
            f"Signal{name}", inputs, results, flex(**options | self.changed)
        )

    def window(self, shape=(2, 18), shift=12, x=None, weights=(-32768, 32767)):
        operands = [x or self.input(shape), self.table(shape[-1], *weights)]
        return self.add("Window", operands, [(shape, "int16")], shift=shift)

    def auto_scale(self, size=19, x=None):
        x = x or self.input((size,))
        return self.add("FftAutoScale", [x], [(x.shape, "int16"), ((), "int32")])

    def rfft(self, length=16, dtype="int16", samples=None, rows=(), x=None):
        x, code = x or self.input((*rows, samples or length), dtype), type_code(dtype)
        return self.add("Rfft", [x], [((*rows, length + 2), dtype)], T=code, fft_length=length)

    def irfft(self, length=16, dtype="int16", rows=()):
        x, code = self.input((*rows, length + 2), dtype), type_code(dtype)
        return self.add("Irfft", [x], [((*rows, length), dtype)], T=code, fft_length=length)

    def energy(self, bins=17, start=2, end=15, x=None):
        x = x or self.input((2 * bins,))
        return self.add("Energy", [x], [((bins,), "uint32")], start_index=start, end_index=end)

    def filter_bank(self, bins=30, channels=7, least_weight=0, bands=None, x=None, top=32767):
        if bands is None:
            widths = self.rng.integers(0, 9, channels + 1)
            bands = [self.rng.integers(0, end - widths + 1) for end in (bins, 40)] + [widths]
        weights = [self.table(40, least_weight, top) for _ in range(2)]
        tables = [*weights, *(self.writer.constant(np.int16(column)) for column in bands)]
        operands = [x or self.input((bins,), "uint32"), *tables]
        return self.add("FilterBank", operands, [((channels,), "uint64")], num_channels=channels)

    def square_root(self, x=None, bits=None):
        x = x or self.input((40,), "uint64")
        bits = bits or self.given(self.rng.integers(0, 16, INFERENCES, "int32"))
        return self.add("FilterBankSquareRoot", [x, bits], [(x.shape, "uint32")])

    def logarithm(self, shift=3, scale=64, x=None):
        x = x or self.input((40,), "uint32")
        options = {"input_correction_bits": shift, "output_scale": scale}
        return self.add("FilterBankLog", [x], [(x.shape, "int16")], **options)

    def subtraction(self, channels=9, clamping=False, bits=14, smoothing_bits=10, x=None):
        even, odd, least = self.rng.integers(0, 2**bits, 3).tolist()
        return self.add(
            "FilterBankSpectralSubtraction",
            [x or self.input((channels,), "uint32")],
            [((channels,), "uint32")] * 2,
            alternate_one_minus_smoothing=2**bits - odd,
            alternate_smoothing=odd,
            clamping=clamping,
            min_signal_remaining=least,
            num_channels=channels,
            one_minus_smoothing=2**bits - even,
            smoothing=even,
            smoothing_bits=smoothing_bits,
            spectral_subtraction_bits=bits,
        )

    def pcan(self, channels=200, shift=6, gains=125):
        noise = self.values((channels,), "uint32")
        self.rng.shuffle(noise.reshape(-1))
        operands = [self.input((channels,), "uint32"), self.given(noise), self.table(gains)]
        return self.add("PCAN", operands, [((channels,), "uint32")], snr_shift=shift)

    def framer(self, size=10, step=4, frames=1, prefill=False, rows=()):
        x, outputs = self.input((*rows, frames * step)), [((*rows, frames, size), "int16")]
        options = {"frame_size": size, "frame_step": step, "prefill": prefill}
        return self.add("Framer", [x], [*outputs, ((), "bool")], **options)

    def delay(self, delay=3, shape=(5,), x=None):
        return self.add("Delay", [x or self.input(shape)], [(shape, "int16")], delay_length=delay)

    def stacker(self, channels=3, left=2, right=1, step=2):
        return self.add(
            "Stacker",
            [self.input((channels,))],
            [((channels * (left + 1 + right),), "int16"), ((), "bool")],
            num_channels=channels,
            stacker_left_context=left,
            stacker_right_context=right,
            stacker_step=step,
        )

    def overlap_add(self, size=7, step=3, frames=2, dtype="int16", rows=()):
        x, outputs = self.input((*rows, frames, size), dtype), [((*rows, frames * step), dtype)]
        return self.add("OverlapAdd", [x], outputs, T=type_code(dtype), frame_step=step)


def type_code(dtype):
    return getattr(TensorType, dtype.upper())
