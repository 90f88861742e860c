"""The two reference interpreters behind one interface. Each starts with its state reset."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from microforge.data.reference.repair import repaired
from microforge.formats.model import ModelSummary
from microforge.formats.status import CaseError, Status

# Untouched pages cost nothing. The second size is for a model that outgrows the first.
ARENA_BYTES = (64 << 20, 1 << 30)


class Interpreter(Protocol):
    def infer(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]: ...

    def restart(self) -> None:
        """From the initial state. Their own resets do not run a file's initialiser again."""
        ...

    def tensor(self, index: int) -> NDArray[Any]:
        """A tensor of the main subgraph after the last inference. It must be among `kept`."""
        ...


class TfliteMicro:
    def __init__(self, tflite: Path, model: ModelSummary, kept: Sequence[int] = ()) -> None:
        self._outputs, self._kept = len(model.outputs), list(kept)
        # As outputs, because its own way of keeping tensors ends at 1,024 of them.
        self._content = repaired(tflite.read_bytes(), kept)
        self.restart()

    def restart(self) -> None:
        from tflite_micro import runtime

        # The interpreter does not say why it refuses a model, but in the log.
        for arena in ARENA_BYTES:
            try:
                self._runtime = runtime.Interpreter.from_bytes(self._content, arena_size=arena)
            except RuntimeError:
                if arena == ARENA_BYTES[-1]:
                    raise
            else:
                break
        self._runtime.reset()

    def infer(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        for index, value in enumerate(inputs):
            self._runtime.set_input(value, index)
        self._runtime.invoke()
        return [self._runtime.get_output(index) for index in range(self._outputs)]

    def tensor(self, index: int) -> NDArray[Any]:
        return np.array(self._runtime.get_output(self._outputs + self._kept.index(index)))


class LiteRt:
    def __init__(self, tflite: Path, kept: Sequence[int] = ()) -> None:
        self._content, self._keeps_all = repaired(tflite.read_bytes(), for_litert=True), bool(kept)
        self.restart()

    def restart(self) -> None:
        from ai_edge_litert import interpreter

        self._runtime = interpreter.Interpreter(
            model_content=self._content,
            experimental_op_resolver_type=interpreter.OpResolverType.BUILTIN_REF,
            experimental_preserve_all_tensors=self._keeps_all,
        )
        self._runtime.allocate_tensors()
        self._runtime.reset_all_variables()
        self._inputs = [detail["index"] for detail in self._runtime.get_input_details()]
        self._outputs = [detail["index"] for detail in self._runtime.get_output_details()]

    def infer(self, inputs: Sequence[NDArray[Any]]) -> list[NDArray[Any]]:
        for index, value in zip(self._inputs, inputs, strict=True):
            self._runtime.set_tensor(index, value)
        self._runtime.invoke()
        return [self.tensor(index) for index in self._outputs]

    def tensor(self, index: int) -> NDArray[Any]:
        return np.array(self._runtime.get_tensor(index))


def why_no_tflite_micro() -> str | None:
    try:
        from tflite_micro import runtime  # noqa: F401
    except ImportError as error:
        if isinstance(error, ModuleNotFoundError) and str(error.name).startswith("tflite_micro"):
            return "tflite-micro is not installed (it has wheels for x86-64 Linux only)"
        return f"tflite-micro cannot be loaded ({error})"
    return None


def open_interpreter(tflite: Path, model: ModelSummary, kept: Sequence[int] = ()) -> Interpreter:
    match model.reference:
        case "tflite-micro" if not why_no_tflite_micro():
            return TfliteMicro(tflite, model, kept)
        case "tflite-micro" | "litert":
            return LiteRt(tflite, kept)
    raise CaseError(Status.FAILED, "No reference interpreter can run this model.")
