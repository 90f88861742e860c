"""The fixed-point front ends beside TFLite Micro's, and on each core.

`python benchmarks/front_ends.py SHARED [--headers DIR --library FILE]`
SHARED holds `corpus/` and `datasets/yes_no/`. DIR is TFLite Micro's source, and FILE a library
of its `signal/src` and its microfrontend for the Cortex-M4. Rewrites docs/front-end-speed.md.
"""

import argparse
import re
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import soundfile
from ai_edge_litert import schema_py_generated as schema
from pages import ROOT, rewrite_tables, table

from microforge.config.boards import load_boards
from microforge.config.case import Case
from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft, DraftTensor, Quantization
from microforge.data.draft.writer import write_draft
from microforge.data.front_ends.graph import features_draft, open_front_end
from microforge.formats.board import Board
from microforge.formats.comparison import COMPARISON_FILE, Comparison
from microforge.formats.dataset import DatasetSpec
from microforge.formats.measurement import FOOTPRINT_FILE, MEASUREMENT_FILE, Footprint, Measurement
from microforge.formats.micro_features import MicroFeatures
from microforge.formats.samples import open_tensors
from microforge.workflow.local import run_route
from microforge.workflow.route import Layout, plan_jobs

BOARDS = load_boards(ROOT / "config" / "boards")
M4 = BOARDS["mps2_an386"]
CORES = "mps2_an385", "mps2_an386", "mps2_an521", "mps2_an500", "mps3_an547"
CHIPS = "rpi_pico", "esp32c3_devkitm", "nucleo_l4r5zi"
PREPROCESSOR = "corpus/tflm_audio_preprocessor_int8.tflite"
SETTINGS = MicroFeatures(kind="micro_features")
# Those of an inference of ESPHome's wake words, and the scale of their input.
FRAMES, FEATURES = 3, Quantization("int8", (26 / 255,), -128)
# The cycle model times this many. A figure is their median, so a peer's set-up is not in it.
INFERENCES = 15
# Where the word starts, in samples.
ONSET = 4000


class Figures(NamedTuple):
    """The counts are for one frame."""

    instructions: float | None
    cycles: float | None
    flash_bytes: int
    ram_bytes: int
    features: Array


def measure(model: bytes, board: Board, inputs: Array, **options: Any) -> Figures:
    """`inputs` are the slices of one sample, so that the state carries on."""
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "front_end.tflite")).write_bytes(model)
        (folder := Path(scratch, "sound")).mkdir()
        np.save(folder / "word.npy", inputs)
        case = Case.alone(path, board, runs_per_sample=1, **options)
        case = replace(case, model=replace(case.model, dataset=DatasetSpec(path=folder)))
        jobs = plan_jobs(case, Layout.inside(Path(scratch, "case")))
        run_route(jobs["comparison"])
        if Comparison.read(jobs["comparison"].output / COMPARISON_FILE).mismatches:
            sys.exit(f"The features on {board.name} differ from the reference's.")
        run = Measurement.read(jobs["run"].output / MEASUREMENT_FILE)
        footprint = Footprint.read(jobs["firmware"].output / FOOTPRINT_FILE)
        features = np.array(open_tensors(jobs["run"].output, "output", 1)[0]).ravel()
    frames = features.size / len(inputs) / SETTINGS.channels
    instructions, cycles = (count and count / frames for count in (run.instructions, run.cycles))
    ram_bytes = footprint.static_ram_bytes + run.stack_bytes
    return Figures(instructions, cycles, footprint.flash_bytes, ram_bytes, features)


def speech(shared: Path, span: int, step: int) -> Array:
    sound, _ = soundfile.read(min((shared / "datasets/yes_no/yes").glob("*.wav")), dtype="int16")
    return np.array([[sound[ONSET + i * step :][:span]] for i in range(INFERENCES)])


def micro_features() -> bytes:
    return write_draft(features_draft(open_front_end(SETTINGS), FRAMES, FEATURES))


