"""Each export is built as a user would build it, run, and compared with TFLite Micro."""

import json
import re
from configparser import ConfigParser
from dataclasses import dataclass

import numpy as np
import pytest
import yaml
from support.exactness import build_for, import_bytes, random_inputs, reference_outputs
from support.exports import (
    CONSUMERS,
    CORTEX_M4,
    call,
    cmake,
    emulate,
    export_handmade,
    image_model,
    needs,
    real_model,
)
from support.handmade import ACCUMULATE, tensor

from microforge.firmware.archive import export_archive
from microforge.firmware.exports import write_exports
from microforge.firmware.exports.self_test import ExpectedOutput, SelfTest, StoredInput
from microforge.firmware.exports.writer import KINDS
from microforge.formats.archive import ExportOptions


@dataclass(frozen=True)
class Exported:
    content: bytes
    tensors: tuple

    def outputs(self, inputs):
        return reference_outputs(self.content, [inputs], 1)[0]

    def self_test(self):
        sample = random_inputs(self.tensors)[0][-1:]
        stored = StoredInput(sample.tobytes(), sample.nbytes)
        return SelfTest((stored,), (ExpectedOutput(self.outputs(sample)),), 0, "the reference")

    def outputs_for_zeros(self):
        (x,) = self.tensors
        return self.outputs(np.zeros((1, *x.shape), x.dtype)).ravel()


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    return tmp_path_factory.mktemp("my exports")


@pytest.fixture(scope="module")
def models(exports):
    """Built for the Cortex-M4; any other CPU gets the C that stands beside the assembly."""
    made = {}
    for name, content, lends in (("image", image_model(), False), ("real", real_model(), True)):
        imported, summary = import_bytes(content, exports)
        built, _ = build_for(imported, "mps2_an386", "fast", c_name=name, overwrite_inputs=lends)
        export_archive(built, built / "model.tar", ExportOptions(caller_owns_memory=lends))
        made[name] = Exported(content, summary.inputs)
        write_exports(built / "model.tar", exports, made[name].self_test())
    return made


def assert_printed(text, expected):
    assert len(set(expected.tolist())) > 2
    np.testing.assert_allclose(np.array(text.split(), float), expected, rtol=0, atol=1e-6)


def assert_passed(text, expected):
    """The stand-ins' clocks advance by 250 microseconds."""
    values, _, verdict = text.partition("self-test: ")
    assert_printed(values, expected)
    assert (
        verdict == f"pass, {expected.size} of {expected.size} values exact, 250 us an inference\n"
    )


def assert_unfused(folder):
    objects = [path for path in folder.rglob("real_lib1.c.o*") if path.suffix != ".d"]
    code = call("arm-none-eabi-objdump", "-d", *objects)
    assert re.search(r"\bv(mul|mla)\.f32", code)
    assert not re.search(r"\bvfn?m[as]\.f32", code)


@needs("cmake")
@pytest.mark.parametrize("on_cortex_m4", [False, True])
def test_two_models_link_into_one_firmware(exports, models, tmp_path, on_cortex_m4):
    """The firmware's own flags include -Ofast, which must not reach the models' arithmetic."""
    toolchain = [CORTEX_M4] if on_cortex_m4 else []
    cmake(CONSUMERS / "two_models", tmp_path, f"-DEXPORTS={exports / 'cmake'}", *toolchain)
    inputs = [random_inputs(model.tensors)[0] for model in models.values()]
    expected = [model.outputs(x) for model, x in zip(models.values(), inputs, strict=True)]

    def interleaved(arrays):
        return b"".join(part.tobytes() for pair in zip(*arrays, strict=True) for part in pair)

    (tmp_path / "inputs.bin").write_bytes(interleaved(inputs))
    if on_cortex_m4:
        emulate(tmp_path / "firmware")
        assert_unfused(tmp_path)
    else:
        call(tmp_path / "firmware", cwd=tmp_path)
    assert (tmp_path / "outputs.bin").read_bytes() == interleaved(expected)


@needs("cmake")
def test_the_cmake_example(exports, models, tmp_path):
    cmake(exports / "cmake" / "tvmgen_image", tmp_path, "-DCMAKE_C_FLAGS=-Wall -Wextra -Werror")
    assert_printed(call(tmp_path / "tvmgen_image_example"), models["image"].outputs_for_zeros())


