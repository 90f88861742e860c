"""Recognise how TensorFlow's converter writes one step of a sequence, and do it in place.

Without DYNAMIC_UPDATE_SLICE it writes `concatenate(list[:i], step, list[i + 1:])`. The sizes of the
two slices change with every trip, but the result's does not.
"""

from collections import Counter

from ai_edge_litert.schema_py_generated import ConcatenationOptionsT

from microforge.compiler.ir.source import Operator, Subgraph
from microforge.compiler.operators.movement.affine import Affine
from microforge.compiler.operators.movement.moving_slices import read_indices, update_at
from microforge.compiler.operators.movement.runs import check_moved
from microforge.compiler.operators.node import FIX_SHAPES, Node

_ZERO, _REST = Affine(0), Affine(-1)


class ListWrites:
    def __init__(self, subgraph: Subgraph) -> None:
        reads = Counter(tensor for operator in subgraph.operators for tensor in operator.inputs)
        reads.update(subgraph.outputs)
        slices = {
            operator.outputs[0]: operator
            for operator in subgraph.operators
            if _is(operator, "SLICE") and reads[operator.outputs[0]] == 1
            if not any(tensor is None or tensor.is_variable for tensor in operator.inputs)
        }
        # By a CONCATENATION's index, its two slices, which wait for it.
        self._ends: dict[int, tuple[Operator, Operator]] = {}
        for join in subgraph.operators:
            if _is(join, "CONCATENATION"):
                head, tail = (tensor and slices.get(tensor) for tensor in join.inputs[::2])
                if head and tail and head.inputs[0] is tail.inputs[0]:
                    self._ends[join.index] = head, tail
        self._waiting = {end.index for ends in self._ends.values() for end in ends}

    def convert(self, node: Node) -> None:
        """Any operator of the subgraph."""
        conversion = node.conversion
        if node.operator.index in self._ends:
            head, tail = (Node(end, conversion) for end in self._ends[node.operator.index])
            if not head.is_constant(head.input(2)):
                _convert_write(node, head, tail)
                return
            conversion.convert(head)
            conversion.convert(tail)
        if node.operator.index not in self._waiting:
            conversion.convert(node)


def _is(operator: Operator, name: str) -> bool:
    shape = len(operator.inputs), len(operator.outputs)
    return operator.name == name and not operator.is_custom and shape == (3, 1)


def _convert_write(node: Node, head: Node, tail: Node) -> None:
    whole, step, options = head.input(), node.input(1), node.options(ConcatenationOptionsT)
    rank = len(whole.shape)
    axis = node.axis(options.axis, rank)
    check_moved(node, whole, step, node.output)
    node.check_rank(step, rank)
    head_start, tail_start = (read_indices(end, 1, "start", rank) for end in (head, tail))
    head_size, tail_size = (read_indices(end, 2, "size", rank) for end in (head, tail))
    others = [(i, extent) for i, extent in enumerate(whole.shape) if i != axis]
    node.require(
        set(head_start) == {_ZERO}
        and head_size[axis].value
        and tail_start[axis].above(head_size[axis]) == step.shape[axis]
        and tail_size[axis] == _REST
        and all(step.shape[i] == extent and tail_start[i] == _ZERO for i, extent in others)
        and all({head_size[i], tail_size[i]} <= {_REST, Affine(extent)} for i, extent in others),
        "it joins slices whose sizes are only known at run time",
        FIX_SHAPES,
    )
    advice = "make the activation a layer of its own"
    node.require(not options.fusedActivationFunction, "it has a fused activation", advice)
    scales = {(each.scale, each.zero_point) for each in (whole, *node.inputs, node.output)}
    node.require(len(scales) == 1, "its inputs differ in scale or zero point")
    node.check_shape(node.output, whole.shape)
    node.follow_litert("joins slices of the file's placeholder sizes, not of their real ones")
    node.conversion.breaks_tflite_micro = True
    corner = [head_size[axis] if i == axis else _ZERO for i in range(rank)]
    update_at(node, whole, step, corner, clamps=False)
