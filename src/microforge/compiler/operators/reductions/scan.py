"""ARG_MAX, ARG_MIN and CUMSUM: one walk along one axis."""

from ai_edge_litert.schema_py_generated import CumsumOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.arithmetic.add_n import Summation, read_summation
from microforge.compiler.operators.movement.runs import around
from microforge.compiler.operators.movement.shapes import fill_with_zeros
from microforge.compiler.operators.node import Node


class PlaceOfExtreme(Operation):
    """ARG_MAX or ARG_MIN. The first of equal values wins."""

    is_exact = True

    axis: int
    is_maximum: bool

    def plain(self, k: KernelBuilder) -> None:
        outer, extent, inner = around(k.layer.inputs[0].shape, self.axis)
        source, output = k.input().reshape(outer, extent, inner), k.output().reshape(outer, inner)
        for o, i in k.grid(outer=outer, inner=inner):
            best, place = k.variable("best", source[o, 0, i]), k.variable("place", 0)
            for j in k.loop("j", extent - 1, start=1):
                element = k.let("element", source[o, j, i])
                with k.when(element > best.value if self.is_maximum else element < best.value):
                    best.value, place.value = element, j
            output[o, i] = place.value


class RunningSum(Operation):
    axis: int
    is_exclusive: bool
    is_reversed: bool
    summation: Summation

    def plain(self, k: KernelBuilder) -> None:
        outer, extent, inner = shape = around(k.layer.inputs[0].shape, self.axis)
        source, output = k.input().reshape(*shape), k.output().reshape(*shape)
        k.may_overlap(distance=None)
        for o, i in k.grid(outer=outer, inner=inner):
            total = k.variable("sum", self.summation.start)
            for step in k.loop("j", extent):
                j = extent - 1 - step if self.is_reversed else step
                earlier = k.let("earlier", total.value)
                total.value = self.summation.add(earlier, source[o, j, i])
                output[o, j, i] = self.summation.finish(
                    earlier if self.is_exclusive else total.value
                )


def convert_place(node: Node) -> None:
    source, output, axis = node.input(), node.output, _read_axis(node)
    node.common_type([source], ["int8", "uint8", "int16", "int32", "float32", "bool"])
    node.common_type([output], ["int32", "int64"])
    node.check_shape(output, source.shape[:axis] + source.shape[axis + 1 :])
    if source.shape[axis] == 1:
        fill_with_zeros(node)
        return
    node.emit(PlaceOfExtreme(axis=axis, is_maximum=node.operator.name == "ARG_MAX"), [source])


def convert_running_sum(node: Node) -> None:
    options = node.options(CumsumOptionsT)
    operation = RunningSum(
        axis=_read_axis(node),
        is_exclusive=options.exclusive,
        is_reversed=options.reverse,
        summation=read_summation(node, [node.input()]),
    )
    node.emit(operation, [node.input()])


def _read_axis(node: Node) -> int:
    return node.axis(node.integers(1, "axis", 1)[0], len(node.input().shape))
