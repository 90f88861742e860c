"""Runs a draft on this computer."""

from collections.abc import Sequence

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from microforge.data.datasets.sample import Array
from microforge.data.datasets.tensors import quantise
from microforge.data.draft import Draft, DraftTensor
from microforge.data.draft.writer import write_draft
from microforge.formats.model import TensorInfo


class DraftRun:
    """In LiteRT's quick kernels. It takes and gives real values, whatever the tensors' types."""

    def __init__(self, draft: Draft, content: bytes | None = None, keeps_all: bool = False) -> None:
        self._draft, self._inputs = draft, draft.summary().inputs
        self._indices = {tensor: index for index, tensor in enumerate(draft.tensors())}
        self._interpreter = Interpreter(
            model_content=content or write_draft(draft),
            experimental_op_resolver_type=OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
            experimental_preserve_all_tensors=keeps_all,
            num_threads=1,
        )
        self._interpreter.allocate_tensors()
        self._interpreter.reset_all_variables()

    def infer(self, inputs: Sequence[Array]) -> list[Array]:
        for tensor, stored in zip(
            self._draft.inputs, stored_values(inputs, self._inputs), strict=True
        ):
            self._interpreter.set_tensor(self._indices[tensor], stored)
        self._interpreter.invoke()
        return list(map(self.read, self._draft.outputs))

    def read(self, tensor: DraftTensor) -> Array:
        """After an inference. Any but an output needs `keeps_all`."""
        index = self._indices[tensor]
        stored = tensor.data if tensor.data is not None else self._interpreter.get_tensor(index)
        return real_values(stored, tensor)


def stored_values(inputs: Sequence[Array], tensors: Sequence[TensorInfo]) -> list[Array]:
    return [
        quantise(values, info)
        if info.scale and values.dtype.kind == "f"
        else np.array(values, order="C")
        for values, info in zip(inputs, tensors, strict=True)
    ]


def real_values(stored: Array, tensor: DraftTensor) -> Array:
    return tensor.quantization.decode(stored) if tensor.quantization else np.array(stored)


def relative_error(found: Sequence[Array], wanted: Sequence[Array], floor: float = 0) -> float:
    """The root mean square of the difference, as a share of that of the finite `wanted`."""
    ours, theirs = (np.concatenate([*map(np.ravel, x)]).astype(np.float64) for x in (found, wanted))
    is_finite = np.abs(theirs) < 1e30
    difference = np.nan_to_num(ours[is_finite] - theirs[is_finite], nan=1e30).clip(-1e30, 1e30)
    size = max(float(np.linalg.norm(theirs[is_finite])), floor * np.sqrt(difference.size))
    return float(np.linalg.norm(difference) / (size or 1))


def output_error(
    found: Sequence[Sequence[Array]], wanted: Sequence[Sequence[Array]], floor: float = 0
) -> float:
    """The worst output's `relative_error`. Each has the outputs of several inferences."""
    outputs = zip(zip(*found, strict=True), zip(*wanted, strict=True), strict=True)
    return max(relative_error(ours, theirs, floor) for ours, theirs in outputs)
