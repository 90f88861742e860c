"""What the operators that move elements share."""

import math
from collections.abc import Sequence

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.node import VALUE_TYPES, Node

# What a run returns when an index lies outside its axis.
INDEX_OUT_OF_RANGE = -2
# A constant may grow to this many elements. Past that, making it at run time saves flash.
LARGEST_GROWN_CONSTANT = 1024


def copy_run(k: KernelBuilder, to: View, at: Expr, source: View, start: Expr, count: int) -> None:
    """Copy `count` elements, the first one first. Positions count from the arrays' starts."""
    if count == 1:
        to.flat[at] = source.flat[start]
    else:
        size = count * np.dtype(to.dtype).itemsize
        k.run("mf_copy", to.flat.address(at), source.flat.address(start), size)


def around(shape: Sequence[int], axis: int) -> tuple[int, int, int]:
    """The shape with the axes before `axis` merged, and those after it."""
    return math.prod(shape[:axis]), shape[axis], math.prod(shape[axis + 1 :])


def check_moved(node: Node, *tensors: FileTensor) -> None:
    """Like TFLite Micro, we move the stored values and look at no scale."""
    node.common_type(tensors, VALUE_TYPES)


def can_fold(node: Node, sources: Sequence[FileTensor], output: FileTensor) -> bool:
    size = max(sum(source.size for source in sources), LARGEST_GROWN_CONSTANT)
    return all(map(node.is_constant, sources)) and output.size <= size
