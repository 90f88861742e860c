"""What the converter of an ONNX operator sees."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import onnx

from microforge.data.convert.from_onnx.builder import DraftBuilder, Term
from microforge.data.convert.from_onnx.errors import FIX_SHAPES, NodeError
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.datasets.sample import Array
from microforge.data.draft import Shape


class BodyConverter(Protocol):
    def __call__(
        self, body: onnx.GraphProto, builder: DraftBuilder, arguments: Sequence[Term]
    ) -> list[Term]:
        """Converts a graph of the node, which may read any value around it."""
        ...


@dataclass(frozen=True)
class NodeCall:
    operator: str
    opset: int
    # None stands for an optional one that is left out. A list is an ONNX sequence.
    inputs: Sequence[Any]
    attributes: Mapping[str, Any]
    builder: DraftBuilder
    # For each output, whether anything reads it, and the shape that ONNX infers.
    wanted: Sequence[bool]
    shapes: Sequence[Shape | None]
    # For each input that was a quantised constant, its scales.
    scales: Sequence[tuple[float, ...]]
    convert_body: BodyConverter
    # Has ONNX Runtime compute the node's first output from other inputs.
    evaluate: Callable[[Sequence[Array | None]], Array]

    def has(self, position: int) -> bool:
        return position < len(self.inputs) and self.inputs[position] is not None

    def term(self, position: int = 0) -> Term:
        term = self.inputs[position]
        if not isinstance(term, Strided | np.ndarray):
            raise ValueError(f"input {position} is no tensor")
        return term

    def value(self, position: int = 0) -> Strided:
        return self.builder.view(self.term(position))

    def constant(self, position: int, role: str) -> Array:
        term = self.term(position)
        if isinstance(term, Strided):
            raise NodeError(f"its {role} must be constant", FIX_SHAPES)
        return term

    def get(self, name: str, default: Any = None) -> Any:
        return self.attributes.get(name, default)

    def numbers(self, name: str, position: int, default: Any = None) -> Any:
        """A list that older opsets have as an attribute, and newer ones as an input."""
        if self.has(position) and self.term(position).size:
            return self.constant(position, name).ravel().tolist()
        return np.ravel(self.attributes[name]).tolist() if name in self.attributes else default

    def axis(self, default: int | None = None) -> int:
        return self.axes([self.get("axis", default)])[0]

    def axes(self, numbers: Sequence[int]) -> list[int]:
        """Counted from the front."""
        return [range(self.term().ndim)[number] for number in numbers]

    @property
    def shape(self) -> Shape:
        if self.shapes[0] is None:
            raise NodeError("its result's shape is only known at run time", FIX_SHAPES)
        return self.shapes[0]

    def require(self, condition: object, cause: str) -> None:
        if not condition:
            raise NodeError(cause)


# One term for a single output, and a tuple for several. A list is a sequence.
Converter = Callable[[NodeCall], Any]
