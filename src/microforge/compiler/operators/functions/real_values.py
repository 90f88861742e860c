"""Functions of float32 arrays, computed now, for the tables that stand in for them.

Each step rounds to float32, as in the interpreters. A function of libm is computed in double and
then rounded, so that a table is the same on every computer.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from microforge.compiler.operators.functions.real import gelu_tanh_argument

Values = NDArray[Any]


def in_double(function: Callable[..., Any]) -> Callable[..., Values]:
    return lambda *operands: function(*(x.astype(np.float64) for x in operands)).astype(np.float32)


_exp, _tanh = in_double(np.exp), in_double(np.tanh)
_erfc = in_double(np.vectorize(math.erfc, otypes=[np.float64]))

# By the names of `real.py`.
FUNCTIONS: dict[str, Callable[[Values], Values]] = {
    "ABS": np.abs,
    "CEIL": np.ceil,
    "COS": in_double(np.cos),
    "ELU": lambda x: np.where(x < 0, in_double(np.expm1)(x), x),
    "EXP": _exp,
    "FLOOR": np.floor,
    "GELU": lambda x: 0.5 * x * _erfc(x * -math.sqrt(0.5)),
    "GELU_TANH": lambda x: 0.5 * x * (1 + _tanh(gelu_tanh_argument(x))),
    "HARD_SWISH": lambda x: x * np.clip(x + 3, 0, 6) / 6,
    "LOG": in_double(np.log),
    "LOGISTIC": lambda x: np.where(x < -9, _exp(x), 1 / (1 + _exp(-x))),
    "NEG": np.negative,
    "ROUND": np.rint,
    "RSQRT": lambda x: 1 / np.sqrt(x),
    "SIGN": lambda x: np.sign(np.nan_to_num(x)),
    "SIN": in_double(np.sin),
    "SQRT": np.sqrt,
    "SQUARE": np.square,
    "TANH": _tanh,
}


def rounded(values: Values) -> Values:
    """C's `roundf`: ties go away from zero."""
    return in_double(lambda x: np.trunc(x + np.copysign(0.5, x)))(values)
