"""The import stage: a `.tflite` file to an integer Relax module, and a summary of the model."""

import hashlib
from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import tvm

from microforge.compiler.importer.converter import RefusedError, convert_for_litert, convert_model
from microforge.compiler.importer.damage import DamagedError, ExternalBuffersError, LimitError
from microforge.compiler.importer.file_kind import compiled_for_npu, wrong_kind
from microforge.compiler.importer.reader import (
    MAX_FILE_BYTES,
    read_subgraphs,
)
from microforge.compiler.importer.signatures import read_signatures
from microforge.compiler.importer.surroundings import read_surroundings
from microforge.compiler.ir.control import most_macs
from microforge.compiler.ir.graph import Layer
from microforge.compiler.ir.relax_form import to_module
from microforge.compiler.ir.source import FileTensor, Subgraph
from microforge.compiler.operators.node import Conversion
from microforge.data.reference.trial import refused, tflite_micro_refusal
from microforge.formats.conversion import SIGNATURES_FILE
from microforge.formats.detection import DetectionOutputs
from microforge.formats.model import (
    GRAPH_FILE,
    LITERT_NOTE,
    SUMMARY_FILE,
    LayerInfo,
    ModelSummary,
    TensorInfo,
)
from microforge.formats.status import CaseError, Status


def import_model(
    tflite: Path,
    destination: Path,
    custom_ops: Mapping[str, Path] | None = None,
    name: str | None = None,
) -> ModelSummary:
    """Write `graph.json` and `model.json`. A refusal calls the file by `name`, or by its own."""
    name = name or tflite.name
    content = read_file(tflite, name)
    with refusing_file(name):
        subgraphs, sha256 = read_subgraphs(content), hashlib.sha256(content).hexdigest()
        refuse_npu_code(subgraphs, name, custom_ops or {})
        conversion = convert_model(subgraphs, custom_ops or {})
        # Asked now, because dense layers round as their reference does.
        can_be_asked = conversion.reference and not conversion.breaks_tflite_micro
        if can_be_asked and (words := tflite_micro_refusal(tflite, _summarise(conversion, sha256))):
            conversion = convert_for_litert(conversion, f"{LITERT_NOTE}{refused(words)}.")
        elif conversion.reference == "litert":
            conversion = convert_for_litert(conversion, conversion.reference_note)
        signatures = read_signatures(content)
        surroundings = read_surroundings(content, subgraphs[0])

    summary = _summarise(conversion, sha256).model_copy(update={"surroundings": surroundings})
    if surroundings and surroundings.detections:
        summary = summary.model_copy(update={"detections": surroundings.detections})
    destination.mkdir(parents=True, exist_ok=True)
    graph = tvm.ir.save_json(to_module(conversion.graph()))
    (destination / GRAPH_FILE).write_text(graph, encoding="utf-8")
    summary.write(destination / SUMMARY_FILE)
    if len(signatures.names) > 1:
        signatures.write(destination / SIGNATURES_FILE)
    return summary


def read_file(tflite: Path, name: str) -> bytes:
    """Refuses one that is too large, or of another kind."""
    if tflite.stat().st_size > MAX_FILE_BYTES:
        limit = f"{MAX_FILE_BYTES >> 20} MiB"
        raise _refusal(name, f"is larger than the limit of {limit}; use a smaller model")
    content = tflite.read_bytes()
    if (description := wrong_kind(content)) is not None:
        raise _refusal(name, description)
    return content


def refuse_npu_code(
    subgraphs: Sequence[Subgraph], name: str, supplied: Container[str] = ()
) -> None:
    """Unless the user has `supplied` the operator's kernel, such as a call of the NPU's driver."""
    custom = (op.name for graph in subgraphs for op in graph.operators if op.is_custom)
    if description := compiled_for_npu(each for each in custom if each not in supplied):
        raise _refusal(name, description)


@contextmanager
def refusing_file(name: str) -> Iterator[None]:
    """Turns the errors of reading and converting a file into its refusal."""
    try:
        yield
    except DamagedError as error:
        reason = f"is truncated or damaged ({error}); download or convert it again"
        raise _refusal(name, reason) from None
    except LimitError as error:
        raise _refusal(name, f"is damaged or too large ({error}); use a smaller model") from None
    except ExternalBuffersError as error:
        advice = "export it again with its weights inside the .tflite file"
        raise _refusal(name, f"keeps its weights in external buffers ({error}); {advice}") from None
    except RefusedError as error:
        raise _refusal(name, f"cannot be compiled: {error}") from None


def _refusal(name: str, reason: str) -> CaseError:
    return CaseError(Status.UNSUPPORTED, f"{name} {reason}.")


def _summarise(conversion: Conversion, sha256: str) -> ModelSummary:
    main = conversion.subgraphs[0]
    macs: Counter[int] = Counter()
    for layer, count in zip(conversion.layers, most_macs(conversion.layers), strict=True):
        macs[layer.index] += count
    return ModelSummary(
        sha256=sha256,
        inputs=tuple(map(tensor_info, main.inputs)),
        outputs=tuple(map(tensor_info, main.outputs)),
        layers=tuple(
            LayerInfo(index=operator.index, operator=operator.name, macs=macs[operator.index])
            for operator in main.operators
        ),
        macs=macs.total(),
        stateful=bool(conversion.states),
        float_arithmetic=any(map(_rounds_floats, conversion.layers)),
        reference=conversion.reference,
        reference_note=conversion.reference_note,
        detections=DetectionOutputs.own(main.outputs, main.operators),
    )


def _rounds_floats(layer: Layer) -> bool:
    return not layer.operation.is_exact and any(v.dtype == "float32" for v in layer.outputs)


def tensor_info(tensor: FileTensor) -> TensorInfo:
    is_scaled = tensor.scale > 0
    return TensorInfo(
        name=tensor.name,
        shape=tensor.shape,
        dtype=tensor.dtype,
        scale=float(tensor.scale) if is_scaled else None,
        zero_point=tensor.zero_point if is_scaled else None,
    )
