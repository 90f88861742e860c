"""Each export is built as a user would build it, run, and compared with TFLite Micro."""

import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import yaml
from support.exactness import build_for, import_bytes, random_inputs, reference_outputs
from support.handmade import ACCUMULATE, handmade_build, tensor
from support.models import ModelWriter, options
from support.networks import Network

from microforge.firmware.archive import export_archive
from microforge.firmware.exports import write_exports
from microforge.firmware.exports.writer import KINDS
from microforge.formats.archive import ExportOptions

CONSUMERS = Path(__file__).with_name("consumers")
CORTEX_M4 = f"-DCMAKE_TOOLCHAIN_FILE={CONSUMERS / 'cortex_m4.cmake'}"
QEMU = (
    "qemu-system-arm -machine mps2-an386 -nic none -display none -monitor none -serial null "
    "-semihosting -kernel"
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@dataclass(frozen=True)
class Exported:
    content: bytes
    tensors: tuple

    def outputs(self, inputs):
        return reference_outputs(self.content, [inputs], 1)[0]

    def outputs_for_zeros(self):
        (x,) = self.tensors
        return self.outputs(np.zeros((1, *x.shape), x.dtype)).ravel()


def image_model():
    network = Network(1)
    x = network.input((1, 8, 8, 4), "int8", 0.03, 5, name="x")
    y = network.dense(network.depthwise(network.conv(x, 8, (3, 3), 1), 1, (3, 3)), units=10)
    network.graph.tensors[y.index].name = "y"
    return network.finish(y)


def real_model():
    writer, random = ModelWriter(), np.random.default_rng(0)
    x = writer.input((1, 24), "float32", name="x")
    for name, units in (("hidden", 9), ("y", 5)):
        shapes = (units, x.shape[1]), (units,)
        weights, bias = (writer.constant(random.normal(size=s).astype("float32")) for s in shapes)
        result = writer.tensor((1, units), "float32", name=name)
        x = writer.operator(
            "FULLY_CONNECTED", [x, weights, bias], result, options("FullyConnected")
        )
    return writer.finish(x)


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
        write_exports(built / "model.tar", exports)
        made[name] = Exported(content, summary.inputs)
    return made


def call(*command, **arguments):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def cmake(source, build, *arguments):
    call("cmake", "-S", source, "-B", build, "-Werror=dev", *arguments)
    call("cmake", "--build", build)


def emulate(firmware):
    return call(*QEMU.split(), firmware, cwd=firmware.parent)


def assert_printed(text, expected):
    assert len(set(expected.tolist())) > 2
    np.testing.assert_allclose(np.array(text.split(), float), expected, rtol=0, atol=1e-6)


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
    (sample,) = manifest["samples"]
    cmake(module / sample, tmp_path, CORTEX_M4, f"-DZephyr_DIR={CONSUMERS / 'zephyr'}")
    assert_printed(emulate(tmp_path / "app"), models["real"].outputs_for_zeros())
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
    assert_printed(emulate(tmp_path / "firmware"), models[name].outputs_for_zeros())
    if name == "real":
        assert_unfused(tmp_path)


def export_handmade(folder, lends=False, **fields):
    archive = folder / "model.tar"
    options = ExportOptions(caller_owns_memory=lends)
    export_archive(handmade_build(folder, **fields), archive, options)
    write_exports(archive, folder / "exports")
    return folder / "exports"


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
