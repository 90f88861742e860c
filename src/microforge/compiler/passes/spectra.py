"""Spare a fixed-point front end its copies of a frame and of its spectrum."""

from collections.abc import Callable
from dataclasses import replace

from microforge.compiler.ir.graph import Graph, GraphValue, Layer
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.functions.cast import Cast
from microforge.compiler.operators.movement.concatenate import Concatenate
from microforge.compiler.operators.movement.moving_slices import SliceAt
from microforge.compiler.operators.movement.rearrange import Rearrange
from microforge.compiler.operators.reshape import Reshape
from microforge.compiler.operators.signal.filter_bank import BinEnergy, FilterBank
from microforge.compiler.operators.signal.samples import Taper

# The layer that writes a value, if it has this operation and no other layer reads the value.
_Feeder = Callable[[GraphValue, type[Operation]], Layer | None]


def fold_into_signal_layers(graph: Graph) -> Graph:
    """Dead-code elimination then removes the layers that were folded."""
    readers, writers, layers = graph.readers(), graph.writers(), []

    def feeder(value: GraphValue, kind: type[Operation]) -> Layer | None:
        layer = writers.get(value)
        is_private = len(readers[value]) == 1 and value not in graph.results
        return layer if layer and is_private and isinstance(layer.operation, kind) else None

    for layer in graph.layers:
        fold = _FOLDS.get(type(layer.operation))
        layers.append((fold and fold(layer, feeder)) or layer)
        writers |= dict.fromkeys(layer.outputs, layers[-1])
    return replace(graph, layers=tuple(layers))


def _window_in_place(layer: Layer, feeder: _Feeder) -> Layer | None:
    """A window reads its frame where it lies among the samples."""
    frame = layer.inputs[0]
    while view := feeder(frame, Reshape):
        frame = view.inputs[0]
    cut = feeder(frame, SliceAt)
    if not (cut and isinstance(cut.operation, SliceAt) and cut.operation.part.strides == (1,)):
        return None
    operation = layer.operation.model_copy(update={"cut": cut.operation})
    return replace(layer, operation=operation, inputs=(*cut.inputs, layer.inputs[1]))


def _cleared_energy(layer: Layer, feeder: _Feeder) -> Layer | None:
    """TFLite Micro's SignalEnergy leaves bins unwritten, so a file may put zeros in their place.

    It casts the energies to int32, slices them, joins them to zeros, and casts them back.
    """
    joined = feeder(layer.inputs[0], Concatenate)
    if not joined or joined.operation != Concatenate(rows=1):
        return None
    parts = [value for value in joined.inputs if value.data is None or value.data.any()]
    cut = feeder(parts[0], Rearrange) if len(parts) == 1 else None
    cast = cut and feeder(cut.inputs[0], Cast)
    energy = cast and feeder(cast.inputs[0], BinEnergy)
    if not (cut and energy and isinstance(own := energy.operation, BinEnergy)):
        return None
    start = sum(value.size for value in joined.inputs[: joined.inputs.index(parts[0])])
    (before,), (after,), size = energy.outputs, layer.outputs, parts[0].size
    stays = cut.operation == Rearrange(shape=(size,), strides=(1,), offset=start)
    is_whole = (parts[0].dtype, after.dtype, after.shape) == ("int32", before.dtype, before.shape)
    if not (stays and is_whole and own.start <= start and start + size <= own.end):
        return None
    operation = BinEnergy(start=start, end=start + size)
    return replace(layer, operation=operation, inputs=energy.inputs, operator=energy.operator)


def _bank_of_spectrum(layer: Layer, feeder: _Feeder) -> Layer | None:
    """A filter bank squares each bin as it reads it."""
    energy = feeder(layer.inputs[0], BinEnergy)
    if not (energy and isinstance(own := energy.operation, BinEnergy)):
        return None
    bands = layer.inputs[1].array.tolist()
    if not all(own.start <= first <= own.end - width for first, width in bands if width):
        return None
    return replace(layer, inputs=(energy.inputs[0], *layer.inputs[1:]))


_FOLDS: dict[type[Operation], Callable[[Layer, _Feeder], Layer | None]] = {
    Taper: _window_in_place,
    Cast: _cleared_energy,
    FilterBank: _bank_of_spectrum,
}
