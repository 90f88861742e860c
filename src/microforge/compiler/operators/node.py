"""What a converter sees: one operator of the file, and the graph that is being built."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.ir.graph import Graph, GraphValue, Layer, State
from microforge.compiler.ir.operation import Operation
from microforge.compiler.ir.source import FileTensor, Operator, Subgraph
from microforge.formats.model import LITERT_NOTE

Options = TypeVar("Options")
Operand = FileTensor | GraphValue | NDArray[Any]

VALUE_TYPES = ("int8", "uint8", "int16", "int32", "uint32", "int64", "float32", "bool")
# A filter bank's sums are uint64, which few other operators take.
STORED_TYPES = (*VALUE_TYPES, "uint64")
# All tensors of dynamic shape together, which the limits on stored shapes do not cover.
MAX_RESOLVED_ELEMENTS = 2**25
FIX_SHAPES = "convert the model again with a fixed input shape and a batch size of 1"
USE_LISTED = "convert the model again with the operators and types in docs/operators.md"
QUANTIZE_AGAIN = "give the model in float32, and set `quantize: int8` to have it quantised"


class OperatorError(Exception):
    """Why one operator cannot be compiled, and what to do about it."""

    def __init__(self, cause: str, advice: str = USE_LISTED) -> None:
        super().__init__(cause)
        self.cause = cause
        self.advice = advice


class MalformedError(OperatorError):
    """The operator contradicts itself, or TFLite's rules."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause, "the file seems damaged, so download or convert it again")


@dataclass
class Conversion:
    """The graph so far."""

    subgraphs: Sequence[Subgraph]
    custom_ops: Mapping[str, Path]
    # Converts one operator. CALL_ONCE needs it for those of another subgraph.
    convert: Callable[["Node"], None]
    layers: list[Layer] = field(default_factory=list)
    values: dict[FileTensor, GraphValue] = field(default_factory=dict)
    # By variable tensor, or by whatever else names the state. `after` is its value so far.
    states: dict[Hashable, State] = field(default_factory=dict)
    # The state that each resource tensor refers to.
    handles: dict[FileTensor, Hashable] = field(default_factory=dict)
    writers: dict[GraphValue, Layer] = field(default_factory=dict)
    # The WHILE or IF of the main subgraph, while the subgraphs that it calls are converted.
    caller: Operator | None = None
    # By a loop's body, its most trips.
    trips: dict[int, int] = field(default_factory=dict)
    may_initialise: bool = True
    resolved_elements: int = 0
    reference: Literal["tflite-micro", "litert"] | None = "tflite-micro"
    reference_note: str = ""
    # It would write past its buffers and may then never end, so it must not even try the model.
    breaks_tflite_micro: bool = False

    @cached_property
    def read_tensors(self) -> set[FileTensor | None]:
        """Those that an operator reads, or that a subgraph returns."""
        operands = {t for graph in self.subgraphs for each in graph.operators for t in each.inputs}
        return operands.union(*(graph.outputs for graph in self.subgraphs))

    def value(self, tensor: FileTensor) -> GraphValue:
        if tensor.is_variable:
            return self._variable(tensor).after
        if tensor not in self.values:
            if tensor.data is None:
                raise MalformedError(f"tensor {tensor.index} is read before anything writes it")
            self.values[tensor] = GraphValue.constant(tensor.data)
        return self.values[tensor]

    def add_state(self, key: Hashable, initial: NDArray[Any]) -> None:
        before = GraphValue(initial.shape, initial.dtype.name)
        self.states[key] = State(before, before, initial)

    def update_state(self, key: Hashable, value: GraphValue) -> None:
        self.states[key] = replace(self.states[key], after=value)

    def graph(self) -> Graph:
        main = self.subgraphs[0]
        inputs, outputs = map(self.value, main.inputs), map(self.value, main.outputs)
        return Graph(tuple(inputs), tuple(outputs), tuple(self.states.values()), tuple(self.layers))

    def _variable(self, tensor: FileTensor) -> State:
        if tensor not in self.states:
            if tensor.dtype not in VALUE_TYPES or tensor.size == 0:
                raise MalformedError(f"variable {tensor.index} is empty or of an unknown type")
            # TFLite Micro resets an int8 variable to its zero point, and any other to zero.
            zero = tensor.zero_point if tensor.dtype == "int8" else 0
            self.add_state(tensor, np.full(tensor.shape, zero, tensor.dtype))
        return self.states[tensor]


