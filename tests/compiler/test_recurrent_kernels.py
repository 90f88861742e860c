"""Projections, gates and curves, at the edges of their blocks, time steps and number ranges."""

import numpy as np
import pytest
from support.device import BOARDS, needs_clang, run_build
from support.exactness import build_for, import_bytes, reference_outputs
from support.layers import LAYERS, Draw

M4, M55 = "mps2_an386", "mps3_an547"


def kernels_of(d, outputs, board, tmp_path, flags=(None, "-O2")):
    """Once every output is the reference's, on the board and in portable C."""
    content = d.writer.finish(*outputs)
    imported, summary = import_bytes(content, tmp_path)
    folder, report = build_for(imported, board, "fast")
    expected = reference_outputs(content, d.inputs, len(outputs))
    kernels = [layer.kernel for layer in report.layers]
    for where in BOARDS[board].overridden(flags[0], f"{flags[1]} -Wall -Wextra -Werror"), "host":
        actual = run_build(folder, where, d.inputs, tmp_path, sanitize=True).outputs
        pairs = zip(summary.outputs, actual, expected, strict=True)
        assert not [tensor.name for tensor, a, b in pairs if (a.ravel() != b.ravel()).any()], (
            kernels
        )
    return kernels


def lstm(d, shape, units, dtype="int8", gain=1.0, lowest=-127, cell_bits=11, clip=0, by_time=False):
    """A `gain` of 1 keeps the gates in their curves' bends, and 30 saturates their sums."""
    x, wide = d.input(shape, dtype, 0.02 / 256 ** (dtype == "int16")), dtype == "int16"
    scale, zero = (2**-15, 0) if wide else (1 / 127, d.number(-20, 20))
    states = shape[by_time], units
    hidden = d.writer.tensor(states, dtype, scale, zero, variable=True)
    cell = d.writer.tensor(states, "int16", 2.0**-cell_bits, variable=True)
    weights = []
    for depth in [shape[2]] * 4 + [units] * 4:
        values = d.values((units, depth), "int8")[-1]
        values[0], values[-1] = lowest, 127
        weights.append(
            d.writer.constant(values.clip(lowest), gain * d.between(0.004, 0.02) / depth**0.5)
        )
    biases = [
        d.writer.constant(
            (d.rng.integers(-9000, 9000, units) << 8 * wide).astype("int64" if wide else "int32"),
            x.scale * own.scale,
        )
        for own in weights[:4]
    ]
    inputs = [x, *weights, *[None] * 3, *biases, None, None, hidden, cell, *[None] * 4]
    y = d.writer.tensor((*shape[:2], units), dtype, scale, zero)
    fields = {"fusedActivationFunction": 4, "timeMajor": by_time, "cellClip": clip}
    return d.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, y, "UnidirectionalSequenceLSTM", **fields)


def svdf(d, depth, units, memory, dtype, lowest):
    x, steps = d.input((2, depth), "int8", 0.1), 256 ** (dtype == "int16")
    by_input = d.values((2 * units, depth), "int8")[-1].clip(lowest)
    by_input[1] = lowest
    by_age = d.writer.constant(d.values((2 * units, memory), dtype)[-1] // 8, 0.01 / steps)
    scale = 0.1 * depth**0.5 / steps
    state = d.writer.tensor((2, 2 * units * memory), dtype, scale, 0, variable=True)
    bias = d.writer.constant(d.values((units,), "int8")[-1].astype("int32"), scale * by_age.scale)
    y = d.output((2, units), "int8", bias.scale * 40 * steps**2)
    inputs = [x, d.writer.constant(by_input, 0.01), by_age, bias, state]
    return d.add("SVDF", inputs, y, "SVDF", rank=2)


def recurrent_layers(d):
    return [
        lstm(d, (1, 7, 28), 20),
        lstm(d, (6, 2, 37), 9, lowest=-128, cell_bits=15, by_time=True),
        lstm(d, (2, 1, 131), 17, gain=30, cell_bits=13, clip=1.5),
        lstm(d, (1, 9, 3), 8, gain=30, lowest=-128, cell_bits=6),
        lstm(d, (2, 5, 21), 11, "int16", cell_bits=12),
        lstm(d, (1, 2, 70), 3, "int16", gain=30, cell_bits=14, clip=0.7),
        svdf(d, 70, 6, 9, "int16", -127),
        svdf(d, 13, 4, 5, "int16", -128),
        svdf(d, 48, 8, 7, "int8", -127),
    ]


@pytest.mark.parametrize(
    ("board", "family", "lstms", "svdfs"),
    [
        (M4, "dsp", 4, 3),
        pytest.param(M55, "mve", 6, 3, marks=needs_clang),
        pytest.param("qemu_riscv32", "scalar", 3, 0, marks=pytest.mark.full),
    ],
)
def test_projected_layers_are_exact(board, family, lstms, svdfs, tmp_path):
    d = Draw(0)
    kernels = kernels_of(d, recurrent_layers(d), board, tmp_path)
    assert sum(name.startswith(f"lstm {family}") and "steps" in name for name in kernels) >= lstms
    assert kernels.count(f"svdf {family} projection") >= svdfs


@pytest.mark.full
@pytest.mark.parametrize(
    ("board", "toolchain", "cflags"),
    [
        ("mps2_an385", None, "-O2"),
        ("rpi_pico", None, "-O2"),
        (M4, None, "-O0"),
        pytest.param(M4, "clang-19", "-Os", marks=needs_clang),
        pytest.param(M55, None, "-O0", marks=needs_clang),
        (M55, "arm-none-eabi-gcc", "-O2"),
    ],
)
def test_other_cores_and_compilers(board, toolchain, cflags, tmp_path):
    d = Draw(1)
    kernels_of(d, recurrent_layers(d), board, tmp_path, (toolchain, cflags))


@pytest.mark.parametrize(
    ("board", "kernel"),
    [(M4, "odd curve"), pytest.param(M55, "mve curve", marks=needs_clang)],
)
def test_curves_at_every_value(board, kernel, tmp_path):
    d, values = Draw(0), np.arange(-(2**15), 2**15).reshape(8, -1)
    forms = [
        ("LOGISTIC", 2**-12),
        ("LOGISTIC", 1.3e-4),
        ("TANH", 2**-12),
        ("TANH", 2**-11),
        ("TANH", 7e-4),
    ]
    forms += [("LOGISTIC", 7e-4)] * (kernel == "mve curve")
    inputs = {
        scale: d.input((2**13,), "int16", scale, values=values)
        for scale in sorted({scale for _, scale in forms})
    }
    outputs = [LAYERS[name](d, name, inputs[scale]) for name, scale in forms]
    assert set(kernels_of(d, outputs, board, tmp_path)) == {kernel}
