"""Convert a subgraph where it is called, so that constant operands stay constants in it."""

from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace

from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.control.calls import called_subgraphs
from microforge.compiler.operators.control.refusals import convert_all
from microforge.compiler.operators.control.tensor_lists import ListWrites
from microforge.compiler.operators.node import Conversion, MalformedError, Node, OperatorError
from microforge.compiler.operators.stateful.variables import shaped


@dataclass(frozen=True)
class Passed:
    """What goes into a subgraph or comes out of it, and the tensor that held it last."""

    tensor: FileTensor
    # A value, or the key of the variable that a handle refers to.
    content: GraphValue | Hashable

    @classmethod
    def of(cls, conversion: Conversion, tensor: FileTensor) -> "Passed":
        return cls(tensor, conversion.handles.get(tensor) or conversion.value(tensor))

    @property
    def value(self) -> GraphValue:
        if not isinstance(self.content, GraphValue):
            advice = "use each variable by its own name, and convert the model again"
            raise OperatorError("it chooses a variable at run time", advice)
        return self.content


def callees(node: Node) -> tuple[int, ...]:
    numbers = called_subgraphs(node.conversion.subgraphs, node.operator)
    node.check(numbers, "it calls a subgraph that is missing")
    return numbers


def inline(node: Node, number: int, arguments: Sequence[Passed], results: int) -> list[Passed]:
    """Add the subgraph's layers to the graph."""
    conversion, subgraph = node.conversion, node.conversion.subgraphs[number]
    fits = (len(subgraph.inputs), len(subgraph.outputs)) == (len(arguments), results)
    node.check(fits, f"subgraph {number} has other inputs or outputs than it")
    with _scope(node):
        for argument, tensor in zip(arguments, subgraph.inputs, strict=True):
            node.check(not tensor.is_variable, f"an input of subgraph {number} is a variable")
            hand_over(node, argument, tensor)
        convert = ListWrites(subgraph).convert
        causes, advice = convert_all(conversion, subgraph.operators, convert)
        if causes:
            listed = "; ".join(f"in subgraph {number}, {cause}" for cause in causes)
            raise OperatorError(listed, "; ".join(advice))
        return [Passed.of(conversion, tensor) for tensor in subgraph.outputs]


def hand_over(node: Node, passed: Passed, tensor: FileTensor) -> None:
    """Let `tensor` hold what was passed."""
    check_receiver(node, passed, tensor)
    if isinstance(passed.content, GraphValue):
        node.define(tensor, shaped(node, passed.content, tensor.shape))
    else:
        node.conversion.handles[tensor] = passed.content


def check_receiver(node: Node, passed: Passed, tensor: FileTensor) -> None:
    """The interpreters copy the bytes, whatever they mean on the other side."""
    source = passed.tensor
    if source.dtype != tensor.dtype:
        raise MalformedError(f"it passes {source.dtype} where {tensor.dtype} is expected")
    if not isinstance(value := passed.content, GraphValue):
        return
    if value.size != tensor.size:
        receiver = Node(replace(node.operator, outputs=(tensor,)), node.conversion)
        receiver.check_shape(tensor, value.shape)
    if source.is_quantized and tensor.is_quantized and tensor in node.conversion.read_tensors:
        is_zero = value.data is not None and (value.data == source.zero_point).all()
        is_alike = source.scales.tolist() == tensor.scales.tolist() or is_zero
        node.require(
            is_alike and source.zero_point == tensor.zero_point,
            f"it passes {source.name!r} as {tensor.name!r}, which has another scale or zero point",
            "give a value one scale on both sides of a loop or a branch, or keep it in float32",
        )


@contextmanager
def _scope(node: Node) -> Iterator[None]:
    """A subgraph may be called twice, and each call gives its tensors other values."""
    c = node.conversion
    outer = c.values, c.handles, c.caller, c.may_initialise
    c.values, c.handles, c.caller, c.may_initialise = {}, {}, c.caller or node.operator, False
    try:
        yield
    finally:
        c.values, c.handles, c.caller, c.may_initialise = outer
