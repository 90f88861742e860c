"""The MLPerf Tiny models against the peers, and against the figures that the docs give."""

import csv
from functools import cache
from types import SimpleNamespace

import pytest
from support.device import run_build
from support.exactness import build_for, import_bytes, random_inputs, reference_outputs
from support.figures import marked_table, near, number
from support.shared import MIRROR, ROOT, SHARED, needs_shared

pytestmark = needs_shared

PAGE = ROOT / "docs" / "performance.md"
M4 = "mps2_an386"
MODELS = {
    "kws": "kws_ref_model",
    "vww": "vww_96_int8",
    "ic": "pretrainedResnet_quant",
    "ad": "ad01_int8",
    "sww": "str_ww_ref_model",
}


def peer(name, board, benchmark):
    with (SHARED / "peers.csv").open() as file:
        rows = {(r["peer"], r["board"], r["benchmark"]): r for r in csv.DictReader(file)}
    row = rows.get((name, board, benchmark), {})
    figures = ("instructions", "flash_bytes", "ram_bytes")
    return SimpleNamespace(**{key: int(row[key]) for key in figures if row.get(key)})


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    @cache
    def measure(benchmark, board, variant="fast", **options):
        content = next(MIRROR.rglob(f"{MODELS[benchmark]}.tflite")).read_bytes()
        imported, summary = import_bytes(content, tmp_path_factory.mktemp(benchmark))
        folder, _ = build_for(imported, board, variant, **options)
        inputs = random_inputs(summary.inputs, samples=5)
        run = run_build(folder, board, inputs, folder)
        assert (run.outputs[0] == reference_outputs(content, inputs, 1)[0]).all()
        return SimpleNamespace(
            instructions=run.measurement.instructions,
            flash_bytes=run.footprint.flash_bytes,
            ram_bytes=run.footprint.static_ram_bytes + run.measurement.stack_bytes,
        )

    return measure


def documented(benchmark, build):
    row = next(
        r for r in marked_table(PAGE, "m4") if (r["model"], r["build"]) == (benchmark, build)
    )
    columns = {"instructions": "instructions", "flash_bytes": "flash", "ram_bytes": "RAM"}
    return {figure: number(row[column]) for figure, column in columns.items()}


@pytest.mark.parametrize("benchmark", MODELS)
def test_fast_on_the_m4(benchmark, ours):
    fast, cmsis = ours(benchmark, M4), peer("tflm_cmsis_nn", M4, benchmark)
    assert vars(fast) == near(documented(benchmark, "`fast`"))
    assert fast.flash_bytes <= cmsis.flash_bytes
    assert fast.ram_bytes <= 0.85 * cmsis.ram_bytes


@pytest.mark.full
def test_fast_with_dead_filters_kept(ours):
    kept = ours("vww", M4, remove_dead_filters=False)
    assert vars(kept) == near(documented("vww", "`fast`, dead filters kept"))


@pytest.mark.full
@pytest.mark.parametrize("benchmark", MODELS)
def test_small_on_the_m4(benchmark, ours):
    small, cmsis = ours(benchmark, M4, "small"), peer("tflm_cmsis_nn", M4, benchmark)
    assert vars(small) == near(documented(benchmark, "`small`"))
    assert small.instructions <= cmsis.instructions
    assert small.ram_bytes <= min(cmsis.ram_bytes / 2, ours(benchmark, M4).ram_bytes)
    compiled = peer("microtvm_cmsis_nn", M4, benchmark)
    assert small.flash_bytes <= getattr(compiled, "flash_bytes", cmsis.flash_bytes)


@pytest.mark.full
@pytest.mark.parametrize(("variant", "most"), [("fast", 44_000), ("small", 34_000)])
def test_an_image_may_share_the_workspace(variant, most, ours):
    assert ours("vww", M4, variant, overwrite_inputs=True).ram_bytes <= most


@pytest.mark.full
@pytest.mark.parametrize("board", ["mps2_an500", "mps2_an521", "mps3_an547", "qemu_riscv32"])
def test_fast_on_the_other_boards(board, ours):
    row = next(row for row in marked_table(PAGE, "boards") if row["board"] == f"`{board}`")
    speedups = {
        b: peer(row["peer"], board, b).instructions / ours(b, board).instructions for b in MODELS
    }
    assert speedups == near({b: number(row[b]) for b in MODELS})


@pytest.mark.full
@pytest.mark.parametrize("variant", ["fast", "small"])
@pytest.mark.parametrize("benchmark", MODELS)
def test_exact_on_xtensa(benchmark, variant, ours):
    """`ours` compares the outputs with the reference's."""
    counted = ours(benchmark, "qemu_xtensa", variant).instructions
    assert counted < ours(benchmark, "qemu_xtensa", "plain").instructions / 1.5
