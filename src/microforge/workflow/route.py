"""A case's route through the stages, and its jobs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from microforge.config.case import Case
from microforge.formats.board import Board
from microforge.formats.npu import VelaRunner
from microforge.workflow import stages
from microforge.workflow.stages import Stage

_ON_THE_BOARD = (*stages.TO_FIRMWARE, stages.RUN, stages.JOIN)


def route(case: Case) -> list[Stage]:
    """The only branch on a model's format, a variant or a kind of board. Inputs come first."""
    model, board = case.model, case.board
    if case.backend:
        own = stages.backend_stages(case)
        if "measured" in own:
            return [own["measured"], stages.ROW]
        return [own["build"], own["dataset"], *_ON_THE_BOARD, own["comparison"], stages.ROW]

    steps = [stages.DOWNLOAD_MODEL, stages.DOWNLOAD_DATA]
    if model.point:
        steps += [stages.WRITE_POINT]
    elif model.needs_conversion:
        steps += [stages.CONVERT]
    steps += [stages.IMPORT_ARCHIVE if model.archive else stages.IMPORT]

    if board.is_npu:
        steps += [stages.VELA if isinstance(board.runner, VelaRunner) else stages.ETHOS_N]
        return [*steps, stages.ROW]

    # A board that only exports needs them too, for its examples' self-test.
    steps += [stages.DATASET, stages.REFERENCE]
    if case.traits.compiler == "archive":
        steps += [stages.ADAPT]
    elif case.traits.compiler == "relay":
        steps += [stages.RELAY, stages.ADAPT]
    else:
        steps += [stages.TUNE, stages.BUILD] if case.needs_trials else [stages.BUILD]
    if case.serial_board:
        steps += _through_a_port(board)
    elif board.exports_only:
        steps += [stages.EXPORT]
    else:
        steps += [*_ON_THE_BOARD, stages.COMPARE]
        # A point's row has the counts of its only layer already.
        steps += [] if model.point else [stages.PROFILE]
    if model.options.template:
        steps += [stages.TEMPLATE]
    return [*steps, stages.ROW]


def _through_a_port(board: Board) -> list[Stage]:
    """The user's SDK makes what runs. Our own firmware gives the sizes, and the predictions."""
    ours = [stages.PROJECT, stages.FIRMWARE] if board.toolchain else []
    if board.is_chip_model:
        ours += [stages.PREDICT]
    if board.runner.kind in ("qemu", "simulated"):
        ours += [stages.PROFILE]
    return [stages.EXPORT, *ours, stages.RUN_ON_PORT, stages.JOIN, stages.COMPARE_UNTRACED]


@dataclass(frozen=True)
class Layout:
    """Where a case's folders lie. The rules spell the same paths, with wildcards."""

    downloads: Path
    model: Path
    case: Path
    artifacts: Path

    @classmethod
    def in_workflow(cls, case: Case, root: Path = Path()) -> Self:
        """`root` is the prefix of a Snakemake module."""
        benchmark, model, board, variant, options = case.wildcards.values()
        downloads, results = root / "work/downloads", root / "results" / benchmark
        if case.model.point:
            work = root / "work/sweeps" / benchmark / board / variant / model
            return cls(
                downloads, work, work, results / "points" / model / board / f"{variant}{options}"
            )
        work = root / "work/benchmarks" / benchmark / model
        artifacts = results / model / board / f"{variant}{options}"
        return cls(downloads, work, work / "boards" / board / variant, artifacts)

    @classmethod
    def inside(cls, folder: Path) -> Self:
        return cls(folder, folder, folder, folder / "artifacts")


@dataclass(frozen=True, eq=False)
class Job:
    """A stage, for one case."""

    stage: Stage
    case: Case
    output: Path
    log: Path
    inputs: Mapping[str, "Job | list[Job]"]
    # What tells it from the stage's other jobs in this case.
    own_settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def settings(self) -> dict[str, Any]:
        return {**self.stage.settings(self.case), **self.own_settings}

    @property
    def needed(self) -> list["Job"]:
        return [job for jobs in self.inputs.values() for job in _listed(jobs)]

    def with_earlier(self) -> Iterator["Job"]:
        """All the jobs that lead to this one, each after its inputs, and then this one."""
        seen: set[Job] = set()

        def visit(job: Job) -> Iterator[Job]:
            if job not in seen:
                seen.add(job)
                for needed in job.needed:
                    yield from visit(needed)
                yield job

        return visit(self)


def plan_jobs(case: Case, layout: Layout) -> dict[str, Job]:
    """By the folder that each makes. Downloads and shards are reached as their inputs."""
    planned: dict[str, Job | list[Job]] = {}
    for stage in route(case):
        inputs = {name: planned[name] for name in stage.inputs if name in planned}
        jobs = [
            Job(stage, case, output, _log(stage, case, layout, output), inputs, settings)
            for output, settings in _outputs(stage, case, layout).items()
        ]
        if jobs:
            are_several = stage in (stages.DOWNLOAD_DATA, stages.RUN, stages.RUN_ON_PORT)
            planned[stage.makes] = jobs if are_several else jobs[0]
    return {name: job for name, job in planned.items() if isinstance(job, Job)}


def _outputs(stage: Stage, case: Case, layout: Layout) -> dict[Path, dict[str, Any]]:
    """The folder of each of the stage's jobs, with that job's own settings."""
    if stage in (stages.DOWNLOAD_MODEL, stages.DOWNLOAD_DATA):
        is_data = stage is stages.DOWNLOAD_DATA
        sources = case.model.dataset_sources.values() if is_data else [case.model.source]
        return {layout.downloads / each.pin_key: {"source": each} for each in sources if each.url}
    if stage is stages.RUN:
        count = case.shards
        return {
            layout.case / f"shards/{number}of{count}": {"shard": {"number": number, "count": count}}
            for number in range(1, count + 1)
        }
    if stage is stages.RUN_ON_PORT:
        return {layout.case / "shards/1of1": {"artifacts": layout.artifacts}}
    if stage is stages.ROW:
        return {layout.artifacts: {"artifacts": layout.artifacts}}
    return {(layout.model if stage.is_per_model else layout.case) / stage.makes: {}}


def _log(stage: Stage, case: Case, layout: Layout, output: Path) -> Path:
    if stage is stages.ROW:
        return layout.case / f"row{case.model.options_suffix}.log"
    return output.with_name(f"{output.name}.log")


def _listed(jobs: Job | list[Job]) -> list[Job]:
    return jobs if isinstance(jobs, list) else [jobs]
