"""Stored values become a model's tensors. Only quantising happens without being asked for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from microforge.data.datasets.sample import BLOCK, Array, DataError, blocks
from microforge.data.datasets.semantics import dequantise, holds_real_values, is_quantised
from microforge.formats.dataset import DatasetSpec
from microforge.formats.model import TensorInfo


@dataclass(frozen=True)
class Converted:
    """A block of a sample's values."""

    tensor: Array
    # The real values before quantising, or None if the data was already in the tensor's type.
    real: Array | None = None


def convert(values: Array, tensor: TensorInfo, spec: DatasetSpec) -> Iterator[Converted]:
    """`values` are as `shaped` returns them."""
    if values.dtype.kind not in "biuf":
        raise DataError(f"it holds {values.dtype} values; the model needs numbers")
    for index, block in enumerate(blocks(values)):
        yield _convert(block, index * BLOCK, tensor, spec)


def _convert(values: Array, start: int, tensor: TensorInfo, spec: DatasetSpec) -> Converted:
    if spec.dtype:
        values = _cast(values, spec.dtype)
    elif values.dtype.kind == "f" and holds_real_values(tensor):
        values = _cast(values, "float32")
    if spec.normalises:
        values = _normalise(values, start, tensor.shape or (1,), spec)

    if not holds_real_values(tensor):
        return Converted(_cast(values, tensor.dtype))
    if spec.uint8_to_int8 and tensor.dtype == "int8" and values.dtype != np.int8:
        if values.dtype.kind == "f":
            raise DataError("`uint8_to_int8` is set, but the values are floats; remove it")
        return Converted((_cast(values, "uint8").astype(np.int16) - 128).astype(np.int8))
    if values.dtype.kind == "f":
        fitted = quantise(values, tensor) if is_quantised(tensor) else _cast(values, tensor.dtype)
        return Converted(fitted, values)
    if values.dtype.name == tensor.dtype:
        return Converted(values.astype(tensor.dtype))
    raise DataError(_ask_for_conversion(values, tensor))


def quantise(real: Array, tensor: TensorInfo) -> Array:
    """As TFLite's QUANTIZE: divide in float32, round halves away from zero, shift, clamp."""
    limits = np.iinfo(tensor.dtype)
    with np.errstate(over="ignore"):
        steps = (real.astype(np.float32) / np.float32(tensor.scale)).astype(np.float64)
    rounded = np.trunc(steps + np.copysign(0.5, steps)) + (tensor.zero_point or 0)
    return np.asarray(np.clip(rounded, limits.min, limits.max), tensor.dtype)


def real_range(tensor: TensorInfo) -> tuple[float, float]:
    limits = np.iinfo(tensor.dtype)
    low, high = dequantise(np.array([limits.min, limits.max]), tensor)
    return float(low), float(high)


def shaped(values: Array, tensor: TensorInfo, may_have_slices: bool) -> Array:
    """As `(slices, *tensor shape)`. Axes of length 1 may be left out or added."""
    if [size for size in values.shape if size != 1] == [n for n in tensor.shape if n != 1]:
        return values.reshape(1, *tensor.shape)
    unbatched = tensor.shape[1:] if tensor.shape[:1] == (1,) else tensor.shape
    if may_have_slices and values.size and values.shape[1:] in (tensor.shape, unbatched):
        return values.reshape(-1, *tensor.shape)
    raise DataError(
        f"its shape is {values.shape}, but the model's input {tensor.name!r} has {tensor.shape}; "
        "reshape the data, or set `preprocess`"
    )


def _cast(values: Array, dtype: str) -> Array:
    """Changes the type, and refuses any value that would not survive it."""
    if not np.isfinite(values).all():
        raise DataError(f"it holds {values[~np.isfinite(values)][0]}; remove or replace that value")
    kind = np.dtype(dtype).kind
    if kind == "f":
        high = float(np.finfo(dtype).max)
        low = -high
    else:
        low, high = (0, 1) if kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        if values.dtype.kind == "f" and (fractions := values[values % 1 != 0]).size:
            raise DataError(f"it holds {fractions[0]}, but {dtype} needs whole numbers; correct it")
    for extreme in (values.min().item(), values.max().item()):
        if not low <= extreme <= high:
            raise DataError(
                f"it holds {extreme}, outside the range of {dtype}, {low:g} to {high:g}; "
                "correct the data or `dtype`"
            )
    return values.astype(dtype)


def _normalise(values: Array, start: int, shape: tuple[int, ...], spec: DatasetSpec) -> Array:
    places = np.arange(start, start + values.size)

    def for_each_value(key: str, given: object) -> Array:
        """The channels are the last axis, or else the first after the batch."""
        numbers, first = np.array(given, np.float32).ravel(), int(shape[0] == 1 and len(shape) > 1)
        if numbers.size in (1, shape[-1]):
            return np.asarray(numbers[places % numbers.size] if numbers.size > 1 else numbers)
        if numbers.size == shape[first]:
            return np.asarray(numbers[places // math.prod(shape[first + 1 :]) % numbers.size])
        raise DataError(
            f"`{key}` has {numbers.size} numbers, but the input's last axis has "
            f"{shape[-1]}; give one, or one for each channel"
        )

    mean, std = for_each_value("mean", spec.mean or 0), for_each_value("std", spec.std or 1)
    with np.errstate(all="ignore"):
        return _cast((values.astype(np.float32) - mean) / std, "float32")


def _ask_for_conversion(values: Array, tensor: TensorInfo) -> str:
    if values.dtype == np.uint8:
        choices = ["`uint8_to_int8: true` to subtract 128"] if tensor.dtype == "int8" else []
        choices.append("`mean` and `std` (`std: 255` gives 0 to 1, `std: 1` keeps 0 to 255)")
    else:
        quantised = f"`dtype: {tensor.dtype}` if they are already quantised"
        choices = [quantised] if is_quantised(tensor) else []
        choices += ["`dtype: float32` if they are real values", "`mean` and `std` to scale them"]
    span = ""
    if is_quantised(tensor):
        low, high = real_range(tensor)
        span = f", for real values from {low:.4g} to {high:.4g}"
    return (
        f"its values are {values.dtype.name}, but the model's input {tensor.name!r} is "
        f"{tensor.dtype}{span}; under `dataset:` add {', or '.join(choices)}"
    )
