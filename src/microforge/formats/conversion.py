"""`conversion.json`: how a user's model became the `.tflite` file, and where that lost accuracy."""

from importlib.util import find_spec
from pathlib import PurePath
from typing import Literal

from microforge.formats.decision import Decision
from microforge.formats.detection import DetectionSpec
from microforge.formats.front_end_kinds import FrontEnd
from microforge.formats.record import Record
from microforge.formats.source import Source

CONVERSION_FILE = "conversion.json"
QUANTIZATION_FILE = "quantization.csv"
SIGNATURES_FILE = "signatures.json"
DEFAULT_SCORE_DROP = 0.01

Quantize = Literal["int8", "int16x8", "mixed", "none"]
ModelFormat = Literal["tflite", "keras", "onnx", "pytorch"]

SUFFIXES: dict[str, ModelFormat] = {
    ".keras": "keras",
    ".h5": "keras",
    ".onnx": "onnx",
    ".pt2": "pytorch",
}
# The extras of microforge that a format needs, each with the modules that it installs.
EXTRAS: dict[ModelFormat, dict[str, tuple[str, ...]]] = {
    "tflite": {},
    "keras": {"tensorflow": ("tensorflow",)},
    "onnx": {"onnx": ("onnx", "onnxruntime")},
    "pytorch": {"onnx": ("onnx", "onnxruntime", "onnxscript"), "torch": ("torch",)},
}


def model_format(source: Source) -> ModelFormat:
    if source.path is not None and (source.path / "saved_model.pb").is_file():
        return "keras"
    return SUFFIXES.get(PurePath(source.file_name).suffix.lower(), "tflite")


def missing_extras(kind: ModelFormat) -> list[str]:
    return [extra for extra, modules in EXTRAS[kind].items() if not all(map(find_spec, modules))]


class ConversionOptions(Record):
    # None: int8 for a float model in another format than `.tflite`.
    quantize: Quantize | None = None
    max_score_drop: float = DEFAULT_SCORE_DROP
    signature: str | None = None
    front_end: FrontEnd | None = None
    decision: Decision | None = None
    detection: DetectionSpec | None = None

    @property
    def surrounds(self) -> bool:
        """Whether the model gets layers before or behind its own."""
        return bool(self.front_end or self.decision or self.detection)


class LayerRounding(Record):
    """A line of quantization.csv. Each error is a root mean square, relative to the signal's."""

    # Its index in the `.tflite` file. None for an input.
    layer: int | None
    operator: str
    name: str
    dtype: str
    # The real values that its output can hold.
    low: float
    high: float
    # Of its output against the float model's, with all that the layers before it added.
    error: float
    # Of the model's outputs, if only this layer's output, or only its weights, were int8.
    activation_effect: float
    weights_effect: float | None

    @property
    def effect(self) -> float:
        return self.activation_effect + (self.weights_effect or 0)


class ConversionReport(Record):
    format_version: Literal[1] = 1
    quantize: Quantize = "none"
    # Sentences for the row's reason.
    remarks: tuple[str, ...] = ()
    layers: tuple[LayerRounding, ...] = ()


class Signatures(Record):
    """Of a `.tflite` file that has several."""

    format_version: Literal[1] = 1
    names: tuple[str, ...]
    # None if the first subgraph has no signature.
    compiled: str | None

    @property
    def remark(self) -> str:
        compiled = f"the signature {self.compiled!r}" if self.compiled else "the first subgraph"
        others = ", ".join(repr(name) for name in self.names if name != self.compiled)
        return f"Only {compiled} was compiled; set `signature` to choose {others} instead."
