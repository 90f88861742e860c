"""Elementwise arithmetic, comparisons and casts."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import onnx

from microforge.data.convert.from_onnx.builder import DraftBuilder, Term, device_type
from microforge.data.convert.from_onnx.call import Converter, NodeCall
from microforge.data.convert.from_onnx.strided import Strided

_ARITHMETIC = {"Add": "ADD", "Sub": "SUB", "Mul": "MUL", "Sum": "ADD"}
_ARITHMETIC |= {"Max": "MAXIMUM", "Min": "MINIMUM", "And": "LOGICAL_AND", "Or": "LOGICAL_OR"}
_COMPARISONS = {"Equal": "EQUAL", "Less": "LESS", "LessOrEqual": "LESS_EQUAL", "Xor": "NOT_EQUAL"}
_COMPARISONS |= {"Greater": "GREATER", "GreaterOrEqual": "GREATER_EQUAL"}
_POWERS: dict[float, Callable[[DraftBuilder, Strided], Strided]] = {
    -1: lambda b, x: b.divide(1, x),
    -0.5: lambda b, x: b.unary("RSQRT", x),
    0.5: lambda b, x: b.unary("SQRT", x),
    1: lambda b, x: x,
    2: lambda b, x: b.multiply(x, x),
    3: lambda b, x: b.multiply(b.multiply(x, x), x),
}


def _chain(node: NodeCall, name: str, dtype: str = "") -> Term:
    terms = [node.term(position) for position in range(len(node.inputs))]
    return reduce(lambda a, b: node.builder.elementwise(name, a, b, dtype=dtype), terms)


def _subtract(node: NodeCall) -> Term:
    """As a sum, a constant can go into the bias of the layer before."""
    if isinstance(other := node.term(1), np.ndarray) and other.dtype.kind == "f":
        return node.builder.add(node.term(), -other)
    return _chain(node, "SUB")


def _divide(node: NodeCall) -> Term:
    if isinstance(other := node.term(1), np.ndarray) and other.dtype.kind == "f" and other.all():
        return node.builder.multiply(node.term(), np.asarray(1 / other.astype(np.float64)))
    return _chain(node, "DIV")


def _power(node: NodeCall) -> Term:
    builder, base, exponent = node.builder, node.value(), node.term(1)
    is_scalar = isinstance(exponent, np.ndarray) and exponent.size == 1
    if is_scalar and (power := _POWERS.get(node.constant(1, "exponent").item())):
        return power(builder, base).reshape(np.broadcast_shapes(base.shape, exponent.shape))
    exponent = (
        builder.cast(node.value(1), "float32")
        if isinstance(exponent, Strided)
        else exponent.astype(np.float32)
    )
    return builder.cast(
        builder.elementwise("POW", builder.cast(base, "float32"), exponent), base.dtype
    )


def _remainder(node: NodeCall) -> Term:
    builder, a, b = node.builder, node.value(), node.value(1)
    if not node.get("fmod"):
        return builder.elementwise("FLOOR_MOD", a, b)
    size = builder.elementwise("FLOOR_MOD", builder.unary("ABS", a), builder.unary("ABS", b))
    return builder.multiply(size, builder.unary("SIGN", a))


def _cast(node: NodeCall, dtype: object) -> Term:
    name = device_type(dtype)
    known = ("float32", "int32", "bool", "int8", "uint8", "int16")
    node.require(name in known, f"it casts to {name}")
    return node.builder.cast(node.value(), name)


CONVERTERS: dict[str, Converter] = {
    **dict.fromkeys(_ARITHMETIC, lambda n: _chain(n, _ARITHMETIC[n.operator])),
    **dict.fromkeys(_COMPARISONS, lambda n: _chain(n, _COMPARISONS[n.operator], "bool")),
    "Cast": lambda n: _cast(n, onnx.helper.tensor_dtype_to_np_dtype(n.get("to"))),
    "CastLike": lambda n: _cast(n, n.term(1).dtype),
    "Div": _divide,
    "IsNaN": lambda n: n.builder.elementwise("NOT_EQUAL", n.term(), n.term(), dtype="bool"),
    "Mean": lambda n: n.builder.multiply(_chain(n, "ADD"), 1 / len(n.inputs)),
    "Mod": _remainder,
    "Pow": _power,
    "Reciprocal": lambda n: n.builder.divide(1, n.term()),
    "Sub": _subtract,
    "Where": lambda n: n.builder.elementwise("SELECT_V2", n.term(0), n.term(1), n.term(2)),
}
