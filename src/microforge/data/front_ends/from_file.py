"""A user's `.tflite` file as a front end."""

import copy
from collections.abc import Sequence
from functools import cache, partial

import numpy as np

from microforge.compiler.importer import read_file, refuse_npu_code, refusing_file
from microforge.compiler.importer.converter import convert_model
from microforge.compiler.importer.reader import read_subgraphs
from microforge.compiler.ir.source import DECODE, FileTensor, Subgraph
from microforge.data.draft import (
    BODY_FIELDS,
    Draft,
    DraftOperator,
    DraftTensor,
    Quantization,
)
from microforge.data.front_ends.extractor import Extractor
from microforge.data.front_ends.frames import Finish, each_frame
from microforge.formats.front_end import FileFrontEnd, Framing
from microforge.formats.status import CaseError, Status

# A file does not say how far its window moves. These are TFLite Micro's audio preprocessor's.
_USUAL_WINDOW_MS, _USUAL_STEP_MS = 30, 20


def open_file(settings: FileFrontEnd) -> Extractor:
    name = f"The front end {settings.path.name}"
    with refusing_file(name):
        subgraphs = read_subgraphs(read_file(settings.path, name))
        refuse_npu_code(subgraphs, name)
        convert_model(subgraphs, {})
    main = subgraphs[0]
    if len(main.inputs) != 1 or len(main.outputs) != 1:
        raise _refusal(name, "must have one input and one output", "export it again")
    (window,), (frame,) = main.inputs, main.outputs
    if window.dtype not in ("int16", "float32") or window.size not in window.shape:
        cause = f"takes {window.dtype}{list(window.shape)}, which is no row of samples"
        raise _refusal(name, cause, "give one that takes int16 or float32 sound")
    operators = [operator for graph in subgraphs for operator in graph.operators]
    constants = (t for op in operators for t in op.inputs if t and t.data is not None)
    is_compact = any(t.storage != "dense" or t.dtype != np.asarray(t.data).dtype for t in constants)
    if is_compact or any(operator.name == DECODE for operator in operators):
        raise _refusal(name, "has packed or sparse weights", "export it with plain ones")

    step, remark = window.size, ""
    if settings.step_ms:
        step = settings.samples_in("step_ms")
    elif not any(operator.name == "SignalFramer" for operator in operators):
        if window.size * 1000 == _USUAL_WINDOW_MS * settings.sample_rate:
            step = _USUAL_STEP_MS * settings.sample_rate // 1000
        remark = (
            f"The front end moves on by {1000 * step / settings.sample_rate:g} ms at "
            f"{settings.sample_rate} Hz; set its `step_ms` and `sample_rate` if it should not."
        )
    framing = Framing(window=window.size, step=step)
    return Extractor(settings, framing, frame.size, partial(_add, subgraphs, framing), remark)


def _add(
    subgraphs: Sequence[Subgraph],
    framing: Framing,
    graph: Draft,
    samples: DraftTensor,
    finish: Finish,
) -> DraftTensor:
    own = _as_it_is(subgraphs, 0)
    (wanted,), (features,) = own.inputs, own.outputs
    # Variables get their first values once, and not in the loop.
    graph.operators += (operator for operator in own.operators if operator.name == "CALL_ONCE")

    def features_of(body: Draft, window: DraftTensor) -> DraftTensor:
        if wanted.is_float:
            real = body.reshaped(window, window.shape, Quantization("int16", (2.0**-15,)))
            window = body.add("DEQUANTIZE", [real], window.stored_as(None))
        body.operators.append(DraftOperator.reshape(window, wanted))
        body.operators += (operator for operator in own.operators if operator.name != "CALL_ONCE")
        return finish(body, body.reshaped(features, (1, features.size)))

    return each_frame(graph, samples, framing, features_of)


def _as_it_is(subgraphs: Sequence[Subgraph], index: int) -> Draft:
    graph, tensor = subgraphs[index], cache(_tensor)
    draft = Draft([*map(tensor, graph.inputs)], [*map(tensor, graph.outputs)])
    for operator in graph.operators:
        options = copy.copy(operator.options)
        if operator.name == "VAR_HANDLE":
            # The model may have a variable of the same name.
            options.sharedName = b"front_end/" + (options.sharedName or b"")
        bodies = (getattr(options, field) for field in BODY_FIELDS.get(operator.name, ()))
        draft.operators.append(
            DraftOperator(
                operator.name,
                [tensor(each) if each else None for each in operator.inputs],
                list(map(tensor, operator.outputs)),
                options,
                tuple(_as_it_is(subgraphs, body) for body in bodies),
                tuple(map(tensor, operator.intermediates)),
            )
        )
    return draft


def _tensor(source: FileTensor) -> DraftTensor:
    scales = tuple(source.scales.tolist())
    stored = Quantization(source.dtype, scales, source.zero_point, source.channel_axis)
    return DraftTensor(
        source.shape,
        source.dtype,
        source.name,
        None if source.is_variable else source.data,
        stored if scales else None,
        is_variable=source.is_variable,
    )


def _refusal(name: str, cause: str, advice: str) -> CaseError:
    return CaseError(Status.UNSUPPORTED, f"{name} {cause}; {advice}.")
