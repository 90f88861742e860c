"""The `measure` application of an export: the project's harness, on an SDK's port and timer."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import jinja2

from microforge.firmware.archive import Archive
from microforge.firmware.project.generate import portable_harness

_HERE = Path(__file__).parent
# Each kind's build files are in this folder of the exports' templates.
_TEMPLATES = "measure"


@dataclass(frozen=True)
class _Layout:
    """Where an SDK expects an application, its sources inside that, and its entry point."""

    folder: str
    sources: str
    glue: str
    entry: str
    # Of the library.
    headers: str = "include"


_LAYOUTS = {
    "zephyr": _Layout("measure", "src", "zephyr.c", "main.c"),
    "arduino": _Layout("examples/Measure", "", "arduino.cpp", "Measure.ino", "src"),
    "platformio": _Layout("examples/Measure", "src", "arduino.cpp", "main.cpp"),
    "esp_idf": _Layout("examples/measure", "main", "esp_idf.c", "main.c"),
    "pico_sdk": _Layout("measure", "", "pico_sdk.c", "main.c"),
}


def measure_files(
    kind: str, model: Archive, environment: jinja2.Environment, context: Mapping[str, object]
) -> dict[str, bytes]:
    """By their paths in the export of this kind. Plain CMake has no serial port, and so none."""
    if not (layout := _LAYOUTS.get(kind)):
        return {}
    code = portable_harness(model)
    code |= {name: (_HERE / name).read_bytes() for name in ("sdk.h", "sdk_port.c")}
    code[layout.entry] = (_HERE / "glue" / layout.glue).read_bytes()
    sources = sorted(name for name in code if name.endswith(".c"))
    context = {**context, "measure_sources": sources, "identity": f"{model.identity:#010x}u"}

    def render(template: str) -> bytes:
        return environment.get_template(template).render(context).encode()

    code["model.h"] = render(f"{_TEMPLATES}/model.h.jinja") + code["model.h"]
    files = {Path(layout.folder, layout.sources, name): text for name, text in code.items()}
    files[Path(layout.headers, f"{context['prefix']}_archive.h")] = render(
        f"{_TEMPLATES}/archive.h.jinja"
    )
    for template in map(Path, environment.list_templates(["j2"])):
        if template.is_relative_to(own := Path(_TEMPLATES, kind)):
            name = template.relative_to(own).with_suffix("")
            files[layout.folder / name] = render(template.as_posix())
    return {path.as_posix(): content for path, content in files.items()}
