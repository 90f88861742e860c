"""Replace a chain of elementwise layers on an int16 tensor by one line or table, in integers.

Such a chain brings a front end's features to a model's scale. It is computed here for all 65,536
values, so the replacement is exact.
"""

import operator
from bisect import bisect_left
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.graph import Graph, GraphValue, Layer
from microforge.compiler.operators.add import Add
from microforge.compiler.operators.arithmetic.compare import Extremum
from microforge.compiler.operators.arithmetic.divide import Divide
from microforge.compiler.operators.arithmetic.multiply import Multiply
from microforge.compiler.operators.functions.cast import Cast
from microforge.compiler.operators.functions.staircase import ClampedLine, ClampedLookup
from microforge.compiler.operators.quantize import Dequantize, Quantize

Array = NDArray[Any]

_LOWEST = -(2**15)
_NARROW = "int8", "uint8", "int16"
# About what software floats would take.
_MOST_TABLE_BYTES = 1024


def fold_int16_chains(graph: Graph, *, has_fpu: bool) -> Graph:
    """Dead-code elimination then removes all but a chain's last layer, which stands for it."""
    followers = {
        value: layers[0]
        for value, layers in graph.readers().items()
        if len(layers) == 1 and value not in graph.results
    }
    changes: dict[Layer, Layer] = {}
    folded: set[Layer] = set()
    for first in graph.layers:
        sources = [value for value in first.inputs if value.data is None]
        if first in folded or [value.dtype for value in sources] != ["int16"]:
            continue
        chain = list(_chain(first, sources[0], followers))
        while len(chain) > 1:
            last, results = chain.pop()
            if new := _replacement(last, sources[0], results, may_tabulate=not has_fpu):
                changes[last] = new
                folded |= {last, *(layer for layer, _ in chain)}
                break
    return replace(graph, layers=tuple(changes.get(layer, layer) for layer in graph.layers))


def _chain(
    layer: Layer | None, value: GraphValue, followers: Mapping[GraphValue, Layer]
) -> Iterator[tuple[Layer, Array]]:
    """Each layer, with what it makes of every int16."""
    results: Array | None = np.arange(_LOWEST, -_LOWEST, dtype=np.int16)
    while layer and all(v is value or (v.data is not None and v.size == 1) for v in layer.inputs):
        operands = [results if v is value else v.array.reshape(1) for v in layer.inputs]
        with np.errstate(all="ignore"):
            results = _computed(layer, *operands)
        if results is None or not np.isfinite(results).all():
            return
        yield layer, results
        value = layer.outputs[0]
        layer = followers.get(value)


def _computed(layer: Layer, *operands: Any) -> Array | None:
    """As the layer's plain kernel computes it. None for a layer that no chain holds."""
    dtype = layer.outputs[0].dtype
    if dtype not in (*_NARROW, "int32", "float32"):
        return None
    match operation := layer.operation:
        case Cast() if operands[0].dtype != "float32":
            return np.asarray(operands[0].astype(dtype))
        case Dequantize(scale=scale, zero=zero):
            return np.asarray((operands[0].astype(np.float32) - zero) * np.float32(scale))
        case Quantize(scale=scale, zero=zero):
            steps, limits = (operands[0] / np.float32(scale)).astype(float), np.iinfo(dtype)
            nearest = np.trunc(steps + np.copysign(0.5, steps)) + zero
            return np.asarray(nearest.clip(limits.min, limits.max), dtype)
        case Extremum(is_maximum=is_maximum):
            return np.asarray((np.maximum if is_maximum else np.minimum)(*operands))
        case Add(subtract=subtract):
            exact = (operator.sub if subtract else operator.add)(*operands)
        case Multiply():
            exact = operator.mul(*operands)
        case Divide() if operands[1].all():
            # Float64 tells a quotient of int32 from a whole number.
            exact = operator.truediv(*operands)
        case _:
            return None
    return np.asarray(exact.clip(operation.clamp.low, operation.clamp.high), dtype)


def _replacement(
    last: Layer, source: GraphValue, results: Array, *, may_tabulate: bool
) -> Layer | None:
    changes = np.flatnonzero(results[1:] != results[:-1])
    if results.dtype.name not in _NARROW or not changes.size:
        return None
    table = results[changes[0] : changes[-1] + 2]
    ends = {"low": int(changes[0]) + _LOWEST, "high": int(changes[-1]) + 1 + _LOWEST}
    if line := _line_through(table.astype(np.int64)):
        return replace(last, operation=ClampedLine(**ends, **line), inputs=(source,))
    if may_tabulate and table.nbytes <= _MOST_TABLE_BYTES:
        inputs = source, GraphValue.constant(table.copy())
        return replace(last, operation=ClampedLookup(**ends), inputs=inputs)
    return None


def _line_through(results: Array) -> dict[str, int] | None:
    """One that gives `results[i]` as `(i * factor + offset) >> shift`, within an int32."""
    shift = 30 - int(np.abs(results).max()).bit_length()
    floors, steps = results << shift, np.arange(results.size)

    def spread(factor: int) -> int:
        """Of the least offsets that the results need. It is convex in `factor`."""
        return int(np.ptp(floors - steps * factor))

    factors = range(-(2**31) + 1, 2**31)
    factor = factors[bisect_left(factors, True, key=lambda f: spread(f + 1) >= spread(f))]
    if spread(factor) >> shift:
        return None
    return {"factor": factor, "offset": int((floors - steps * factor).max()), "shift": shift}
