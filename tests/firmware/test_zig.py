"""Firmware that Zig builds, with no other tool on PATH."""

import math
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from support.bare import bare_path
from support.device import BOARDS, build_device, run_build
from support.handmade import handmade_build, tensor

from microforge.firmware.host import load_own_library
from microforge.formats.program import find_program
from microforge.formats.status import CaseError, Status

# Each function of the C library that the compiler's kernels call.
FUNCTIONS = {
    "ceilf": math.ceil,
    "floorf": math.floor,
    "rintf": round,
    "fabsf": abs,
    "cosf": math.cos,
    "powf(1.5f, x)": lambda x: 1.5**x,
    "atan2f(x, -2)": lambda x: math.atan2(x, -2),
    "atan2f(3, x)": lambda x: math.atan2(3, x),
    "exp": math.exp,
    "sinf": math.sin,
    "tanhf": math.tanh,
    "erfcf": math.erfc,
    "expf": math.exp,
    "expm1f": math.expm1,
    "logf": lambda x: math.log(x) if x > 0 else math.nan,
    "sqrtf": lambda x: math.sqrt(x) if x > 0 else math.nan,
}
ONES = [np.ones((1, 4), np.int8)]
MAKE = shutil.which("make")


@pytest.fixture(autouse=True)
def _no_tools(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", bare_path(tmp_path / "bin"))


def by_zig(name="mps2_an386", cflags=None):
    return BOARDS[name].overridden("zig", cflags).run_by("simulated")


# One board for each runtime, which Zig takes seconds to build the first time.
@pytest.mark.parametrize(
    "board",
    [
        "mps2_an386",
        *(
            pytest.param(name, marks=pytest.mark.full)
            for name in ("mps2_an385", "rpi_pico", "esp32c3_devkitm")
        ),
    ],
)
def test_the_float_functions_are_right(board, tmp_path):
    calls = "".join(
        f"y[{i}] = {name}{'(x)' * ('(' not in name)};" for i, name in enumerate(FUNCTIONS)
    )
    build = handmade_build(
        tmp_path,
        f"float x = *(float *)in0, *y = (float *)out0; {calls}",
        preamble="#include <math.h>",
        inputs=[tensor("x", (1,), "float32")],
        outputs=[tensor("y", (len(FUNCTIONS),), "float32")],
    )
    values = np.float32([1e-6, 0.3, 0.5, 1.5, 2.5, 7.9, 60])
    values = np.concatenate([values, -values])
    result = run_build(build, by_zig(board, "-Wall -Wextra -Werror"), [values[:, None]], tmp_path)
    wanted = [[function(float(x)) for function in FUNCTIONS.values()] for x in values]
    np.testing.assert_allclose(result.outputs[0], wanted, rtol=1e-6, atol=1e-38)


def test_the_footprint_is_the_models_alone(tmp_path):
    preamble = "static const int8_t table[10000] = {1, 2}; const int8_t unused[5000] = {1};"
    build = handmade_build(tmp_path, "out0[0] = table[in0[0]];", preamble=preamble, workspace=3000)
    result = run_build(build, by_zig(), ONES, tmp_path)
    assert result.outputs[0][0, 0, 0] == 2
    assert 10_000 < result.footprint.flash_bytes < 10_200
    assert result.footprint.static_ram_bytes == 3000 + 4 + 4


def test_a_users_flags_stay_text_and_reach_the_linker(tmp_path):
    body = "extern char seven[]; __builtin_memcpy(out0, TEXT, 11); out0[11] = (int)seven;"
    build = handmade_build(tmp_path, body, outputs=[tensor("y", (12,))])
    board = by_zig(cflags=['-DTEXT="$(x)#; `y`\'"', "-Wl,--defsym,seven=7"])
    assert run_build(build, board, ONES, tmp_path).outputs[0].tobytes() == b"$(x)#; `y`'\7"


def test_the_project_gives_the_same_bytes_from_anywhere(tmp_path):
    build = handmade_build(tmp_path, "memcpy(out0, in0, in0[0]);", preamble="#include <string.h>")
    firmware = build_device(build, by_zig(), tmp_path).firmware
    project = shutil.copytree(firmware.parent / "project", tmp_path / "my=copy 2")
    (zig := tmp_path / "other zig").symlink_to(Path(find_program("zig")).parent)
    (tmp_path / "bin/sh").symlink_to("/bin/sh")
    subprocess.run([MAKE, "--silent", f"ZIG={zig}/zig"], cwd=project, check=True)
    assert (project / "build/firmware.elf").read_bytes() == firmware.read_bytes()
    assert b"ziglang" not in firmware.read_bytes()


@pytest.mark.parametrize(
    ("fields", "board", "status", "cause"),
    [
        ({"workspace": 5_000_000}, by_zig(), Status.TOO_BIG, "needs 503"),
        ({"body": "out0[0] = first;"}, by_zig(), Status.FAILED, "identifier 'first'"),
        ({"body": "int rand(void); out0[0] = rand();"}, by_zig(), Status.FAILED, "calls rand,"),
        ({}, BOARDS["host"].overridden("zig", None), Status.UNSUPPORTED, "only for Cortex-M"),
    ],
)
def test_what_cannot_be_built_says_why(tmp_path, fields, board, status, cause):
    with pytest.raises(CaseError) as caught:
        build_device(handmade_build(tmp_path, **fields), board, tmp_path)
    assert (caught.value.status, cause in caught.value.reason) == (status, True), caught.value


def test_zig_builds_the_hosts_c_where_cc_cannot(tmp_path):
    (tmp_path / "bin/cc").write_text("#!/bin/sh\nexit 1")
    (tmp_path / "bin/cc").chmod(0o755)
    source = b'#include <stdlib.h>\nint answer(void) { return atoi("42"); }'
    assert load_own_library({"answer.c": source}, ["-O1"], "an answer").answer() == 42
