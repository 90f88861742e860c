"""The Helium kernels at the edges of their offsets, number ranges and strips."""

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import Padding
from support.device import BOARDS, needs_clang, run_build
from support.exactness import (
    assert_exact,
    build_for,
    import_bytes,
    random_inputs,
    reference_outputs,
)
from support.layers import LAYERS, Draw
from support.models import options
from support.networks import Network

pytestmark = needs_clang

M55 = BOARDS["mps3_an547"]
SAME = {"stride": (1, 1), "padding": Padding.SAME}


def check(network, outputs, tmp_path, boards=(M55, "host"), inputs=None):
    content = network.finish(*outputs)
    imported, summary = import_bytes(content, tmp_path)
    folder, report = build_for(imported, "mps3_an547", "fast")
    assert [layer.kernel for layer in report.layers if "mve" not in layer.kernel] == []
    inputs = inputs or random_inputs(summary.inputs, samples=4)
    expected = reference_outputs(content, inputs, len(outputs))
    for board in boards:
        actual = run_build(folder, board, inputs, tmp_path, sanitize=True).outputs
        assert [i for i, output in enumerate(actual) if (output != expected[i]).any()] == []


def test_offsets_past_an_immediate(tmp_path):
    n = Network(0)
    point = {"taps": (1, 1), "groups": 1, **SAME}
    outputs = [
        n.conv(n.image((1, 1, 3, 4)), filters=4101, **point),
        n.conv(n.image((1, 1, 3, 4107)), filters=5, **point),
        n.depthwise(n.image((1, 2, 3, 4100)), 1, (2, 2), **SAME),
        n.depthwise(n.image((1, 4, 600, 8)), 1, (3, 3), **SAME),
        n.depthwise(n.image((1, 3, 70, 8)), 1, (2, 20), stride=(1, 15), padding=Padding.SAME),
    ]
    check(n, outputs, tmp_path)


@pytest.mark.parametrize("stride", [(1, 1), (2, 2), (4, 1)])
def test_depthwise_in_strips_and_in_place(stride, tmp_path):
    n = Network(1)
    x = n.conv(n.image((1, 23, 41, 3)), 13, (3, 3), 1, **SAME)
    x = n.depthwise(x, 1, (3, 3), stride=stride, padding=Padding.SAME)
    x = n.depthwise(x, 1, (5, 5), **SAME)
    check(n, [n.conv(x, 6, (1, 1), 1, **SAME)], tmp_path)


def test_two_products_that_overflow_16_bits(tmp_path):
    n = Network(0)
    x = n.input((1, 4, 5, 8), "int8", 1.0, 0)
    weights = n.constant(np.full((1, 3, 3, 8), -128, "int8"), 1.0, axis=3)
    bias = n.constant(np.zeros(8, "int32"), 1.0)
    fields = options("DepthwiseConv2D", strideH=1, strideW=1, depthMultiplier=1)
    y = n.operator("DEPTHWISE_CONV_2D", [x, weights, bias], n.tensor(x.shape, "int8", 2e3), fields)
    check(n, [y], tmp_path, [M55])


@pytest.mark.parametrize("taps", [(1, 2), (2, 3), (16, 16), (17, 16), (53, 54)])
def test_means_at_and_beside_ties(taps, tmp_path):
    n, count = Network(0), taps[0] * taps[1]
    x = n.input((1, *taps, 15), "int8", 0.1, 0)
    fields = {"filterHeight": taps[0], "filterWidth": taps[1], "strideH": 1, "strideW": 1}
    fields = options("Pool2D", padding=Padding.VALID, **fields)
    y = n.operator("AVERAGE_POOL_2D", [x], n.like(x, (1, 1, 1, 15)), fields)
    raised = np.arange(count)[:, None] < count // 2 + np.repeat([-1, 0, 1], 5)
    values = np.tile([-128, -2, -1, 0, 126], 3) + raised
    samples = np.stack([values, values * 0 - 128, values * 0 + 127]).astype("int8")
    check(n, [y], tmp_path, [M55], [samples.reshape(3, *x.shape)])


def test_float_kernels_give_the_plain_kernels_bits(tmp_path):
    d, outputs = Draw(0), []

    def weighted(name, kind, x, filters, shape, **fields):
        constants = [d.writer.constant(d.values(s, "float32")[0]) for s in (shape, (filters,))]
        fields |= {"strideH": 1, "strideW": 1, "fusedActivationFunction": len(outputs) % 4}
        y = d.output((*x.shape[:3], filters), "float32")
        outputs.append(d.add(name, [x, *constants], y, kind, **fields))

    for channels, side, dilation in (8, 3, 1), (5, 3, 2), (3, 4, 7), (4, 2, 1):
        x, shape = d.input((2, 5, 6, channels), "float32"), (1, side, side, channels)
        fields = {"depthMultiplier": 1, "dilationHFactor": dilation}
        weighted("DEPTHWISE_CONV_2D", "DepthwiseConv2D", x, channels, shape, **fields)
    weighted("CONV_2D", "Conv2D", x, 35, (35, 3, 2, 4))
    imported, _ = import_bytes(d.writer.finish(*outputs), tmp_path)
    folder, report = build_for(imported, "mps3_an547", "fast")
    assert {layer.kernel for layer in report.layers} == {"mve float depthwise", "float 16 channels"}
    expected = run_build(
        build_for(imported, "host", "plain")[0], "host", d.inputs, tmp_path
    ).outputs
    for board in M55.overridden(None, "-O2 -Wall -Wextra -Werror"), "host":
        actual = run_build(folder, board, d.inputs, tmp_path, sanitize=True).outputs
        assert [i for i, output in enumerate(actual) if (output != expected[i]).any()] == []


