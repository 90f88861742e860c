"""MEAN, SUM and the REDUCE operators."""

import math
import operator
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
from ai_edge_litert.schema_py_generated import ReducerOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, as_expr, maximum, minimum, select
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.activation import type_range
from microforge.compiler.operators.advice import ONE_SCALE, for_empty_tensor
from microforge.compiler.operators.elementwise import folded
from microforge.compiler.operators.fixed_point import Multiplier, wrap, wrapping
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.rescaling import (
    Rescaling,
    multiplier_for,
    plus,
    ratio,
    to_output,
)

_NUMBERS = ("int8", "int16", "int32", "int64", "float32")


class QuantizedSum(Operation):
    """A sum along axes, or a mean, whose division is part of the multiplier."""

    axes: tuple[int, ...]
    input_zero: int
    result: Rescaling

    def plain(self, k: KernelBuilder) -> None:
        count = k.layer.inputs[0].size // k.layer.outputs[0].size
        _reduce(k, self.axes, wrap(-self.input_zero * count), plus, self.result.apply)


class Sum(Operation):
    axes: tuple[int, ...]
    divisor: int

    def plain(self, k: KernelBuilder) -> None:
        _reduce(k, self.axes, 0.0, lambda a, b: a + b, lambda total: total / float(self.divisor))


class Fold(Operation):
    """A product along axes, or a sum of plain integers. Integers wrap."""

    axes: tuple[int, ...]
    is_product: bool

    def plain(self, k: KernelBuilder) -> None:
        dtype = k.layer.outputs[0].dtype
        step = "multiply" if self.is_product else "add"
        combine = operator.mul if dtype == "float32" else partial(wrapping, step)
        _reduce(k, self.axes, as_expr(int(self.is_product), dtype), combine, lambda total: total)


class QuantizedProduct(Operation):
    """LiteRT's: the running product is rescaled at each factor, so that it stays within int32."""

    axes: tuple[int, ...]
    input_zero: int
    result: Rescaling

    def plain(self, k: KernelBuilder) -> None:
        has_begun, scale = k.variable("has_begun", 0), self.result.multiplier.scale

        def combine(total: Expr, element: Expr) -> Expr:
            factor = k.let("factor", element - self.input_zero)
            scaled = scale(as_expr(total, "int64") * as_expr(factor, "int64"))
            product = k.let("product", select(has_begun.value != 0, scaled, factor))
            has_begun.value = 1
            return product

        def finish(total: Expr) -> Expr:
            has_begun.value = 0
            return self.result.apply(as_expr(total, "int64"))

        _reduce(k, self.axes, 0, combine, finish)


class Extreme(Operation):
    """The maximum or minimum along axes. On booleans, this is `any` and `all`."""

    is_exact = True

    axes: tuple[int, ...]
    is_maximum: bool

    def plain(self, k: KernelBuilder) -> None:
        dtype = k.layer.outputs[0].dtype
        ends = {"bool": (0, 1), "float32": (np.finfo("float32").min, np.finfo("float32").max)}
        low, high = ends.get(dtype) or (np.iinfo(dtype).min, np.iinfo(dtype).max)
        start, pick = (low, maximum) if self.is_maximum else (high, minimum)
        _reduce(k, self.axes, start, pick, lambda extreme: extreme)


def _reduce(
    k: KernelBuilder,
    axes: tuple[int, ...],
    start: Expr,
    combine: Callable[[Expr, Expr], Expr],
    finish: Callable[[Expr], Expr],
) -> None:
    extents = [(axis in axes, n) for axis, n in enumerate(k.layer.inputs[0].shape) if n > 1]
    runs = [
        (is_reduced, math.prod(n for _, n in run))
        for is_reduced, run in groupby(extents, lambda extent: extent[0])
    ]
    source = k.input().reshape(*(n for _, n in runs))
    output = k.output().reshape(*(n for is_reduced, n in runs if not is_reduced))
    for kept in k.indices(output.shape):
        total = k.variable("total", start)
        for reduced in k.indices([n for is_reduced, n in runs if is_reduced], "r"):
            indices = iter(kept), iter(reduced)
            element = source[tuple(next(indices[is_reduced]) for is_reduced, _ in runs)]
            total.value = combine(total.value, element)
        output[kept] = finish(total.value)


def convert_product(node: Node) -> None:
    source, output, axes = node.input(), node.output, _read_axes(node)
    if _folded(node, np.prod, axes):
        return
    if node.common_type([source, output], _NUMBERS) not in ("int8", "int16"):
        node.emit(Fold(axes=axes, is_product=True), [source])
        return
    node.check_activations(source, output)
    count = max(1, math.prod(source.shape[axis] for axis in axes))
    result = to_output(node, float(source.scale) / float(output.scale) ** (1 / count), sums="int64")
    node.emit(QuantizedProduct(axes=axes, input_zero=source.zero_point, result=result), [source])


def convert_sum(node: Node) -> None:
    is_mean = node.operator.name == "MEAN"
    source, output, axes = node.input(), node.output, _read_axes(node)
    if not is_mean and _folded(node, np.sum, axes):
        return
    if not is_mean and node.common_type([source, output], _NUMBERS) in ("int32", "int64"):
        node.emit(Fold(axes=axes, is_product=False), [source])
        return
    divisor = math.prod(source.shape[axis] for axis in axes) if is_mean else 1
    if node.common_type([source, output], ["int8", "int16", "float32"]) == "float32":
        node.emit(Sum(axes=axes, divisor=divisor), [source])
        return
    node.check_quantized(source, output)
    significand, shift = multiplier_for(node, ratio([source], output))
    bits = min(divisor.bit_length() - 1, 31 + shift)
    result = Rescaling(
        multiplier=Multiplier((significand << bits) // divisor, shift - bits),
        zero=output.zero_point,
        clamp=type_range(output.dtype),
    )
    node.emit(QuantizedSum(axes=axes, input_zero=source.zero_point, result=result), [source])


def convert_extreme(node: Node) -> None:
    is_maximum = node.operator.name in ("REDUCE_MAX", "REDUCE_ANY")
    source, output, axes = node.input(), node.output, _read_axes(node)
    if _folded(node, np.max if is_maximum else np.min, axes):
        return
    is_logic = node.operator.name in ("REDUCE_ALL", "REDUCE_ANY")
    node.common_type(
        [source, output], ["bool"] if is_logic else ["int8", "int16", "int32", "float32"]
    )
    is_alike = (source.scale, source.zero_point) == (output.scale, output.zero_point)
    node.require(is_alike, "its input and output differ in scale or zero point", ONE_SCALE)
    node.emit(Extreme(axes=axes, is_maximum=is_maximum), [source])


def _read_axes(node: Node) -> tuple[int, ...]:
    source, rank = node.input(), len(node.input().shape)
    listed = node.integers(1, "axis")
    axes = {node.axis(axis, rank) for axis in listed if rank}
    node.require(
        source.size or node.operator.name == "REDUCE_PROD",
        "its input is empty",
        for_empty_tensor(node),
    )
    keeps = node.options(ReducerOptionsT).keepDims
    shape = [
        1 if axis in axes else n for axis, n in enumerate(source.shape) if keeps or axis not in axes
    ]
    node.check_shape(node.output, shape)
    return tuple(sorted(axes))


def _folded(node: Node, function: Callable[..., Any], axes: tuple[int, ...]) -> bool:
    return folded(node, lambda a: np.reshape(function(a, axes), node.output.shape), count=1)
