"""The float MFCC beside CMSIS-DSP's, and on each core. Rewrites docs/front-end-speed.md.

`python benchmarks/mfcc.py [CMSIS_DSP]`
CMSIS_DSP holds `Include/`, and a `libCMSISDSP.a` for the Cortex-M4 with its FPU.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from pages import ROOT, rewrite_tables, table

from microforge.config.boards import load_boards
from microforge.config.case import Case
from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft, DraftTensor
from microforge.data.draft.writer import write_draft
from microforge.data.front_ends import mel
from microforge.formats.board import Board
from microforge.formats.comparison import COMPARISON_FILE, Comparison
from microforge.formats.measurement import FOOTPRINT_FILE, MEASUREMENT_FILE, Footprint, Measurement
from microforge.formats.mel_features import Mfcc
from microforge.formats.samples import open_tensors
from microforge.workflow.local import run_route
from microforge.workflow.route import Layout, plan_jobs

BOARDS = load_boards(ROOT / "config" / "boards")
M4 = BOARDS["mps2_an386"]
# The FFT's length, the bands, the coefficients, and the highest frequency at 16 kHz.
SIZES = (256, 20, 13, 8000), (512, 40, 10, 4000), (1024, 40, 13, 8000), (2048, 128, 20, 8000)
CHIPS = "nucleo_l4r5zi", "nucleo_u575zi_q", "stm32f746g_disco", "rpi_pico", "esp32c3_devkitm"
MLPERF = Mfcc(kind="mfcc", bands=40, low_hz=20, high_hz=4000, normalize="largest_sample")
MLPERF_FRAMES = 49
# The functions of the library that mfcc_cmsis_dsp.c calls, without their `arm_`.
WHOLE = ("mfcc_f32",)
PARTS = (
    *("mult_f32", "rfft_fast_f32", "cmplx_mag_f32", "dot_prod_f32"),
    *("offset_f32", "vlog_f32", "mat_vec_mult_f32"),
)
# Ours and the peer's must agree this well, or they have not done the same work.
TOLERANCE = 1e-3


class Figures(NamedTuple):
    cycles: float
    milliseconds: float
    flash_bytes: int
    ram_bytes: int
    features: Array


def measure(graph: Draft, board: Board, **options: Any) -> Figures:
    """On random samples, which are the same for each graph of one shape."""
    with tempfile.TemporaryDirectory() as scratch:
        (model := Path(scratch, "mfcc.tflite")).write_bytes(write_draft(graph))
        case = Case.alone(model, board, samples=1, runs_per_sample=1, **options)
        jobs = plan_jobs(case, Layout.inside(Path(scratch, "case")))
        run_route(jobs["comparison"])
        if Comparison.read(jobs["comparison"].output / COMPARISON_FILE).mismatches:
            sys.exit(f"The features on {board.name} differ from the reference's.")
        run = Measurement.read(jobs["run"].output / MEASUREMENT_FILE)
        footprint = Footprint.read(jobs["firmware"].output / FOOTPRINT_FILE)
        features = np.array(open_tensors(jobs["run"].output, "output", 1)[0])
    assert run.cycles and run.latency_ms
    ram_bytes = footprint.static_ram_bytes + run.stack_bytes
    return Figures(run.cycles, run.latency_ms, footprint.flash_bytes, ram_bytes, features)


def ours(settings: Mfcc, board: Board, frames: int = 1) -> Figures:
    graph = Draft([DraftTensor((1, settings.framing.span(frames)), "int16")])
    graph.outputs = [mel.add_mel_features(settings, graph, graph.inputs[0], lambda _, real: real)]
    return measure(graph, board)


def theirs(settings: Mfcc, library: Path, functions: tuple[str, ...]) -> Figures:
    length, filters = settings.transform_length, mel.filter_weights(settings)
    bands = [np.flatnonzero(row) for row in filters]
    tables = [
        mel.window_weights(settings).astype(np.float32),
        np.array([bins[0] for bins in bands], np.int32),
        np.array([bins.size for bins in bands], np.int32),
        filters[filters > 0].astype(np.float32),
        mel.cosine_weights(settings).astype(np.float32),
    ]
    graph = Draft([DraftTensor((1, length), "int16")])
    output = DraftTensor((1, settings.coefficients))
    graph.outputs = [graph.add("CmsisMfcc", [*graph.inputs, *tables], output, b"\0")]
    # The flags stand before the objects, so the linker must be told what they will need.
    needed = (*functions, "q15_to_float", f"mfcc_init_{length}_f32")
    link = ",".join(("-Wl", *(f"-u,arm_{name}" for name in needed), str(library / "libCMSISDSP.a")))
    # With __GNUC_PYTHON__, the headers do without CMSIS-Core's.
    defines = f"-DFFT_LENGTH={length}", f"-DBY_PARTS={int(functions == PARTS)}", "-D__GNUC_PYTHON__"
    board = M4.overridden(None, [f"-I{library / 'Include'}", *defines, link])
    kernel = Path(__file__).with_name("mfcc_cmsis_dsp.c").absolute()
    return measure(graph, board, custom_ops={"CmsisMfcc": kernel})


def beside_cmsis_dsp(library: Path) -> Iterator[list[str]]:
    for length, bands, coefficients, high_hz in SIZES:
        keys = {"bands": bands, "coefficients": coefficients, "low_hz": 20, "high_hz": high_hz}
        settings = Mfcc.model_validate({"kind": "mfcc", "window_samples": length, **keys})
        own = ours(settings, M4)
        whole, parts = (theirs(settings, library, functions) for functions in (WHOLE, PARTS))
        if any(np.abs(peer.features - own.features).max() > TOLERANCE for peer in (whole, parts)):
            sys.exit(f"CMSIS-DSP's features differ from ours for an FFT of {length}.")
        yield [
            f"{length}, {bands}, {coefficients}, {high_hz // 1000} kHz",
            f"{own.cycles:,.0f}",
            *(f"{peer.cycles:,.0f} ({peer.cycles / own.cycles:.2f})" for peer in (whole, parts)),
            f"{own.flash_bytes:,} ({whole.flash_bytes:,})",
        ]


def on_chips() -> Iterator[list[str]]:
    for name in CHIPS:
        own = ours(MLPERF, BOARDS[name].run_by("simulated"), MLPERF_FRAMES)
        sizes = (f"{size:,.0f}" for size in (own.cycles, own.flash_bytes, own.ram_bytes))
        yield [f"`{name}`", str(BOARDS[name].cpu), f"{own.milliseconds:.1f}", *sizes]


def main(library: Path | None) -> None:
    tables = {}
    if library:
        header = ["FFT, bands, coefficients, top", "ours", "`arm_mfcc_f32`", "its parts"]
        tables["mfcc_peer"] = table([*header, "flash (peer)"], beside_cmsis_dsp(library.resolve()))
    tables["mfcc_chips"] = table(["board", "core", "ms", "cycles", "flash", "RAM"], on_chips())
    print(*tables.values(), sep="\n\n")
    rewrite_tables(tables)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cmsis_dsp", type=Path, nargs="?", help="without it, only our own figures")
    main(parser.parse_args().cmsis_dsp)
