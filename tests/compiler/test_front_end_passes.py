"""The passes that shorten a fixed-point front end change no output, and know when to keep off."""

import numpy as np
import pytest
from support.exactness import assert_exact
from support.models import options
from support.signals import INFERENCES, SignalModel

HOST = ("host", "fast")


def built_layers(m, tmp_path, target=HOST):
    return assert_exact(m.finish(), tmp_path, [target], m.inputs)[target].layers


def integers(m, *values):
    return m.writer.constant(np.int32(values))


def cast(m, x, dtype):
    return m.writer.operator("CAST", [x], m.writer.tensor(x.shape, dtype))


def cleared(m, energy, start, end, at, fill=0):
    """The bins from `start` to `end`, from `at` on among constants."""
    w, (bins,) = m.writer, energy.shape
    operands = [cast(m, energy, "int32"), integers(m, start), integers(m, end - start)]
    kept = w.operator("SLICE", operands, w.tensor((end - start,), "int32"))
    parts = integers(m, *[fill] * at), kept, integers(m, *[0] * (bins - at - end + start))
    joined = w.operator(
        "CONCATENATION", parts, w.tensor((bins,), "int32"), options("Concatenation")
    )
    return cast(m, joined, "uint32")


@pytest.mark.parametrize("target", [HOST, ("mps2_an386", "fast")], ids=str)
def test_a_window_and_a_filter_bank_read_their_sources_in_place(target, tmp_path):
    m = SignalModel()
    w, start = m.writer, m.given(m.rng.integers(0, 12, (INFERENCES, 1), "int32"))
    cut = w.operator("SLICE", [m.input((45,)), start, integers(m, 34)], w.tensor((34,), "int16"))
    frame = w.operator("RESHAPE", [cut, integers(m, 1, 34)], w.like(cut, (1, 34)))
    (tapered,) = m.window((1, 34), x=frame)
    (energy,) = m.energy(x=m.input((34,)))
    bands = [[3, 6, 6, 11], [0, 3, 3, 8], [3, 0, 5, 3]]
    (channels,) = m.filter_bank(channels=3, bands=bands, x=cleared(m, energy, 3, 14, 3))
    m.outputs = [tapered, channels]
    layers = built_layers(m, tmp_path, target)
    assert [layer.operator for layer in layers] == ["SignalWindow", "SignalFilterBank"]


def test_energies_that_are_moved_or_filled_or_read_again_stay(tmp_path):
    m = SignalModel()
    moved, filled, wider, outside, shown = (m.energy()[0] for _ in range(5))
    bands = [[1, 6], [0, 3], [3, 5]]
    m.outputs = [cleared(m, moved, 3, 14, 2), cleared(m, filled, 3, 14, 3, fill=7), shown]
    m.outputs.append(cleared(m, wider, 1, 16, 1))
    m.filter_bank(channels=1, bands=bands, x=outside)
    m.filter_bank(channels=1, bands=[[3, 6], *bands[1:]], x=shown)
    operators = [layer.operator for layer in built_layers(m, tmp_path)]
    assert (operators.count("SignalEnergy"), operators.count("CONCATENATION")) == (5, 3)


def every_int16(m, scale=None):
    m.inputs.append(np.arange(-(2**15), 2**15, dtype="int16").reshape(4, -1))
    return m.writer.input((2**14,), "int16", scale)


def through(m, x, *steps):
    for name, number in steps:
        fields = options(name.title()) if name in ("ADD", "SUB", "MUL", "DIV") else None
        constant = m.writer.constant(np.array(number, x.dtype))
        x = m.writer.operator(name, [x, constant], m.writer.like(x), fields)
    return x


def requantised(m, x, scale, *steps):
    real = m.writer.operator("DEQUANTIZE", [x], m.writer.tensor(x.shape, "float32"))
    stored = m.writer.tensor(x.shape, "int8", scale, -128)
    return m.writer.operator("QUANTIZE", [through(m, real, *steps)], stored)


def test_a_chain_on_int16_becomes_a_line_or_a_table(tmp_path):
    m = SignalModel()
    x, limits = every_int16(m, 10 / 256), (("MINIMUM", 127), ("MAXIMUM", -128))
    rising = ("MUL", 256), ("ADD", 333), ("DIV", 666), ("SUB", 128), *limits
    # Division rounds towards zero, which no line does on both sides of it.
    falling = ("DIV", -3), *limits
    m.outputs = [
        requantised(m, x, 26 / 255),
        requantised(m, x, 0.01, ("SUB", 3.5), ("DIV", -7.25)),
        *(cast(m, through(m, cast(m, x, "int32"), *steps), "int8") for steps in (rising, falling)),
    ]
    layers = built_layers(m, tmp_path)
    assert [layer.operator for layer in layers] == ["QUANTIZE", "QUANTIZE", "CAST", "CAST"]
    assert [layer.constant_bytes for layer in layers] == [0, 0, 0, 766]


def test_a_chain_that_wraps_or_is_read_on_its_way_stays(tmp_path):
    m = SignalModel()
    x = every_int16(m)
    shown = through(m, cast(m, x, "int32"), ("MINIMUM", 100))
    wraps = cast(m, through(m, cast(m, x, "int32"), ("MUL", 3)), "int8")
    m.outputs = [shown, cast(m, through(m, shown, ("MAXIMUM", 0)), "int8"), wraps]
    assert len(built_layers(m, tmp_path)) == 7
