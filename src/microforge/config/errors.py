"""A mistake in the configuration becomes one message, which names the nearest valid choice."""

import difflib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError

from microforge.config.schema import BenchmarkSettings, ModelSettings, Settings
from microforge.formats.budgets import Budgets, Expectations
from microforge.formats.cmsis_nn import CmsisNn
from microforge.formats.dataset import DatasetSpec, SampleFile
from microforge.formats.decision import Decision
from microforge.formats.detection import DetectionSpec
from microforge.formats.front_end_kinds import KINDS
from microforge.formats.original import TensorSettings
from microforge.formats.source import Source
from microforge.formats.template import Template
from microforge.formats.variant import Variant

# The model of the mapping under each key. Those of `_COLLECTIONS` have a name or index between.
_MAPPINGS: dict[Any, type[BaseModel]] = {
    "dataset": DatasetSpec,
    "calibration": DatasetSpec,
    "masks": Source,
    "boxes": Source,
    "sample_list": Source,
    "budgets": Budgets,
    "expect": Expectations,
    "cmsis_nn": CmsisNn,
    "template": Template,
    "decision": Decision,
    "detection": DetectionSpec,
    **KINDS,
}
_COLLECTIONS: dict[str | int, type[BaseModel]] = {
    "benchmarks": BenchmarkSettings,
    "models": ModelSettings,
    "files": SampleFile,
    "inputs": TensorSettings,
    "outputs": TensorSettings,
}


class ConfigError(Exception):
    def __init__(self, where: str, cause: str) -> None:
        place = f" at {where}" if where else ""
        end = "" if cause.endswith((".", "?")) else "."
        super().__init__(f"Error in the configuration{place}: {cause}{end}")


def unknown(kind: str, given: object, choices: Iterable[str]) -> str:
    names = sorted(choices)
    nearest = difflib.get_close_matches(str(given).lower(), names, n=1, cutoff=0)[0]
    return f"unknown {kind} {given!r}; did you mean {nearest!r}? The choices are {', '.join(names)}"


def missing_file(path: Path) -> str:
    cause = f"{path} does not exist"
    with_slashes = Path(str(path).replace("\\", "/"))
    if with_slashes.exists():
        return f"{cause}; did you mean {with_slashes}?"
    first_missing = next(part for part in (*reversed(path.parents), path) if not part.exists())
    folder = first_missing.parent
    siblings = [entry.name for entry in folder.iterdir()] if folder.is_dir() else []
    for name in difflib.get_close_matches(first_missing.name, siblings, n=1, cutoff=0.4):
        nearest = folder / name / path.relative_to(first_missing)
        if nearest.exists():
            return f"{cause}; did you mean {nearest}?"
    return cause if path.is_absolute() else f"{cause}; paths are relative to {Path.cwd()}"


def explain(error: ValidationError, inside: str = "") -> ConfigError:
    """The first mistake. A misspelt key comes first, as it also makes the right key go missing."""
    mistake = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
    place, given = mistake["loc"], mistake["input"]
    if mistake["type"] == "extra_forbidden":
        *place_list, key = place
        place = tuple(place_list)
        cause = unknown("key", key, _model_at(place).model_fields)
    elif mistake["type"] == "literal_error" and place[-2:-1] == ("variants",):
        place = place[:-1]
        cause = unknown("variant", given, get_args(Variant))
    elif mistake["type"] == "missing":
        cause = "this key is required"
    elif mistake["type"] == "value_error":
        cause = mistake["msg"].removeprefix("Value error, ")
    elif given is None:
        cause = "it has no value; give one, indented below it if it is a mapping, or remove the key"
    elif mistake["type"] == "too_short":
        cause = "give at least one"
    elif mistake["type"] in ("model_type", "dict_type", "model_attributes_type"):
        cause = f"expected lines of `key: value`, not {given!r}"
        if place and place[-1] in _MAPPINGS and place[-1] != "front_end":
            cause += f"; its keys are {', '.join(_MAPPINGS[str(place[-1])].model_fields)}"
    elif mistake["type"] == "tuple_type":
        cause = f"expected a list, not {given!r}"
    else:
        cause = f"{mistake['msg'].replace('Input should', 'it should')}, not {given!r}"
    kinds = {index + 1 for index, part in enumerate(place) if part == "front_end"}
    keys = (part for index, part in enumerate(place) if not (index in kinds and part in KINDS))
    parts = (str(part) for part in (inside, *keys) if part not in ("", "[key]"))
    return ConfigError(".".join(parts), cause)


def _model_at(place: Sequence[str | int]) -> type[BaseModel]:
    model: type[BaseModel] = Settings
    parts = iter(place)
    for key in parts:
        if key in _COLLECTIONS:
            next(parts)
        # Its kind follows.
        if key != "front_end":
            model = (_MAPPINGS | _COLLECTIONS)[key]
    return model
