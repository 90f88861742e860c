"""RESHAPE, SQUEEZE and EXPAND_DIMS. The output's stored shape decides, unless it is left open."""

import math

from ai_edge_litert.schema_py_generated import ReshapeOptionsT, SqueezeOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.node import STORED_TYPES, Node
from microforge.compiler.operators.spectrum import COMPLEX, define_complex, read_complex


class Copy(Operation):
    is_exact = True

    def plain(self, k: KernelBuilder) -> None:
        source, output = k.input(), k.output()
        k.run("memcpy", output.address(), source.address(), k.layer.outputs[0].size_bytes)


class Reshape(Copy):
    is_view = True


def convert(node: Node) -> None:
    source, output = node.input(), node.output
    node.common_type([source, output], (*STORED_TYPES, COMPLEX))
    if source.size != output.size and output.open_axes:
        node.check_shape(output, _asked_shape(node))
    node.check(source.size == output.size, f"it turns {source.size} elements into {output.size}")
    if source.dtype == COMPLEX:
        node.emit(Reshape(), [read_complex(node)], [define_complex(node)])
    elif node.is_constant(source):
        node.fold(output, node.constant(source, "input").reshape(output.shape))
    else:
        node.emit(Reshape(), [source])


def _asked_shape(node: Node) -> list[int]:
    source, output = node.input(), node.output
    shape = list(source.shape)
    if node.operator.name == "EXPAND_DIMS":
        shape.insert(node.axis(node.integers(1, "axis", 1)[0], len(shape) + 1), 1)
        return shape
    if node.operator.name == "SQUEEZE":
        listed = node.options(SqueezeOptionsT).squeezeDims
        axes = {node.axis(int(axis), len(shape)) for axis in (() if listed is None else listed)}
        return [n for axis, n in enumerate(shape) if n != 1 or (axes and axis not in axes)]
    if node.optional_input(1) is not None:
        shape = node.integers(1, "shape", len(output.shape), is_lenient=True)
    else:
        listed = node.options(ReshapeOptionsT).newShape
        shape = [] if listed is None else [int(extent) for extent in listed[: len(output.shape)]]
    return [source.size // -math.prod(shape) if extent == -1 else extent for extent in shape]
