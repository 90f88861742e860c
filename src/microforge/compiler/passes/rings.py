"""Keep a history as a ring, where its readers want only a few of its slots.

A dilated convolution or a delay reads little of a long history, so shifting it would cost more
than all the arithmetic. In a ring nothing moves: an arrival replaces the oldest slot, and each
reader is handed a copy of its own slots.
"""

from dataclasses import replace

import numpy as np

from microforge.compiler.ir.graph import Graph, GraphValue, Layer, State
from microforge.compiler.memory.storage import view_owners
from microforge.compiler.operators.conv import Conv
from microforge.compiler.operators.depthwise import Depthwise
from microforge.compiler.operators.movement.history import RingRead, RingWrite, ShiftIn
from microforge.compiler.operators.movement.rearrange import Rearrange
from microforge.compiler.operators.window import Axis

# Copying a slot out costs about twice as much as shifting it.
_MOST_READ = 0.5


def keep_rings(graph: Graph) -> Graph:
    for state in graph.states:
        graph = _with_ring(graph, state) or graph
    return graph


def _with_ring(graph: Graph, state: State) -> Graph | None:
    owners = view_owners(graph)

    def readers(value: GraphValue) -> list[Layer]:
        """One for each operand that is `value`, or a view of it."""
        layers = (layer for layer in graph.layers if not layer.operation.is_view)
        return [layer for layer in layers for v in layer.inputs if owners.get(v, v) is value]

    window = owners.get(state.after, state.after)
    shift = graph.writers().get(window)
    if not shift or shift.operation != ShiftIn(rows=1) or len(shift.inputs) != 2:
        return None
    history, arrival = shift.inputs
    results = [owners.get(value, value) for value in graph.results]
    is_private = readers(history) == [shift] and history not in results
    if not is_private or results.count(window) > 1 or window.size % arrival.size:
        return None

    # A trace would find the file's tensor out of order.
    ring = replace(window, tensor=None)
    oldest, next_oldest = GraphValue((1,), "int32"), GraphValue((1,), "int32")
    reads = {r: _reading(r, (ring, next_oldest), arrival.size) for r in readers(window)}
    copied = sum(layers[0].outputs[0].size if layers else window.size for layers in reads.values())
    if copied > _MOST_READ * window.size:
        return None
    write = replace(
        shift, operation=RingWrite(), inputs=(history, oldest, arrival), outputs=(ring, next_oldest)
    )
    views = (layer for layer in graph.layers if owners.get(layer.outputs[0]) is window)
    changes = {shift: [write], **reads, **{view: [] for view in views}}
    states = [replace(s, after=ring) if s is state else s for s in graph.states]
    return replace(
        graph,
        layers=tuple(new for layer in graph.layers for new in changes.get(layer, [layer])),
        states=(*states, State(oldest, next_oldest, np.zeros(1, "int32"))),
    )


def _reading(reader: Layer, ring: tuple[GraphValue, GraphValue], slot_size: int) -> list[Layer]:
    """The layers that do the reader's work on a ring, the `RingRead` first; none if none can."""
    operation, source, (result, *_) = reader.operation, reader.inputs[0], reader.outputs
    if isinstance(operation, Rearrange):
        if operation.strides != (1,) or operation.offset % slot_size or result.size % slot_size:
            return []
        read = RingRead(slot_size=slot_size, first=operation.offset // slot_size, step=1)
        return [replace(reader, operation=read, inputs=ring)]
    if not isinstance(operation, Conv | Depthwise) or any(
        v.data is None for v in reader.inputs[1:]
    ):
        return []
    for position, name in ((1, "y"), (2, "x")):
        axis, slots = getattr(operation.window, name), source.size // slot_size
        is_time = source.shape[position] == slots and set(source.shape[:position]) == {1}
        if is_time and result.shape[position] == 1 and not axis.padding and axis.span <= slots:
            shape = (*source.shape[:position], axis.taps, *source.shape[position + 1 :])
            taps = GraphValue(shape, source.dtype)
            read = RingRead(slot_size=slot_size, first=0, step=axis.dilation)
            window = operation.window.model_copy(update={name: Axis(taps=axis.taps)})
            undilated = operation.model_copy(update={"window": window})
            return [
                Layer(read, ring, (taps,), reader.index, "COPY", reader.runs),
                replace(reader, operation=undilated, inputs=(taps, *reader.inputs[1:])),
            ]
    return []
