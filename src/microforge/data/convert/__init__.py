"""The convert stage: a model of any format becomes a `.tflite` file, quantised if it should be."""

import tempfile
from dataclasses import replace
from pathlib import Path

from microforge.compiler.importer import read_file
from microforge.data.convert.checking import check_agreement, write_outputs
from microforge.data.convert.from_tflite import (
    activation_types,
    check_compiles,
    open_tflite,
    with_signature_first,
)
from microforge.data.convert.original import Original, refusing
from microforge.data.convert.quantize import quantize_draft
from microforge.data.convert.quantize.given import with_given_scales
from microforge.data.convert.samples import (
    CALIBRATION_INFERENCES,
    ConversionData,
    ScoreExaminer,
    StoredSamples,
)
from microforge.data.convert.surround import Surround
from microforge.data.draft.writer import write_draft
from microforge.formats.conversion import (
    CONVERSION_FILE,
    ConversionOptions,
    ConversionReport,
    ModelFormat,
    Quantize,
    missing_extras,
    model_format,
)
from microforge.formats.model import TFLITE_FILE
from microforge.formats.source import Source
from microforge.formats.status import CaseError, Status

_ADVICE_WITHOUT_DATA = "give it a `dataset` (--dataset), or set `quantize: none` (--quantize none)"


def convert_model(
    source: Path,
    destination: Path,
    options: ConversionOptions,
    data: ConversionData,
    name: str | None = None,
) -> ConversionReport:
    """Writes `model.tflite`, `conversion.json`, and the original's outputs on the data set."""
    name = name or source.name
    kind = "keras" if source.is_dir() else model_format(Source(path=source))
    if options.surrounds:
        data = replace(data, surround=Surround(options, name))
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        if kind == "tflite":
            content, report = _from_tflite(source, name, options, data, scratch, destination)
        else:
            original = _open(source, name, kind, options.signature)
            content, report = _from_original(original, options, data, scratch, destination)
    if data.surround:
        content, report = data.surround.attach(content, report)
    (destination / TFLITE_FILE).write_bytes(content)
    report.write(destination / CONVERSION_FILE)
    return report


def _open(source: Path, name: str, kind: ModelFormat, signature: str | None) -> Original:
    if missing := missing_extras(kind):
        raise CaseError(
            Status.UNAVAILABLE,
            f"Converting {name} needs {' and '.join(missing)}; start with ./run, which installs "
            f"that, or install microforge's extra: `pip install '.[{','.join(missing)}]'`.",
        )
    if signature and not source.is_dir():
        raise CaseError(Status.UNSUPPORTED, f"{name} has no signatures; remove `signature`.")
    if kind == "keras":
        from microforge.data.convert.from_keras import open_keras

        return open_keras(source, name, signature)
    if kind == "pytorch":
        from microforge.data.convert.from_pytorch import open_pytorch

        return open_pytorch(source, name)
    from microforge.data.convert.from_onnx import open_onnx

    return open_onnx(source, name)


def _from_tflite(
    source: Path,
    name: str,
    options: ConversionOptions,
    data: ConversionData,
    scratch: Path,
    destination: Path,
) -> tuple[bytes, ConversionReport]:
    content = read_file(source, name)
    if options.signature:
        content = with_signature_first(content, options.signature, name)
    if options.quantize in (None, "none"):
        return content, ConversionReport()
    if types := activation_types(content, name):
        return content, ConversionReport(remarks=_keep_scales(name, options.quantize, types))
    (file := scratch / TFLITE_FILE).write_bytes(content)
    return _from_original(open_tflite(file, name), options, data, scratch, destination)


def _from_original(
    original: Original,
    options: ConversionOptions,
    data: ConversionData,
    scratch: Path,
    destination: Path,
) -> tuple[bytes, ConversionReport]:
    draft, name = original.draft, original.name
    types = {t.dtype for graph in draft.with_bodies() for t in graph.tensors() if t.quantization}
    has_scales = bool(types) or any(tensor.given_scales for tensor in draft.tensors())
    mode = options.quantize or ("none" if has_scales else "int8")
    remarks = _keep_scales(name, mode, types) if types else ()
    is_calibrated = mode != "none" and not types
    if is_calibrated and not (data.calibration or data.dataset):
        reason = (
            f"{name} must be calibrated on real inputs to be quantised; {_ADVICE_WITHOUT_DATA}."
        )
        raise CaseError(Status.UNSUPPORTED, reason)
    with refusing(f"{name} has a size or a step that TFLite cannot hold", "check the model"):
        content = write_draft(draft)
    check_compiles(content, name)
    summary = draft.summary()
    shown = StoredSamples(data.dataset, data, summary, data.samples, scratch / "shown")
    if original.framework != "LiteRT":
        check_agreement(original, shown, bool(types))

    if is_calibrated:
        whole = StoredSamples(
            data.calibration or data.dataset, data, summary, None, scratch / "calibration"
        )
        examiner = ScoreExaminer(draft, data, scratch / "scored")
        inferences = whole.spread(CALIBRATION_INFERENCES)
        # Scores from 0 to 1 would vanish in an int8 output that also holds pixels.
        is_wide = options.detection is not None and options.detection.coordinates == "pixels"
        with refusing(f"{name} cannot be quantised", "set `quantize: none`"):
            draft, report = quantize_draft(
                draft, mode, inferences, examiner, options.max_score_drop, is_wide
            )
        if data.dataset is None:
            # Random inputs follow the scales that the model has now.
            shown = StoredSamples(None, data, draft.summary(), data.samples, scratch / "random")
    else:
        draft, others = with_given_scales(draft) if has_scales else (draft, [])
        report = ConversionReport(remarks=(*remarks, *others))
    write_outputs(original, draft, shown, data, destination)
    return write_draft(draft), report


def _keep_scales(name: str, mode: Quantize, types: set[str]) -> tuple[str, ...]:
    """The remarks on a model that is quantised already."""
    has = "int16x8" if "int16" in types else "int8"
    if mode not in (has, "none"):
        reason = (
            f"{name} is {has} already, and cannot become {mode}; give the float model, or "
            "remove `quantize`."
        )
        raise CaseError(Status.UNSUPPORTED, reason)
    return () if mode == "none" else (f"The model is {has} already, and keeps its own scales.",)
