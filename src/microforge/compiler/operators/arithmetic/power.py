"""POW and ATAN2, which only LiteRT has."""

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, call
from microforge.compiler.operators.elementwise import Elementwise, read_binary
from microforge.compiler.operators.node import Node


class Power(Elementwise):
    def compute(self, k: KernelBuilder, base: Expr, exponent: Expr) -> Expr:
        if k.layer.outputs[0].dtype == "int32":
            return call("int32", "mf_integer_power", base, exponent)
        known = k.layer.inputs[1].data
        if known is not None and (known == 2).all():
            return base * base
        return call("float32", "powf", base, exponent)


class Angle(Elementwise):
    def compute(self, k: KernelBuilder, y: Expr, x: Expr) -> Expr:
        return call("float32", "atan2f", y, x)


def convert_power(node: Node) -> None:
    base, exponent, _ = read_binary(node, ["int32", "float32"])
    node.emit(Power(), [base, exponent])


def convert_angle(node: Node) -> None:
    y, x, _ = read_binary(node, ["float32"])
    advice = "broadcast its operands to one shape first"
    node.require(y.shape == x.shape, "it broadcasts, which no interpreter does", advice)
    node.emit(Angle(), [y, x])
