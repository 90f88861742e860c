import shutil

import numpy as np
import pytest
from support.device import BOARDS, EMULATED, build_device, needs_clang, run_build
from support.handmade import handmade_build, tensor

from microforge.formats.archive import ExportOptions
from microforge.formats.measurement import Footprint
from microforge.formats.status import CaseError, Status

M4 = BOARDS["mps2_an386"]


def with_table(folder, size, section=".rodata.tvm", **fields):
    """Reads one table of constants and one variable, and leaves another table unused."""
    preamble = f"""
    __attribute__((section("{section}"))) static const int8_t table[{size}] = {{1, 2}};
    const int8_t unused[5000] = {{1}};
    static int32_t calls[2];"""
    body = "work[in0[0]] = table[in0[0]]; out0[0] = work[in0[1]] + calls[in0[0]]++;"
    return handmade_build(folder, body, preamble=preamble, weights_section=section, **fields)


@pytest.mark.parametrize("board", ["host", "mps2_an386"])
@pytest.mark.parametrize(
    "options",
    [ExportOptions(workspace_section=".fast_ram"), ExportOptions(caller_owns_memory=True)],
)
def test_the_footprint_is_the_models_alone(board, options, tmp_path):
    build = with_table(tmp_path, 10_000, ".external_flash", workspace=3000)
    result = run_build(build, board, [np.ones((1, 4), np.int8)], tmp_path, options=options)
    assert result.outputs[0][0, 0, 0] == 2
    assert 10_000 < result.footprint.flash_bytes < 10_150
    assert result.footprint.static_ram_bytes == 3000 + 4 + 4 + 8


@pytest.mark.parametrize("board", ["host", "mps2_an386"])
def test_link_time_optimisation_keeps_the_footprint(board, tmp_path):
    build = with_table(tmp_path, 10_000, workspace=3000)
    device = build_device(build, BOARDS[board].overridden(None, "-flto"), tmp_path)
    assert device.footprint == Footprint.read(device.firmware.parent / "footprint.json")
    assert 10_000 < device.footprint.flash_bytes < 10_150
    assert device.footprint.static_ram_bytes == 3000 + 4 + 4 + 8


@pytest.fixture
def float_build(tmp_path):
    """x * x - 1 shows a fused multiply-add; `sqrtf` and `expf` need the right C library."""
    body = """float x = *(float *)in0, *y = (float *)out0;
        y[0] = x * x - 1; y[1] = sqrtf(x); y[2] = expf(x);"""
    inputs, outputs = [tensor("x", (1,), "float32")], [tensor("y", (3,), "float32")]
    return handmade_build(
        tmp_path, body, preamble="#include <math.h>", inputs=inputs, outputs=outputs
    )


def run_floats(build, toolchain, cflags, board=M4):
    x = np.float32(1 + 2**-13)
    result = run_build(build, board.overridden(toolchain, cflags), [np.array([x])], build)
    assert result.outputs[0][0, 0] == x * x - np.float32(1)
    np.testing.assert_allclose(result.outputs[0][0, 1:], [np.sqrt(x), np.exp(x)], rtol=1e-6)
    return result


def test_the_float_abi_can_be_overridden(float_build):
    hard = run_floats(float_build, None, "-ffp-contract=fast")
    soft = run_floats(float_build, None, "-mfloat-abi=soft")
    assert soft.measurement.instructions > hard.measurement.instructions
    assert soft.footprint.flash_bytes > hard.footprint.flash_bytes


@pytest.mark.parametrize(
    ("toolchain", "cflags"),
    [
        (None, "-O0 -std=c99 -Wall -Wextra -Werror"),
        pytest.param("clang-19", "-Wall -Wextra -Werror", marks=needs_clang),
        pytest.param("clang-19", "-Oz -mfloat-abi=soft", marks=needs_clang),
    ],
)
def test_other_compilers_and_flags_work(float_build, toolchain, cflags):
    run_floats(float_build, toolchain, cflags)


@pytest.mark.parametrize(
    ("board", "toolchain"),
    [
        *((name, None) for name in EMULATED),
        ("qemu_riscv32", "clang-19"),
        ("mps3_an547", "arm-none-eabi-gcc"),
    ],
)
def test_every_board_has_its_c_library_and_no_warnings(float_build, board, toolchain):
    run_floats(float_build, toolchain, "-Wall -Wextra -Werror", BOARDS[board])


