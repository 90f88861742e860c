"""QUANTIZE, which replaces a float32 formula of one int8 value by a table.

Converters wrap what has no int8 form, such as softplus, in DEQUANTIZE and QUANTIZE. If all between
them is elementwise, and every constant is a scalar, 256 results do the work of all those layers.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from microforge.compiler.ir.graph import GraphValue, Layer
from microforge.compiler.operators import quantize
from microforge.compiler.operators.activation import Clamp
from microforge.compiler.operators.add import Add
from microforge.compiler.operators.arithmetic.add_n import AddMany
from microforge.compiler.operators.arithmetic.compare import RELATIONS, Compare, Extremum, Select
from microforge.compiler.operators.arithmetic.divide import Divide, FloorDivide
from microforge.compiler.operators.arithmetic.multiply import Multiply, SquaredDifference
from microforge.compiler.operators.arithmetic.power import Angle, Power
from microforge.compiler.operators.elementwise import Elementwise
from microforge.compiler.operators.functions.cast import Cast
from microforge.compiler.operators.functions.lookup import Lookup
from microforge.compiler.operators.functions.real import RealFunction
from microforge.compiler.operators.functions.real_values import (
    FUNCTIONS,
    Values,
    in_double,
    rounded,
)
from microforge.compiler.operators.functions.rectify import Clip, Prelu
from microforge.compiler.operators.node import Node

_STORED = np.arange(-128, 128)


def convert_quantize(node: Node) -> None:
    """The layers that a table replaces stay, until the build finds that nothing reads them."""
    quantize.convert_quantize(node)
    layers = node.conversion.layers
    last = layers[-1]
    if not isinstance(last.operation, quantize.Quantize) or last.outputs[0].dtype != "int8":
        return
    formula = _formula(layers)
    sources = {a.inputs[0] for a in formula if isinstance(a.operation, quantize.Dequantize)}
    if len(sources) != 1 or len(formula) < 2:
        return
    with np.errstate(all="ignore"):
        if (results := _evaluate(formula)) is None:
            return
        # As in the kernel of QUANTIZE, NaN gives the lowest value.
        steps = np.nan_to_num(results / np.float32(last.operation.scale), nan=-256).clip(-256, 256)
    table = (rounded(steps) + last.operation.zero).clip(-128, 127).astype(np.int8)
    layers[-1] = replace(last, operation=Lookup(), inputs=(*sources, GraphValue.constant(table)))


def _formula(layers: Sequence[Layer]) -> list[Layer]:
    """The layers that make the last one's input from int8 values and scalars alone, or none."""
    wanted, found = set(layers[-1].inputs), []
    for layer in reversed(layers):
        if wanted.isdisjoint(layer.outputs):
            continue
        result = layer.outputs[0]
        is_alike = result.shape == layers[-1].outputs[0].shape
        if not (isinstance(layer.operation, Elementwise) and is_alike):
            return []
        wanted.remove(result)
        found.append(layer)
        if isinstance(layer.operation, quantize.Dequantize):
            if layer.inputs[0].dtype != "int8":
                return []
        elif all(map(_fits_formula, (*layer.inputs, result))):
            wanted.update(value for value in layer.inputs if value.data is None)
        else:
            return []
        if not wanted:
            return found[::-1]
    return []


def _fits_formula(value: GraphValue) -> bool:
    is_uniform = value.data is None or (value.data == value.data.flat[0]).all()
    return value.dtype in ("float32", "bool") and bool(is_uniform)


def _evaluate(formula: Sequence[Layer]) -> Values | None:
    """Its result for each stored value, unless a layer is of a kind that is not known here."""
    known: dict[GraphValue, Values] = {}
    for layer in formula:
        operands = (
            known.get(value, _STORED) if value.data is None else value.data.ravel()[:1]
            for value in layer.inputs
        )
        if (results := _apply(layer, *operands)) is None:
            return None
        known[layer.outputs[0]] = np.broadcast_to(results, 256).astype(layer.outputs[0].dtype)
    return known[formula[-1].outputs[0]]


def _apply(layer: Layer, x: Values, *others: Values) -> Values | None:
    y = others[0] if others else x
    match layer.operation:
        case quantize.Dequantize(scale=scale, zero=zero):
            return (x - zero).astype(np.float32) * np.float32(scale)
        case RealFunction(name=name):
            return FUNCTIONS[name](x)
        case Clip(clamp=clamp):
            return _clamped(x, clamp)
        case Prelu():
            return np.where(x >= 0, x, x * y)
        case Add(subtract=subtract, clamp=clamp):
            return _clamped(x - y if subtract else x + y, clamp)
        case AddMany():
            return sum(others, x)
        case Multiply(clamp=clamp):
            return _clamped(x * y, clamp)
        case Divide(clamp=clamp):
            return _clamped(x / y, clamp)
        case FloorDivide(is_remainder=is_remainder):
            return in_double(np.mod if is_remainder else lambda a, b: np.floor(a / b))(x, y)
        case SquaredDifference():
            return FUNCTIONS["SQUARE"](x - y)
        case Power():
            return in_double(np.power)(x, y)
        case Angle():
            return in_double(np.arctan2)(x, y)
        case Extremum(is_maximum=is_maximum):
            return np.where(x > y if is_maximum else x < y, x, y)
        case Compare(relation=relation):
            return np.asarray(RELATIONS[relation](x, y))
        case Select():
            return np.where(x, y, others[1])
        case Cast():
            return x
    return None


def _clamped(values: Values, clamp: Clamp) -> Values:
    return np.asarray(np.clip(values, clamp.low, clamp.high))
