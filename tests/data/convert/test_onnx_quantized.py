"""Models that ONNX Runtime's own quantiser has written."""

from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import QuantFormat, QuantType, quantize_dynamic, quantize_static
from support.exactness import assert_exact
from support.onnx_models import OnnxNet, convert, normal_inputs, rms_error, runtime_outputs

from microforge.formats.status import CaseError

LAYERS = ["CONV_2D", "MAX_POOL_2D", "DEPTHWISE_CONV_2D", "ADD", "MEAN", "FULLY_CONNECTED"]


def float_model():
    net = OnnxNet()
    x = net.Relu(net.Conv(net.input(1, 3, 8, 8), net.weights(4, 3, 3, 3), net.weights(4)))
    x = net.MaxPool(x, kernel_shape=[2, 2])
    x = net.Add(x, net.Conv(x, net.weights(4, 1, 3, 3), net.weights(4), group=4, pads=[1] * 4))
    x = net.Gemm(net.Flatten(net.GlobalAveragePool(x)), net.weights(5, 4), net.weights(5), transB=1)
    return onnx.shape_inference.infer_shapes(net.model(x))


def quantized(tmp_path, **settings):
    model = float_model()
    inputs = normal_inputs(model, 16)
    feeds = ({"x0": each} for each in inputs[0])
    reader = SimpleNamespace(get_next=lambda: next(feeds, None))
    quantize_static(model, tmp_path / "q.onnx", reader, **settings)
    return onnx.load(tmp_path / "q.onnx"), inputs


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("activations", [QuantType.QInt8, QuantType.QUInt8])
@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
def test_a_quantised_model_keeps_its_own_scales(form, activations, per_channel, tmp_path):
    settings = {"quant_format": form, "activation_type": activations, "per_channel": per_channel}
    model, inputs = quantized(tmp_path, **settings)
    converted = convert(model, tmp_path, None, inputs)
    assert (converted.report.quantize, converted.report.remarks) == ("none", ())
    assert [name for name in converted.operators if name != "TRANSPOSE"] == [
        "QUANTIZE",
        *LAYERS,
        "DEQUANTIZE",
    ]

    constants = map(onnx.numpy_helper.to_array, model.graph.initializer)
    given = {scale for each in constants if each.dtype == np.float32 for scale in each.ravel()}
    for layer in (each for each in converted.subgraphs[0].operators if each.name in LAYERS):
        assert layer.outputs[0].dtype == "int8"
        used = [*layer.inputs[:2], *layer.outputs]
        assert {scale for tensor in used for scale in tensor.scales} <= given
    step = converted.subgraphs[0].operators[-1].inputs[0].scale
    gap = converted.outputs(inputs)[0] - np.load(converted.folder / "output_0.npy")[:, 0]
    assert abs(gap).max() <= 2.01 * step


def test_the_chip_computes_it_exactly(tmp_path):
    model, inputs = quantized(tmp_path)
    assert_exact(convert(model, tmp_path, None).content, tmp_path, [("mps2_an386", "fast")], inputs)


def test_weights_with_a_zero_point_are_rounded_again_and_the_row_says_so(tmp_path):
    model, inputs = quantized(
        tmp_path, activation_type=QuantType.QUInt8, weight_type=QuantType.QUInt8
    )
    converted = convert(model, tmp_path, None)
    assert "have a zero point" in converted.report.remarks[0]
    assert rms_error(converted.outputs(inputs)[0], runtime_outputs(model, inputs)[0]) < 0.03


def test_integer_inputs_and_outputs_keep_their_type_and_gain_their_scale(tmp_path):
    net, zero = OnnxNet(), np.uint8(100)
    x = net.Transpose(net.input(1, 4, 4, 2, dtype=np.uint8), perm=[0, 3, 1, 2])
    weights = net.random.integers(-100, 100, (3, 2, 1, 1), np.int8)
    model = net.model(net.QLinearConv(x, 0.5, zero, weights, 0.01, np.int8(0), 0.75, zero))
    inputs = [net.random.integers(0, 256, (4, 1, 4, 4, 2), np.uint8)]
    converted = convert(model, tmp_path, None, inputs)
    (main,) = converted.subgraphs
    edges = [(t.dtype, t.scale, t.zero_point) for t in (*main.inputs, *main.outputs)]
    assert edges == [("uint8", 0.5, 100), ("uint8", 0.75, 100)]
    wanted = np.einsum("snhwc,fc->snfhw", (inputs[0] - 100.0) * 0.5, weights[..., 0, 0] * 0.01)
    wanted = wanted.clip(-75, 155 * 0.75)
    np.testing.assert_allclose(converted.outputs(inputs)[0], wanted, atol=0.76)


def test_it_cannot_be_quantised_again_to_another_width(tmp_path):
    model, inputs = quantized(tmp_path)
    assert "int8 already" in convert(model, tmp_path, "int8").report.remarks[0]
    with pytest.raises(CaseError, match="is int8 already, and cannot become mixed; give the float"):
        convert(model, tmp_path, "mixed", inputs)


def test_dynamic_quantisation_is_named(tmp_path):
    quantize_dynamic(float_model(), tmp_path / "dynamic.onnx")
    with pytest.raises(CaseError, match=r"ConvInteger .*dynamic.*give the float model"):
        convert(tmp_path / "dynamic.onnx", tmp_path, None)


def test_layers_that_the_file_leaves_in_float_are_counted(tmp_path):
    net = OnnxNet()
    x = net.DequantizeLinear(net.QuantizeLinear(net.input(1, 4), 0.1, np.int8(0)), 0.1, np.int8(0))
    remarks = convert(net.model(net.MatMul(x, net.weights(4, 4))), tmp_path, "int8").report.remarks
    assert remarks[-1].startswith("1 layer(s) with weights compute in float")
