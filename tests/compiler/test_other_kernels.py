"""The tuned kernels of recurrent, int16, transposed and elementwise layers."""

import math
import random

import numpy as np
import pytest
from support.device import BOARDS, needs_clang, run_build
from support.exactness import import_bytes, reference_outputs
from support.layers import LAYERS, Draw

from microforge.compiler.build import build_model
from microforge.compiler.schedule import choices
from microforge.formats.build import PLAIN_KERNEL, BuildOptions

BOARDS_OF = {
    "dsp": ["mps2_an386", "host"],
    "portable": ["mps2_an385"],
    "mve": ["mps3_an547", "host"],
    "rv32": ["qemu_riscv32"],
    "xtensa": ["qemu_xtensa"],
}


def drawn(d, name, shape, dtype):
    return LAYERS[name](d, name, d.input(shape, dtype))


def scaled(d, shape):
    x = d.input(shape, "int8")
    factor = d.writer.constant(d.values((1,), "int8")[-1], 0.01, d.zero("int8"))
    y = d.output(shape, "int8", x.scale)
    return d.add("MUL", d.pick([x, factor], [factor, x]), y, "Mul")


def matmul(d):
    rows, depth, columns, turned = d.number(3, 6), d.number(8, 45), d.number(1, 11), d.flag()
    left = d.input((2, rows, depth), "int8")
    right = d.input(d.pick((), (1,), (2,)) + (depth, columns)[:: -1 if turned else 1], "int8")
    y = d.output((2, rows, columns), "int8", left.scale * right.scale * 200 * math.sqrt(depth))
    return d.add("BATCH_MATMUL", [left, right], y, "BatchMatMul", adjY=turned)


def long_svdf(d, dtype):
    """Its memory outlasts the unrolled loops."""
    x, memory, steps = d.input((2, 9), "int8", 0.1), d.number(4, 45), 256 ** (dtype == "int16")
    by_input = d.writer.constant(d.values((4, 9), "int8")[-1], 0.01)
    by_age = d.writer.constant(d.values((4, memory), dtype)[-1], 0.01 / steps)
    zero = d.pick(0, 5) if dtype == "int8" else 0
    state = d.writer.tensor((2, 4 * memory), dtype, 0.5 / steps**0.5, zero, variable=True)
    bias = d.writer.constant(d.values((2,), "int8")[-1].astype("int32"), state.scale * by_age.scale)
    y = d.output((2, 2), "int8", 2.0)
    return d.add("SVDF", [x, by_input, by_age, bias, state], y, "SVDF", rank=2)


def heavy_dense(d):
    """Full-scale inputs make sums past 32 bits, in every run of taps."""
    x = d.input((1, 1531), "int16", 1e-4)
    weights = d.values((5, 1531), "int8")[-1]
    weights[0], weights[1] = -128, 127
    y = d.writer.tensor((1, 5), "int16", 1e-4 * 0.01 * 2e5, 0)
    return d.add(
        "FULLY_CONNECTED", [x, d.writer.constant(weights, 0.01), None], y, "FullyConnected"
    )


def dense_with_int32_sums(d):
    x = d.input((2, 21), "int16", 1e-4)
    weights = d.writer.constant(d.values((6, 21), "int8")[-1], 0.01)
    bias = d.writer.constant(d.values((6,), "int16")[-1].astype("int32"), 1e-6)
    y = d.output((2, 6), "int16", 1e-3)
    return d.add("FULLY_CONNECTED", [x, weights, bias], y, "FullyConnected")


def in_blocks(d, name, dtype, lowest):
    """Enough filters to take two pixels at once. One pixel is left over, and part of a quad."""
    x = d.input((2, 3, 5, d.pick(11, 17, 22)), dtype)
    values = d.values((28, 3, 3, x.shape[3]), "int8")[-1].clip(lowest)
    values[0], values[1] = 127, lowest
    weights = d.writer.constant(values, 0.01)
    sums = d.values((28,), "int16")[-1].astype("int32" if dtype == "int8" else "int64")
    bias, is_transposed = d.writer.constant(sums, x.scale * 0.01), name == "TRANSPOSE_CONV"
    y = d.output((2, 7, 11, 28) if is_transposed else (2, 3, 5, 28), dtype, 12 * x.scale)
    if is_transposed:
        inputs = [d.integers(y.shape), weights, x, bias]
        return d.add(name, inputs, y, "TransposeConv", padding=1, strideH=2, strideW=2)
    return d.add(name, [x, weights, bias], y, "Conv2D", strideH=1, strideW=1)