def signal_tables(preprocessor: bytes) -> list[Array]:
    """Its window, the five tables of its filter bank, and its gains."""
    model = schema.ModelT.InitFromPackedBuf(preprocessor)
    (graph,) = model.subgraphs
    operands = (graph.tensors[i] for operator in graph.operators for i in operator.inputs)
    buffers = (model.buffers[t.buffer].data for t in operands if t.type == schema.TensorType.INT16)
    return [data.view(np.int16) for data in buffers if data is not None]


def theirs(
    name: str, own: Figures, inputs: Array, tables: Sequence[Array], headers: Path, library: Path
) -> Figures:
    """Runs front_ends_<name>.c as a custom operator."""
    graph = Draft([DraftTensor(inputs.shape[1:], "int16")])
    output = DraftTensor((own.features.size // INFERENCES,), "int8")
    graph.outputs = [graph.add("Peer", [*graph.inputs, *tables], output, b"\0")]
    # The flags stand before the objects, so the linker must be told what they will need.
    kernel = Path(__file__).with_name(f"front_ends_{name}.c").absolute()
    needed = re.findall(r"\b(?:_ZN\w+|Frontend\w+(?=\())", kernel.read_text())
    link = ",".join(("-Wl", *(f"-u,{symbol}" for symbol in needed), str(library)))
    board = M4.overridden(None, [f"-I{headers}", link, "--specs=nosys.specs"])
    peer = measure(write_draft(graph), board, inputs, custom_ops={"Peer": kernel})
    if not np.array_equal(peer.features, own.features):
        sys.exit(f"The features of the {name} library differ from ours.")
    return peer


def number(count: float | None) -> str:
    return f"{count:,.0f}" if count else ""


def beside_tflite_micro(shared: Path, headers: Path, library: Path) -> Iterator[list[str]]:
    preprocessor, framing = (shared / PREPROCESSOR).read_bytes(), SETTINGS.framing
    spans = speech(shared, framing.span(FRAMES), FRAMES * framing.step)
    windows, tables = speech(shared, framing.window, 2 * framing.step), signal_tables(preprocessor)
    for title, model, name, inputs, constants in (
        ("`micro_features`", micro_features(), "microfrontend", spans, []),
        ("The audio preprocessor's file", preprocessor, "signal", windows, tables),
    ):
        own = measure(model, M4, inputs)
        peer = theirs(name, own, inputs, constants, headers, library)
        assert own.cycles and peer.cycles
        counts = (f"{number(a)} ({number(b)})" for a, b in zip(own[:2], peer[:2], strict=True))
        yield [title, f"the {name} library", *counts, f"{peer.cycles / own.cycles:.2f}"]


def on_cores(shared: Path) -> Iterator[list[str]]:
    inputs = speech(shared, SETTINGS.framing.span(FRAMES), FRAMES * SETTINGS.framing.step)
    for board in *(BOARDS[n] for n in CORES), *(BOARDS[n].run_by("simulated") for n in CHIPS):
        own = measure(micro_features(), board, inputs)
        yield [f"`{board.name}`", str(board.cpu), *map(number, own[:4])]


def main(shared: Path, headers: Path | None, library: Path | None) -> None:
    tables, counts = {}, ["instructions", "cycles"]
    if headers and library:
        rows = beside_tflite_micro(shared, headers.resolve(), library.resolve())
        header = ["front end", "peer", *(f"{count} (peer)" for count in counts), "speed-up"]
        tables["fixed_peer"] = table(header, rows)
    tables["fixed_cores"] = table(["board", "core", *counts, "flash", "RAM"], on_cores(shared))
    print(*tables.values(), sep="\n\n")
    rewrite_tables(tables)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shared", type=Path)
    parser.add_argument("--headers", type=Path)
    parser.add_argument("--library", type=Path, help="without it, only our own figures")
    arguments = parser.parse_args()
    if bool(arguments.headers) != bool(arguments.library):
        parser.error("give both --headers and --library, or neither")
    main(arguments.shared, arguments.headers, arguments.library)
