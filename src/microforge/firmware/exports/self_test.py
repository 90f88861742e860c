"""What an example's self-test stores: inputs, and the outputs that they must give."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

_BYTES_A_LINE = 24


@dataclass(frozen=True)
class StoredInput:
    """Inference `n` reads its tensor from the byte `n * stride`, so windows of sound overlap."""

    content: bytes
    stride: int


@dataclass(frozen=True)
class ExpectedOutput:
    """A value may differ from its own in `values` by `absolute + relative * abs(that)`."""

    # (inferences, *the tensor's shape)
    values: NDArray[Any]
    absolute: float = 0
    relative: float = 0


@dataclass(frozen=True)
class SelfTest:
    """Inferences that follow one another from the model's initial state."""

    inputs: tuple[StoredInput, ...]
    outputs: tuple[ExpectedOutput, ...]
    # In the data set, from 0.
    sample: int
    # What gave the outputs.
    origin: str

    @property
    def inferences(self) -> int:
        return len(self.outputs[0].values)

    @property
    def size_bytes(self) -> int:
        inputs = sum(len(each.content) for each in self.inputs)
        return inputs + sum(each.values.nbytes for each in self.outputs)


def c_bytes(content: bytes) -> str:
    """The lines of an array's initialiser. C has no empty array."""
    starts = range(0, len(content), _BYTES_A_LINE)
    lines = (",".join(map(str, content[start : start + _BYTES_A_LINE])) for start in starts)
    return ",\n".join(lines) or "0"
