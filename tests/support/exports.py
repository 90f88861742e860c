"""Builds and runs exports as their users do."""

import shutil
import subprocess

import numpy as np
import pytest

from microforge.firmware.archive import export_archive
from microforge.firmware.exports import write_exports
from microforge.formats.archive import ExportOptions
from support.handmade import handmade_build
from support.models import ModelWriter, options
from support.networks import Network
from support.shared import ROOT

CONSUMERS = ROOT / "tests/firmware/exports/consumers"
CORTEX_M4 = f"-DCMAKE_TOOLCHAIN_FILE={CONSUMERS / 'cortex_m4.cmake'}"
QEMU = (
    "qemu-system-arm -machine mps2-an386 -nic none -display none -monitor none -serial null "
    "-semihosting -kernel"
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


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


def call(*command, **arguments):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **arguments)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def cmake(source, build, *arguments):
    call("cmake", "-S", source, "-B", build, "-Werror=dev", *arguments)
    call("cmake", "--build", build)


def emulate(firmware):
    return call(*QEMU.split(), firmware, cwd=firmware.parent)


def export_handmade(folder, lends=False, self_test=None, section=".bss.noinit.tvm", **fields):
    archive = folder / "model.tar"
    chosen = ExportOptions(caller_owns_memory=lends, workspace_section=section)
    export_archive(handmade_build(folder, **fields), archive, chosen)
    write_exports(archive, folder / "exports", self_test)
    return folder / "exports"