def test_the_risc_v_core_runs_an_extension_that_a_users_toolchain_may_emit(tmp_path):
    body = '__asm__(".option arch, +zbb\\n cpop %0, %1" : "=r"(out0[0]) : "r"((int)in0[0]));'
    build, sevens = handmade_build(tmp_path, body), np.full((1, 4), 7, np.int8)
    assert run_build(build, "qemu_riscv32", [sevens], tmp_path).outputs[0][0, 0, 0] == 3


@pytest.mark.parametrize("board", EMULATED)
def test_the_c_library_copies_and_fills_by_the_word(board, tmp_path):
    body = "memset(work, 1, in0[0] * 100); memcpy(work + 4000, work, in0[0] * 100);"
    build = handmade_build(tmp_path, body, preamble="#include <string.h>", workspace=8000)
    result = run_build(build, board, [np.full((1, 4), 40, np.int8)], tmp_path)
    assert 100 < result.measurement.instructions < 6000


@pytest.mark.full
@pytest.mark.parametrize("board", EMULATED)
def test_all_of_a_boards_memory_is_there(board, tmp_path):
    """An address that mirrors another would overwrite the harness, or the stack."""
    memory = BOARDS[board].memory
    # More would take long to fill and to compile; the end of each region is tried apart.
    workspace = min(memory.ram.size, 4 << 20) - memory.stack_bytes - 4096
    words = [region.origin + region.size - 4 for region in (memory.flash, memory.ram)]
    body = f"""volatile int32_t *flash = (int32_t *){words[0]}u, *ram = (int32_t *){words[1]}u;
        (void)*flash; *ram = in0[0];
        work[{workspace - 1}] = *ram; out0[0] = work[{workspace - 1}];"""
    build = handmade_build(tmp_path, body, workspace=workspace)
    assert run_build(build, board, [np.full((1, 4), 7, np.int8)], tmp_path).outputs[0][0, 0, 0] == 7


def test_a_missing_c_library_is_unavailable(tmp_path):
    board = BOARDS["qemu_riscv32"].model_copy(update={"libc_flags": ("--specs=absent.specs",)})
    error = refusal(handmade_build(tmp_path), board)
    assert error.status == Status.UNAVAILABLE
    assert "picolibc-riscv64-unknown-elf" in error.reason


def test_a_users_text_stays_text_in_the_makefile(tmp_path):
    compiler = tmp_path / "my $tools #1" / "cc"
    compiler.parent.mkdir()
    compiler.symlink_to(shutil.which("gcc"))
    board = BOARDS["host"].overridden(str(compiler), ['-DTEXT="$(x)#; `y`"'])
    build = handmade_build(
        tmp_path, "__builtin_memcpy(out0, TEXT, 10);", outputs=[tensor("y", (10,))]
    )
    result = run_build(build, board, [np.ones((1, 4), np.int8)], tmp_path)
    assert result.outputs[0].tobytes() == b"$(x)#; `y`"


def refusal(build, board):
    with pytest.raises(CaseError) as caught:
        build_device(build, board, build)
    assert not list(build.rglob("firmware.elf"))
    return caught.value


def test_a_missing_compiler_is_unavailable(tmp_path):
    error = refusal(handmade_build(tmp_path), M4.overridden("no-such-gcc", None))
    assert error.status == Status.UNAVAILABLE
    assert "no-such-gcc" in error.reason


@pytest.mark.parametrize(
    ("table", "workspace", "memory"), [(5_000_000, 8, "flash"), (8, 5_000_000, "RAM")]
)
def test_a_linker_overflow_is_too_big(tmp_path, table, workspace, memory):
    error = refusal(with_table(tmp_path, table, workspace=workspace), M4)
    assert error.status == Status.TOO_BIG
    assert "needs 50" in error.reason
    assert f"bytes of {memory}, and there are 4194304" in error.reason
    assert ("`memory.stack_bytes` of 32768" in error.reason) == (memory == "RAM")


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("int unused; out0[0] = first; out0[1] = second;", "error: 'first' undeclared"),
        ("void absent(void); absent();", "undefined reference to `absent'"),
    ],
)
def test_a_build_error_gives_its_first_line(tmp_path, body, cause):
    error = refusal(handmade_build(tmp_path, body), M4.overridden(None, "-Wall"))
    assert error.status == Status.FAILED
    assert cause in error.reason
    assert "/tmp" not in error.reason