def layers(d):
    def image():
        return d.pick(1, 1, 2), d.number(1, 7), d.number(1, 7), d.pick(1, 2, 3, 4, 6, 10)

    return [
        drawn(d, "UNIDIRECTIONAL_SEQUENCE_LSTM", (2, 3, d.pick(d.number(4, 50), 1101)), "int8"),
        drawn(d, "UNIDIRECTIONAL_SEQUENCE_LSTM", (2, 3, d.number(1, 9)), d.pick("int8", "int16")),
        *[drawn(d, "SVDF", (d.number(1, 2), d.number(1, 50)), "int8") for _ in range(3)],
        drawn(d, "FULLY_CONNECTED", (d.number(1, 3), d.number(1, 50)), "int16"),
        heavy_dense(d),
        dense_with_int32_sums(d),
        *[drawn(d, "CONV_2D", image(), "int16") for _ in range(2)],
        drawn(d, "DEPTHWISE_CONV_2D", image(), "int16"),
        *[drawn(d, "TRANSPOSE_CONV", image(), dtype) for dtype in ("int8", "int8", "int16")],
        drawn(d, "MUL", image(), d.pick("int8", "int8", "int16")),
        drawn(d, "QUANTIZE", (d.number(64, 70),), d.pick("int8", "uint8")),
        drawn(d, "QUANTIZE", image(), "int16"),
        drawn(d, d.pick("ADD", "SUB"), image(), "int16"),
        drawn(d, "TRANSPOSE_CONV", (1, 1, d.number(1, 9), 8), "int8"),
        *[long_svdf(d, dtype) for dtype in ("int8", "int16")],
        scaled(d, (d.number(64, 70),)),
        matmul(d),
        *[drawn(d, "SQUARED_DIFFERENCE", image(), dtype) for dtype in ("int8", "int16")],
        in_blocks(d, "CONV_2D", "int16", -128),
        *[in_blocks(d, "TRANSPOSE_CONV", "int8", lowest) for lowest in (-127, -128)],
    ]


def check(instruction_set, seed, tmp_path, boards=None):
    """Returns the kernels' names."""
    d = Draw(seed)
    content = d.writer.finish(*layers(d))
    imported, summary = import_bytes(content, tmp_path)
    report = build_model(imported, imported / "c", BuildOptions(instruction_set=instruction_set))
    # Enough samples for a feature to pass through the longest memory.
    inputs = [np.concatenate([samples] * 6) for samples in d.inputs]
    expected = reference_outputs(content, inputs, len(summary.outputs))
    kernels = [layer.kernel for layer in report.layers]
    for board in boards or BOARDS_OF[instruction_set]:
        outputs = run_build(imported / "c", board, inputs, tmp_path, sanitize=True).outputs
        pairs = zip(summary.outputs, outputs, expected, strict=True)
        wrong = [tensor.name for tensor, a, b in pairs if (a.ravel() != b.ravel()).any()]
        assert not wrong, f"seed {seed} on {board}: {kernels}"
    return kernels


def missing(kernels, *wanted):
    return [name for name in wanted if not any(kernel.startswith(name) for kernel in kernels)]


def test_dsp_kernels_are_chosen_and_exact(tmp_path):
    strict = BOARDS["mps2_an386"].overridden(None, "-O2 -Wall -Wextra -Werror")
    kernels = check("dsp", 0, tmp_path, [strict, "host"])
    assert not missing(kernels, "lstm dsp", "svdf dsp", "svdf memory dsp", "patches dsp")
    assert not missing(kernels, "dsp matmul", "int16 depthwise", "quick rounding", "table")
    assert kernels[-3:] == ["dsp patches 2 pixels"] * 3


@needs_clang
def test_helium_kernels_are_chosen_and_exact(tmp_path):
    strict = BOARDS["mps3_an547"].overridden(None, "-O2 -Wall -Wextra -Werror")
    kernels = check("mve", 2, tmp_path, [strict, "host"])
    assert not missing(kernels, "lstm mve", "svdf mve", "svdf memory mve", "mve patches")
    assert not missing(kernels, "patches mve")


def test_scalar_kernels_are_chosen_and_exact(tmp_path):
    strict = BOARDS["qemu_riscv32"].overridden(None, "-O2 -Wall -Wextra -Werror")
    kernels = check("rv32", 1, tmp_path, [strict])
    assert not missing(
        kernels, "lstm scalar", "svdf scalar", "svdf memory scalar", "patches scalar"
    )


@pytest.mark.full
@pytest.mark.parametrize("seed", range(100, 106))
@pytest.mark.parametrize("instruction_set", BOARDS_OF)
def test_any_recipe_is_exact(instruction_set, seed, tmp_path, monkeypatch):
    generator, strategies = random.Random(seed), choices.strategies

    def one_at_random(*arguments):
        found = strategies(*arguments)
        return found and [generator.choice(found)]

    monkeypatch.setattr(choices, "strategies", one_at_random)
    assert set(check(instruction_set, seed, tmp_path)) != {PLAIN_KERNEL}


@pytest.mark.full
@pytest.mark.parametrize(
    ("toolchain", "cflags"), [(None, "-O0"), (None, "-Os -flto"), ("clang-19", "-O2")]
)
def test_other_compilers_and_flags_give_no_warning(toolchain, cflags, tmp_path):
    board = BOARDS["mps2_an386"].overridden(toolchain, f"{cflags} -Wall -Wextra -Werror")
    check("dsp", 7, tmp_path, [board])
