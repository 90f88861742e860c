"""What `build.json` says about each layer, and what the user should know."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from microforge.compiler.emit.long_loops import MOST_TIMED_CALLS, long_loops
from microforge.compiler.memory.plan import MemoryPlan
from microforge.compiler.plan_step import Call
from microforge.compiler.schedule.choices import signature
from microforge.formats.build import PLAIN_KERNEL, BuildOptions, LayerPlan
from microforge.formats.model import ModelSummary


def layer_plans(plan: MemoryPlan, functions: Mapping[Call, str]) -> Iterator[LayerPlan]:
    steps = plan.storage.steps
    callers = {
        now: f" in {marker.operator}"
        for region in plan.storage.regions
        if (marker := steps[region.start].marker)
        for now in range(region.start, region.end)
    }
    for now, (step, live_bytes) in enumerate(zip(steps, plan.live_bytes, strict=True)):
        for position, call in enumerate(() if step.marker else step.calls):
            bands = np.diff(step.bands.done[:, position]) if step.bands else None
            yield LayerPlan(
                index=call.layer.index,
                operator=call.layer.operator + callers.get(now, ""),
                function=functions[call],
                kernel=call.kernel.name,
                band_rows=None if bands is None else int(bands.max()),
                signature=signature(call.layer),
                shape=call.layer.outputs[0].shape,
                macs=call.layer.macs * call.layer.runs,
                constant_bytes=call.constant_bytes,
                scratch_bytes=call.kernel.scratch_bytes,
                live_bytes=live_bytes,
            )


def notes(plan: MemoryPlan, options: BuildOptions, model: ModelSummary) -> tuple[str, ...]:
    timed_whole = (
        f"The loop of layer {index} calls over {MOST_TIMED_CALLS:,} kernels, so layers.csv has all "
        f"its time under one {call.layer.operator}."
        for index, call in sorted(long_loops(plan).items())
    )
    return *_plain_kernels(plan, options, model), *timed_whole


def _plain_kernels(plan: MemoryPlan, options: BuildOptions, model: ModelSummary) -> tuple[str, ...]:
    """Of the model's own layers, which a user can change."""
    own = {layer.index for layer in model.own_layers}
    untuned: dict[str, set[int]] = defaultdict(set)
    for call in plan.calls:
        if call.kernel.name == PLAIN_KERNEL and call.layer.index in own:
            untuned[call.layer.operator].add(call.layer.index)
    if options.traits.kernels == "none" or not untuned:
        return ()
    listed = ", ".join(
        f"{name} (layer {min(indices)})" if len(indices) == 1 else f"{name} ({len(indices)} layers)"
        for name, indices in untuned.items()
    )
    return (f"The plain kernel, not a tuned one, computes {listed}.",)
