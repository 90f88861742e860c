"""Which of the user's files, and which programs, a case's stages use."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import cache
from mmap import ACCESS_READ, mmap
from pathlib import Path

from microforge.config.case import BenchmarkModel, Case
from microforge.formats.board import Board
from microforge.formats.conversion import model_format
from microforge.formats.dataset import PREPROCESS_KEY, metric_file
from microforge.formats.program import host_compilers
from microforge.workflow.imports import imported_files

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)', re.MULTILINE)
_QUOTED = re.compile(r"""["']([^"'\n\0]+\.\w+)["']""")
# Protocol Buffers' bytes for the key "location", the length of its value, and what follows.
_LOCATION = re.compile(rb"\n\x08location\x12(?=([\x01-\x7f])(.{1,127}))", re.DOTALL)
_FLAG_WITH_PATH = re.compile(r"(?:-I|-iquote|-isystem|-idirafter|-include|-imacros|-[LT]|@)?(/.*)")


def emulators(board: Board) -> list[str]:
    # The timing of chips is built with the host's compiler.
    is_timed = board.runner.kind == "simulated" or getattr(board.runner, "cycle_model", None)
    compilers = host_compilers()[:1] if is_timed else ()
    return [*filter(None, [getattr(board.runner, "program", None)]), *compilers]


def model_files(model: BenchmarkModel) -> list[Path | None]:
    own = None if model.point else model.source.path
    reference = model.archive.reference if model.archive else None
    return [own, reference, *model.options.custom_ops.values()]


def original_files(model: BenchmarkModel) -> list[Path | None]:
    """With the external data of an ONNX file, found without parsing it."""
    path = model.source.path
    if path is None or model_format(model.source) != "onnx":
        return [path]
    return [path, *_external_data(path)]


def data_files(model: BenchmarkModel) -> list[Path | None]:
    sources = model.dataset_sources
    scripts = (each.path for key, each in sources.items() if key.endswith(PREPROCESS_KEY))
    used = (file for script in scripts if script for file in _used_by(script))
    return [*(source.path for source in sources.values()), *used]


def metric_files(model: BenchmarkModel) -> list[Path]:
    script = metric_file(model.metric)
    return _used_by(script) if script else []


def compiler_files(case: Case) -> list[Path]:
    """What the compiler reads from outside the project: by `cflags`, or by an `#include`."""
    words = [word for flag in case.board.cflags for word in re.split(r"[,=](?=/|-)", flag)]
    named = [Path(found[1]) for word in words if (found := _FLAG_WITH_PATH.fullmatch(word))]
    folders = [path for path in named if os.path.isdir(path)]  # noqa: PTH112
    names = [f"lib{word[2:]}.a" for word in words if word.startswith("-l")]
    files = [*named, *(folder / name for folder in folders for name in names)]
    files = [file for file in files if os.path.isfile(file)]  # noqa: PTH113
    own_c = [*case.model.options.custom_ops.values(), *(f for f in files if f.suffix == ".h")]
    for text in (*map(_text, own_c), *case.board.own_drivers.values()):
        files += _headers(text, folders, seen=set(files))
    # An archive's C is not unpacked yet, so it may include anything.
    if case.model.archive:
        files += [header for folder in folders for header in sorted(folder.glob("*.h"))]
    return files


@cache
def _external_data(model: Path) -> list[Path]:
    try:
        with model.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as content:
            names = {name[: size[0]] for size, name in _LOCATION.findall(content)}
    except (OSError, ValueError):
        # The job that reads it says what is wrong.
        return []
    files = (model.parent / os.fsdecode(name) for name in sorted(names) if b"\0" not in name)
    return [file for file in files if file.resolve().is_relative_to(model.parent.resolve())]


@cache
def _used_by(script: Path) -> list[Path]:
    """The local modules that it imports, and the files that those name in quotes."""
    roots = (script.parent, *map(Path, filter(None, os.getenv("PYTHONPATH", "").split(os.pathsep))))
    modules = sorted(imported_files(script, lambda top: () if top == "microforge" else roots))
    named = (
        folder / name
        for module in modules
        for name in _QUOTED.findall(_text(module))
        for folder in (Path(), module.parent)
    )
    return [*modules, *filter(os.path.isfile, named)]


def _headers(text: str, folders: Sequence[Path], seen: set[Path]) -> Iterator[Path]:
    """Whatever `#if` says, so there may be too many, and never too few."""
    for name in _INCLUDE.findall(text):
        places = [Path(name)] if Path(name).is_absolute() else [each / name for each in folders]
        for header in (Path(os.path.normpath(place)) for place in filter(os.path.isfile, places)):
            if header not in seen:
                seen.add(header)
                yield header
                yield from _headers(
                    _text(header), [*dict.fromkeys((header.parent, *folders))], seen
                )


@cache
def _text(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        # The job that reads it says what is wrong.
        return ""
