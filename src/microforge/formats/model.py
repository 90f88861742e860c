"""`model.json`: what the import stage learned about a model."""

import math
from operator import not_
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from microforge.formats.detection import DetectionOutputs
from microforge.formats.record import Record
from microforge.formats.source import Source
from microforge.formats.surroundings import Surroundings

SUMMARY_FILE = "model.json"
GRAPH_FILE = "graph.json"
TFLITE_FILE = "model.tflite"
# How `reference_note` starts when the reference is LiteRT. The cause follows.
LITERT_NOTE = "Checked against LiteRT, because "


def model_file(source: Source, download: Path | None, made: Path | None) -> Path:
    """`made` is the folder of the stage that wrote the model, if one did."""
    return made / TFLITE_FILE if made else source.locate(download)


class TensorInfo(Record):
    """An input or output. A quantised value q stands for `scale * (q - zero_point)`."""

    name: str
    shape: tuple[int, ...]
    dtype: str
    scale: float | None = None
    zero_point: int | None = None

    @property
    def size_bytes(self) -> int:
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize


class LayerInfo(Record):
    """One operator of the `.tflite` file, under its index there."""

    index: int
    operator: str
    macs: int


class ModelSummary(Record):
    format_version: Literal[1] = 1
    sha256: str
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    layers: tuple[LayerInfo, ...]
    macs: int
    stateful: bool = False
    # Quantising and dequantising are exact, so they do not count as float arithmetic.
    float_arithmetic: bool = False
    # The interpreter that is right about this model; None if it has a user's kernel.
    reference: Literal["tflite-micro", "litert"] | None = "tflite-micro"
    reference_note: str = ""
    detections: DetectionOutputs | None = Field(default=None, exclude_if=not_)
    surroundings: Surroundings | None = Field(default=None, exclude_if=not_)

    @property
    def own_layers(self) -> tuple[LayerInfo, ...]:
        """Without those of a front end or a decision."""
        return (
            self.layers[slice(*self.surroundings.own_layers)] if self.surroundings else self.layers
        )

    @property
    def own_outputs(self) -> tuple[TensorInfo, ...]:
        return self.outputs[: self.surroundings.own_outputs] if self.surroundings else self.outputs

    @property
    def is_stream(self) -> bool:
        return self.surroundings is not None and self.surroundings.is_stream
