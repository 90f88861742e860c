"""LOCAL_RESPONSE_NORMALIZATION, which only LiteRT has."""

import math

from ai_edge_litert.schema_py_generated import LocalResponseNormalizationOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import call, maximum, minimum
from microforge.compiler.ir.graph import Layer
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.elementwise import read_unary
from microforge.compiler.operators.node import Node


class LocalResponse(Operation):
    """x / (bias + alpha * s) ** beta, where s sums the squares of the channels within `radius`."""

    radius: int
    bias: float
    alpha: float
    beta: float

    def macs(self, layer: Layer) -> int:
        return layer.outputs[0].size * min(2 * self.radius + 1, layer.outputs[0].shape[-1])

    def plain(self, k: KernelBuilder) -> None:
        depth = k.layer.inputs[0].shape[-1]
        source, output = k.input().reshape(-1, depth), k.output().reshape(-1, depth)
        for pixel, c in k.grid(pixel=source.shape[0], c=depth):
            first, total = k.let("first", maximum(c - self.radius, 0)), k.variable("sum", 0.0)
            for i in k.loop("i", minimum(c + self.radius + 1, depth) - first):
                neighbour = k.let("neighbour", source[pixel, first + i])
                total.value += neighbour * neighbour
            factor = call("float32", "powf", total.value * self.alpha + self.bias, -self.beta)
            output[pixel, c] = source[pixel, c] * factor


def convert(node: Node) -> None:
    source, _ = read_unary(node, ["float32"])
    node.check_rank(source, 4)
    options = node.options(LocalResponseNormalizationOptionsT)
    numbers = {"bias": options.bias, "alpha": options.alpha, "beta": options.beta}
    node.check(all(map(math.isfinite, numbers.values())), "a coefficient is not a number")
    node.check(options.radius >= 0, "its radius is negative")
    node.emit(LocalResponse(radius=min(options.radius, source.shape[3]), **numbers), [source])
