"""The activation that is fused into a layer: a clamp of its output."""

import numpy as np
from ai_edge_litert.schema_py_generated import ActivationFunctionType as Fused

from microforge.compiler.ir.expr import Expr, maximum, minimum
from microforge.compiler.ir.operation import Attributes
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.fixed_point import round_half_away
from microforge.compiler.operators.node import Node

_REAL_BOUNDS: dict[int, tuple[float | None, float | None]] = {
    Fused.NONE: (None, None),
    Fused.RELU: (0.0, None),
    Fused.RELU_N1_TO_1: (-1.0, 1.0),
    Fused.RELU6: (0.0, 6.0),
}


class Clamp(Attributes):
    """Bounds in the output's own type. Only a float or int64 output can lack one."""

    low: int | float | None = None
    high: int | float | None = None

    def apply(self, value: Expr) -> Expr:
        if self.low is not None:
            value = maximum(value, self.low)
        return value if self.high is None else minimum(value, self.high)


def type_range(dtype: str) -> Clamp:
    return Clamp(low=int(np.iinfo(dtype).min), high=int(np.iinfo(dtype).max))


def fused_activation(node: Node, code: int = Fused.NONE) -> Clamp:
    advice = "make the activation a layer of its own"
    node.require(code in _REAL_BOUNDS, f"it has fused activation {code}", advice)
    return output_bounds(node.output, *_REAL_BOUNDS[code])


def output_bounds(output: FileTensor, low: float | None, high: float | None) -> Clamp:
    if output.dtype == "float32":
        return Clamp(low=low, high=high)
    if output.dtype == "int64":
        # Its own ends need no clamp, and C has no literal for the lowest.
        return Clamp(
            low=None if low is None else int(low), high=None if high is None else int(high)
        )
    limits = np.iinfo(output.dtype)
    return Clamp(
        low=limits.min if low is None else max(limits.min, _quantized(low, output)),
        high=limits.max if high is None else min(limits.max, _quantized(high, output)),
    )


def _quantized(real: float, tensor: FileTensor) -> int:
    if not tensor.is_quantized:
        return int(real)
    return tensor.zero_point + round_half_away(float(np.float32(real) / tensor.scale))
