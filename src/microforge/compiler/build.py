"""The build stage: Relax passes, a TIR kernel for each layer, a memory plan, and C."""

import shutil
import tempfile
from pathlib import Path
from typing import NamedTuple

import tvm
from tvm_ffi.serialization import from_json_graph_str

import microforge.compiler.operators.table  # noqa: F401 (registers the operations with TVM)
from microforge.compiler.build_report import layer_plans, notes
from microforge.compiler.emit.program import emit_program
from microforge.compiler.fit_check import check_fit
from microforge.compiler.ir.graph import Graph
from microforge.compiler.ir.relax_form import from_module
from microforge.compiler.kernels import strategies
from microforge.compiler.memory.plan import MemoryPlan
from microforge.compiler.operators.custom import kernel_sources
from microforge.compiler.passes import optimise
from microforge.compiler.schedule import Room, Scheduler, estimated_flash, room_if_short
from microforge.compiler.schedule.choices import signature
from microforge.compiler.schedule.flash_budget import flash_budget
from microforge.formats.build import RELAX_FILE, REPORT_FILE, BuildOptions, BuildReport
from microforge.formats.model import GRAPH_FILE, SUMMARY_FILE, ModelSummary
from microforge.formats.record import Record
from microforge.formats.tuning import PlanTarget, Timings
from microforge.formats.variant import Variant
from microforge.workflow.sharing import made_once

SOURCE_FILE = "layers.c"
_NO_LIMITS = dict.fromkeys(("ram_limit", "flash_limit", "free_ram"))
# Other kernels may need this much more stack, which no plan knows. `small` takes `fast`'s plan
# unless it saves more or lacks the flash, so that it does not need more RAM.
_STACK_SPREAD_BYTES = 96


class _Recipe(Record):
    """All that decides a model's C."""

    options: BuildOptions
    # The tuner may have the plan made as for another variant.
    variant: Variant
    timings: Timings | None
    room: Room | None = None


def build_model(
    imported: Path,
    destination: Path,
    options: BuildOptions,
    timings: Timings | None = None,
    target: PlanTarget | None = None,
) -> BuildReport:
    """Write the C, the optimised Relax module as text, and `build.json`.

    For a layer that has `timings`, they take the place of the kernels' own estimates.
    """
    with tempfile.TemporaryDirectory(prefix="microforge-") as scratch:

        def compiled(given: BuildOptions, aim: BuildOptions) -> tuple[Path, BuildReport]:
            """Most boards have room for the best plan, which is then the same for all of them."""
            roomy = _Recipe(
                options=given.model_copy(update=_NO_LIMITS), variant=aim.variant, timings=timings
            )
            folder = _compile_once(imported, Path(scratch), roomy)
            if room := room_if_short(BuildReport.read(folder / REPORT_FILE), aim):
                tight = roomy.model_copy(update={"room": room})
                folder = _compile_once(imported, Path(scratch), tight)
            report = BuildReport.read(folder / REPORT_FILE)
            return folder, report.model_copy(update={"options": given})

        folder, report = compiled(options, target.applied_to(options) if target else options)
        small = options.model_copy(update={"variant": "small"})
        check_fit(report, smallest=lambda: compiled(small, small)[1])
        destination.mkdir(parents=True, exist_ok=True)
        for name in (*report.sources, RELAX_FILE):
            shutil.copyfile(folder / name, destination / name)
    report.write(destination / REPORT_FILE)
    return report


def _compile_once(imported: Path, scratch: Path, recipe: _Recipe) -> Path:
    model = ((imported / name).read_bytes() for name in (GRAPH_FILE, SUMMARY_FILE))
    key = (*model, recipe.model_dump_json().encode())
    return made_once(lambda folder: _compile(imported, folder, recipe), scratch, *key)


def _compile(imported: Path, destination: Path, recipe: _Recipe) -> None:
    options = recipe.options
    module, graph, plan = _planned(imported, recipe)
    program = emit_program(graph, plan, options)
    sources = {SOURCE_FILE: program.source.encode(), **kernel_sources(graph.layers, options.c_name)}
    for name, source in sources.items():
        (destination / name).write_bytes(source)
    (destination / RELAX_FILE).write_text(module.script() + "\n", encoding="utf-8")
    model = ModelSummary.read(imported / SUMMARY_FILE)
    BuildReport(
        options=options,
        model=model,
        sources=tuple(sources),
        workspace_bytes=plan.workspace_bytes,
        input_offsets=tuple(plan.place(value).position for value in plan.storage.held_inputs),
        state_bytes=plan.storage.initial_state.size,
        constant_bytes=program.constant_bytes,
        estimated_flash_bytes=estimated_flash(plan),
        layers=tuple(layer_plans(plan, program.functions)),
        trace_points=tuple(program.trace_points),
        notes=notes(plan, options, model),
    ).write(destination / REPORT_FILE)


def _planned(imported: Path, recipe: _Recipe) -> tuple[tvm.IRModule, Graph, MemoryPlan]:
    options = recipe.options.model_copy(update={"variant": recipe.variant})
    original = _load(imported)
    # Tuning is asked for speed, and must be able to time any kernel.
    is_frugal = options.traits.has_flash_budget and not recipe.timings
    budget = flash_budget(from_module(original), options.instruction_set) if is_frugal else None
    module = optimise(original, options)
    graph = from_module(module)
    scheduler = Scheduler(graph, options, recipe.timings or {}, budget)
    is_small, room = options.traits.minimises_ram, recipe.room
    plan = scheduler.plan_within(room) if room and not is_small else scheduler.plan()
    if is_small and not room:
        *_, fast_plan = fast = _planned(imported, recipe.model_copy(update={"variant": "fast"}))
        if fast_plan.ram_bytes - plan.ram_bytes < _STACK_SPREAD_BYTES:
            return fast
    return module, graph, plan


class Estimate(NamedTuple):
    cycles: float
    extra_flash_bytes: int


def kernel_estimates(imported: Path, options: BuildOptions) -> dict[str, dict[str, Estimate]]:
    """That of each tuned kernel, by name, for each distinct layer that has any."""
    estimates: dict[str, dict[str, Estimate]] = {}
    for layer in from_module(optimise(_load(imported), options)).layers:
        for strategy in strategies(layer, options):
            estimate = Estimate(strategy.cycles(), strategy.extra_flash_bytes)
            estimates.setdefault(signature(layer), {})[strategy.name] = estimate
    return estimates


def _load(imported: Path) -> tvm.IRModule:
    # Not `tvm.ir.load_json`, which first rewrites the whole text in case an older TVM wrote it.
    return from_json_graph_str((imported / GRAPH_FILE).read_text("utf-8"))
