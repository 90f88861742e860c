"""Activations and other functions of one value. Those that TFLite lacks are spelt out."""

from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.convert.from_onnx.axes import repeated
from microforge.data.convert.from_onnx.builder import DraftBuilder, Term
from microforge.data.convert.from_onnx.call import Converter, NodeCall
from microforge.data.convert.from_onnx.strided import Strided

_BUILTIN = {
    **{name: name.upper() for name in ("Abs", "Ceil", "Cos", "Exp", "Floor", "Log", "Neg")},
    **{name: name.upper() for name in ("Relu", "Round", "Sign", "Sin", "Sqrt", "Tanh")},
    **{"HardSwish": "HARD_SWISH", "Not": "LOGICAL_NOT", "Sigmoid": "LOGISTIC"},
}
# erf(x) is within 6e-7 of tanh(x * p(x * x)) up to 4, and 1 beyond. The highest power is first.
_ERF_POLYNOMIAL = (-2.8540809e-6, 6.834505e-5, -5.6298988e-4, -2.6403789e-4, 0.10280366, 1.1283752)
_ERF_REACH = 4
# Exporters write float32's ends for a bound that is absent.
_UNBOUNDED = 1e38


def clipped(builder: DraftBuilder, x: Strided, low: float, high: float) -> Strided:
    if low == 0 and x.dtype == "float32":
        if high == 6:
            return builder.unary("RELU6", x)
        x = builder.unary("RELU", x)
    elif low > -_UNBOUNDED:
        x = builder.elementwise("MAXIMUM", x, low)
    return builder.elementwise("MINIMUM", x, high) if high < _UNBOUNDED else x


def hard_sigmoid(builder: DraftBuilder, x: Strided, slope: float, offset: float) -> Strided:
    stretched = builder.add(builder.multiply(x, 6 * slope), 6 * offset)
    return builder.multiply(builder.unary("RELU6", stretched), 1 / 6)


def leaky_relu(builder: DraftBuilder, x: Strided, slope: float) -> Strided:
    return builder.unary("LEAKY_RELU", x, schema.LeakyReluOptionsT(alpha=slope))


def _clip(node: NodeCall) -> Term:
    if any(isinstance(bound, Strided) for bound in node.inputs[1:]):
        x = node.term()
        for position, name in (1, "MAXIMUM"), (2, "MINIMUM"):
            x = node.builder.elementwise(name, x, node.term(position)) if node.has(position) else x
        return x
    (low,), (high,) = node.numbers("min", 1, [-np.inf]), node.numbers("max", 2, [np.inf])
    return clipped(node.builder, node.value(), low, high)


def _prelu(node: NodeCall) -> Term:
    slopes = node.constant(1, "slope")
    if (slopes == slopes.flat[0]).all():
        return leaky_relu(node.builder, node.value(), float(slopes.flat[0]))
    return node.builder.elementwise("PRELU", node.value(), slopes)


def _elu(node: NodeCall, alpha: float, inner: float = 1) -> Strided:
    """`alpha * (exp(inner * x) - 1)` below 0."""
    builder, x = node.builder, node.value()
    if alpha == inner == 1:
        return builder.unary("ELU", x)
    below = builder.unary("ELU", builder.multiply(builder.elementwise("MINIMUM", x, 0), inner))
    return builder.add(builder.unary("RELU", x), builder.multiply(below, alpha))


def _selu(node: NodeCall) -> Term:
    return node.builder.multiply(
        _elu(node, node.get("alpha", 1.6732632)), node.get("gamma", 1.050701)
    )


def _softplus(node: NodeCall) -> Strided:
    """In a form that cannot overflow."""
    builder, x = node.builder, node.value()
    small = builder.unary("EXP", builder.multiply(builder.unary("ABS", x), -1))
    return builder.add(builder.unary("RELU", x), builder.unary("LOG", builder.add(small, 1)))


def _erf(node: NodeCall) -> Term:
    builder = node.builder
    x = clipped(builder, node.value(), -_ERF_REACH, _ERF_REACH)
    square = builder.multiply(x, x)
    total = builder.multiply(square, _ERF_POLYNOMIAL[0])
    for coefficient in _ERF_POLYNOMIAL[1:-1]:
        total = builder.multiply(builder.add(total, coefficient), square)
    return builder.unary("TANH", builder.multiply(builder.add(total, _ERF_POLYNOMIAL[-1]), x))


def _gelu(node: NodeCall) -> Term:
    x = node.builder.add(node.term(), node.term(1)) if node.has(1) else node.value()
    is_tanh = node.get("approximate") == "tanh"
    return node.builder.unary("GELU", x, schema.GeluOptionsT(approximate=is_tanh))


def _swish(node: NodeCall, default: float) -> Term:
    builder, x, alpha = node.builder, node.value(), node.get("alpha", default)
    return builder.multiply(
        x, builder.unary("LOGISTIC", x if alpha == 1 else builder.multiply(x, alpha))
    )


def _threshold(node: NodeCall) -> Term:
    above = node.builder.elementwise("GREATER", node.term(), node.get("alpha", 1), dtype="bool")
    return node.builder.elementwise("SELECT_V2", above, node.term(), 0)


def _arc_tangent(node: NodeCall) -> Term:
    """ATAN2 does not broadcast."""
    ones = repeated(node.builder, node.builder.view(np.ones((), np.float32)), node.term().shape)
    return node.builder.elementwise("ATAN2", node.term(), ones)


def _tangent(node: NodeCall) -> Term:
    return node.builder.divide(*(node.builder.unary(name, node.term()) for name in ("SIN", "COS")))


CONVERTERS: dict[str, Converter] = {
    **dict.fromkeys(_BUILTIN, lambda n: n.builder.unary(_BUILTIN[n.operator], n.term())),
    **dict.fromkeys(("Gelu", "com.microsoft.Gelu", "com.microsoft.BiasGelu"), _gelu),
    "com.microsoft.FastGelu": lambda n: _gelu(replace(n, attributes={"approximate": "tanh"})),
    "com.microsoft.QuickGelu": lambda n: _swish(n, 1.702),
    "Atan": _arc_tangent,
    "Celu": lambda n: _elu(n, n.get("alpha", 1), 1 / n.get("alpha", 1)),
    "Clip": _clip,
    "Elu": lambda n: _elu(n, n.get("alpha", 1)),
    "Erf": _erf,
    "HardSigmoid": lambda n: hard_sigmoid(
        n.builder, n.value(), n.get("alpha", 0.2), n.get("beta", 0.5)
    ),
    "LeakyRelu": lambda n: leaky_relu(n.builder, n.value(), n.get("alpha", 0.01)),
    "Mish": lambda n: n.builder.multiply(n.term(), n.builder.unary("TANH", _softplus(n))),
    "PRelu": _prelu,
    "Selu": _selu,
    "Softplus": _softplus,
    "Softsign": lambda n: n.builder.divide(
        n.term(), n.builder.add(n.builder.unary("ABS", n.term()), 1)
    ),
    "Swish": lambda n: _swish(n, 1),
    "Tan": _tangent,
    "ThresholdedRelu": _threshold,
}
