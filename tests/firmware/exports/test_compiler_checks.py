"""What the C does about a user's flags: fast math, and another core than its own."""

import re
import subprocess

import pytest
from support.device import BOARDS, needs_clang, run_build
from support.exactness import build_for, import_bytes, random_inputs
from support.exports import export_handmade, image_model, real_model

ARM = "arm-none-eabi-gcc -mthumb -mcpu="
# By instruction set: a compiler for such a core, and the board that the message should name.
CORES = {
    "armv6m": (f"{ARM}cortex-m0plus", "rpi_pico"),
    "portable": (f"{ARM}cortex-m3", "mps2_an385"),
    "dsp": (f"{ARM}cortex-m33", "mps2_an386"),
    "mve": (f"{ARM}cortex-m55 -mfloat-abi=hard", "mps3_an547"),
    "rv32": ("riscv64-unknown-elf-gcc -march=rv32imc -mabi=ilp32", "esp32c3_devkitm"),
    "xtensa": ("xtensa-lx106-elf-gcc", "esp32"),
}


def check_syntax(compiler, *files):
    words = [*compiler.split(), "-fsyntax-only", "-Wall", "-Wextra", "-Werror", *files]
    return subprocess.run(words, capture_output=True, text=True)


def advised_boards(exports, compiler):
    source = exports / "cmake/tvmgen_default/src/default_lib0.c"
    done = check_syntax(f"{compiler} -ffreestanding", source)
    assert done.returncode == 0, done.stderr
    return set(re.findall(r"export it with --board (\w+)", done.stderr))


@pytest.mark.parametrize("own", ["dsp", "portable", "xtensa"])
def test_another_core_is_told_which_board_to_use(own, tmp_path):
    exports = export_handmade(tmp_path, instruction_set=own)
    for name, (compiler, board) in CORES.items():
        assert BOARDS[board].instruction_set == name
        assert advised_boards(exports, compiler) == (set() if name == own else {board})
    assert not advised_boards(exports, "gcc")
    assert not advised_boards(exports, f"{ARM}cortex-m0plus -DTVMGEN_DEFAULT_ANY_CORE")


def test_plain_kernels_suit_every_core(tmp_path):
    exports = export_handmade(tmp_path, instruction_set="dsp", variant="plain")
    assert not advised_boards(exports, f"{ARM}cortex-m0plus")


@pytest.mark.parametrize("variant", ["plain", "fast"])
def test_gcc_keeps_every_bit_under_its_fastest_flags(variant, tmp_path):
    imported, summary = import_bytes(real_model(), tmp_path)
    folder, _ = build_for(imported, "mps2_an386", variant)
    inputs = random_inputs(summary.inputs, samples=20)
    reckless = BOARDS["mps2_an386"].overridden(None, "-Ofast -ffp-contract=fast -DMF_PORTABLE")
    ours, theirs = (run_build(folder, b, inputs, tmp_path) for b in ("mps2_an386", reckless))
    assert theirs.outputs[0].tobytes() == ours.outputs[0].tobytes()


@needs_clang
@pytest.mark.parametrize(("model", "is_refused"), [(real_model, True), (image_model, False)])
def test_clang_refuses_fast_math_where_it_matters(model, is_refused, tmp_path):
    folder, _ = build_for(import_bytes(model(), tmp_path)[0], "host", "fast")
    done = check_syntax("clang-19 -O3 -ffast-math", *folder.glob("*.c"))
    assert (done.returncode != 0, "add -fno-fast-math" in done.stderr) == (is_refused, is_refused)
