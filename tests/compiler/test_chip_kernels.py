"""The kernels that a chip's description calls for, each forced onto layers at its edges."""

import re
from functools import partial

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import ActivationFunctionType as Fused
from ai_edge_litert.schema_py_generated import Padding
from support.device import BOARDS, count_build, run_build
from support.exactness import assert_exact, build_for, import_bytes, random_inputs
from support.models import options
from support.networks import Network

from microforge.compiler.build import build_model, kernel_estimates
from microforge.compiler.schedule import choices
from microforge.formats.build import BuildOptions

SAME = {"stride": (1, 1), "padding": Padding.SAME}
VALID = {"stride": (1, 1), "padding": Padding.VALID}


class TameNetwork(Network):
    """No filter amplifies, which would leave its layer to a kernel with slower rounding."""

    def pick(self, *choices):
        return choices[0] if choices[0] == (1e-8, 2**30) else super().pick(*choices)


def only(pattern, monkeypatch):
    strategies = choices.strategies
    monkeypatch.setattr(
        choices, "strategies", lambda *a: [s for s in strategies(*a) if re.search(pattern, s.name)]
    )


def check(network, outputs, pattern, targets, tmp_path, monkeypatch, **more):
    only(pattern, monkeypatch)
    for report in assert_exact(network.finish(*outputs), tmp_path, targets, **more).values():
        assert [
            layer.kernel for layer in report.layers if not re.search(pattern, layer.kernel)
        ] == []


def extreme_conv(n, x, taps):
    """Filters of only the least weight, only the largest, and both in turn."""
    weights = np.empty((4, *taps, x.shape[3]), "int8")
    signs = np.indices(weights.shape[1:]).sum(axis=0) % 2
    weights[0], weights[1], weights[2], weights[3] = -128, 127, 127 - 255 * signs, 255 * signs - 128
    scale = 2 * x.scale * 0.01 * 127 * weights[0].size
    fields = {"strideH": 1, "strideW": 1, "fusedActivationFunction": Fused.NONE}
    inputs = x, n.constant(weights, 0.01), n.constant(np.zeros(4, "int32"), 0.01 * x.scale)
    result = n.tensor((*x.shape[:3], 4), "int8", scale, 0)
    return n.operator("CONV_2D", inputs, result, options("Conv2D", padding=Padding.SAME, **fields))


@pytest.mark.parametrize(
    "board", ["mps2_an386", pytest.param("mps2_an500", marks=pytest.mark.full), "qemu_riscv32"]
)
def test_winograd(board, tmp_path, monkeypatch):
    n = Network(1)
    # In a chain, so that outputs overlap inputs.
    chain = n.conv(n.conv(n.image((2, 7, 5, 4)), 8, (3, 3), 1, **SAME), 12, (3, 3), 1, **SAME)
    outputs = [
        n.conv(chain, 5, (5, 4), 1, **SAME),
        n.conv(n.image((1, 6, 6, 40)), 2, (3, 3), 1, **VALID),
        n.conv(n.image((1, 1, 21, 8)), 6, (1, 7), 1, **SAME),
        n.conv(n.image((1, 12, 9, 4)), 3, (3, 2), 1, stride=(1, 2), padding=Padding.VALID),
        extreme_conv(n, n.image((1, 4, 4, 8)), (3, 3)),
    ]
    targets = [(board, "fastest"), *[("host", "fastest")] * (board != "mps2_an386")]
    more = {"instruction_set": BOARDS[board].instruction_set, "processor": BOARDS[board].processor}
    check(n, outputs, "winograd", targets, tmp_path, monkeypatch, **more)


@pytest.mark.parametrize(
    ("board", "pattern", "is_dual_issue"),
    [
        ("mps2_an386", "dsp gemm .* passes", False),
        ("mps2_an386", "dsp gemm .* passes", True),
        ("qemu_riscv32", "packed gemm .* passes", False),
        ("mps2_an385", "packed gemm", False),
        ("rpi_pico", "armv6m gemm 8", False),
        ("rpi_pico", "armv6m gemm 4", False),
    ],
)
def test_products(board, pattern, is_dual_issue, tmp_path, monkeypatch):
    n = TameNetwork(3)
    chain = n.conv(n.image((2, 5, 7, 7)), 30, (3, 3), 1, **SAME)
    outputs = [
        n.conv(n.conv(chain, 14, (1, 1), 1, **SAME), 12, (2, 3), 2, **VALID),
        n.conv(n.image((1, 3, 9, 4)), 1400, (1, 1), 1, **SAME),
        extreme_conv(n, n.image((1, 4, 5, 9)), (3, 3)),
    ]
    changes = {"data_cache_bytes": 256, "stall_per_byte": 1, "is_dual_issue": is_dual_issue}
    processor = BOARDS[board].processor.model_copy(update=changes)
    check(n, outputs, pattern, [(board, "fast")], tmp_path, monkeypatch, processor=processor)


