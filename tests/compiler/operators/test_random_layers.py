"""Every operator in every type of the table, side by side and in random graphs."""

import math
import zlib

import numpy as np
import pytest
from support.exactness import EVERYWHERE, QUICK, assert_exact
from support.layers import LAYERS, Draw
from support.models import Ref

from microforge.compiler.operators.table import OPERATORS

FORMS = [(name, dtype) for name in sorted(LAYERS) for dtype in OPERATORS[name].types]
SHARES = 6
XTENSA = "qemu_xtensa", "fast"
# After these, a rounding difference in libm could become a large one, or a NaN.
UNSTEADY = {"CEIL", "FLOOR", "ROUND", "FLOOR_DIV", "FLOOR_MOD", "CAST", "QUANTIZE", "DIV"}
UNSTEADY |= {"LOG", "SQRT", "RSQRT", "EXP", "SIN", "COS", "ARG_MAX", "ARG_MIN", "L2_NORMALIZATION"}
UNSTEADY |= {"EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"}


def seeds(quick, full):
    slow = (pytest.param(seed, marks=pytest.mark.full) for seed in range(quick, full))
    return [*range(quick), *slow]


def grow(d, name, x):
    outputs = LAYERS[name](d, name, x)
    return [outputs] if isinstance(outputs, Ref) else outputs


def check(d, outputs, tmp_path, targets):
    reports = assert_exact(d.writer.finish(*outputs), tmp_path, targets, d.inputs)
    assert {report.model.reference for report in reports.values()} == {"tflite-micro"}


def test_each_operator_that_tflite_micro_has_is_drawn():
    wanted = {
        name for name, support in OPERATORS.items() if support.types and not support.is_custom
    }
    assert wanted - LAYERS.keys() == {"CALL_ONCE", "IF", "TFLM_DECODE", "WHILE"}


def side_by_side(seed, share):
    d, outputs = Draw(seed), []
    for name, dtype in FORMS[share::SHARES]:
        d.rng, d.made = np.random.default_rng([seed, zlib.crc32(f"{name} {dtype}".encode())]), []
        outputs += grow(d, name, d.input(d.shape(), dtype))
    return d, outputs


@pytest.mark.parametrize("share", range(SHARES))
@pytest.mark.parametrize("seed", seeds(1, 12))
def test_side_by_side(seed, share, tmp_path):
    check(*side_by_side(seed, share), tmp_path, QUICK if seed < 8 else EVERYWHERE[2:])


@pytest.mark.full
@pytest.mark.parametrize("share", range(SHARES))
def test_on_cores_with_no_unaligned_access_and_no_divider(share, tmp_path):
    check(*side_by_side(0, share), tmp_path, [("rpi_pico", "fast"), XTENSA])


@pytest.mark.parametrize("dtype", ["int8", "int16", "float32"])
@pytest.mark.parametrize("seed", seeds(1, 12))
def test_graphs(seed, dtype, tmp_path):
    """Tensors are read again later and few are outputs, so buffers are shared and overlap."""
    d = Draw([seed, len(dtype)])
    names = [name for name, own in FORMS if own == dtype]
    names = [name for name in names if dtype != "float32" or name not in UNSTEADY]
    first = d.input(d.shape(4), dtype)
    usable, unread = [first], []
    for _ in range(40):
        x = d.pick(usable[-1], usable[-1], d.pick(*usable))
        made = grow(d, d.pick(*names), x)
        unread = [ref for ref in unread if ref != x] + made
        usable += [ref for ref in made if is_ordinary(ref, dtype)]
    check(d, [*unread, first, unread[-1]], tmp_path, QUICK if seed < 8 else (*EVERYWHERE, XTENSA))


def is_ordinary(ref, dtype):
    if ref.dtype != dtype or not 4 <= math.prod(ref.shape) <= 600 or len(ref.shape) > 4:
        return False
    steps = {"int8": 1, "int16": 256}.get(dtype)
    return steps is None or (0.002 < ref.scale * steps < 0.5 and (dtype == "int8" or not ref.zero))