@pytest.mark.parametrize("dtype", ["int16", "float32"])
def test_wide_depthwise_layers_are_fused_over_rows(dtype, tmp_path):
    d, fields = Draw(0), {"strideH": 1, "strideW": 1, "dilationHFactor": 2}
    x = d.input((1, 24, 6, 8), dtype, dtype == "int16" and 1e-4)
    for _ in range(4):
        weights = d.values((1, 3, 3, 8), "int8" if x.scale else dtype)[-1]
        operands = [x, d.writer.constant(weights, x.scale and 0.005)]
        y = d.writer.like(x)
        x = d.add("DEPTHWISE_CONV_2D", operands, y, "DepthwiseConv2D", depthMultiplier=1, **fields)
    targets = [("mps3_an547", "small")]
    (report,) = assert_exact(d.writer.finish(x), tmp_path, targets, d.inputs).values()
    assert any(layer.band_rows and layer.kernel.startswith("mve") for layer in report.layers)


def wide_layers(d):
    """int16 layers and transposed convolutions, whose sizes end in and past whole vectors."""

    def drawn(name, shape, dtype="int16"):
        x = d.input(shape, dtype)
        return LAYERS[name](d, name, x)

    def image(depths):
        return d.pick(1, 1, 2), d.pick(1, 4, 7), d.pick(1, 5, 8, 19), d.pick(*depths)

    def depthwise(channels, side, **fields):
        x = d.input((1, 5, 6, channels), "int16", 1e-4)
        scales = d.rng.uniform(0.005, 0.02, channels).astype("float32")
        weights = d.writer.constant(d.values((1, side, side, channels), "int8")[2], scales, axis=3)
        bias = d.writer.constant(d.rng.integers(-(10**6), 10**6, channels), 1e-4 * scales)
        fields |= {"strideH": 1, "strideW": 1, "fusedActivationFunction": d.activation()}
        y = d.output(x.shape, "int16", 3e-4)
        return d.add(
            "DEPTHWISE_CONV_2D",
            [x, weights, bias],
            y,
            "DepthwiseConv2D",
            depthMultiplier=1,
            **fields,
        )

    def binary(name, scale):
        x, y = (d.input((3, 9), "int16", d.between(1e-4, 1e-3)) for _ in "xy")
        result = d.output(x.shape, "int16", scale)
        return d.add(name, [x, y], result, name.title(), fusedActivationFunction=d.activation())

    return [
        *[drawn("CONV_2D", image((1, 3, 8, 21))) for _ in range(5)],
        *[drawn("FULLY_CONNECTED", (d.number(1, 5), depth)) for depth in (5, 16, 133)],
        *[drawn("TRANSPOSE_CONV", image((1, 5, 16)), dtype) for dtype in ("int8", "int16") * 2],
        depthwise(8, 3),
        depthwise(19, 3, dilationHFactor=2, dilationWFactor=3),
        depthwise(3, 4, dilationHFactor=7),
        *[binary(name, scale) for name, scale in (("ADD", 4e-4), ("SUB", 1e-3), ("MUL", 1e-3))],
    ]


@pytest.mark.parametrize(
    ("seed", "toolchain", "cflags"),
    [
        (0, None, "-O2"),
        *(
            pytest.param(*case, marks=pytest.mark.full)
            for case in [(1, None, "-O0"), (2, None, "-Os"), (3, "arm-none-eabi-gcc", "-O2")]
        ),
    ],
)
def test_int16_and_transposed_layers(seed, toolchain, cflags, tmp_path):
    d = Draw(seed)
    content = d.writer.finish(*(outputs := wide_layers(d)))
    imported, _ = import_bytes(content, tmp_path)
    folder, report = build_for(imported, "mps3_an547", "fast")
    kernels = [layer.kernel for layer in report.layers]
    assert sum(name.startswith("mve patches") for name in kernels) >= 8
    assert sum(name.startswith("mve int16") for name in kernels) == 6
    expected = reference_outputs(content, d.inputs, len(outputs))
    for board in M55.overridden(toolchain, f"{cflags} -Wall -Wextra -Werror"), "host":
        actual = run_build(folder, board, d.inputs, tmp_path, sanitize=True).outputs
        assert [i for i, output in enumerate(actual) if (output != expected[i]).any()] == []


@pytest.mark.full
@pytest.mark.parametrize(
    ("toolchain", "cflags"),
    [
        (None, "-O0"),
        (None, "-Os"),
        (None, "-DMF_PORTABLE"),
        ("arm-none-eabi-gcc", "-O0"),
        ("arm-none-eabi-gcc", "-O2"),
        ("arm-none-eabi-gcc", "-Os -flto"),
    ],
)
def test_compilers_and_flags(toolchain, cflags, tmp_path):
    n = Network(2)
    x = n.conv(n.image((1, 13, 37, 3)), 21, (3, 3), 1, **SAME)
    x = n.add(x, n.depthwise(x, 1, (3, 3), **SAME))
    x = n.pool(n.shifted(x), "MAX_POOL_2D", (3, 3), stride=(2, 2), padding=Padding.SAME)
    x = n.depthwise(x, 2, (7, 5), **SAME)
    x = n.pool(x, "AVERAGE_POOL_2D", (3, 3), stride=(2, 2), padding=Padding.SAME)
    board = M55.overridden(toolchain, f"{cflags} -Wall -Wextra -Werror")
    check(n, [x, n.dense(x, 7, depth=int(np.prod(x.shape)))], tmp_path, [board])
