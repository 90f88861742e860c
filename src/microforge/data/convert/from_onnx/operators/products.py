"""Gemm, MatMul and Einsum."""

from collections.abc import Sequence
from dataclasses import replace
from math import prod

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.convert.from_onnx.axes import in_rows, reduced
from microforge.data.convert.from_onnx.builder import DraftBuilder, Term
from microforge.data.convert.from_onnx.call import Converter, NodeCall
from microforge.data.convert.from_onnx.strided import Strided, offsets
from microforge.data.datasets.sample import Array
from microforge.data.draft import DraftTensor


def dense(
    builder: DraftBuilder,
    value: Strided,
    weights: Array,
    axis: int = -1,
    scales: Sequence[float] = (),
) -> Strided:
    """`weights` are [unit, depth]. The units take the place of `axis`."""
    axis = range(value.ndim)[axis]
    units, depth = weights.shape
    if depth != value.shape[axis]:
        raise ValueError(f"its weights have the depth {depth}, and its input {value.shape[axis]}")
    value, weights = _in_stored_order(value, weights, axis)
    arrangement = in_rows(value, axis)
    source = arrangement.tensor(builder, value)
    if source.size == depth:
        source = builder.reshaped(source, (1, depth))
    output = DraftTensor((*source.shape[:-1], units))
    constants = (
        DraftTensor.constant(weights.astype(np.float32), scales),
        builder.constant(np.zeros(units)),
    )
    options = schema.FullyConnectedOptionsT(keepNumDims=len(source.shape) != 2)
    builder.emit("FULLY_CONNECTED", [source, *constants], output, options)
    return arrangement.value(
        builder, output, (*value.shape[:axis], units, *value.shape[axis + 1 :])
    )


def _in_stored_order(value: Strided, weights: Array, axis: int) -> tuple[Strided, Array]:
    """After a Flatten of channels-first data, the weights are rearranged and not the data."""
    axes, depth = value.walks_by_axis(), weights.shape[1]
    if axes is None or len(axes[axis]) < 2 or (places := offsets(axes[axis])).max() >= depth:
        return value, weights
    axes[axis] = [(depth, 1)]
    walks = tuple(walk for own in axes for walk in own)
    return replace(value, walks=walks), weights[:, np.argsort(places)]


def _swapped(builder: DraftBuilder, term: Term) -> Term:
    order = [*range(term.ndim - 2), term.ndim - 1, term.ndim - 2]
    return builder.transpose(term, order) if isinstance(term, Strided) else term.transpose(order)


def _matmul(node: NodeCall, a: Term, b: Term) -> Strided:
    """As `numpy.matmul`."""
    node.require(np.dtype(a.dtype).kind == "f", "it multiplies integers")
    builder = node.builder
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    shape = (*batch, *a.shape[-2:-1], *(b.shape[-1:] if b.ndim > 1 else ()))
    a, b = (
        a.reshape((1, a.size)) if a.ndim == 1 else a,
        b.reshape((b.size, 1)) if b.ndim == 1 else b,
    )
    if isinstance(b, np.ndarray) and prod(b.shape[:-2]) == 1:
        weights = b.reshape(b.shape[-2:]).T
        return dense(builder, builder.view(a), weights, -1, node.scales[1]).reshape(shape)
    if isinstance(a, np.ndarray) and prod(a.shape[:-2]) == 1:
        weights = a.reshape(a.shape[-2:])
        return dense(builder, builder.view(b), weights, -2, node.scales[0]).reshape(shape)
    if a.shape[-1] != b.shape[-2]:
        raise ValueError(f"{list(a.shape)} and {list(b.shape)} cannot be multiplied")
    # The kernel can read either operand transposed, and is fastest along the columns of `b`.
    turns_a = _lies_ready(turned := _swapped(builder, a)) and not _lies_ready(a)
    left = builder.laid_out(turned if turns_a else a)
    turns_b = _lies_ready(turned := _swapped(builder, b)) or not _lies_ready(b)
    right = builder.laid_out(turned if turns_b else b)
    output = DraftTensor((*batch, a.shape[-2], b.shape[-1]))
    options = schema.BatchMatMulOptionsT(adjX=turns_a, adjY=turns_b)
    return Strided.of(builder.emit("BATCH_MATMUL", [left, right], output, options)).reshape(shape)


def _lies_ready(term: Term) -> bool:
    return not isinstance(term, Strided) or term.is_contiguous


def _gemm(node: NodeCall) -> Strided:
    builder = node.builder
    a, b = (
        _swapped(builder, node.term(position)) if node.get(flag) else node.term(position)
        for position, flag in enumerate(("transA", "transB"))
    )
    result, alpha, beta = _matmul(node, a, b), node.get("alpha", 1), node.get("beta", 1)
    if alpha != 1:
        result = builder.multiply(result, alpha)
    if not node.has(2) or beta == 0:
        return result
    if isinstance(addend := node.term(2), np.ndarray):
        return builder.add(result, np.asarray(addend * beta))
    return builder.add(result, addend if beta == 1 else builder.multiply(addend, beta))


def _einsum(node: NodeCall) -> Strided:
    equation = node.get("equation").replace(" ", "")
    given, arrow, result = equation.partition("->")
    names = given.split(",")
    is_plain = "." not in equation and all(len(set(each)) == len(each) for each in names)
    node.require(is_plain and len(names) <= 2, f"its equation {equation} is not supported")
    if not arrow:
        result = "".join(
            sorted(letter for letter in given if given.count(letter) == 1 and letter != ",")
        )
    extents = {
        letter: extent
        for position, name in enumerate(names)
        for letter, extent in zip(name, node.term(position).shape, strict=True)
    }

    def grouped(term: Term, name: str, *groups: str) -> Term:
        """With the axes of each group as one, and summed over all others."""
        unused = [letter for letter in name if letter not in "".join(groups)]
        order = [name.index(letter) for letter in (*"".join(groups), *unused)]
        if unused:
            term = reduced(node.builder, "SUM", node.builder.view(term), order[-len(unused) :])
        term = (
            node.builder.transpose(term, order)
            if isinstance(term, Strided)
            else term.transpose(order)
        )
        return term.reshape(tuple(prod(extents[letter] for letter in group) for group in groups))

    if len(names) == 1:
        return node.builder.view(grouped(node.term(), given, *result))
    left, right = names
    batch = "".join(letter for letter in result if letter in left and letter in right)
    rows, columns = ("".join(c for c in result if c in own and c not in batch) for own in names)
    summed = "".join(letter for letter in left if letter in right and letter not in result)
    a, b = (
        grouped(node.term(0), left, batch, rows, summed),
        grouped(node.term(1), right, batch, summed, columns),
    )
    product = _matmul(node, a, b).reshape(extents[letter] for letter in batch + rows + columns)
    return node.builder.view(grouped(product, batch + rows + columns, *result))


CONVERTERS: dict[str, Converter] = {
    "Einsum": _einsum,
    "Gemm": _gemm,
    "MatMul": lambda node: _matmul(node, node.term(0), node.term(1)),
}
