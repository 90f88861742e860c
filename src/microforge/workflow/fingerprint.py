"""Short strings that change when something that a job depends on does."""

import hashlib
import importlib.metadata
import platform
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import microforge
from microforge.formats.program import find_program
from microforge.workflow import programs
from microforge.workflow.contents import files_under, is_visible, sha256_of
from microforge.workflow.imports import imported_files, imports

LIBRARY = Path(microforge.__file__).parent
_SOURCES = LIBRARY.parent

# The libraries whose version can change a result, each with the name that imports it.
_DISTRIBUTIONS = {
    "apache-tvm": "tvm",
    "tflite-micro": "tflite_micro",
    "ai-edge-litert": "ai_edge_litert",
    "tensorflow-cpu" if platform.machine() == "x86_64" else "tensorflow": "tensorflow",
    "keras": "tensorflow",
    "onnx": "onnx",
    "onnxruntime": "onnxruntime",
    "onnxscript": "onnxscript",
    "torch": "torch",
    "ethos-u-vela": "ethosu",
    "unicorn": "unicorn",
    "pillow": "PIL",
    "soundfile": "soundfile",
    "soxr": "soxr",
    "numpy": "numpy",
    "scipy": "scipy",
    "matplotlib": "matplotlib",
}
# A larger file is known by its size and time, so that planning stays quick.
_LARGEST_HASHED = 16 << 20


@cache
def code_fingerprint(script: Path) -> str:
    """Covers the script and each module of the library that it reaches."""
    return _digest(sorted(map(_module_fingerprint, _reached(script))))


@cache
def library_versions(script: Path) -> dict[str, str]:
    """Of the libraries that the script reaches, where their version can change a result."""
    imported = {name.partition(".")[0] for file in _reached(script) for _, name in imports(file)}
    return {name: _version(name) for name, module in _DISTRIBUTIONS.items() if module in imported}


@cache
def path_fingerprint(path: Path) -> str:
    """Covers a user's file, or all that is in a folder."""
    try:
        if path.is_dir():
            return _digest(f"{file} {_stamp(file)}" for file in files_under(path))
        return sha256_of(path) if path.stat().st_size <= _LARGEST_HASHED else _stamp(path)
    except OSError:
        # The job will say what is wrong with it.
        return "unreadable"


@cache
def program_fingerprint(program: str) -> str:
    """With the version, since a wrapper such as ccache stays the same when its compiler changes."""
    found = find_program(program)
    if found is None:
        return "missing"
    files = (Path(found), *programs.parts(program).values())
    return _digest([programs.version(program), *(f"{f.resolve()} {_stamp(f)}" for f in files)])


@cache
def _reached(script: Path) -> set[Path]:
    return imported_files(script, _library_root)


def _library_root(top: str) -> list[Path]:
    return [_SOURCES] if top == "microforge" else []


@cache
def _module_fingerprint(module: Path) -> str:
    """A package's `__init__.py` stands for its C files and templates too."""
    is_package = module.name == "__init__.py" and module.parent != LIBRARY
    entries = sorted(module.parent.iterdir()) if is_package else []
    data = (
        file
        for entry in entries
        if entry.suffix != ".py" and not (entry / "__init__.py").exists() and is_visible(entry)
        for file in files_under(entry)
    )
    return _digest(
        f"{file.relative_to(module.parent)} {sha256_of(file)}" for file in (module, *data)
    )


@cache
def _version(distribution: str) -> str:
    try:
        return importlib.metadata.version(distribution)
    except importlib.metadata.PackageNotFoundError:
        return "missing"


def _stamp(file: Path) -> str:
    status = file.stat()
    return f"{status.st_size} {status.st_mtime_ns}"


def _digest(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode(errors="surrogateescape")).hexdigest()[:16]