def float_conv(n, x, filters, taps, groups=1):
    shapes = (filters, *taps, x.shape[3] // groups), filters
    constants = [n.constant(n.random.normal(size=each).astype("float32")) for each in shapes]
    fields = options("Conv2D", strideH=1, strideW=1, padding=Padding.SAME)
    result = n.tensor((*x.shape[:3], filters), "float32")
    return n.operator("CONV_2D", [x, *constants], result, fields)


@pytest.mark.parametrize("board", ["mps2_an386", "mps2_an500"])
def test_float_tiles_give_the_plain_kernels_bits(board, tmp_path, monkeypatch):
    only("float gemm", monkeypatch)
    n = Network(2)
    conv = partial(float_conv, n)
    wide = conv(conv(n.input((2, 5, 3, 3), "float32"), 8, (3, 3)), 24, (2, 1), groups=2)
    imported, summary = import_bytes(n.finish(conv(wide, 7, (1, 1))), tmp_path)
    inputs = random_inputs(summary.inputs)
    inputs[0][0] *= 1e30
    (plain, _), (fast, report) = (build_for(imported, board, each) for each in ("plain", "fast"))
    assert {layer.kernel for layer in report.layers} == {"float gemm 4x4"}
    expected, actual = (
        run_build(each, board, inputs, tmp_path).outputs[0] for each in (plain, fast)
    )
    assert actual.tobytes() == expected.tobytes()


def test_float_tiles_find_their_rows_in_a_band(tmp_path, monkeypatch):
    only("float gemm", monkeypatch)
    n = Network(2)
    x = n.input((1, 12, 5, 4), "float32")
    for filters, taps in (32, (1, 1)), (32, (3, 3)), (4, (1, 1)):
        x = float_conv(n, x, filters, taps)
    (report,) = assert_exact(n.finish(x), tmp_path, [("mps2_an386", "small")]).values()
    assert {(layer.kernel, bool(layer.band_rows)) for layer in report.layers} == {
        ("float gemm 4x4", True)
    }


def test_only_fastest_spends_all_the_flash_that_buys_speed(tmp_path):
    n = Network(5)
    large = n.conv(n.conv(n.image((1, 16, 16, 16)), 16, (3, 3), 1, **SAME), 64, (3, 3), 1, **SAME)
    imported, _ = import_bytes(n.finish(n.dense(large, 4, depth=16 * 16 * 64)), tmp_path)

    def built(variant, **limits):
        report = build_for(imported, "mps2_an386", variant, **limits)[1]
        return ["winograd" in layer.kernel for layer in report.layers[:2]], report

    assert built("small")[0] == [False, False]
    assert built("fast")[0] == [True, False]
    chosen, report = built("fastest")
    assert chosen == [True, True]
    assert built("fastest", flash_limit=report.estimated_flash_bytes - 15_000)[0] == [True, False]


def test_a_layer_that_cannot_afford_its_only_timed_kernel_gets_an_ordinary_one(tmp_path):
    n = TameNetwork(5)
    imported, _ = import_bytes(
        n.finish(n.conv(n.image((1, 8, 8, 16)), 16, (3, 3), 1, **SAME)), tmp_path
    )
    tuned = BuildOptions(variant="tuned", instruction_set="dsp")
    timings = {layer: {"dsp winograd 2x2": 1} for layer in kernel_estimates(imported, tuned)}
    (layer,) = build_model(imported, tmp_path / "c", tuned, timings).layers
    assert layer.kernel.startswith("dsp gemm")


def test_a_deep_layer_fits_the_instruction_cache(tmp_path):
    n = Network(4)
    x = n.image((1, 8, 8, 64))
    deep = [n.conv(x, 64, (1, 1), 1, **SAME), n.dense(n.image((1, 1, 1, 128)), 64)]
    imported, summary = import_bytes(n.finish(*deep), tmp_path)
    # With constants that cost nothing, all stalls are the code's.
    board = BOARDS["nucleo_l4r5zi"].run_by("simulated")
    cache = board.chip.data_cache.model_copy(update={"bytes": 32768})
    board = board.model_copy(update={"chip": board.chip.model_copy(update={"data_cache": cache})})
    for described in "nucleo_l4r5zi", "mps2_an386":
        folder, _ = build_for(imported, described, "fast")
        counts = count_build(folder, board, random_inputs(summary.inputs, 4), tmp_path)
        assert all(s < 0.1 * c for s, c in zip(counts.stalls, counts.cycles, strict=True)), counts
