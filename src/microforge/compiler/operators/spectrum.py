"""RFFT2D, and COMPLEX_ABS, REAL and IMAG of its result. Only LiteRT has them.

In the graph, a complex64 tensor is float32 with one more axis: the real and the imaginary part.
"""

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import call
from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.movement.runs import copy_run
from microforge.compiler.operators.node import USE_LISTED, Node

COMPLEX = "complex64"


class RealTransform(Operation):
    """The input is cut or padded to `width` and the output's height. Then come the twiddles."""

    width: int

    def plain(self, k: KernelBuilder) -> None:
        *_, rows, columns = k.layer.inputs[0].shape
        *_, height, bins, _ = k.layer.outputs[0].shape
        source, output = k.input().reshape(-1, rows, columns), k.output()
        output, twiddles = output.reshape(-1, height, 2 * bins), k.input(1, "twiddles")
        circle = twiddles.address(), 2 * twiddles.shape[0]
        k.run("memset", output.address(), 0, k.layer.outputs[0].size_bytes)
        for n in k.loop("n", source.shape[0]):
            for y in k.loop("y", min(rows, height)):
                at, start = (n * height + y) * 2 * bins, (n * rows + y) * columns
                copy_run(k, output, at, source, start, min(columns, self.width))
                if self.width > 1:
                    k.run("mf_real_fft", output.address(n, y), self.width, *circle)
            for x in k.loop("x", bins if height > 1 else 0):
                k.run("mf_fft", output.address(n, 0, 2 * x), height, 2 * bins, *circle)


class ComplexPart(Operation):
    name: str

    def plain(self, k: KernelBuilder) -> None:
        source, output = k.input().reshape(-1, 2), k.output().flat
        k.may_overlap()
        for i in k.loop("i", output.size):
            if self.name == "COMPLEX_ABS":
                output[i] = call("float32", "mf_magnitude", source[i, 0], source[i, 1])
            else:
                output[i] = source[i, int(self.name == "IMAG")]


def read_complex(node: Node) -> GraphValue:
    source = node.input()
    node.common_type([source], [COMPLEX])
    value = node.conversion.values.get(source)
    node.require(value, "its input is a complex constant", USE_LISTED)
    return node.conversion.value(source)


def define_complex(node: Node) -> GraphValue:
    node.common_type([node.output], [COMPLEX])
    node.check(not node.output.is_variable, "its complex result is a variable")
    value = GraphValue((*node.output.shape, 2), "float32")
    node.define(node.output, value)
    return value


def convert_transform(node: Node) -> None:
    source = node.input()
    node.common_type([source], ["float32"])
    node.check(len(source.shape) >= 2, "its input is not a matrix")
    height, width = lengths = node.integers(1, "length", 2, is_lenient=True)
    is_power = all(length > 0 and length.bit_count() == 1 for length in lengths)
    node.require(is_power, "its length is not a power of two", "pad fft_length to a power of two")
    node.check_shape(node.output, (*source.shape[:-2], height, width // 2 + 1))
    points = max(*lengths, 2)
    angles = 2 * np.pi / points * np.arange(points // 2)
    twiddles = np.stack([np.cos(angles), -np.sin(angles)], axis=1).astype(np.float32)
    node.emit(RealTransform(width=width), [source, twiddles], [define_complex(node)])


def convert_part(node: Node) -> None:
    value = read_complex(node)
    node.common_type([node.output], ["float32"])
    node.check_shape(node.output, node.input().shape)
    node.emit(ComplexPart(name=node.operator.name), [value])
