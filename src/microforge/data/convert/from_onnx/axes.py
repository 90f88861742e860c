"""Operators that work along some axes of a value, in the order that its memory has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import prod
from typing import Self

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.convert.from_onnx.builder import USUAL_RANK, DraftBuilder, Term
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.datasets.sample import Array
from microforge.data.draft import DraftTensor

# TFLite's pools and its quantiser take this for minus infinity.
LOWEST = float(np.finfo(np.float32).min)


@dataclass(frozen=True)
class Arrangement:
    """Which of a value's axes make up each axis of the tensor that an operator is given."""

    groups: tuple[tuple[int, ...], ...]

    @classmethod
    def around(cls, touched: Sequence[int], order: Sequence[int]) -> Self:
        """Where there are too many axes, neighbours that are not `touched` become one."""
        if len(order) <= USUAL_RANK:
            return cls(tuple((axis,) for axis in order))
        return cls(
            tuple(tuple(g) for _, g in groupby(order, lambda a: a if a in touched else None))
        )

    @property
    def order(self) -> list[int]:
        return [axis for group in self.groups for axis in group]

    def place(self, axis: int) -> int:
        return self.groups.index((axis,))

    def extents(self, shape: Sequence[int]) -> tuple[int, ...]:
        return tuple(prod(shape[axis] for axis in group) for group in self.groups)

    def spread(self, by_axis: Mapping[int, object], default: object) -> list[object]:
        return [by_axis.get(group[0], default) for group in self.groups]

    def tensor(self, builder: DraftBuilder, term: Term) -> DraftTensor:
        return builder.reshaped(builder.laid_out(term, self.order), self.extents(term.shape))

    def value(self, builder: DraftBuilder, tensor: DraftTensor, shape: Sequence[int]) -> Strided:
        stored = Strided.of(tensor).reshape(shape[axis] for axis in self.order)
        return builder.transpose(stored, np.argsort(self.order).tolist())


def _with(shape: Sequence[int], extents: Mapping[int, int]) -> list[int]:
    return [extents.get(axis, extent) for axis, extent in enumerate(shape)]


def sliced(builder: DraftBuilder, value: Strided, ranges: Mapping[int, range]) -> Strided:
    ranges = {axis: kept for axis, kept in ranges.items() if kept != range(value.shape[axis])}
    if not ranges:
        return value
    arrangement = Arrangement.around(list(ranges), value.memory_order())
    if len(arrangement.groups) > USUAL_RANK and len(ranges) > 1:
        axis, kept = ranges.popitem()
        return sliced(builder, sliced(builder, value, ranges), {axis: kept})
    source = arrangement.tensor(builder, value)
    shape = _with(value.shape, {axis: len(kept) for axis, kept in ranges.items()})
    output = source.alike(arrangement.extents(shape))
    walks = [
        ranges.get(group[0], range(extent))
        for group, extent in zip(arrangement.groups, source.shape, strict=True)
    ]
    begin = DraftTensor.integers([walk.start for walk in walks])
    if all(walk.step == 1 or len(walk) == 1 for walk in walks):
        builder.emit("SLICE", [source, begin, DraftTensor.integers(output.shape)], output)
    else:
        # An end below 0 would count from the back.
        to_the_front = sum(1 << place for place, walk in enumerate(walks) if walk.stop < 0)
        end = DraftTensor.integers([max(walk.stop, 0) for walk in walks])
        steps = DraftTensor.integers([walk.step for walk in walks])
        options = schema.StridedSliceOptionsT(endMask=to_the_front)
        builder.emit("STRIDED_SLICE", [source, begin, end, steps], output, options)
    return arrangement.value(builder, output, shape)


def taken(builder: DraftBuilder, value: Strided, indices: Term, axis: int) -> Strided:
    """As `numpy.take`."""
    result = (*value.shape[:axis], *indices.shape, *value.shape[axis + 1 :])
    if isinstance(indices, np.ndarray):
        indices = np.arange(value.shape[axis])[indices.ravel()]
        step = int(indices[1] - indices[0]) if indices.size > 1 else 1
        if step and (np.diff(indices) == step).all():
            kept = range(int(indices[0]), int(indices[-1]) + (1 if step > 0 else -1), step)
            return sliced(builder, value, {axis: kept}).reshape(result)
    arrangement = Arrangement.around([axis], value.memory_order())
    source, shape = arrangement.tensor(builder, value), _with(value.shape, {axis: indices.size})
    places = builder.reshaped(builder.laid_out(indices), [indices.size])
    options = schema.GatherOptionsT(axis=arrangement.place(axis))
    output = source.alike(arrangement.extents(shape))
    builder.emit("GATHER", [source, places], output, options)
    return arrangement.value(builder, output, shape).reshape(result)


