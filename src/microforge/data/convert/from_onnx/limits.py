"""What an ONNX model may ask for. A small file can describe an endless amount of work."""

import math
from collections.abc import Iterable

from microforge.compiler.importer.damage import LimitError
from microforge.compiler.importer.reader import MAX_RANK, MAX_TENSOR_BYTES

MAX_NODES = 100_000
MAX_NESTING = 32
# All the constants that are computed while converting.
MAX_FOLDED_BYTES = 2**30
_ELEMENT_BYTES = 4


def check_shape(extents: Iterable[int]) -> None:
    shape = [int(extent) for extent in extents]
    if min(shape, default=0) < 0:
        raise ValueError(f"a tensor would have the shape {shape}")
    if len(shape) > MAX_RANK:
        raise LimitError(f"a tensor has {len(shape)} axes, and the limit is {MAX_RANK}")
    if math.prod(extent or 1 for extent in shape) * _ELEMENT_BYTES > MAX_TENSOR_BYTES:
        raise LimitError(f"a tensor of shape {shape} is larger than {MAX_TENSOR_BYTES >> 20} MiB")
