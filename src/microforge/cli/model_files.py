"""Makes benchmarks of the model files on a command line."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from microforge.formats.conversion import SUFFIXES
from microforge.formats.original import ARCHIVE_SUFFIXES

# A checkpoint is taken too, to be told what it is.
_SUFFIXES = (".tflite", *SUFFIXES, ".pt", ".pth")
# With four bytes to a letter, a name this long still fits in a file's name.
_LONGEST_NAME = 50


def is_model(word: str) -> bool:
    """By its suffix, so that a missing file is reported as such, or else by its content."""
    path = Path(word)
    if word.startswith("-"):
        return False
    if word.lower().endswith(_SUFFIXES):
        return True
    try:
        if path.is_file():
            # Not by its suffix alone: `--archive` takes the name of a file to write.
            if word.lower().endswith(ARCHIVE_SUFFIXES):
                return True
            with path.open("rb") as file:
                return file.read(8)[4:] == b"TFL3"
        return (path / "saved_model.pb").is_file()
    except OSError:
        # The value of one of Snakemake's options, too long for a path.
        return False


def name_models(
    files: Sequence[Path], taken: Iterable[str], table: str | None = None
) -> dict[str, dict[str, Path]]:
    """The models by name, in `table` or else in benchmarks named after them, none of `taken`."""
    avoided = {name.casefold() for name in taken}
    members: dict[str, dict[str, Path]] = {}
    for file in files:
        models = members.setdefault(table or _benchmark_name(file, avoided), {})
        models.setdefault(os.path.realpath(file), file)
    return {name: _distinct_names(list(models.values())) for name, models in members.items()}


def _benchmark_name(file: Path, avoided: set[str]) -> str:
    name = re.sub(r"[^\w .+-]", "_", file.stem).lstrip(" _.+-")[:_LONGEST_NAME] or "model"
    while name.casefold() in avoided:
        name += "_model"
    return name


def _distinct_names(files: Sequence[Path]) -> dict[str, Path]:
    stems = Counter(file.stem for file in files)
    named: dict[str, Path] = {}
    for file in files:
        name = (file.stem if stems[file.stem] == 1 else str(file))[-_LONGEST_NAME:]
        named[f"{name} ({len(named) + 1})" if name in named else name] = file
    return named
