"""ONE_HOT, which only LiteRT has. An index outside the new axis marks nothing."""

from ai_edge_litert.schema_py_generated import OneHotOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import as_expr, select
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.movement.runs import around, check_moved
from microforge.compiler.operators.node import Node


class OneHot(Operation):
    """Operands: the indices, the value that marks one, and the value for all other places."""

    is_exact = True

    axis: int

    def plain(self, k: KernelBuilder) -> None:
        outer, depth, inner = shape = around(k.layer.outputs[0].shape, self.axis)
        indices, output = k.input().reshape(outer, inner), k.output().reshape(*shape)
        on, off = k.let("on", k.input(1, "ons").flat[0]), k.let("off", k.input(2, "offs").flat[0])
        for o, place, i in k.grid(outer=outer, place=depth, inner=inner):
            output[o, place, i] = select(indices[o, i] == as_expr(place, indices.dtype), on, off)


def convert(node: Node) -> None:
    indices, on, off = node.input(0), node.input(2), node.input(3)
    node.common_type([indices], ["int32", "int64"])
    node.require(
        on.dtype == off.dtype,
        f"it marks with {on.dtype} among {off.dtype} values, which no interpreter runs",
        "compare the indices with a range and cast the result, in the place of tf.one_hot",
    )
    check_moved(node, on, node.output)
    node.check(on.size == off.size == 1, "it has several values to mark with")
    axis = node.axis(node.options(OneHotOptionsT).axis, len(indices.shape) + 1)
    depth = node.integers(1, "depth", 1, is_lenient=True)
    node.check_shape(node.output, [*indices.shape[:axis], *depth, *indices.shape[axis:]])
    node.emit(OneHot(axis=axis), [indices, on, off])
