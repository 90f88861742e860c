"""The arithmetic that stands in for the ESP8266's ROM, compiled for the host, against NumPy's."""

import ctypes
import operator

import numpy as np
import pytest
from support.exports import call
from support.shared import ROOT

SOURCE = ROOT / "src/microforge/firmware/project/harness/drivers/lx106_rom.c"


def truncated(a, b):
    return (a - np.fmod(a, b)) // b


# The function, the type of its operands, their number, and what it should give.
FUNCTIONS = [
    *((f"{n}sf3", "f4", 2, getattr(operator, n)) for n in ("add", "sub", "mul")),
    *((f"{n}df3", "f8", 2, getattr(operator, n)) for n in ("add", "sub", "mul")),
    ("divdf3", "f8", 2, operator.truediv),
    ("muldi3", "u8", 2, operator.mul),
    ("umulsidi3", "u4", 2, lambda a, b: a.astype("u8") * b),
    *((f"udiv{n}i3", dtype, 2, operator.floordiv) for n, dtype in (("s", "u4"), ("d", "u8"))),
    *((f"umod{n}i3", dtype, 2, operator.mod) for n, dtype in (("s", "u4"), ("d", "u8"))),
    *((f"div{n}i3", dtype, 2, truncated) for n, dtype in (("s", "i4"), ("d", "i8"))),
    ("extendsfdf2", "f4", 1, np.float64),
    ("truncdfsf2", "f8", 1, np.float32),
    *((f"float{n}sisf", dtype, 1, np.float32) for n, dtype in (("", "i4"), ("un", "u4"))),
    *((f"float{n}sidf", dtype, 1, np.float64) for n, dtype in (("", "i4"), ("un", "u4"))),
    ("fixunssfsi", "f4", 1, np.uint32),
    ("fixunsdfsi", "f8", 1, np.uint32),
    ("fixdfsi", "f8", 1, np.int32),
]


def operands(dtype, random):
    """Any bits; few bits, which make ties and cancel; and the extremes."""
    size = np.dtype(dtype).itemsize
    any_bits = np.frombuffer(random.bytes(3000 * size), dtype)
    if dtype[0] != "f":
        values = any_bits >> random.integers(0, 8 * size, 3000).astype(dtype)
        return np.where(values == 0, np.iinfo(dtype).max, values).astype(dtype)
    limits = np.finfo(dtype)
    near = random.integers(-9, 9, 6000) * 2.0 ** random.integers(-60, 31, 6000)
    near += random.choice([0, 1, -1, 1 + limits.eps, 1 / 3], 6000)
    extremes = [0, np.inf, np.nan, limits.max, limits.tiny, limits.smallest_subnormal, 0.5, 1.5]
    extremes = random.choice(extremes, 1000) * random.choice([1, -1], 1000)
    return np.concatenate([any_bits, near, extremes], dtype=dtype)


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("rom") / "rom.so"
    checks = ["-Wall", "-Wextra", "-Werror", "-fsanitize=undefined", "-fno-sanitize-recover=all"]
    call("gcc", "-O1", "-shared", "-fPIC", *checks, SOURCE, "-o", path)
    return ctypes.CDLL(path)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(("name", "dtype", "count", "expected"), FUNCTIONS)
def test_each_function(library, name, dtype, count, expected):
    random = np.random.default_rng(0)
    given = [operands(dtype, random) for _ in range(count)]
    if name.startswith("fix"):
        given = [given[0][(given[0] > (-1 if "uns" in name else -(2**31))) & (given[0] < 2**31)]]
    wanted = expected(*given)
    bits, result_bits = np.dtype(f"u{dtype[1]}"), np.dtype(f"u{wanted.itemsize}")
    function = library[f"__{name}"]
    function.argtypes = [np.ctypeslib.as_ctypes_type(bits)] * count
    function.restype = np.ctypeslib.as_ctypes_type(result_bits)
    found = np.array([*map(function, *(each.view(bits).tolist() for each in given))], result_bits)
    is_nan = np.isnan(wanted)
    assert np.array_equal(np.isnan(found.view(wanted.dtype)), is_nan)
    assert np.array_equal(found[~is_nan], wanted.view(result_bits)[~is_nan])
