import shutil
import subprocess
import sys

import pytest

from microforge.cli.needs import needs

ARM = ["apt gcc-arm-none-eabi", "apt libnewlib-arm-none-eabi"]


@pytest.fixture(autouse=True)
def _only_make_is_installed(tmp_path, monkeypatch):
    (tmp_path / "make").touch(0o755)
    # Snakemake's Slurm plugin calls it as it loads.
    (tmp_path / "which").symlink_to(shutil.which("which"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.chdir(tmp_path)


def test_only_the_chosen_boards_need_their_tools(tmp_path):
    # The cycle model needs the host's compiler.
    emulator = ["apt gcc", "apt libc6-dev", "apt qemu-system-arm"]
    assert needs([]) == sorted([*ARM, *emulator])
    (tmp_path / "c.yaml").write_text("boards: [host]")
    assert needs(["-j", "2", "--configfile", "c.yaml"]) == ["apt gcc", "apt libc6-dev"]
    assert needs(["--config", "toolchain=/opt/arm/gcc"]) == emulator
    assert needs(["--config", "toolchain=zig"]) == emulator
    helium = ["apt clang-19", *ARM, "apt qemu-system-arm"]
    assert needs(["--config", "boards=[mps3_an547]"]) == helium
    riscv = [
        "apt gcc-riscv64-unknown-elf",
        "apt picolibc-riscv64-unknown-elf",
        "apt qemu-system-misc",
    ]
    assert needs(["--config", "boards=[qemu_riscv32]"]) == riscv
    hexagon = ["apt clang-19", "apt lld-19", "apt qemu-user"]
    assert needs(["--config", "boards=[hexagon_v66]"]) == hexagon
    assert needs(["--board", "esp32"]) == []
    xtensa = ["apt gcc-xtensa-lx106", "apt picolibc-xtensa-lx106-elf"]
    every = {*emulator, *helium, *riscv, *hexagon, *xtensa, "apt openocd"}
    assert needs(["--every-board"]) == sorted(every)
    assert needs(["--config", "boards=nrf52840dk"]) == [*ARM, "apt openocd"]
    renode = sorted([*ARM, "apt gdb-multiarch", "renode"])
    assert needs(["--config", "boards=nrf52840dk", "runner=renode"]) == renode
    simulated = sorted([*ARM, "apt gcc", "apt libc6-dev"])
    assert needs(["--board", "nrf52840dk", "--runner", "simulated"]) == simulated
    assert needs(["--board", "arduino_nano_33_ble"]) == simulated


def test_tensorflow_is_needed_only_for_a_table_that_converts(tmp_path):
    (tmp_path / "m.keras").touch()
    (tmp_path / "c.yaml").write_text("benchmarks: {door: {models: {v1: m.keras}}}")
    assert "tensorflow" in needs(["--configfile", "c.yaml"])
    assert "tensorflow" not in needs(["results/kws.csv", "--configfile", "c.yaml"])


def test_each_format_needs_its_own_extras(tmp_path):
    for name, wanted in ("m.onnx", {"onnx"}), ("M.PT2", {"onnx", "torch"}), ("m.tflite", set()):
        (tmp_path / name).touch()
        assert {"onnx", "torch", "tensorflow"} & {*needs([name, "--quantize", "int8"])} == wanted


def test_planning_loads_no_heavy_library():
    code = (
        "import sys, microforge.workflow.batches, microforge.workflow.worker;"
        "print({'tvm', 'onnx', 'tensorflow', 'pandas', 'tflite_micro'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_fit_needs_the_compilers_of_all_chips_and_no_emulator(tmp_path):
    (tmp_path / "m.tflite").touch()
    riscv = ["apt gcc-riscv64-unknown-elf", "apt picolibc-riscv64-unknown-elf"]
    assert needs(["fit", "m.tflite"]) == sorted([*ARM, *riscv, "apt gcc", "apt libc6-dev"])
