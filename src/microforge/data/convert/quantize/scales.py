"""From real values to scales: those of activations, weights and other constants."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from microforge.data.datasets.sample import Array
from microforge.data.draft import DraftTensor, Quantization

# Anything larger stands for infinity, as in a mask or a pool's padding.
HUGE = 1e30
# A score below this has been masked out before a softmax.
MASKED = -5000
_SMALLEST_SPAN = 1e-12
# A bias this large leaves the other half of an int32 to the sum.
_LARGEST_BIAS = 2**30


@dataclass(frozen=True)
class Span:
    """The real values that a tensor must hold. Zero is always among them."""

    low: float = 0
    high: float = 0
    # It also has values that are as good as infinite.
    is_unbounded: bool = False

    @classmethod
    def of(cls, values: Array) -> Self:
        low, high = float(values.min(initial=0)), float(values.max(initial=0))
        if low > -HUGE and high < HUGE:
            return cls(low, high)
        return replace(cls.of(values[np.abs(values) < HUGE]), is_unbounded=True)

    @property
    def width(self) -> float:
        return self.high - self.low

    def __or__(self, other: Self) -> Self:
        is_unbounded = self.is_unbounded or other.is_unbounded
        return type(self)(min(self.low, other.low), max(self.high, other.high), is_unbounded)

    def quantization(self, bits: int, is_symmetric: bool = False) -> Quantization:
        """TFLite's int16 has no zero point."""
        low, high = (self.low, self.high) if self.width > _SMALLEST_SPAN else (0, 1)
        if bits == 16 or is_symmetric:
            return Quantization(f"int{bits}", _single([max(-low, high) / (2 ** (bits - 1) - 1)]))
        scales = _single([(high - low) / 255])
        return Quantization("int8", scales, round(-low / scales[0]) - 128)


def reach(quantization: Quantization) -> Span:
    limits = np.iinfo(quantization.dtype)
    return Span(*quantization.decode(np.array([limits.min, limits.max])).tolist())


def stored(tensor: DraftTensor, quantization: Quantization) -> DraftTensor:
    """A constant, in those integers."""
    return replace(tensor.stored_as(quantization), data=quantization.encode(tensor.array))


def constant_quantization(tensor: DraftTensor, bits: int) -> Quantization:
    """For one that is used like an activation."""
    span = Span.of(tensor.array)
    if bits == 8 and len(tensor.given_scales) == 1:
        (scale,) = tensor.given_scales
        given = Quantization("int8", (scale,), round(-span.low / scale) - 128)
        if given.zero_point < 128 and _holds(given, tensor.array):
            return given
    return span.quantization(bits)


def given_weight_quantization(weights: DraftTensor, axis: int) -> Quantization | None:
    """The file's own scales, if TFLite's weights, which have no zero point, can have them."""
    scales = _single(weights.given_scales)
    if len(scales) not in (1, weights.shape[axis]) or min(scales) <= 0:
        return None
    given = Quantization("int8", scales, axis=axis if scales[1:] else 0)
    return given if _holds(given, weights.array) else None


def weight_quantization(
    weights: DraftTensor, axis: int | None, bias: Array | None = None, input_scale: float = 1
) -> Quantization:
    """With a scale for each channel along `axis`, or else one for all."""
    if axis is not None and (given := given_weight_quantization(weights, axis)):
        return given
    others = tuple(each for each in range(len(weights.shape)) if each != axis)
    peaks = np.abs(weights.array).max(axis=others).ravel().astype(np.float64)
    # A channel that training has emptied may still have a bias.
    floor = np.full_like(peaks, (peaks.max() or 1) * 2**-24)
    if bias is not None:
        floor = np.maximum(floor, np.abs(bias).ravel() / input_scale / _LARGEST_BIAS)
    scales = _single(np.maximum(peaks / 127, floor))
    return Quantization("int8", scales, axis=(axis or 0) if scales[1:] else 0)


def bias_quantization(source: Quantization, weights: Quantization) -> Quantization:
    dtype = "int32" if source.dtype == "int8" else "int64"
    return Quantization(dtype, _single(np.multiply(weights.scales, source.scale)))


def _holds(quantization: Quantization, values: Array) -> bool:
    """Whether rounding would change nothing."""
    rounded = quantization.decode(quantization.encode(values))
    return bool(np.allclose(rounded, values, rtol=1e-5, atol=0))


def _single(scales: object) -> tuple[float, ...]:
    """As the file will hold them."""
    return tuple(np.asarray(scales, np.float32).tolist())
