"""Sets up an empty folder to make a manifest's table again."""

import json
import re
import shutil
from collections.abc import Collection
from pathlib import Path
from typing import Any

from microforge.formats.manifest import Manifest
from microforge.formats.source import CACHE
from microforge.workflow.description import located

CONFIGURATION_FILE = ".manifest_configuration.json"
# What a run writes, and a profile that could change how it runs.
_NOT_INPUTS = ("results", "work", ".snakemake", "profiles", CONFIGURATION_FILE)


def prepare_rebuild(manifest: Manifest, original: Path, scratch: Path) -> Path:
    """Returns a working directory in which every relative path means what it does in `original`."""
    configuration = json.dumps(_without_flashing(located(manifest.configuration)))
    climbs = max((len(dots) // 3 for dots in re.findall(r"(?:\.\./)+", configuration)), default=0)
    folder = scratch
    for ancestor in reversed(original.parents[:climbs]):
        name = original.relative_to(ancestor).parts[0]
        _link_entries(ancestor, folder, but=[name])
        folder /= name
        folder.mkdir()
    _link_entries(original, folder, but=_NOT_INPUTS)
    # A download is checked against its pin wherever it comes from.
    if (original / CACHE).is_dir():
        (folder / "work").mkdir()
        (folder / CACHE).symlink_to(original / CACHE)
    # An earlier result, such as a tuning record, can be an input. The rebuild may replace it.
    for name in {name for case in manifest.cases for step in case.steps for name in step.inputs}:
        if Path(name).parts[0] in _NOT_INPUTS and (original / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original / name, folder / name)
    (folder / CONFIGURATION_FILE).write_text(configuration, encoding="utf-8")
    return folder


def _without_flashing(configuration: dict[str, Any]) -> dict[str, Any]:
    """Checking a table must not overwrite whichever board is on its port today."""
    for benchmark in configuration.get("benchmarks", {}).values():
        for model in benchmark.get("models", {}).values():
            model.pop("flash_command", None)
    return configuration


def _link_entries(source: Path, destination: Path, but: Collection[str]) -> None:
    for entry in source.iterdir():
        if entry.name not in but:
            (destination / entry.name).symlink_to(entry)
