"""BITWISE_XOR and RIGHT_SHIFT, which only LiteRT has."""

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, clamp
from microforge.compiler.operators.elementwise import Elementwise, read_binary
from microforge.compiler.operators.node import Node


class ExclusiveOr(Elementwise):
    def compute(self, k: KernelBuilder, a: Expr, b: Expr) -> Expr:
        return a ^ b


class RightShift(Elementwise):
    """A count outside the type's bits is taken for the nearest one inside."""

    def compute(self, k: KernelBuilder, value: Expr, bits: Expr) -> Expr:
        return value >> clamp(bits, 0, 8 * k.layer.outputs[0].item_bytes - 1)


def convert(node: Node) -> None:
    left, right, _ = read_binary(node, ["int8", "uint8", "int16", "int32"])
    node.emit(RightShift() if node.operator.name == "RIGHT_SHIFT" else ExclusiveOr(), [left, right])
