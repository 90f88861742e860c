"""The operators and types that converters write beyond tflite-micro's, against LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import interpreter
from support.device import run_build
from support.exactness import (
    QUICK,
    assert_exact,
    build_for,
    import_bytes,
    litert_outputs,
    reference_outputs,
)
from support.layers import LAYERS, Draw

from microforge.data.reference.repair import repaired
from microforge.formats.status import CaseError

SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.full) for seed in (1, 2, 3))]


def small(d, shape, dtype, low=-9, high=9):
    return d.input(shape, dtype, values=d.rng.integers(low, high, (8, *shape), endpoint=True))


def same(d, name, *inputs, kind=None, **fields):
    return d.moved(name, inputs, inputs[0], inputs[0].shape, kind, **fields)


def floats(d):
    x, y = d.input((3, 7), "float32"), d.input((7,), "float32")
    yield same(d, "ATAN2", x, d.input((3, 7), "float32"))
    yield same(d, "SIGN", small(d, (9,), "float32", -1, 1))
    yield same(d, "POW", same(d, "ABS", x), y)
    yield same(d, "POW", x, d.writer.constant(np.float32(2)))
    yield d.moved("REDUCE_PROD", [x, d.integers([1])], x, (3,), "Reducer")


def integers(d):
    for dtype in "int32", "int64":
        x, y = small(d, (4, 6), dtype, -99, 99), d.writer.constant(np.array([7, -3, 1] * 2, dtype))
        yield from (same(d, name, x, y) for name in ("ADD", "SUB", "MUL", "FLOOR_MOD"))
        yield same(d, "NEG", x)
        for name in "SUM", "REDUCE_PROD":
            yield d.moved(name, [x, d.integers([0])], x, (6,), "Reducer")
    x = small(d, (4, 6), "int32")
    yield from (same(d, name, x) for name in ("ABS", "SIGN"))
    yield same(d, "FLOOR_DIV", x, d.integers([7, -3, -1] * 2))
    yield same(d, "POW", x, small(d, (6,), "int32", 0, 8))
    yield d.moved("REDUCE_MAX", [x, d.integers([0])], x, (6,), "Reducer")
    yield d.add("CAST", [d.input((9,), "uint8")], d.output((9,), "float32"))
    yield d.add("CAST", [small(d, (9,), "int32", 0, 255)], d.output((9,), "uint8"))
    yield d.add("ARG_MAX", [d.input((5, 3), "bool"), d.integers(1)], d.output((5,), "int32"), **ARG)
    for dtype in "int8", "uint8", "int16", "int32":
        x = d.input((12,), dtype)
        yield same(d, "BITWISE_XOR", x, d.input((12,), dtype))
        yield same(d, "RIGHT_SHIFT", x, small(d, (12,), dtype, 0, 40))


ARG = {"kind": "ArgMax", "outputType": 2}


def wide(d):
    ramp = np.tile(np.linspace(0, 2**15 - 1, 300), (8, 1)) * d.rng.random((8, 1))
    x, positive = d.input((300,), "int16", 1e-4), d.input((300,), "int16", 2e-4, values=ramp)
    yield d.add("EXP", [x], d.output(x.shape, "int16", 1e-3))
    for name, scale in ("LOG", 2e-4), ("SQRT", 1e-4), ("RSQRT", 3e-4):
        yield d.add(name, [positive], d.output(x.shape, "int16", scale))
    for flag in False, True:
        yield d.add("GELU", [x], d.output(x.shape, "int16", 1e-4), "Gelu", approximate=flag)
    divisor = d.writer.constant(d.rng.choice([-30000, -70, 300, 9000], 300).astype("int16"), 1e-4)
    yield d.add("DIV", [positive, divisor], d.output(x.shape, "int16", 2e-4), "Div")
    for name in "RESIZE_BILINEAR", "REDUCE_MAX", "REDUCE_MIN":
        yield LAYERS[name](d, name, d.input((1, 3, 4, 2), "int16"))
    for dtype, scale in ("int8", 0.02), ("int16", 1e-4):
        x = d.input((6, 3), dtype, scale)
        y = d.output((6,), dtype, 8 * scale)
        yield d.add("REDUCE_PROD", [x, d.integers([1])], y, "Reducer")


def places(d):
    for dtype, count in ("float32", 1), ("float32", 9), ("int8", 4), ("int32", 3):
        x = small(d, (3, 9), dtype, -3, 3)
        outputs = [d.writer.like(x, (3, count)), d.output((3, count), "int32")]
        yield from d.add("TOPK_V2", [x, d.integers(count)], outputs)
    for dtype, axis, shape in ("int32", -1, (2, 3, 5)), ("int64", 1, (2, 5, 3)):
        marks = [d.writer.constant(np.float32(value)) for value in (0.9, -0.1)]
        inputs = [small(d, (2, 3), dtype, -1, 5), d.integers(5), *marks]
        yield d.add("ONE_HOT", inputs, d.output(shape, "float32"), "OneHot", axis=axis)


def spectra(d):
    for shape, lengths in [
        ((3, 1, 50), (1, 64)),
        ((2, 5, 12), (8, 8)),
        ((6, 3), (4, 2)),
        ((1, 4), (1, 4)),
    ]:
        bins = (*shape[:-2], lengths[0], lengths[1] // 2 + 1)
        inputs = [d.input(shape, "float32"), d.integers(lengths)]
        spectrum = d.add("RFFT2D", inputs, d.output(bins, "complex64"))
        spectrum = d.reshaped(spectrum, [int(np.prod(bins))])
        for name in "COMPLEX_ABS", "REAL", "IMAG":
            yield d.add(name, [spectrum], d.output(spectrum.shape, "float32"))


def volumes(d):
    x = d.input((2, 5, 4, 6, 3), "float32")
    weights, bias = (d.writer.constant(d.values(s, "float32")[0]) for s in [(3, 2, 3, 3, 6), (6,)])
    steps = {"strideD": 2, "strideH": 1, "strideW": 1, "dilationWFactor": 2}
    for padding, shape in enumerate([(2, 3, 4, 6, 6), (2, 2, 3, 2, 6)]):
        yield d.moved("CONV_3D", [x, weights, bias], x, shape, "Conv3D", padding=padding, **steps)


@pytest.mark.parametrize("seed", SEEDS)
def test_they_agree_with_litert(seed, tmp_path):
    d, makers = Draw(seed), (floats, integers, places, spectra, volumes)
    content = d.writer.finish(*(output for make in makers for output in make(d)))
    for report in assert_exact(content, tmp_path, QUICK, d.inputs).values():
        assert report.model.reference == "litert"


@pytest.mark.parametrize("seed", SEEDS)
def test_int16_functions_are_seldom_even_a_step_from_litert(seed, tmp_path):
    """libm's last bit can move an entry of a table, and LiteRT can take 0 / x for one step."""
    d = Draw(seed)
    content = d.writer.finish(*wide(d))
    imported, expected = import_bytes(content, tmp_path)[0], litert_outputs(content, d.inputs)
    for board, variant in QUICK:
        folder, _ = build_for(imported, board, variant)
        outputs = run_build(folder, board, d.inputs, folder, sanitize=True).outputs
        for ours, theirs in zip(outputs, expected, strict=True):
            steps = abs(ours.astype(int) - theirs)
            assert (steps.max() <= 1, steps.mean() < 0.01) == (True, True)


