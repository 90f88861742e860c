"""What a model's tensors stand for, as far as its file tells."""

import math

import numpy as np

from microforge.data.datasets.sample import Array
from microforge.formats.model import ModelSummary, TensorInfo

_KEEPS_VALUES = {"QUANTIZE", "DEQUANTIZE", "RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE"}
_KEEPS_VALUES |= {"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}


def size(tensor: TensorInfo) -> int:
    return math.prod(tensor.shape)


def is_quantised(tensor: TensorInfo) -> bool:
    return bool(tensor.scale) and np.dtype(tensor.dtype).kind in "iu"


def holds_real_values(tensor: TensorInfo) -> bool:
    """False for indices, counts and flags."""
    return is_quantised(tensor) or np.dtype(tensor.dtype).kind == "f"


def dequantise(values: Array, tensor: TensorInfo) -> Array:
    real = values.astype(np.float64)
    if tensor.scale and is_quantised(tensor):
        return (real - (tensor.zero_point or 0)) * tensor.scale
    return real


def last_operator(model: ModelSummary) -> str | None:
    operators = (layer.operator for layer in reversed(model.own_layers))
    return next((name for name in operators if name not in _KEEPS_VALUES), None)


def outputs_class_number(model: ModelSummary) -> bool:
    """True where the model ends in its own arg-max or comparison."""
    return size(model.outputs[0]) == 1 and not holds_real_values(model.outputs[0])


def may_reconstruct(model: ModelSummary) -> bool:
    """The output could be a copy of the input. Up to two values are read as class scores."""
    is_alike = size(model.outputs[0]) == size(model.inputs[0]) > 2
    return is_alike and last_operator(model) != "SOFTMAX" and not model.is_stream


def fits_class_count(model: ModelSummary, count: int) -> bool:
    outputs = size(model.outputs[0])
    binary = outputs == 1 or may_reconstruct(model)
    shape = model.outputs[0].shape
    is_image = len(shape) == 4 and sum(extent > 1 for extent in shape) > 1 and not binary
    takes_any = outputs_class_number(model) or model.detections is not None or is_image
    return count == outputs or (binary and count == 2) or takes_any
