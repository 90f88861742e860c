"""A `.tflite` graph that is still being made: converters add to it, and the quantiser reads it."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from ai_edge_litert.schema_py_generated import ReshapeOptionsT

from microforge.data.datasets.sample import Array
from microforge.formats.detection import DetectionOutputs
from microforge.formats.model import LayerInfo, ModelSummary, TensorInfo

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Quantization:
    """A stored q stands for `scale * (q - zero_point)`. Weights have a scale for each channel."""

    dtype: str
    scales: tuple[float, ...]
    zero_point: int = 0
    axis: int = 0

    @property
    def scale(self) -> float:
        return self.scales[0]

    def signed(self) -> Self:
        """The same values in int8, if they are in uint8."""
        if self.dtype != "uint8":
            return self
        return replace(self, dtype="int8", zero_point=self.zero_point - 128)

    def encode(self, real: Array) -> Array:
        limits = np.iinfo(self.dtype)
        # Half of int64's range, since float64 cannot hold its ends.
        low, high = max(limits.min, -(2**62)), min(limits.max, 2**62)
        steps = np.rint(real.astype(np.float64) / self._along_axis(real.ndim)) + self.zero_point
        return np.asarray(np.clip(steps, low, high), self.dtype)

    def decode(self, stored: Array) -> Array:
        steps = stored.astype(np.float64) - self.zero_point
        return np.asarray(steps * self._along_axis(stored.ndim), np.float32)

    def _along_axis(self, rank: int) -> Array:
        return np.reshape(
            self.scales, (-1, *[1] * (rank - self.axis - 1)) if self.scales[1:] else ()
        )


@dataclass(eq=False)
class DraftTensor:
    shape: Shape
    dtype: str = "float32"
    name: str = ""
    data: Array | None = None
    quantization: Quantization | None = None
    # Of a float constant that its file held as integers.
    given_scales: tuple[float, ...] = ()
    is_variable: bool = False
    open_axes: tuple[int, ...] = ()

    @classmethod
    def constant(cls, data: Array, given_scales: Sequence[float] = ()) -> Self:
        return cls(data.shape, data.dtype.name, data=data, given_scales=tuple(given_scales))

    @classmethod
    def integers(cls, values: Any) -> Self:
        """Sizes, axes and the like."""
        return cls.constant(np.array(values, np.int32))

    @classmethod
    def described(cls, info: TensorInfo) -> Self:
        stored = (
            Quantization(info.dtype, (info.scale,), info.zero_point or 0) if info.scale else None
        )
        is_float = info.dtype == "float32"
        return cls(info.shape, info.dtype, info.name, quantization=None if is_float else stored)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_float(self) -> bool:
        return self.dtype == "float32"

    @property
    def array(self) -> Array:
        assert self.data is not None
        return self.data

    def stored_as(self, quantization: Quantization | None) -> "DraftTensor":
        """A new tensor of this shape and name, in those integers or else in float."""
        return DraftTensor(
            self.shape,
            quantization.dtype if quantization else "float32",
            self.name,
            quantization=quantization,
            is_variable=self.is_variable,
            open_axes=self.open_axes,
        )

    def alike(self, shape: Shape | None = None) -> "DraftTensor":
        """A new tensor that holds values of this one's kind."""
        shape = self.shape if shape is None else shape
        return DraftTensor(shape, self.dtype, self.name, quantization=self.quantization)


@dataclass(eq=False)
class DraftOperator:
    name: str
    # None stands for an optional operand that is left out.
    inputs: list[DraftTensor | None]
    outputs: list[DraftTensor]
    # The schema's options object, such as `Conv2DOptionsT`, or a custom operator's bytes.
    options: Any = None
    # The graphs that it runs, in the order of `BODY_FIELDS`.
    bodies: tuple["Draft", ...] = ()
    intermediates: tuple[DraftTensor, ...] = ()

    @classmethod
    def reshape(cls, source: DraftTensor, output: DraftTensor) -> Self:
        options = ReshapeOptionsT(newShape=list(output.shape))
        # Vela cannot read the empty constant that a scalar's shape would be.
        shape = [DraftTensor.integers(output.shape)] if output.shape else []
        return cls("RESHAPE", [source, *shape], [output], options)

    def input(self, position: int = 0) -> DraftTensor:
        tensor = self.inputs[position]
        assert tensor is not None
        return tensor

    @property
    def is_custom(self) -> bool:
        return isinstance(self.options, bytes)

    @property
    def operands(self) -> list[DraftTensor]:
        return [tensor for tensor in self.inputs if tensor is not None]

    @property
    def output(self) -> DraftTensor:
        return self.outputs[0]


