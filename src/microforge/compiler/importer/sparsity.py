"""Expand a sparse tensor, and trust none of its tables.

The tensor's axes, some of them cut into blocks, are the levels of a tree. A dense level has every
child, and a compressed one lists each node's. The stored values are the leaves, in order.
"""

import math
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from numpy.typing import NDArray

from microforge.compiler.importer.damage import check

_VECTORS = {
    schema.SparseIndexVector.Int32Vector: schema.Int32Vector,
    schema.SparseIndexVector.Uint16Vector: schema.Uint16Vector,
    schema.SparseIndexVector.Uint8Vector: schema.Uint8Vector,
}


def stored_places(sparsity: Any, shape: tuple[int, ...], index: int) -> NDArray[np.int64]:
    """For each value that tensor `index` stores, its place in the flattened dense tensor."""

    def expect(condition: object, cause: str) -> None:
        check(condition, f"the sparse tensor {index} {cause}")

    rank, count = len(shape), sparsity.DimMetadataLength()
    fits = rank <= count <= 2 * rank and sparsity.TraversalOrderLength() == count
    expect(fits and sparsity.BlockMapLength() == count - rank, "does not describe all its axes")
    order = [sparsity.TraversalOrder(level) for level in range(count)]
    blocked = [sparsity.BlockMap(block) for block in range(count - rank)]
    is_order = sorted(order[:rank]) + sorted(order[rank:]) == list(range(count))
    is_map = blocked == sorted(set(blocked) & set(range(rank)))
    expect(is_order and is_map, "has an invalid order of axes")
    levels = [sparsity.DimMetadata(level) for level in range(count)]

    extents, strides = list(shape), [math.prod(shape[axis + 1 :]) for axis in range(rank)]
    for block, axis in enumerate(blocked):
        size = levels[order.index(rank + block)].DenseSize()
        expect(size > 0 and shape[axis] % size == 0, "has blocks that do not fill it")
        extents.append(size)
        strides.append(strides[axis])
        extents[axis] //= size
        strides[axis] *= size

    places = np.zeros(1, np.int64)
    for level, axis in zip(levels, order, strict=True):
        if level.Format() == schema.DimensionType.DENSE:
            expect(level.DenseSize() == extents[axis], "has an axis of the wrong size")
            places = (places[:, None] + np.arange(extents[axis]) * strides[axis]).ravel()
            continue
        segments = _numbers(level.ArraySegmentsType(), level.ArraySegments())
        children = _numbers(level.ArrayIndicesType(), level.ArrayIndices())
        counts = np.diff(segments)
        is_listed = len(segments) == len(places) + 1 and segments[0] == 0 and (counts >= 0).all()
        expect(is_listed and segments[-1] == len(children), "has invalid segments")
        expect(((children >= 0) & (children < extents[axis])).all(), "has an index outside it")
        places = np.repeat(places, counts) + children * strides[axis]
        # This also keeps the later levels within the tensor's size.
        expect(np.diff(np.sort(places)).all(), "lists an element twice")
    return places


def _numbers(kind: int, table: Any) -> NDArray[np.int64]:
    if table is None or kind not in _VECTORS:
        return np.empty(0, np.int64)
    vector = _VECTORS[kind]()
    vector.Init(table.Bytes, table.Pos)
    return np.array([] if vector.ValuesIsNone() else vector.ValuesAsNumpy(), np.int64)
