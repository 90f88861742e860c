import subprocess

import pytest
from elftools.elf.elffile import ELFFile
from support.device import needs_clang
from support.handmade import ACCUMULATE, handmade_build, tensor

from microforge.firmware.archive import export_archive, read_archive
from microforge.formats.archive import ExportOptions

STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic", "-Iinclude"]
NAMES = [
    *("", "", "input0", "a:0", "a/0", "A_0", "a_0_2", "0th", "int", "class", "linux", "errno"),
    *("NULL", "INT8_MAX", "PRId8", "__LINE__", "_Bool", "workspace", "State", "int32_t", "inputs"),
    *("TVMGEN_DEFAULT_H_", "tvmgen_default_inputs", "state_workspace_pool", "*/ /* //", "??/", "?"),
    *('"quoted"\n%s\\', "größe<b>", "{{ 1 }}", "x" * 300),
]


def unpack(folder, options=None, **fields):
    """Adds a model's sources and header to those already in `folder`."""
    archive = folder / "model.tar"
    export_archive(handmade_build(folder, **fields), archive, options or ExportOptions())
    for name, content in read_archive(archive).code.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(content)
    return read_archive(archive).metadata


def run_program(folder, source):
    (folder / "main.c").write_text("#include <stdio.h>\n" + source)
    sources = ["main.c", *folder.glob("src/*.c")]
    subprocess.run(["gcc", "-std=c99", *STRICT, *sources], cwd=folder, check=True)
    return subprocess.check_output([folder / "a.out"], text=True)


@pytest.mark.parametrize("caller_owns_memory", [False, True])
@pytest.mark.parametrize(
    "compiler",
    [
        "gcc -std=c99",
        "gcc -std=gnu11",
        "arm-none-eabi-g++ -std=c++20",
        pytest.param("clang-19 -std=c99", marks=needs_clang),
        pytest.param("clang-19 -xc++ -std=c++11", marks=needs_clang),
    ],
)
@pytest.mark.parametrize("names", [NAMES, []], ids=["awkward", "no inputs"])
def test_any_names_compile_without_warnings(tmp_path, names, compiler, caller_owns_memory):
    tensors = [tensor(name, scale=1e-8, zero_point=-128) for name in names]
    options = ExportOptions(caller_owns_memory=caller_owns_memory)
    sizes = {"state": len(names), "input_offsets": (0,) * len(names)}
    unpack(tmp_path, options, body="", inputs=tensors, outputs=tensors, **sizes)
    (tmp_path / "user.c").write_text(
        "#include <errno.h>\n#include <inttypes.h>\n#include <stdio.h>\n"
        '#include "tvmgen_default.h"\n#include "src/default_lib0.c"\n'
    )
    subprocess.run([*compiler.split(), *STRICT, "-c", "user.c"], cwd=tmp_path, check=True)


def test_ordinary_names_are_those_of_microtvm(tmp_path):
    inputs = [tensor("serving_default_input_1:0"), tensor("X"), tensor("")]
    metadata = unpack(tmp_path, inputs=inputs, outputs=[tensor("Identity")])
    assert metadata.input_members == ("serving_default_input_1_0", "X", "input2")
    assert metadata.output_members == ("Identity",)


def test_macros_describe_each_tensor(tmp_path):
    image = tensor("x:0", (1, 2, 3), "int16", scale=0.5847029089927673, zero_point=-7)
    unpack(tmp_path, body="", inputs=[image], outputs=[tensor("y", (), "float32")])
    source = """#include "tvmgen_default.h"
    #define M(name) TVMGEN_DEFAULT_##name
    int main(void) {
      int shape[M(X_0_RANK)] = M(X_0_SHAPE), scalar[] = M(Y_SHAPE);
      printf("%d %d %d ", M(X_0_SIZE), shape[1], shape[2]);
      printf("%.16g %d ", M(X_0_SCALE), -M(X_0_ZERO_POINT));
      printf("%d %d %d %d", M(Y_SIZE), M(Y_RANK), scalar[0], M(WORKSPACE_SIZE));
    }"""
    assert run_program(tmp_path, source) == "12 2 3 0.5847029089927673 7 4 0 1 13"


def test_two_models_link_into_one_program(tmp_path):
    unpack(tmp_path, c_name="own", **ACCUMULATE)
    unpack(tmp_path, ExportOptions(caller_owns_memory=True), c_name="lent", **ACCUMULATE)
    unpack(tmp_path, c_name="step")
    source = """
    #include "tvmgen_own.h"
    #include "tvmgen_lent.h"
    #include "tvmgen_step.h"
    #define RUN(m, ...) tvmgen_##m##_run(&(struct tvmgen_##m##_inputs){.x = x}, __VA_ARGS__)
    #define OUT(m) &(struct tvmgen_##m##_outputs){.y = y}
    int main(void) {
      int8_t x[4] = {5}, y[4];
      uint64_t state;
      struct tvmgen_lent_workspace_pools pools = {.state = &state};
      tvmgen_lent_reset(&pools);
      RUN(own, OUT(own)); printf("%d ", y[0]);
      RUN(step, OUT(step)); printf("%d ", y[0]);
      RUN(lent, OUT(lent), &pools); printf("%d ", y[0]);
      RUN(own, OUT(own)); printf("%d ", y[0]);
      tvmgen_own_reset();
      RUN(own, OUT(own)); printf("%d", y[0]);
    }"""
    assert run_program(tmp_path, source) == "15 6 15 20 15"


@pytest.mark.parametrize("section", [".bss.noinit.tvm", ".ccm_ram"])
def test_the_workspace_has_its_exact_size_in_its_own_section(tmp_path, section):
    unpack(tmp_path, ExportOptions(workspace_section=section))
    subprocess.run(["arm-none-eabi-gcc", "-c", "src/default_lib0.c"], cwd=tmp_path, check=True)
    with (tmp_path / "default_lib0.o").open("rb") as stream:
        header = ELFFile(stream).get_section_by_name(section).header
    assert (header.sh_size, header.sh_addralign) == (13, 8)


@pytest.mark.parametrize("names", [("input_layer", "aux", "y"), ("input_1", "input_0", "output_1")])
def test_one_program_serves_whatever_the_tensors_are_called(tmp_path, names):
    first, second, result = names
    inputs = [tensor(first, (1, 4), scale=0.5, zero_point=-3), tensor(second, (2, 3), "int16")]
    unpack(tmp_path, body="", inputs=inputs, outputs=[tensor(result, (5,), "float32")])
    source = """#include "tvmgen_default.h"
    #define M(name) TVMGEN_DEFAULT_##name
    int main(void) {
      char a, b;
      struct tvmgen_default_inputs in = {&a, &b};
      struct tvmgen_default_outputs out = {.M(OUTPUT_0) = &a};
      int shape[M(INPUT_RANK_1)] = M(INPUT_SHAPE_1);
      printf("%d %d %d ", in.M(INPUT_0) == &a, in.M(INPUT_1) == &b, out.M(OUTPUT_0) == &a);
      printf("%d %d %d %d ", M(INPUT_COUNT), M(INPUT_SIZE_0), shape[1], M(OUTPUT_SIZE_0));
      printf("%g %d", M(INPUT_SCALE_0), M(INPUT_ZERO_POINT_0));
    }"""
    assert run_program(tmp_path, source) == "1 1 1 2 4 3 20 0.5 -3"
