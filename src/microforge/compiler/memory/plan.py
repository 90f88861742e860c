"""Lay the remaining tensors, and the kernels' scratch, in the workspace."""

from dataclasses import dataclass

from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.memory.packing import Block, Distances, Offsets, extent, pack
from microforge.compiler.memory.storage import Address, Storage
from microforge.compiler.plan_step import Call, PlanStep
from microforge.formats.build import ALIGNMENT

# Kernels may load a word at a time, which is faster from a word's boundary.
_WORD_BYTES = 4


@dataclass(frozen=True)
class MemoryPlan:
    storage: Storage
    places: dict[GraphValue, Address]
    scratch_offsets: dict[PlanStep, int]
    workspace_bytes: int
    # The workspace that is in use during each step.
    live_bytes: list[int]

    @property
    def calls(self) -> list[Call]:
        return [call for step in self.storage.steps if not step.marker for call in step.calls]

    @property
    def ram_bytes(self) -> int:
        """Without the caller's buffers and the stack."""
        return self.workspace_bytes + self.storage.initial_state.size

    def place(self, value: GraphValue) -> Address:
        return self.places[self.storage.owner(value)]


def plan_memory(storage: Storage) -> MemoryPlan:
    tensors = {
        value: Block(
            value.size_bytes, max(value.item_bytes, _WORD_BYTES), now, storage.last_used[value]
        )
        for value, now in storage.written_at.items()
        if value not in storage.places
    }
    scratch = {
        step: Block(step.scratch_bytes, ALIGNMENT, now, now)
        for now, step in enumerate(storage.steps)
        if step.scratch_bytes
    }
    offsets = pack([*tensors.values(), *scratch.values()], _distances(storage, tensors))
    places = {value: Address("workspace", offsets[block]) for value, block in tensors.items()}
    return MemoryPlan(
        storage,
        storage.places | places,
        {step: offsets[block] for step, block in scratch.items()},
        extent(offsets),
        _live_bytes(offsets, len(storage.steps)),
    )


def _distances(storage: Storage, tensors: dict[GraphValue, Block]) -> Distances:
    distances = {}
    for now, step in enumerate(storage.steps):
        for overlap in step.overlaps:
            output = step.outputs[overlap.output]
            source = storage.owner(step.inputs[overlap.input])
            if output in tensors and source in tensors and storage.last_used[source] == now:
                promised = storage.distances(step, output, source)
                if len(promised) == 1:
                    distances[tensors[output], tensors[source]] = promised.pop()
    return distances


def _live_bytes(offsets: Offsets, steps: int) -> list[int]:
    covered, reach = [0] * steps, [0] * steps
    for block, offset in sorted(offsets.items(), key=lambda placed: placed[1]):
        end = offset + block.size
        for now in range(max(block.first_step, 0), block.last_step + 1):
            covered[now] += max(0, end - max(offset, reach[now]))
            reach[now] = max(reach[now], end)
    return covered
