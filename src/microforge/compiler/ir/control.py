"""Control flow, as markers among the layers of a graph that stays flat.

    LoopStart, the condition's layers, [LoopExit,] the body's layers, LoopEnd
    IfStart, one branch's layers, Else, the other's layers, IfEnd

So passes and kernels treat the layers between two markers as they treat any others. Those layers
may read every earlier value, but what they write leaves only through the closing marker.

A marker's first output is a *token* of no bytes, which the next marker takes as its first input.
That keeps or removes them together.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.graph import GraphValue, Layer
from microforge.compiler.ir.operation import Operation


def new_token() -> GraphValue:
    return GraphValue((0,), "int8")


class Marker(Operation):
    is_exact = True

    def plain(self, k: KernelBuilder) -> None:
        """No code: each output after the token is the input of that position, where it lies."""
        for position in range(1, len(k.layer.outputs)):
            k.may_overlap(position, position, distance=None)


class LoopStart(Marker):
    """From the most trips and each carried value's first contents, what a trip reads."""


class LoopExit(Marker):
    """Leaves the loop unless all its flags are true. The carried values are then the results."""


class LoopEnd(Marker):
    """From what a trip has made, the results. The first of them are carried to the next trip."""


class IfStart(Marker):
    """Its input is the condition."""


class Else(Marker):
    """Takes the first branch's results."""


class IfEnd(Marker):
    """From the second branch's results, those of whichever branch has run."""


@dataclass(frozen=True)
class ControlRegion:
    """The positions of the markers of one loop or IF."""

    is_loop: bool
    start: int
    # The `LoopExit` or the `Else`.
    middle: int | None
    end: int


def find_regions(layers: Iterable[Layer | None]) -> list[ControlRegion]:
    """In the order of their ends, so that each comes before those around it."""
    regions: list[ControlRegion] = []
    starts: list[int] = []
    middles: dict[int, int] = {}
    for position, layer in enumerate(layers):
        match operation := layer and layer.operation:
            case LoopStart() | IfStart():
                starts.append(position)
            case LoopExit() | Else():
                middles[starts[-1]] = position
            case LoopEnd() | IfEnd():
                start, is_loop = starts.pop(), isinstance(operation, LoopEnd)
                regions.append(ControlRegion(is_loop, start, middles.get(start), position))
    return regions


def keep_through_loops(
    regions: Iterable[ControlRegion],
    written: Mapping[GraphValue, int],
    last_read: dict[GraphValue, int],
) -> None:
    """What a loop reads from before it is needed on every trip, and so until the loop's end."""
    for loop in (region for region in regions if region.is_loop):
        for value, read in last_read.items():
            if written.get(value, -1) < loop.start < read < loop.end:
                last_read[value] = loop.end


def most_macs(layers: Sequence[Layer]) -> list[int]:
    """Each layer's share of the costliest inference: all trips, and each IF's costlier branch."""
    macs = [layer.macs * layer.runs for layer in layers]
    for region in find_regions(layers):
        if not region.is_loop:
            first, second = slice(region.start, region.middle), slice(region.middle, region.end)
            cheaper = first if sum(macs[first]) < sum(macs[second]) else second
            macs[cheaper] = [0] * len(macs[cheaper])
    return macs
