"""Random graphs from every opset between 8 and 20, against ONNX Runtime."""

import pytest
from support.exactness import assert_exact, import_bytes
from support.onnx_draws import draw_graph
from support.onnx_models import assert_converts, convert, normal_inputs, rms_error, runtime_outputs


def seeds(quick, full):
    return [*quick, *(pytest.param(seed, marks=pytest.mark.full) for seed in full)]


@pytest.mark.parametrize("seed", seeds(range(78), range(78, 400)))
def test_a_float_graph_gives_onnx_runtimes_outputs(seed, tmp_path):
    assert_converts(draw_graph(seed), tmp_path)


@pytest.mark.parametrize(("quantize", "allowed"), [("int8", 0.08), ("int16x8", 0.03)])
@pytest.mark.parametrize("seed", seeds(range(13), range(13, 100)))
def test_a_quantised_graph_stays_close_and_has_an_exact_reference(
    seed, quantize, allowed, tmp_path
):
    model = draw_graph(seed)
    inputs = normal_inputs(model, 12)
    converted = convert(model, tmp_path, quantize, inputs)
    _, summary = import_bytes(converted.content, tmp_path)
    assert summary.reference == "tflite-micro"
    assert {each.dtype for each in summary.inputs + summary.outputs} == {quantize[:5].rstrip("x")}
    assert rms_error(converted.outputs(inputs)[0], runtime_outputs(model, inputs)[0]) < allowed


@pytest.mark.parametrize("quantize", ["none", "int8", "int16x8"])
@pytest.mark.parametrize("seed", seeds([500], range(501, 516)))
def test_the_chip_computes_a_converted_graph_exactly(seed, quantize, tmp_path):
    model = draw_graph(seed, steps=7)
    inputs = normal_inputs(model, 6)
    converted = convert(model, tmp_path, quantize, inputs)
    assert_exact(converted.content, tmp_path, [("mps2_an386", "fast")], converted.stored(inputs))