@needs("cmake")
def test_the_zephyr_sample_under_a_stand_in_for_zephyr(exports, models, tmp_path):
    module = exports / "zephyr" / "tvmgen_real"
    manifest = yaml.safe_load((module / "zephyr" / "module.yml").read_text())
    assert manifest["name"] == module.name
    assert (module / manifest["build"]["cmake"] / "CMakeLists.txt").is_file()
    assert (module / manifest["build"]["kconfig"]).is_file()
    sample, _ = manifest["samples"]
    cmake(module / sample, tmp_path, CORTEX_M4, f"-DZephyr_DIR={CONSUMERS / 'zephyr'}")
    assert_passed(emulate(tmp_path / "app"), models["real"].outputs_for_zeros())
    assert_unfused(tmp_path)


@needs("arduino-builder")
@pytest.mark.parametrize("name", ["image", "real"])
def test_the_arduino_example_on_a_stand_in_platform(exports, models, tmp_path, name):
    sketch = exports / "arduino" / f"tvmgen_{name}" / "examples" / "Inference" / "Inference.ino"
    printed = call(
        *("arduino-builder", "-compile", "-fqbn", "standin:cortex_m4:qemu", "-warnings", "all"),
        *("-hardware", "/usr/share/arduino-builder", "-hardware", CONSUMERS / "arduino"),
        *("-tools", tmp_path, "-libraries", exports / "arduino", "-build-path", tmp_path),
        *("-prefs", f"start={CONSUMERS / 'start.c'}", sketch),
    )
    assert "warning" not in printed.lower()
    assert_passed(emulate(tmp_path / "firmware"), models[name].outputs_for_zeros())
    if name == "real":
        assert_unfused(tmp_path)


@needs("cmake")
def test_the_esp_idf_example_under_a_stand_in(exports, models, tmp_path, monkeypatch):
    monkeypatch.setenv("IDF_PATH", str(CONSUMERS / "esp_idf"))
    cmake(exports / "esp_idf/tvmgen_real/examples/inference", tmp_path, CORTEX_M4)
    assert_passed(emulate(tmp_path / "tvmgen_real_example"), models["real"].outputs_for_zeros())
    assert_unfused(tmp_path)


@needs("cmake")
def test_the_pico_sdk_example_under_a_stand_in(exports, models, tmp_path, monkeypatch):
    monkeypatch.setenv("PICO_SDK_PATH", str(CONSUMERS / "pico_sdk"))
    call("cmake", "-S", exports / "pico_sdk/tvmgen_real", "-B", tmp_path, "-Werror=dev", CORTEX_M4)
    call("cmake", "--build", tmp_path, "--target", "tvmgen_real_example")
    firmware = tmp_path / "example/tvmgen_real_example"
    assert_passed(emulate(firmware), models["real"].outputs_for_zeros())
    assert_unfused(tmp_path)
    assert ".flashdata.tvm" in call("arm-none-eabi-objdump", "-h", firmware)


def test_the_platformio_example_built_as_its_manifests_say(exports, models, tmp_path):
    """PlatformIO puts a library's flags after the platform's."""
    project = exports / "platformio/tvmgen_real/examples/Inference"
    settings = ConfigParser()
    settings.read(project / "platformio.ini")
    library = project / settings["env"]["lib_deps"].removeprefix("symlink://")
    manifest = json.loads((library / "library.json").read_text())
    assert (library / "include" / manifest["headers"]).is_file()
    core = CONSUMERS / "arduino/standin/cortex_m4/cores/core"
    gcc = ["arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mfpu=fpv4-sp-d16", "-mfloat-abi=hard"]
    gcc += ["-Ofast", "-Wall", "-Wextra", "-Werror", f"-I{core}", f"-I{library / 'include'}"]
    for source in library.glob("src/*.c"):
        call(*gcc, *manifest["build"]["flags"], "-c", source, "-o", tmp_path / f"{source.name}.o")
    call(
        *(*gcc, "-fno-exceptions", project / "src/main.cpp", core / "main.cpp"),
        *("--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", CONSUMERS / "start.c"),
        *(*tmp_path.glob("*.o"), "-o", tmp_path / "firmware"),
    )
    assert_passed(emulate(tmp_path / "firmware"), models["real"].outputs_for_zeros())
    assert_unfused(tmp_path)


