"""Seeded random inputs, for a model that comes without data."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

from microforge.data.datasets import semantics
from microforge.data.datasets.sample import BLOCK, Array, Sample, blocks
from microforge.formats.model import ModelSummary, TensorInfo

DEFAULT_SAMPLES = 16


def random_samples(model: ModelSummary) -> Iterator[Sample]:
    for index in itertools.count():
        inputs = (_tensor(index, place, tensor) for place, tensor in enumerate(model.inputs))
        yield Sample(f"random {index}", tuple(inputs))


def _tensor(index: int, place: int, tensor: TensorInfo) -> Array:
    pattern = _pattern(index, place, tensor.shape or (1,))
    is_quiet = all(np.abs(block).max() <= 0.3 for block in pattern())
    values = np.empty(tensor.shape, tensor.dtype)
    for block, part in zip(blocks(values), pattern(), strict=True):
        block[:] = _scaled(part, tensor, is_quiet)
    return values


def _pattern(index: int, place: int, shape: tuple[int, ...]) -> Callable[[], Iterator[Array]]:
    """Makes blocks of values from -1 to 1.

    White noise alone averages out, and gives one output again and again.
    """
    size = math.prod(shape)

    def noise(random: np.random.RandomState) -> Iterator[Array]:
        return (random.uniform(-1, 1, min(BLOCK, size - start)) for start in range(0, size, BLOCK))

    # Unlike Generator's, RandomState's streams are frozen across NumPy's versions.
    random = np.random.RandomState([index, place])
    # What shapes the noise comes after it in the stream.
    for _ in noise(random):
        pass
    shape_noise = _shaper(index % 4, shape, random)
    return lambda: map(
        shape_noise, noise(np.random.RandomState([index, place])), range(0, size, BLOCK)
    )


def _shaper(
    kind: int, shape: tuple[int, ...], random: np.random.RandomState
) -> Callable[[Array, int], Array]:
    """The result takes a block of noise and where it starts."""
    match kind:
        case 0:
            return lambda noise, _: noise
        case 1:
            gain = random.uniform(0.02, 0.3)
            return lambda noise, _: noise * gain
        case 2:
            # Patches, which survive pooling as the shapes in a picture do.
            coarse = random.uniform(-1, 1, [min(size, 4) for size in shape])

            def patches(noise: Array, start: int) -> Array:
                places = np.unravel_index(np.arange(start, start + noise.size), shape)
                patch = (at * min(n, 4) // n for at, n in zip(places, shape, strict=True))
                return np.asarray(0.9 * coarse[tuple(patch)] + 0.1 * noise)

            return patches
        case _:
            # A level with many values at the extremes.
            level = random.uniform(-1, 1)
            return lambda noise, _: np.clip(2 * noise + level, -1, 1)


def _scaled(pattern: Array, tensor: TensorInfo, is_quiet: bool) -> Array:
    if semantics.is_quantised(tensor):
        limits = np.iinfo(tensor.dtype)
        middle, reach = (limits.max + limits.min) / 2, (limits.max - limits.min) / 2
        # Quiet signals lie around the zero point, and loud ones reach both ends of the range.
        centre = (tensor.zero_point or 0) if is_quiet else middle
        return np.asarray(np.clip(np.rint(centre + reach * pattern), limits.min, limits.max))
    # Without a scale, these are audio samples.
    if tensor.dtype == "int16":
        return np.asarray(np.rint(pattern * np.iinfo(np.int16).max))
    # Another plain integer is likely to be an index, and only small ones are sure to be valid.
    return pattern if semantics.holds_real_values(tensor) else pattern > 0