# The options that name an operator's graphs.
BODY_FIELDS = {
    "WHILE": ("condSubgraphIndex", "bodySubgraphIndex"),
    "IF": ("thenSubgraphIndex", "elseSubgraphIndex"),
    "CALL_ONCE": ("initSubgraphIndex",),
}


@dataclass(eq=False)
class Draft:
    inputs: list[DraftTensor] = field(default_factory=list)
    outputs: list[DraftTensor] = field(default_factory=list)
    operators: list[DraftOperator] = field(default_factory=list)

    def add(
        self,
        name: str,
        inputs: Sequence[DraftTensor | Array],
        output: DraftTensor | None = None,
        options: Any = None,
    ) -> DraftTensor:
        """Appends an operator. Without an `output`, it gives the like of its first input."""
        tensors = [t if isinstance(t, DraftTensor) else DraftTensor.constant(t) for t in inputs]
        output = output or tensors[0].alike()
        self.operators.append(DraftOperator(name, [*tensors], [output], options))
        return output

    def reshaped(
        self, source: DraftTensor, shape: Shape, scaled_as: Quantization | None = None
    ) -> DraftTensor:
        """`scaled_as` gives the stored values another meaning, and leaves them as they are."""
        if source.shape == shape and not scaled_as:
            return source
        output = source.alike(shape)
        output.quantization = scaled_as or source.quantization
        self.operators.append(DraftOperator.reshape(source, output))
        return output

    def with_bodies(self) -> Iterator["Draft"]:
        yield self
        for operator in self.operators:
            for body in operator.bodies:
                yield from body.with_bodies()

    def all_operators(self) -> Iterator[DraftOperator]:
        return (operator for graph in self.with_bodies() for operator in graph.operators)

    def tensors(self) -> list[DraftTensor]:
        """In the order that they have in the file."""
        used = (t for op in self.operators for t in (*op.operands, *op.outputs, *op.intermediates))
        return list(dict.fromkeys((*self.inputs, *used, *self.outputs)))

    def writers(self) -> dict[DraftTensor, DraftOperator]:
        return {tensor: operator for operator in self.operators for tensor in operator.outputs}

    def readers(self) -> defaultdict[DraftTensor, list[DraftOperator]]:
        readers = defaultdict(list)
        for operator in self.operators:
            for tensor in dict.fromkeys(operator.operands):
                readers[tensor].append(operator)
        return readers

    def sole_readers(self) -> dict[DraftTensor, DraftOperator]:
        """For each tensor that one operator reads, and that is no output."""
        outputs = set(self.outputs)
        return {t: ops[0] for t, ops in self.readers().items() if not ops[1:] and t not in outputs}

    def drop_unused(self) -> None:
        needed, kept = set(self.outputs), []
        for operator in reversed(self.operators):
            if not operator.outputs or not needed.isdisjoint(operator.outputs):
                needed.update(operator.operands)
                kept.append(operator)
        self.operators = kept[::-1]

    def summary(self) -> ModelSummary:
        """As much as reading and scoring a data set needs."""
        return ModelSummary(
            sha256="",
            inputs=tuple(map(_tensor_info, self.inputs)),
            outputs=tuple(map(_tensor_info, self.outputs)),
            layers=tuple(
                LayerInfo(index=index, operator=operator.name, macs=0)
                for index, operator in enumerate(self.operators)
            ),
            macs=0,
            stateful=any(t.is_variable or t.dtype == "resource" for t in self.tensors()),
            detections=DetectionOutputs.own(self.outputs, self.operators),
        )


def _tensor_info(tensor: DraftTensor) -> TensorInfo:
    quantization = tensor.quantization
    return TensorInfo(
        name=tensor.name,
        shape=tensor.shape,
        dtype=tensor.dtype,
        scale=quantization.scale if quantization else None,
        zero_point=quantization.zero_point if quantization else None,
    )