@pytest.mark.parametrize(
    ("fields", "option"),
    [
        ({}, None),
        ({"section": ".ext_ram.bss", "lends": True}, None),
        ({"section": ".ext_ram.bss"}, "CONFIG_SPIRAM_ALLOW_BSS_SEG_EXTERNAL_MEMORY"),
        ({"section": ".ext_ram_noinit.a"}, "CONFIG_SPIRAM_ALLOW_NOINIT_SEG_EXTERNAL_MEMORY"),
    ],
)
def test_a_workspace_in_psram_gets_its_esp_idf_options(tmp_path, fields, option):
    component = export_handmade(tmp_path, **fields) / "esp_idf/tvmgen_default"
    defaults = (component / "examples/inference/sdkconfig.defaults").read_text()
    wanted = ["CONFIG_SPIRAM", option] if option else []
    assert re.findall(r"^(CONFIG_SPIRAM\w*)=y", defaults, re.MULTILINE) == wanted
    checked = re.findall(r"if\(NOT (CONFIG_\w+)\)", (component / "CMakeLists.txt").read_text())
    assert checked == wanted[1:]
    assert not (component / "partitions.csv").exists()


def test_a_large_application_gets_an_esp_idf_partition(tmp_path):
    large = SelfTest(
        (StoredInput(bytes(700_000), 4),), (ExpectedOutput(np.ones((1, 4), "i1")),), 0, ""
    )
    example = (
        export_handmade(tmp_path, self_test=large) / "esp_idf/tvmgen_default/examples/inference"
    )
    defaults = (example / "sdkconfig.defaults").read_text()
    (table,) = re.findall(r'CONFIG_PARTITION_TABLE_CUSTOM_FILENAME="(.*)"', defaults)
    assert (example / table).read_text().endswith("factory, app, factory, , 2M\n")
    assert "CONFIG_ESPTOOLPY_FLASHSIZE_4MB=y" in defaults


@pytest.mark.parametrize(
    ("fields", "printed"),
    [
        ({**ACCUMULATE}, "10 10 10 10"),
        ({**ACCUMULATE, "lends": True, "workspace": 0}, "10 10 10 10"),
        ({"input_offsets": (8,)}, "1 1 1 1"),
        ({"input_offsets": (8,), "lends": True}, "1 1 1 1"),
        ({"inputs": [], "body": "out0[0] = 1;", "outputs": [tensor("int", (), "bool")]}, "1"),
        (
            {
                "inputs": [tensor("a", (2,), "uint8"), tensor("*/", (3,), "int64")],
                "outputs": [tensor("", (2,), "int16"), tensor("", (1,), "float32")],
                "body": "out0[3] = 1;",
            },
            "0 256",
        ),
    ],
)
def test_the_example_suits_any_interface(tmp_path, fields, printed):
    library = export_handmade(tmp_path, **fields) / "cmake" / "tvmgen_default"
    strict = ["-std=c99", "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Iinclude"]
    call("gcc", *strict, *library.rglob("*.c"), cwd=library)
    assert call(library / "a.out").split() == printed.split()


def test_equal_archives_give_equal_exports(tmp_path):
    def files(folder):
        return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}

    first, second = (files(export_handmade(tmp_path / name)) for name in ("here", "else where"))
    assert first == second
    assert {path.parts[0] for path in first} == set(KINDS)


def test_zephyrs_minimal_math_header_declares_libm_rightly(tmp_path):
    """GCC knows each function's type, and objects to any other."""
    library = export_handmade(tmp_path) / "zephyr/tvmgen_default"
    (tmp_path / "kernel.c").write_text(
        "#include <math.h>\nlong f(float x) { return lroundf(sinhf(x)) + signbit(x); }\n"
    )
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-nostdinc", "-fsyntax-only"]
    call("arm-none-eabi-gcc", *flags, f"-I{library / 'minimal_libc'}", tmp_path / "kernel.c")
