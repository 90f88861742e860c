"""Carry round a loop, and out of an IF, only what is needed.

Dead-code elimination cannot see that a value is unused if it feeds its own next trip.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from microforge.compiler.ir.control import ControlRegion, Marker, find_regions
from microforge.compiler.ir.graph import Graph, GraphValue, Layer
from microforge.compiler.memory.storage import view_owners
from microforge.compiler.operators.reshape import Reshape


def drop_unused_results(graph: Graph) -> Graph:
    regions, owners = find_regions(graph.layers), view_owners(graph)
    needed = _needed(graph, regions)
    changes: dict[Layer, list[Layer]] = {}
    for region in regions:
        start, end = graph.layers[region.start], graph.layers[region.end]
        carried = [i for i, value in enumerate(start.outputs) if i and value in needed]
        kept = [i for i, value in enumerate(end.outputs) if i and value in needed]
        views = []
        if region.is_loop:
            changes[start] = [_narrowed(start, carried)]
            # Keras returns its last state twice. What no trip reads can be a view of its twin.
            others, kept = [i for i in kept if i not in carried], list(carried)
            made = [owners.get(value, value) for value in end.inputs]
            for i in others:
                if twin := next((end.outputs[j] for j in kept if made[j] is made[i]), None):
                    view = replace(end, inputs=(twin,), outputs=(end.outputs[i],))
                    views.append(replace(view, operation=Reshape()))
                else:
                    kept.append(i)
        elif region.middle:
            middle = graph.layers[region.middle]
            inputs = tuple(middle.inputs[i] for i in (0, *kept))
            changes[middle] = [replace(middle, inputs=inputs)]
        changes[end] = [_narrowed(end, kept), *views]
    live = (layer for layer in graph.layers if not needed.isdisjoint(layer.outputs))
    return replace(graph, layers=tuple(new for old in live for new in changes.get(old, [old])))


def count_last(graph: Graph) -> Graph:
    """Advance a counter after the trip's other layers, so that it can be done in place."""
    readers, writers = graph.readers(), graph.writers()
    changes: dict[Layer, list[Layer]] = {}
    for region in find_regions(graph.layers):
        start, end = graph.layers[region.start], graph.layers[region.end]
        late = [
            writer
            for current, following in zip(start.outputs[1:], end.inputs[1:], strict=False)
            if (writer := writers.get(following)) and readers[following] == [end]
            if [value for value in writer.inputs if value.data is None] == [current]
            if len(writer.outputs) == 1
        ]
        changes |= {writer: [] for writer in late} | {end: [*late, end]}
    layers = (new for layer in graph.layers for new in changes.get(layer, [layer]))
    return replace(graph, layers=tuple(layers))


def _narrowed(marker: Layer, kept: Sequence[int]) -> Layer:
    inputs, outputs = (
        tuple(values[i] for i in (0, *kept)) for values in (marker.inputs, marker.outputs)
    )
    return replace(marker, inputs=inputs, outputs=outputs)


def _needed(graph: Graph, regions: Sequence[ControlRegion]) -> set[GraphValue]:
    sources = {value: layer.inputs for layer in graph.layers for value in layer.outputs}
    for layer in graph.layers:
        if isinstance(layer.operation, Marker):
            sources[layer.outputs[0]] = layer.inputs[:1]
    for region in regions:
        sources.update(_sources(graph.layers, region))
    needed, pending = set(), list(graph.results)
    while pending:
        if (value := pending.pop()) not in needed:
            needed.add(value)
            pending += sources.get(value, ())
    return needed


def _sources(
    layers: Sequence[Layer], region: ControlRegion
) -> Iterator[tuple[GraphValue, tuple[GraphValue, ...]]]:
    """What each output of the region's markers is made from."""
    start, end = layers[region.start], layers[region.end]
    middle = layers[region.middle] if region.middle else None
    if middle and region.is_loop:
        yield middle.outputs[0], middle.inputs
    for i in range(1, len(start.outputs)):
        yield start.outputs[i], (start.inputs[i], end.inputs[i])
    for i in range(1, len(end.outputs)):
        # A loop that can end early may return what a trip was about to read.
        other = ((start.outputs if region.is_loop else middle.inputs)[i],) if middle else ()
        yield end.outputs[i], (end.outputs[0], end.inputs[i], *other)
