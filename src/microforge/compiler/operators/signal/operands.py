"""What the signal operators' converters share: checks of their operands, and their state."""

from collections.abc import Sequence
from typing import Any

from ai_edge_litert.schema_py_generated import TensorType
from numpy.typing import NDArray

from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.flex_options import FlexOptions
from microforge.compiler.operators.node import FIX_SHAPES, Node

# The most that an option may say of a frame, a delay or a number of channels.
MAX_SAMPLES = 2**20
# Of one operator's state, or of its tables.
MAX_HELD_VALUES = 2**22


def typed_operands(node: Node, inputs: Sequence[str], outputs: Sequence[str]) -> list[FileTensor]:
    """The inputs and then the outputs, which must have exactly these types."""
    counts = len(node.operator.inputs), len(node.operator.outputs)
    wanted = f"{len(inputs)} and {len(outputs)}"
    node.check(counts == (len(inputs), len(outputs)), f"its inputs and outputs should be {wanted}")
    tensors = [*node.inputs, *node.operator.outputs]
    for tensor, dtype in zip(tensors, (*inputs, *outputs), strict=True):
        cause = f"tensor {tensor.index} is {tensor.dtype}, and not {dtype}"
        node.require(tensor.dtype == dtype, cause)
        node.require(tensor.size, f"tensor {tensor.index} is empty", FIX_SHAPES)
    return tensors


def typed_samples(node: Node, options: FlexOptions, allowed: Sequence[str]) -> list[FileTensor]:
    """The input and the output of an operator whose option `T` names their type."""
    dtype = node.input().dtype
    node.require(dtype in allowed, f"it works on {dtype}")
    is_named = options.integer("T", 0, 255) == getattr(TensorType, dtype.upper())
    node.check(is_named, f"its option T does not say {dtype}")
    return typed_operands(node, [dtype], [dtype])


def vector_length(node: Node, first: FileTensor, *alike: FileTensor) -> int:
    """Of vectors that must be equally long."""
    node.check_rank(first, 1)
    for tensor in alike:
        node.check_shape(tensor, first.shape)
    return first.size


def last_extent(node: Node, tensor: FileTensor) -> int:
    node.check(tensor.shape, f"tensor {tensor.index} has no axis")
    return tensor.shape[-1]


def check_held(node: Node, values: int, what: str) -> None:
    cause = f"its {what} would hold {values:,} values, and the limit is {MAX_HELD_VALUES:,}"
    node.require(values <= MAX_HELD_VALUES, cause, "use shorter frames or fewer channels")


def read_state(node: Node, role: str, initial: NDArray[Any]) -> GraphValue:
    """The operator's own state. As in TFLite Micro, all calls of its subgraph share it."""
    key = node.operator, role
    if key not in node.conversion.states:
        node.conversion.add_state(key, initial)
    return node.conversion.states[key].after


def write_state(node: Node, role: str, value: GraphValue) -> None:
    node.conversion.update_state((node.operator, role), value)


def advance_state(node: Node, role: str, initial: NDArray[Any]) -> tuple[GraphValue, GraphValue]:
    """The state's value so far, and its next one, which the caller must emit a layer for."""
    before, after = read_state(node, role, initial), GraphValue(initial.shape, initial.dtype.name)
    write_state(node, role, after)
    return before, after