@dataclass(frozen=True)
class Node:
    operator: Operator
    conversion: Conversion

    @property
    def index(self) -> int:
        """Its place in the main subgraph, or that of the WHILE or IF around it."""
        return (self.conversion.caller or self.operator).index

    def input(self, position: int = 0) -> FileTensor:
        tensor = self.optional_input(position)
        if tensor is None:
            raise MalformedError(f"operand {position} is missing")
        return tensor

    def optional_input(self, position: int) -> FileTensor | None:
        inputs = self.operator.inputs
        return inputs[position] if position < len(inputs) else None

    @property
    def inputs(self) -> list[FileTensor]:
        return [self.input(position) for position in range(len(self.operator.inputs))]

    @property
    def output(self) -> FileTensor:
        count = len(self.operator.outputs)
        self.check(count == 1, f"it has {count} outputs instead of 1")
        return self.operator.outputs[0]

    def options(self, schema_type: type[Options]) -> Options:
        """The options, or their defaults if the file has none."""
        options = self.operator.options
        if options is None:
            return schema_type()
        if not isinstance(options, schema_type):
            raise MalformedError("it carries another operator's options")
        return options

    def is_constant(self, tensor: FileTensor) -> bool:
        return self.conversion.value(tensor).data is not None

    def constant(self, tensor: FileTensor, role: str) -> NDArray[Any]:
        """The contents of an operand that must be known at compile time."""
        data = self.conversion.value(tensor).data
        if data is None:
            advice = "convert the model again with fixed shapes and constant weights"
            raise OperatorError(f"its {role} is only known at run time", advice)
        return data

    def integers(
        self, position: int, role: str, count: int | None = None, *, is_lenient: bool = False
    ) -> list[int]:
        """An operand that holds axes, sizes or the like.

        Unless `is_lenient`, TFLite Micro's kernel takes it for int32, whatever its type.
        """
        tensor = self.input(position)
        self.check(tensor.dtype in ("int32", "int64"), f"its {role} is {tensor.dtype}")
        self.check(count in (None, tensor.size), f"its {role} should have {count} elements")
        data = self.constant(tensor, role)
        if not is_lenient and tensor.dtype != "int32":
            self.follow_litert(f"reads its int64 {role} as int32")
        return list(data.ravel().tolist())

    def axis(self, axis: int, rank: int) -> int:
        """`axis` counted from the front."""
        self.check(-rank <= axis < rank, f"it names axis {axis} of {rank}")
        return axis % rank

    def follow_litert(self, fault: str) -> None:
        """Have the model checked against LiteRT, as tflite-micro is silently wrong here.

        What it refuses needs no call: the import asks it.
        """
        conversion, operator = self.conversion, self.operator
        if conversion.reference == "tflite-micro":
            conversion.reference = "litert"
            conversion.reference_note = (
                f"{LITERT_NOTE}in tflite-micro {operator.name} (layer {self.index}) {fault}."
            )

    def doubt_reference(self, fault: str) -> None:
        """Warn of a mismatch that would be the reference's fault, where LiteRT is no better."""
        if not self.conversion.reference_note:
            self.conversion.reference_note = (
                f"In tflite-micro and LiteRT, {self.operator.name} (layer {self.index}) "
                f"{fault}, and microforge does not."
            )

    def check(self, condition: object, cause: str) -> None:
        """Refuse a file that breaks TFLite's own rules."""
        if not condition:
            raise MalformedError(cause)

    def require(self, condition: object, cause: str, advice: str = USE_LISTED) -> None:
        """Refuse a valid operator that we do not compile."""
        if not condition:
            raise OperatorError(cause, advice)

    def check_rank(self, tensor: FileTensor, rank: int) -> None:
        self.check(len(tensor.shape) == rank, f"{_describe(tensor)} should have {rank} axes")

    def check_shape(self, tensor: FileTensor, shape: Sequence[int]) -> None:
        """An output takes its open axes, such as those after a dynamic batch, from `shape`."""
        expected = [int(extent) for extent in shape]
        if list(tensor.shape) != expected and self._may_resolve(tensor, expected):
            self.conversion.resolved_elements += math.prod(expected)
            is_small = self.conversion.resolved_elements <= MAX_RESOLVED_ELEMENTS
            self.require(is_small, "its dynamic shape is too large", FIX_SHAPES)
            self.follow_litert("keeps the file's placeholder for a dynamic shape")
            tensor.resolve_shape(tuple(expected))
        self.check(list(tensor.shape) == expected, f"{_describe(tensor)} should be {expected}")

    def common_type(self, tensors: Sequence[FileTensor], allowed: Sequence[str]) -> str:
        """The one type of `tensors`, which must be among `allowed`."""
        types = list(dict.fromkeys(tensor.dtype for tensor in tensors))
        if types == ["uint8"] and "uint8" not in allowed:
            raise OperatorError("it uses the old all-uint8 quantisation", QUANTIZE_AGAIN)
        self.require(len(types) == 1, f"it mixes {' and '.join(types)}")
        advice = (
            "set `quantize: int8`" if types == ["float32"] and "int8" in allowed else USE_LISTED
        )
        self.require(types[0] in allowed, f"it works on {types[0]}", advice)
        return types[0]

    def check_quantized(self, *tensors: FileTensor) -> None:
        for tensor in tensors:
            self.check(tensor.is_quantized, f"tensor {tensor.index} has no scale")
            self.check(tensor.scale > 0, f"tensor {tensor.index} has a scale of 0")
            self.require(len(tensor.scales) == 1, f"tensor {tensor.index} has several scales")

    def check_activations(self, *tensors: FileTensor) -> None:
        """Each has one scale and, if it is int16, no zero point."""
        self.check_quantized(*tensors)
        is_centred = all(t.zero_point == 0 for t in tensors if t.dtype == "int16")
        self.require(is_centred, "its int16 has a zero point")

    def emit(
        self,
        operation: Operation,
        inputs: Sequence[Operand],
        outputs: Sequence[FileTensor | GraphValue] | None = None,
    ) -> None:
        """Add a layer. It writes the operator's outputs, unless others are given.

        A new `GraphValue` among them is a temporary. A variable tensor gets its next contents.
        """
        operands = tuple(map(self._operand, inputs))
        targets = self.operator.outputs if outputs is None else outputs
        results = tuple(
            target if isinstance(target, GraphValue) else self._result(target) for target in targets
        )
        layer = Layer(operation, operands, results, self.index, self.operator.name)
        self.conversion.layers.append(layer)
        self.conversion.writers |= dict.fromkeys(results, layer)

    def fold(self, tensor: FileTensor, data: NDArray[Any]) -> None:
        """Give an output its contents at compile time."""
        self.check_shape(tensor, data.shape)
        self.require(tensor.dtype in VALUE_TYPES, f"it works on {tensor.dtype}")
        self.define(tensor, GraphValue.constant(data.astype(tensor.dtype)))

    def define(self, tensor: FileTensor, value: GraphValue) -> None:
        """Let `value` stand for an output."""
        if tensor.is_variable:
            self.conversion.value(tensor)
            self.conversion.update_state(tensor, value)
            return
        is_new = tensor.data is None and tensor not in self.conversion.values
        self.check(is_new, f"tensor {tensor.index} is written twice")
        self.conversion.values[tensor] = value

    def _may_resolve(self, tensor: FileTensor, shape: list[int]) -> bool:
        is_new = tensor.data is None and not tensor.is_variable
        if not is_new or tensor in self.conversion.values or len(shape) != len(tensor.shape):
            return False
        return tensor in self.operator.outputs and all(
            new == old or (old == 1 and new > 0 and axis in tensor.open_axes)
            for axis, (old, new) in enumerate(zip(tensor.shape, shape, strict=True))
        )

    def _operand(self, operand: Operand) -> GraphValue:
        if isinstance(operand, FileTensor):
            self._check_storable(operand)
            return self.conversion.value(operand)
        return operand if isinstance(operand, GraphValue) else GraphValue.constant(operand)

    def _result(self, tensor: FileTensor) -> GraphValue:
        self._check_storable(tensor)
        index = None if self.conversion.caller else tensor.index
        value = GraphValue(tensor.shape, tensor.dtype, tensor=index)
        self.define(tensor, value)
        return value

    def _check_storable(self, tensor: FileTensor) -> None:
        self.require(tensor.dtype in STORED_TYPES, f"it works on {tensor.dtype}")
        self.require(tensor.size > 0, f"{_describe(tensor)} is empty", FIX_SHAPES)


def _describe(tensor: FileTensor) -> str:
    return f"tensor {tensor.index}, of shape {list(tensor.shape)},"
