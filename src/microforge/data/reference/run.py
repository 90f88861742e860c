"""Feeds a data set to the model's reference interpreter, one inference at a time."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.data.reference.attempt import InterpreterError, attempt
from microforge.data.reference.flips import can_flip, flip_allowances
from microforge.data.reference.interpreters import open_interpreter, why_no_tflite_micro
from microforge.data.reference.saturation import watch_outputs
from microforge.data.reference.stand_in import allowances
from microforge.data.reference.trial import refused
from microforge.formats.model import LITERT_NOTE, ModelSummary
from microforge.formats.reference import SATURATION_FILE, STAND_IN_FILE, Saturation, StandIn
from microforge.formats.samples import SampleLayout, by_inference, create_tensors, open_tensors
from microforge.formats.status import CaseError, Status


def run_reference(tflite: Path, model: ModelSummary, dataset: Path, destination: Path) -> None:
    """Writes `output_<i>.npy` and `saturation.json`, or nothing for a model that has no reference.

    LiteRT stands in where tflite-micro is missing, or stops at this data though it passed the
    import's trial.
    """
    if model.reference is None:
        return
    cause = why_no_tflite_micro() if model.reference == "tflite-micro" else None
    if cause:
        _stand_in(tflite, model, dataset, destination, cause, Status.UNAVAILABLE)
        return
    try:
        attempt(lambda: _write_outputs(tflite, model, dataset, destination))
    except InterpreterError as error:
        if model.reference == "litert":
            cause = model.reference_note.removeprefix(LITERT_NOTE).rstrip(".")
            raise _unchecked(Status.FAILED, cause, error) from None
        _stand_in(tflite, model, dataset, destination, refused(str(error)), Status.FAILED)
        return
    if model.reference == "litert":
        _widen_tolerance(tflite.read_bytes(), model, destination)


def _widen_tolerance(content: bytes, model: ModelSummary, destination: Path) -> None:
    """For the models in which correct firmware cannot keep to LiteRT's usual one."""
    if can_flip(content):
        cause = "a hybrid layer quantises values whose last bit may differ"
        allowed = flip_allowances(open_tensors(destination, "output", len(model.outputs)))
    else:
        cause = "LiteRT rounds an int16 layer otherwise than TFLite Micro"
        allowed = allowances(content, widths=(16,))
    if any(allowed):
        stand_in = StandIn(note=f"The tolerance is wider, because {cause}.", allowances=allowed)
        stand_in.write(destination / STAND_IN_FILE)


def _stand_in(
    tflite: Path, model: ModelSummary, dataset: Path, destination: Path, cause: str, status: Status
) -> None:
    """`status` is the case's if LiteRT cannot run the model either."""
    try:
        attempt(lambda: _write_outputs(tflite, _for_litert(model), dataset, destination))
    except InterpreterError as error:
        raise _unchecked(status, cause, error) from None
    note = f"Checked against LiteRT, within a tolerance and not to the bit, because {cause}."
    stand_in = StandIn(note=note, allowances=allowances(tflite.read_bytes()))
    stand_in.write(destination / STAND_IN_FILE)


def _unchecked(status: Status, cause: str, error: InterpreterError) -> CaseError:
    advice = (
        "run it where tflite-micro is installed"
        if status is Status.UNAVAILABLE
        else "replace the layer that they name, or the samples that it cannot take"
    )
    return CaseError(
        status,
        f"The outputs are not checked, because {cause} and LiteRT refuses the model ({error}); "
        f"{advice}.",
    )


def _for_litert(model: ModelSummary) -> ModelSummary:
    return model.model_copy(update={"reference": "litert"})


def _write_outputs(tflite: Path, model: ModelSummary, dataset: Path, destination: Path) -> None:
    inputs = by_inference(open_tensors(dataset, "input", len(model.inputs)))
    layout = SampleLayout.open(dataset)
    outputs = by_inference(create_tensors(destination, "output", model.outputs, *layout.shape()))
    watched = watch_outputs(tflite.read_bytes())
    kept = [clipping.inner_tensor for clipping in watched if clipping.inner_tensor is not None]
    interpreter = open_interpreter(tflite, model, kept)
    for place in layout.inferences():
        if place and model.stateful and layout.starts_clip(place):
            interpreter.restart()
        values = interpreter.infer(_at(inputs, place))
        for output, value, clipping in zip(outputs, values, watched, strict=True):
            output[place] = value.reshape(output.shape[1:])
            inner = clipping.inner_tensor
            clipping.count(value if inner is None else interpreter.tensor(inner))
    saturated = any(clipping.is_saturated for clipping in watched)
    Saturation(saturated=saturated).write(destination / SATURATION_FILE)


def inner_tensors(
    tflite: Path,
    model: ModelSummary,
    dataset: Path,
    inference: tuple[int, int],
    tensors: Iterable[int],
) -> dict[int, NDArray[Any]]:
    """The tensors of one inference (sample, slice), by their index in the file."""
    inputs = by_inference(open_tensors(dataset, "input", len(model.inputs)))
    kept, layout = list(tensors), SampleLayout.open(dataset)
    sample, part = inference

    def read(model: ModelSummary) -> dict[int, NDArray[Any]]:
        interpreter = open_interpreter(tflite, model, kept)
        for place in layout.leading_to(int(layout.starts[sample]) + part, model.stateful):
            interpreter.infer(_at(inputs, place))
        return {index: interpreter.tensor(index) for index in kept}

    try:
        return attempt(lambda: read(model))
    except InterpreterError:
        return attempt(lambda: read(_for_litert(model)))


def _at(tensors: Sequence[NDArray[Any]], place: int) -> list[NDArray[Any]]:
    return [np.array(tensor[place], order="C") for tensor in tensors]
