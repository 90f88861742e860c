"""Each export is the archive's C, and the files of its folder in `templates`."""

from functools import cache
from pathlib import Path, PurePosixPath

from microforge.firmware.archive import read_archive
from microforge.firmware.archive.interface import interface_context, template_environment
from microforge.firmware.exports.measure import measure_files
from microforge.firmware.exports.self_test import SelfTest, c_bytes

EXPORTS_FOLDER = "exports"
KINDS = ("cmake", "zephyr", "arduino", "esp_idf", "platformio", "pico_sdk")
_ARDUINO_PRELUDE = Path(__file__).with_name("arduino_prelude.h")


def write_exports(archive: Path, destination: Path, self_test: SelfTest | None = None) -> None:
    """Writes `<kind>/tvmgen_<c_name>/` for each of `KINDS`."""
    model = read_archive(archive)
    environment = template_environment("microforge.firmware.exports")
    # Every example stores the same tensors.
    environment.filters["c_bytes"] = cache(c_bytes)
    context = interface_context(model.metadata) | {
        "sources": sorted(name for name in model.code if name.endswith(".c")),
        "self_test": self_test,
    }
    for kind in KINDS:
        files = _for_arduino(model.code) if kind == "arduino" else dict(model.code)
        for template in environment.list_templates(["j2"]):
            folder, _, name = template.removesuffix(".j2").partition("/")
            # A template that comes out empty is not needed for this model.
            if folder == kind and (text := environment.get_template(template).render(context)):
                files[name] = text.encode()
        files |= measure_files(kind, model, environment, context)
        for name, content in files.items():
            path = destination / kind / str(context["prefix"]) / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)


def _for_arduino(code: dict[str, bytes]) -> dict[str, bytes]:
    """A library has its header beside its sources, and no way to set the compiler's flags."""
    prelude = _ARDUINO_PRELUDE.read_bytes()
    return {
        f"src/{PurePosixPath(name).name}": prelude + content if name.endswith(".c") else content
        for name, content in code.items()
    }
