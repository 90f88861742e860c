"""From the configuration to the models and cases of each benchmark."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from microforge.config.boards import find_boards
from microforge.config.case import BenchmarkModel, Case
from microforge.config.errors import ConfigError, explain
from microforge.config.layers import (
    builtin_benchmarks,
    default_layers,
    merge_layers,
    refuse_repeated_keys,
)
from microforge.config.resolve import (
    check_exists,
    check_surroundings,
    resolve_archive,
    resolve_boards,
    resolve_calibration,
    resolve_dataset,
    resolve_options,
)
from microforge.config.schema import BenchmarkSettings, Settings
from microforge.config.sweep import expand
from microforge.formats.board import Board
from microforge.formats.dataset import load_builtin_datasets
from microforge.formats.fit import ChipMemory

MIRROR_VARIABLE = "MICROFORGE_MIRROR"
DEFAULT_BENCHMARK = "kws"
# The table that joins the others.
ALL = "all"


@dataclass(frozen=True)
class Plan:
    """Every case that the configuration describes, by benchmark."""

    benchmarks: Mapping[str, Sequence[Case]]
    # What a run with no target makes.
    default_benchmarks: tuple[str, ...]
    # What `results/all.csv` always has.
    joined_benchmarks: tuple[str, ...]
    mirrors: tuple[Path, ...]
    offline: bool

    def cases(self) -> Iterator[Case]:
        for cases in self.benchmarks.values():
            yield from cases


def load_plan(
    workflow: Path, user: Mapping[str, Any], files: Iterable[Path] = (), is_module: bool = False
) -> Plan:
    """`workflow` is the Snakefile's folder, and `user` came from `files`. Raises ConfigError."""
    for file in files:
        refuse_repeated_keys(file)
    # Inside another workflow, the working directory's config.yaml is that one's.
    folders = [workflow.resolve()] if is_module else [workflow.resolve(), Path.cwd()]
    layers, built_in = [*default_layers(folders), user], builtin_benchmarks(workflow)
    if alone := [place for place, layer in enumerate(layers) if layer.get("inherit") is False]:
        layers, built_in = layers[alone[-1] :], {}
    try:
        settings = Settings.model_validate(merge_layers(built_in, layers))
    except ValidationError as error:
        raise explain(error) from error
    try:
        boards = find_boards(workflow, Path.cwd())
    except ValueError as error:
        raise ConfigError("", str(error)) from error
    chips = tuple(
        ChipMemory(board.memory.ram.size, board.memory.flash.size, name, board.free_ram_bytes or 0)
        for name, board in sorted(boards.items())
        if board.chip and board.memory
    )
    datasets = load_builtin_datasets(workflow)
    benchmarks: dict[str, list[Case]] = {}
    for title, benchmark in settings.benchmarks.items():
        if benchmark.grid:
            benchmarks[title] = _sweep_cases(title, benchmark, settings, boards)
            continue
        if benchmark.operator or not benchmark.models:
            raise ConfigError(f"benchmarks.{title}", "give `models`, or `operator` and `grid`")
        cases = benchmarks[title] = []
        for name, entry in benchmark.models.items():
            where = f"benchmarks.{title}.models.{name}"
            scored = {f"benchmarks.{title}.": benchmark, f"{where}.": entry}
            options = resolve_options({"": settings, **scored}, boards)
            dataset, metric = resolve_dataset(scored, datasets)
            check_exists(where, entry.path)
            archive = resolve_archive(where, entry)
            check_surroundings(where, options, archive is not None)
            calibration = resolve_calibration(scored, datasets)
            model = BenchmarkModel(
                title,
                name,
                entry.source(),
                dataset,
                metric,
                options,
                archive,
                calibration=calibration,
            )
            for board in resolve_boards(where, options, boards, settings.stand_in_for):
                if not (variants := model.variants_on(board.name)):
                    raise ConfigError(where, "it is not an archive: choose another variant")
                cases += [Case(model, board, each, chips=chips) for each in variants]
    mirrors = (settings.mirror, os.environ.get(MIRROR_VARIABLE))
    named = {str(title) for layer in layers for title in layer.get("benchmarks") or ()}
    named &= benchmarks.keys()
    of_mlperf = {title for title, each in settings.benchmarks.items() if "mlperf" in each.models}
    return Plan(
        benchmarks=benchmarks,
        default_benchmarks=tuple(sorted(named)) or (DEFAULT_BENCHMARK,),
        joined_benchmarks=tuple(sorted(named or of_mlperf)),
        mirrors=tuple(Path(mirror).expanduser() for mirror in mirrors if mirror),
        offline=settings.offline,
    )


def _sweep_cases(
    title: str, benchmark: BenchmarkSettings, settings: Settings, boards: Mapping[str, Board]
) -> list[Case]:
    where = f"benchmarks.{title}"
    options = resolve_options({"": settings, f"{where}.": benchmark}, boards)
    # At the top, these are meant for models.
    options = options.model_copy(update={"template": None, "custom_ops": {}})
    chosen = resolve_boards(where, options, boards, settings.stand_in_for)
    points = expand(where, benchmark)
    models = [
        BenchmarkModel.of_point(title, name, point, options) for name, point in points.items()
    ]
    if not all(models[0].variants_on(board.name) for board in chosen):
        raise ConfigError(where, "a sweep is not an archive: choose another variant")
    return [Case(m, b, each) for m in models for b in chosen for each in m.variants_on(b.name)]
