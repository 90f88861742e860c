"""A trace sends a message for each kernel call, so a long loop is timed only as a whole."""

from collections import Counter

from microforge.compiler.memory.plan import MemoryPlan
from microforge.compiler.plan_step import Call

MOST_TIMED_CALLS = 10_000


def long_loops(plan: MemoryPlan) -> dict[int, Call]:
    """By the index of each, its costliest call, under which the whole loop's time is listed."""
    counts: Counter[int] = Counter()
    calls = []
    for step in plan.storage.steps:
        for call in step.calls:
            if call.layer.runs > 1 and not step.marker:
                rounds = len(step.bands.done) if step.bands else 1
                counts[call.layer.index] += call.layer.runs * rounds
                calls.append(call)
    calls.sort(key=lambda call: call.cycles)
    return {call.layer.index: call for call in calls if counts[call.layer.index] > MOST_TIMED_CALLS}
