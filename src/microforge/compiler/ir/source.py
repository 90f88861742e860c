"""A `.tflite` file as plain, validated data."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

FileStorage = Literal["dense", "sparse", "tables"]
# Several of these lie in a byte, the first one lowest.
PACKED_BITS = {"int2": 2, "int4": 4, "uint4": 4}
# TFLite Micro's own custom operator, which expands compressed weights.
DECODE = "TFLM_DECODE"


@dataclass(frozen=True, eq=False)
class FileTensor:
    index: int
    name: str
    shape: tuple[int, ...]
    # NumPy's name for the type where it has one, else TFLite's in lower case.
    dtype: str
    # float32, so that arithmetic on them rounds as it does in TFLite Micro. Empty if unquantised.
    scales: NDArray[np.float32]
    zero_points: NDArray[np.int64]
    data: NDArray[Any] | None
    is_variable: bool
    open_axes: tuple[int, ...]
    # The axis along which `scales` differ.
    channel_axis: int = 0
    # How the file stores `data`, which is always expanded: int4 is int8 here.
    storage: FileStorage = "dense"
    # Its bytes lie behind the flatbuffer.
    is_appended: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def resolve_shape(self, shape: tuple[int, ...]) -> None:
        """Replace the 1s that stand for open axes, once the operator that writes it knows them."""
        object.__setattr__(self, "shape", shape)

    @property
    def is_quantized(self) -> bool:
        return len(self.scales) > 0

    @property
    def scale(self) -> np.float32:
        return np.float32(self.scales[0] if self.is_quantized else 0)

    @property
    def zero_point(self) -> int:
        return int(self.zero_points[0]) if self.is_quantized else 0

    @property
    def has_channel_scales(self) -> bool:
        """Whether one scale and one zero point apply to each element."""
        counts = {len(self.scales), len(self.zero_points)} - {0, 1}
        return counts <= {n for axis, n in enumerate(self.shape) if axis == self.channel_axis}

    def by_channel(self, numbers: NDArray[Any]) -> NDArray[Any]:
        """Its scales or zero points, under a shape that broadcasts to its own."""
        shape = [len(numbers) if i == self.channel_axis else 1 for i in range(len(self.shape))]
        return numbers.reshape(shape) if len(numbers) > 1 else np.array(numbers.sum())


@dataclass(frozen=True)
class Operator:
    index: int
    # A builtin's name as the schema spells it, or a custom operator's own.
    name: str
    is_custom: bool
    # None stands for an optional operand that is left out.
    inputs: tuple[FileTensor | None, ...]
    outputs: tuple[FileTensor, ...]
    intermediates: tuple[FileTensor, ...]
    # The schema's options object (such as `Conv2DOptionsT`), a custom operator's bytes, or None.
    # For `DECODE`: each output's contents, or the name of a method that cannot be read.
    options: Any


@dataclass(frozen=True)
class Subgraph:
    inputs: tuple[FileTensor, ...]
    outputs: tuple[FileTensor, ...]
    operators: tuple[Operator, ...]