def updated(builder: DraftBuilder, value: Strided, part: Term, start: Term) -> Strided:
    """`value` with `part` written from the index `start` on, which has a number for each axis."""
    order = list(range(value.ndim))
    if isinstance(start, np.ndarray):
        order = builder.cheapest_order([value, builder.view(part)])
        start = start[order]
    tensors = [*(builder.laid_out(term, order) for term in (value, part)), builder.laid_out(start)]
    return Strided.of(builder.emit("DYNAMIC_UPDATE_SLICE", tensors, tensors[0].alike()), order)


def concatenated(builder: DraftBuilder, terms: Sequence[Term], axis: int) -> Strided:
    terms = [term for term in terms if term.size]
    if len(terms) == 1:
        return builder.view(terms[0])
    if len({tuple(_with(term.shape, {axis: 0})) for term in terms}) != 1:
        raise ValueError("its inputs' shapes do not fit together")
    views = [term for term in terms if isinstance(term, Strided)] or [builder.view(terms[0])]
    arrangement = Arrangement.around([axis], builder.cheapest_order(views))
    shape = _with(terms[0].shape, {axis: sum(term.shape[axis] for term in terms)})
    output = views[0].tensor.alike(arrangement.extents(shape))
    options = schema.ConcatenationOptionsT(axis=arrangement.place(axis))
    builder.emit("CONCATENATION", [arrangement.tensor(builder, t) for t in terms], output, options)
    return arrangement.value(builder, output, shape)


def padded(
    builder: DraftBuilder, value: Strided, margins: Mapping[int, tuple[int, int]], fill: float = 0
) -> Strided:
    """A negative margin crops."""
    crops = {a: range(max(-b, 0), value.shape[a] + min(e, 0)) for a, (b, e) in margins.items()}
    value = sliced(builder, value, crops)
    margins = {a: (max(b, 0), max(e, 0)) for a, (b, e) in margins.items() if max(b, e) > 0}
    if not margins:
        return value
    arrangement = Arrangement.around(list(margins), value.memory_order())
    if len(arrangement.groups) > USUAL_RANK and len(margins) > 1:
        axis, margin = margins.popitem()
        return padded(builder, padded(builder, value, margins, fill), {axis: margin}, fill)
    source = arrangement.tensor(builder, value)
    shape = _with(value.shape, {a: value.shape[a] + sum(margin) for a, margin in margins.items()})
    inputs = [source, DraftTensor.integers(arrangement.spread(margins, (0, 0)))]
    if fill:
        inputs.append(source.alike((1,)))
        stored = source.quantization.encode(np.array([fill])) if source.quantization else [fill]
        inputs[-1].data = np.array(stored, source.dtype)
    output = builder.emit(
        "PADV2" if fill else "PAD", inputs, source.alike(arrangement.extents(shape))
    )
    return arrangement.value(builder, output, shape)


def reduced(builder: DraftBuilder, name: str, value: Strided, axes: Sequence[int]) -> Strided:
    """The axes stay, with one element."""
    axes = [axis for axis in axes if value.shape[axis] > 1]
    if not axes:
        return value
    arrangement = Arrangement.around(axes, value.memory_order())
    if len(arrangement.groups) > USUAL_RANK and len(axes) > 1:
        return reduced(builder, name, reduced(builder, name, value, axes[1:]), axes[:1])
    source, shape = arrangement.tensor(builder, value), _with(value.shape, dict.fromkeys(axes, 1))
    places = DraftTensor.integers(sorted(map(arrangement.place, axes)))
    output = source.alike(arrangement.extents(shape))
    builder.emit(name, [source, places], output, schema.ReducerOptionsT(keepDims=True))
    return arrangement.value(builder, output, shape)


def in_rows(value: Strided, axis: int) -> Arrangement:
    """For an operator that works on its input's last axis."""
    return Arrangement.around([axis], [*(a for a in value.memory_order() if a != axis), axis])


def repeated(builder: DraftBuilder, value: Strided, shape: Sequence[int]) -> Strided:
    """As `numpy.broadcast_to`."""
    value = value.reshape((1,) * (len(shape) - value.ndim) + value.shape)
    axes = [axis for axis, extent in enumerate(shape) if extent != value.shape[axis]]
    if not axes:
        return value
    arrangement = Arrangement.around(axes, value.memory_order())
    source = arrangement.tensor(builder, value)
    output = source.alike(arrangement.extents(shape))
    builder.emit("BROADCAST_TO", [source, DraftTensor.integers(output.shape)], output)
    return arrangement.value(builder, output, shape)


def along(values: Array, axis: int, rank: int) -> Array:
    """A vector, shaped to broadcast along one axis."""
    return values.reshape(-1, *[1] * (rank - axis - 1))
