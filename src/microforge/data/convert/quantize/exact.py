"""Runs a quantised draft as the chip will, so that a score found here is the row's."""

import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from microforge.data.convert.quantize.calibration import Inputs
from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft, DraftTensor
from microforge.data.draft.running import DraftRun, real_values, stored_values
from microforge.data.draft.writer import write_draft
from microforge.data.reference.attempt import InterpreterError, attempt
from microforge.data.reference.interpreters import TfliteMicro, why_no_tflite_micro


def exact_run(
    draft: Draft, inferences: Iterable[Inputs], tensors: Sequence[DraftTensor]
) -> list[list[Array]]:
    """The real values of `tensors` in each. In LiteRT, where TFLite Micro cannot run the model."""
    shown = replace(draft, outputs=list(dict.fromkeys(tensors)))
    places, summary = [shown.outputs.index(tensor) for tensor in tensors], shown.summary()

    def in_tflite_micro() -> list[list[Array]]:
        with tempfile.TemporaryDirectory() as folder:
            (file := Path(folder, "model.tflite")).write_bytes(write_draft(shown))
            interpreter = TfliteMicro(file, summary)
        results = (interpreter.infer(stored_values(each, summary.inputs)) for each in inferences)
        return [[*map(real_values, outputs, shown.outputs)] for outputs in results]

    rows = None
    # It ignores that a shape changes from trip to trip, and may then never end.
    is_dynamic = any(t.open_axes for graph in draft.with_bodies() for t in graph.tensors())
    if not (is_dynamic or why_no_tflite_micro()):
        with suppress(InterpreterError):
            rows = attempt(in_tflite_micro)
    rows = rows or list(map(DraftRun(shown).infer, inferences))
    return [[row[place] for place in places] for row in rows]
