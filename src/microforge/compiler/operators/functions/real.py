"""Functions of a float32 value."""

import math
from collections.abc import Callable
from functools import partial

from ai_edge_litert.schema_py_generated import GeluOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, as_expr, call, clamp, select
from microforge.compiler.operators.elementwise import Elementwise, read_unary
from microforge.compiler.operators.node import Node


def _libm(name: str) -> Callable[[Expr], Expr]:
    return partial(call, "float32", name)


def gelu_tanh_argument(x: Expr) -> Expr:
    return math.sqrt(2 / math.pi) * (x + 0.044715 * x * x * x)


_EXACT: dict[str, Callable[[Expr], Expr]] = {
    "ABS": _libm("fabsf"),
    "CEIL": _libm("ceilf"),
    "FLOOR": _libm("floorf"),
    "NEG": lambda x: -x,
    "ROUND": _libm("rintf"),
    "SIGN": lambda x: as_expr(x > 0.0, "float32") - as_expr(x < 0.0, "float32"),
}
_FUNCTIONS: dict[str, Callable[[Expr], Expr]] = _EXACT | {
    "COS": _libm("cosf"),
    "ELU": lambda x: select(x < 0.0, _libm("expm1f")(x), x),
    "EXP": _libm("expf"),
    "GELU": lambda x: 0.5 * x * _libm("erfcf")(x * -math.sqrt(0.5)),
    "GELU_TANH": lambda x: 0.5 * x * (1.0 + _libm("tanhf")(gelu_tanh_argument(x))),
    "HARD_SWISH": lambda x: x * clamp(x + 3.0, 0.0, 6.0) / 6.0,
    "LOG": _libm("logf"),
    "LOGISTIC": _libm("mf_logistic"),
    "RSQRT": lambda x: 1.0 / _libm("mf_square_root")(x),
    "SIN": _libm("sinf"),
    "SQRT": _libm("mf_square_root"),
    "SQUARE": lambda x: x * x,
    "TANH": _libm("tanhf"),
}


class RealFunction(Elementwise):
    name: str

    def compute(self, k: KernelBuilder, element: Expr) -> Expr:
        return _FUNCTIONS[self.name](element)


class ExactFunction(RealFunction):
    is_exact = True


def function_name(node: Node) -> str:
    is_approximate = node.operator.name == "GELU" and node.options(GeluOptionsT).approximate
    return "GELU_TANH" if is_approximate else node.operator.name


def convert(node: Node) -> None:
    source, _ = read_unary(node, ["float32"])
    name = function_name(node)
    node.emit((ExactFunction if name in _EXACT else RealFunction)(name=name), [source])