def test_every_int16_has_tflite_micros_inverse_root(tmp_path):
    d = Draw(0)
    x = d.input((2**12,), "int16", 3.7e-4, values=np.arange(2**15).reshape(8, -1))
    outputs = [d.add("RSQRT", [x], d.output(x.shape, "int16", s)) for s in (3e-5, 2e-4, 1e-3)]
    reports = assert_exact(d.writer.finish(*outputs), tmp_path, QUICK[:1], d.inputs)
    assert reports[QUICK[0]].model.reference == "tflite-micro"


def test_a_local_response_takes_the_whole_window(tmp_path):
    d, fields = Draw(0), {"radius": 2, "bias": 1.5, "alpha": 0.3, "beta": 0.75}
    x = d.input((1, 2, 3, 7), "float32")
    y = same(d, "LOCAL_RESPONSE_NORMALIZATION", x, kind="LocalResponseNormalization", **fields)
    content = d.writer.finish(y)
    optimised = interpreter.Interpreter(model_content=content)
    optimised.allocate_tensors()
    optimised.set_tensor(x.index, d.inputs[0][0])
    optimised.invoke()
    expected = litert_outputs(repaired(content, for_litert=True), d.inputs)
    np.testing.assert_allclose(expected[0][0], optimised.get_tensor(y.index), rtol=1e-5)
    assert not np.allclose(expected[0], litert_outputs(content, d.inputs)[0], rtol=0.01)
    assert_exact(content, tmp_path, QUICK[:1], d.inputs, expected)


def test_litert_gets_tflite_micros_int16_squared_difference():
    d, name = Draw(0), "SQUARED_DIFFERENCE"
    content = d.writer.finish(LAYERS[name](d, name, d.input((4, 50), "int16")))
    (theirs,) = litert_outputs(repaired(content, for_litert=True), d.inputs)
    np.testing.assert_array_equal(theirs, reference_outputs(content, d.inputs, 1)[0])
    assert len(np.unique(theirs)) > 100


def odd_length(d):
    inputs = [d.input((1, 12), "float32"), d.integers([1, 12])]
    spectrum = d.add("RFFT2D", inputs, d.output((1, 7), "complex64"))
    return d.add("REAL", [spectrum], d.output((1, 7), "float32"))


def too_many_places(d):
    outputs = [d.output((4,), "float32"), d.output((4,), "int32")]
    return d.add("TOPK_V2", [d.input((3,), "float32"), d.integers(4)], outputs)[0]


def half_quantized_marks(d):
    marks = d.writer.constant(np.int16(9), 0.1), d.writer.constant(np.float32(0))
    inputs = [d.input((2,), "int32"), d.integers(3), *marks]
    return d.add("ONE_HOT", inputs, d.output((2, 3), "float32"), "OneHot", axis=-1)


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (odd_length, "not a power of two"),
        (too_many_places, "it takes 4 of 3 values"),
        (half_quantized_marks, "which no interpreter runs"),
    ],
)
def test_refusals(make, words, tmp_path):
    d = Draw(0)
    with pytest.raises(CaseError, match=words) as caught:
        import_bytes(d.writer.finish(make(d)), tmp_path)
    assert "full-integer" not in caught.value.reason
