"""Lays out a project: the archive's C, the harness, the board's port and a Makefile."""

import fnmatch
import re
import shlex
import shutil
from collections.abc import Iterable
from pathlib import Path

import jinja2
import numpy as np

from microforge.firmware.archive import Archive, read_archive
from microforge.firmware.archive.interface import interface_context, template_environment
from microforge.firmware.project import mlperftiny, zig
from microforge.firmware.project.cmsis_nn import library_files_for
from microforge.formats.archive import ARCHIVE_FILE
from microforge.formats.board import Board
from microforge.formats.cmsis_nn import CmsisNn
from microforge.formats.program import ZIG
from microforge.formats.project import ProjectType
from microforge.formats.status import CaseError, Status

BOARD_FILE = "board.json"
_HARNESS = Path(__file__).parent / "harness"
_LIBC = Path(__file__).parent / "libc"
_TEMPLATES = Path(__file__).parent / "templates"
_SERVER = _TEMPLATES / "microtvm_api_server.py"
_WITHOUT_THUMB2 = re.compile(r"-mcpu=cortex-m(0|0plus|1|23)\b|-march=armv(6s?-m|8-m\.base)")


def generate_project(
    archive: Path,
    board: Board,
    destination: Path,
    project_type: ProjectType = "host_driven",
    cmsis_nn: CmsisNn | None = None,
) -> None:
    board.require_firmware()
    model = read_archive(archive)
    files = {f"model/{name}": content for name, content in model.code.items()}
    files |= {f"harness/{path.name}": path.read_bytes() for path in _harness_files(board)}
    files |= {f"harness/board/{name}": text.encode() for name, text in board.own_drivers.items()}
    files[_SERVER.name] = _SERVER.read_bytes()
    if board.linker:
        files |= {f"libc/{path.name}": path.read_bytes() for path in _LIBC.glob("*.[ch]")}
    if project_type == "mlperftiny":
        if board.linker:
            raise CaseError(
                Status.UNSUPPORTED,
                f"MLPerf Tiny's harness needs a C library, and {board.name} has none; "
                "use `project_type: host_driven`, or another board.",
            )
        files |= mlperftiny.harness_files(model.metadata)
    files |= library_files_for(model, cmsis_nn, board.name)

    environment = _environment()
    context = interface_context(model.metadata) | {
        "board": board,
        "project_type": project_type,
        "identity": model.identity,
        "model_sources": fnmatch.filter(sorted(files), "model/*.c"),
        "harness_sources": fnmatch.filter(sorted(files), "harness/*.c"),
        "libraries": fnmatch.filter(sorted(files), "cmsis_nn/*.a"),
        "defines": [f"-D{name}={value}" for name, value in board.port_defines.items()],
    }
    generated = ["README.md", "harness/model.h"]
    if board.toolchain == ZIG:
        context |= zig.script_context(board, is_thumb_1=_start_up(board) == "cortex_m0")
        files["Makefile"] = (_TEMPLATES / "zig.mk").read_bytes()
        files["libc/libc.c"] = (_LIBC / "zig" / "libc.c").read_bytes()
        generated.append(zig.SCRIPT)
    else:
        generated.append("Makefile")
    if board.memory:
        generated.append("link.ld")
    for name in generated:
        files[name] = environment.get_template(f"{Path(name).name}.j2").render(context).encode()

    for name, content in files.items():
        (destination / name).parent.mkdir(parents=True, exist_ok=True)
        (destination / name).write_bytes(content)
    shutil.copyfile(archive, destination / ARCHIVE_FILE)
    board.write(destination / BOARD_FILE)


def portable_harness(model: Archive) -> dict[str, bytes]:
    """All of the harness but a port, by file name."""
    context = interface_context(model.metadata) | {"identity": model.identity}
    files = {path.name: path.read_bytes() for path in _HARNESS.glob("*.[ch]")}
    return files | {"model.h": _environment().get_template("model.h.j2").render(context).encode()}


def _environment() -> jinja2.Environment:
    environment = template_environment("microforge.firmware.project")
    environment.filters["make_words"] = _make_words
    environment.filters["shell_words"] = shlex.join
    environment.filters["element_bytes"] = lambda dtype: np.dtype(dtype).itemsize
    return environment


def _harness_files(board: Board) -> list[Path]:
    drivers = {path.stem: path for path in sorted((_HARNESS / "drivers").glob("*.c"))}
    wanted = [name for name in board.drivers if name not in board.own_drivers]
    if unknown := [name for name in wanted if name not in drivers]:
        raise CaseError(
            Status.FAILED,
            f"Board {board.name} names the driver {unknown[0]!r}; "
            f"choose among {', '.join(drivers)}, or name a .c file of your own.",
        )
    return [
        *_HARNESS.glob("*.[ch]"),
        *(_HARNESS / "arch").glob(f"{_start_up(board)}.[ch]"),
        *(drivers[name] for name in wanted),
    ]


def _start_up(board: Board) -> str:
    """By the flags, since they decide what the assembler accepts."""
    if board.architecture == "cortex_m" and any(map(_WITHOUT_THUMB2.match, board.cflags)):
        return "cortex_m0"
    return board.architecture


def _make_words(words: Iterable[str]) -> str:
    """The value of a make variable that reaches a command as exactly these words."""
    text = shlex.join(words)
    if "\n" in text or "\\#" in text:
        raise CaseError(
            Status.FAILED, f"A Makefile cannot hold {text!r}; correct toolchain or cflags."
        )
    return text.replace("$", "$$").replace("#", "\\#")
