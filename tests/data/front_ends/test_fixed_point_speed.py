"""Holds the fixed-point front ends to docs/front-end-speed.md."""

import numpy as np
import pytest
import soundfile
from support.device import BOARDS, make_device, plan_from, run_samples, write_dataset
from support.exactness import build_for, import_bytes
from support.figures import marked_table, near, number
from support.microfrontend import WAKE_WORD_INPUT, front_end_file, inferences
from support.shared import ROOT, SHARED, needs_shared

from microforge.formats.micro_features import MicroFeatures

PAGE = ROOT / "docs" / "front-end-speed.md"
CORES = {row["board"].strip("`"): row for row in marked_table(PAGE, "fixed_cores")}
BESIDE_PEERS = marked_table(PAGE, "fixed_peer")
SETTINGS = MicroFeatures(kind="micro_features")


def sound():
    """The benchmark's. On the M4, noise takes about as long."""
    if not SHARED.is_dir():
        return np.random.default_rng(0).normal(0, 3000, 8000).astype(np.int16)
    return soundfile.read(min(SHARED.glob("datasets/yes_no/yes/*.wav")), dtype="int16")[0][4000:]


def check_figures(row, content, frames, name, tmp_path):
    folder, _ = build_for(import_bytes(content, tmp_path)[0], name, "fast")
    board = BOARDS[name].run_by("simulated") if BOARDS[name].chip else BOARDS[name]
    # Not `run_build`, whose tensors are misaligned.
    device = make_device(plan_from({"build": folder}, board, tmp_path))
    dataset = write_dataset(folder, [inferences(SETTINGS, frames, sound())[:15]], tmp_path)
    run = run_samples(device.firmware, device.archive, board, dataset, tmp_path / "out", runs=1)
    measured = {
        "instructions": run.instructions / frames,
        "cycles": (run.cycles or 0) / frames,
        "flash": device.footprint.flash_bytes,
    }
    cells = {column.removesuffix(" (peer)"): cell for column, cell in row.items() if cell}
    written = {name: number(cells[name]) for name in measured if name in cells}
    assert "instructions" in written
    assert {name: measured[name] for name in written} == near(written)


@pytest.mark.parametrize(
    "board",
    [
        name if name == "mps2_an386" else pytest.param(name, marks=[pytest.mark.full, needs_shared])
        for name in CORES
    ],
)
def test_micro_features(board, tmp_path):
    check_figures(CORES[board], front_end_file(SETTINGS, 3, WAKE_WORD_INPUT), 3, board, tmp_path)


@needs_shared
def test_the_audio_preprocessor(tmp_path):
    content = (SHARED / "corpus" / "tflm_audio_preprocessor_int8.tflite").read_bytes()
    check_figures(BESIDE_PEERS[1], content, 1, "mps2_an386", tmp_path)
