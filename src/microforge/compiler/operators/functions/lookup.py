"""A function of an int8 value is a table of 256 results."""

import math
from collections.abc import Callable

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.operation import Operation
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.elementwise import map_elements, read_unary
from microforge.compiler.operators.fixed_point import (
    Multiplier,
    inverse_root,
    round_half_away,
    rounding_shift,
    saturate,
)
from microforge.compiler.operators.functions import real, wide_functions
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.rescaling import multiplier_for, ratio

# From an input's distance from its zero point to the stored output, which need not fit yet.
Function = Callable[[int], int]

# Those that only LiteRT has for int8. Outside its domain, a function gives its lowest value.
_ROUNDED: dict[str, Callable[[float], float]] = {
    "EXP": lambda x: math.exp(min(x, 100)),
    "GELU": lambda x: 0.5 * x * math.erfc(x * -math.sqrt(0.5)),
    "GELU_TANH": lambda x: 0.5 * x * (1 + math.tanh(real.gelu_tanh_argument(x))),
    "LOG": lambda x: math.log(x) if x > 0 else -1e40,
}


class Lookup(Operation):
    """Looks an int8 value up. The second operand holds the results for -128 to 127."""

    def plain(self, k: KernelBuilder) -> None:
        table = k.input(1, "table")
        map_elements(k, lambda element: table[element + 128])


def tabulate(node: Node, function: Function) -> None:
    source = node.input()
    table = [saturate(function(stored - source.zero_point), 8) for stored in range(-128, 128)]
    node.emit(Lookup(), [source, np.array(table, np.int8)])


def convert(node: Node) -> None:
    is_wide = node.operator.name in wide_functions.NAMES
    source, output = read_unary(node, ["int8", "float32", *["int16"] * is_wide])
    if source.dtype == "float32":
        real.convert(node)
    elif source.dtype == "int16":
        wide_functions.convert(node)
    else:
        node.check_quantized(source, output)
        forms = {"ELU": _elu, "HARD_SWISH": _hard_swish, "RSQRT": _rsqrt, "SQRT": _sqrt}
        tabulate(node, forms.get(node.operator.name, _rounded)(node, source, output))


def _rounded(node: Node, source: FileTensor, output: FileTensor) -> Function:
    function = _ROUNDED[real.function_name(node)]

    def rounded(steps: int) -> int:
        result = function(float(source.scale) * steps) / float(output.scale)
        return round_half_away(result) + output.zero_point

    return rounded


def _sqrt(node: Node, source: FileTensor, output: FileTensor) -> Function:
    """LiteRT truncates the result. It stops at a negative input, which we treat like 0."""

    def sqrt(steps: int) -> int:
        root = np.sqrt(source.scale * np.float32(max(steps, 0)))
        return int(root / output.scale) + output.zero_point

    return sqrt


def _elu(node: Node, source: FileTensor, output: FileTensor) -> Function:
    def elu(steps: int) -> int:
        x = source.scale * np.float32(steps)
        y = np.float32(math.exp(x)) - np.float32(1) if x < 0 else x
        return round_half_away(float(y * (np.float32(1) / output.scale))) + output.zero_point

    return elu


def _hard_swish(node: Node, source: FileTensor, output: FileTensor) -> Function:
    """TFLite's HardSwish: x * gate in int16. The gate is x / 3 within [-1, 1], moved to [0, 1]."""
    to_output = Multiplier.nearest(ratio([source], output) / 128)
    to_gate = multiplier_for(node, float(source.scale) / 128 / (3 / 32768))
    node.check(to_output.shift <= 0, "its output scale is far too small")

    def product(value: int, multiplier: Multiplier) -> int:
        return (value * saturate((multiplier.significand + 2**15) >> 16, 16) + 2**14) >> 15

    def hard_swish(steps: int) -> int:
        fine = steps * 128
        if to_gate.shift > 0:
            half = product(saturate(fine << to_gate.shift - 1, 16), to_gate)
            gate = saturate(2 * half, 16)
        else:
            gate = rounding_shift(product(fine, to_gate), -to_gate.shift)
        gated = int(((gate + 2**15) >> 1) * product(fine, to_output) / 2**15)
        return rounding_shift(gated, -to_output.shift) + output.zero_point

    return hard_swish


def _rsqrt(node: Node, source: FileTensor, output: FileTensor) -> Function:
    """TFLite Micro stops at a negative input. We treat it like 0, which saturates."""
    fraction_bits = 20
    significand, shift = multiplier_for(node, 1 / (math.sqrt(source.scale) * float(output.scale)))
    to_output = Multiplier(significand, shift - fraction_bits)

    def rsqrt(steps: int) -> int:
        if steps <= 0:
            return 127
        root = inverse_root(steps)
        fine = Multiplier(root.significand, root.shift + fraction_bits).times(1)
        return to_output.times(fine) + output.zero_point

    return rsqrt
