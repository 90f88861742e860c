"""QUANTIZE, from float or from another scale, and DEQUANTIZE."""

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, as_expr, call
from microforge.compiler.operators.activation import type_range
from microforge.compiler.operators.elementwise import Elementwise
from microforge.compiler.operators.fixed_point import Multiplier
from microforge.compiler.operators.node import Node

_NARROW = ("int8", "uint8", "int16")


class Quantize(Elementwise):
    is_exact = True

    scale: float
    zero: int

    def compute(self, k: KernelBuilder, real: Expr) -> Expr:
        steps = call("int32", "mf_round_to_int", real / self.scale)
        return type_range(k.layer.outputs[0].dtype).apply(steps + self.zero)


class Requantize(Elementwise):
    input_zero: int
    multiplier: Multiplier
    output_zero: int

    def compute(self, k: KernelBuilder, element: Expr) -> Expr:
        centred = call("int32", "mf_wrapping_subtract", element, self.input_zero)
        result = call("int32", "mf_wrapping_add", self.multiplier.scale(centred), self.output_zero)
        return type_range(k.layer.outputs[0].dtype).apply(result)


class Dequantize(Elementwise):
    """Integers to float32. The product rounds once, as TFLite Micro's exact one in double does."""

    is_exact = True

    scale: float
    zero: int

    def compute(self, k: KernelBuilder, element: Expr) -> Expr:
        return as_expr(element - self.zero, "float32") * self.scale


class DequantizeChannels(Elementwise):
    is_exact = True

    def compute(self, k: KernelBuilder, element: Expr, zero: Expr, scale: Expr) -> Expr:
        return as_expr(element - zero, "float32") * scale


def convert_quantize(node: Node) -> None:
    source, output = node.input(), node.output
    node.check_shape(output, source.shape)
    node.check_quantized(output)
    if source.dtype == "float32":
        node.common_type([output], _NARROW)
        node.emit(Quantize(scale=float(output.scale), zero=output.zero_point), [source])
        return
    for tensor in source, output:
        node.common_type([tensor], [*_NARROW, "int32"])
    node.check_quantized(source)
    multiplier = Multiplier.nearest(float(source.scale) / float(output.scale))
    node.check(multiplier.shift <= 30, "its output scale is far too small")
    zeros = {"input_zero": source.zero_point, "output_zero": output.zero_point}
    node.emit(Requantize(multiplier=multiplier, **zeros), [source])


def convert_dequantize(node: Node) -> None:
    """Of a computed tensor. `compact/constants.py` takes the constant ones."""
    source, output = node.input(), node.output
    node.check_shape(output, source.shape)
    node.common_type([source], _NARROW)
    node.common_type([output], ["float32"])
    if len(source.scales) > 1:
        node.check(source.has_channel_scales, f"tensor {source.index} has too few or many scales")
        zeros = source.by_channel(source.zero_points).astype(source.dtype)
        node.emit(DequantizeChannels(), [source, zeros, source.by_channel(source.scales)])
        return
    node.check_quantized(source)
    node.emit(Dequantize(scale=float(source.scale), zero=source.zero_point), [source])
