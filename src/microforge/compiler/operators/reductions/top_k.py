"""TOPK_V2 over the last axis, which only LiteRT has."""

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import all_of, minimum
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.advice import SMALLER_LAYER
from microforge.compiler.operators.node import Node

_MOST_COMPARISONS = 10**10


class TopK(Operation):
    """The largest values, falling, and their places. Each is inserted behind its equals."""

    is_exact = True

    def plain(self, k: KernelBuilder) -> None:
        depth, count = k.layer.inputs[0].shape[-1], k.layer.outputs[0].shape[-1]
        source = k.input().reshape(-1, depth)
        values = k.output(0, "values").reshape(-1, count)
        places = k.output(1, "places").reshape(-1, count)
        for row, i in k.grid(row=source.shape[0], i=depth):
            element, held = k.let("element", source[row, i]), k.let("held", minimum(i, count))
            slot = k.variable("slot", held)
            with k.when(held > 0), k.when(element > values[row, held - 1]):
                for step in k.loop("step", held):
                    rank = k.let("rank", held - 1 - step)
                    with k.when(all_of(slot.value == rank + 1, element > values[row, rank])):
                        with k.when(rank + 1 < count):
                            values[row, rank + 1] = values[row, rank]
                            places[row, rank + 1] = places[row, rank]
                        slot.value = rank
            with k.when(slot.value < count):
                values[row, slot.value], places[row, slot.value] = element, i


def convert(node: Node) -> None:
    source, size, outputs = node.input(), node.input(1), node.operator.outputs
    node.check(len(outputs) == 2, f"it has {len(outputs)} outputs instead of 2")
    node.check(source.shape, "its input has no axis")
    node.common_type([source, outputs[0]], ["int8", "uint8", "int16", "int32", "int64", "float32"])
    node.common_type([outputs[1]], ["int16", "int32"])
    node.check(size.size == 1 and size.dtype in ("int16", "int32"), "its k is not one integer")
    count = int(node.constant(size, "k").item())
    node.check(0 <= count <= source.shape[-1], f"it takes {count} of {source.shape[-1]} values")
    for output in outputs:
        node.check_shape(output, (*source.shape[:-1], count))
    too_long = f"it may take more than {_MOST_COMPARISONS:,} comparisons"
    node.require(source.size * count <= _MOST_COMPARISONS, too_long, SMALLER_LAYER)
    node.emit(TopK(), [source])
