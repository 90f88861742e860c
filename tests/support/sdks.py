"""Builds an export's `measure` application for the host, with a stand-in for its SDK."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from support.exports import CONSUMERS, call
from support.workflow import wait_until

_BOARD = CONSUMERS / "board.c"
_WRAP = "-Wl,--wrap=main"
_CORE = CONSUMERS / "arduino/standin/cortex_m4/cores/core"


def build_measure(exports, sdk, folder):
    """`esp_idf_usb` is `esp_idf` with the host on the chip's other port."""
    library = exports / sdk.removesuffix("_usb") / "tvmgen_default"
    folder.mkdir(parents=True, exist_ok=True)
    if sdk in ("arduino", "platformio"):
        return _build_sketch(library, folder)
    source, program, setting = {
        "zephyr": ("measure", "app", f"-DZephyr_DIR={CONSUMERS / 'zephyr'}"),
        "pico_sdk": (".", "measure/tvmgen_default_measure", f"-DPICO_SDK_PATH={CONSUMERS / sdk}"),
        "esp_idf": ("examples/measure", "tvmgen_default_measure", "-DCMAKE_C_FLAGS="),
        "esp_idf_usb": (
            "examples/measure",
            "tvmgen_default_measure",
            "-DCMAKE_C_FLAGS=-DHOST_ON_USB",
        ),
    }[sdk]
    call(
        *("env", f"IDF_PATH={CONSUMERS / 'esp_idf'}", "cmake", "-S", library / source),
        *("-B", folder, setting, f"-DSTART={_BOARD}", f"-DCMAKE_EXE_LINKER_FLAGS={_WRAP}"),
        "-DCMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
    )
    call("cmake", "--build", folder, "--target", Path(program).name)
    return folder / program


def _build_sketch(library, folder):
    sketch = library / "examples/Measure"
    (entry,) = [*sketch.glob("*.ino"), *sketch.glob("src/*.cpp")]
    call(
        *("gcc", "-Os", "-Wall", "-Wextra", "-Werror", _WRAP, "-o", folder / "firmware"),
        *(f"-I{each}" for each in (_CORE, library / "src", library / "include")),
        *(*library.glob("src/*.c"), *sketch.rglob("*.c"), _BOARD),
        *("-x", "c++", entry, _CORE / "main.cpp", "-lm"),
    )
    return folder / "firmware"


@contextmanager
def plugged_in(firmware, port, **mishaps):
    """See `cable.py`."""
    words = [f"{name}={when}" for name, when in mishaps.items()]
    cable = subprocess.Popen(
        [sys.executable, "-S", Path(__file__).with_name("cable.py"), firmware, port, *words]
    )
    try:
        wait_until(port.is_symlink, 30)
        yield str(port)
    finally:
        cable.kill()
        cable.wait()
        port.unlink(missing_ok=True)
