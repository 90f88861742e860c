"""Channels go last once, and what a layer can absorb leaves no operator behind."""

import numpy as np
import pytest
from support.onnx_models import OnnxNet, assert_converts


def batch_norm(net, x, channels):
    return net.BatchNormalization(x, *net.random.uniform(0.5, 1.5, (4, channels)))


def test_a_classifier_is_transposed_only_at_its_input(tmp_path):
    net = OnnxNet()
    x = net.Mul(net.Sub(net.input("batch", 3, 8, 8), np.ones((3, 1, 1))), 0.5)
    x = net.Relu(
        net.MaxPool(batch_norm(net, net.Conv(x, net.weights(4, 3, 3, 3)), 4), kernel_shape=[2, 2])
    )
    inner = net.Conv(x, net.weights(4, 1, 3, 3), group=4, pads=[1] * 4)
    gate = net.Sigmoid(net.Conv(net.GlobalAveragePool(inner), net.weights(4, 4, 1, 1)))
    x = net.Concat(net.Clip(net.Add(x, net.Mul(inner, gate)), 0.0, 6.0), x, axis=1)
    x = net.Gemm(net.Flatten(x), net.weights(5, 200), net.weights(5), transB=1)
    assert assert_converts(net.model(net.Softmax(x)), tmp_path).operators == [
        *("TRANSPOSE", "ADD", "MUL", "CONV_2D", "MAX_POOL_2D", "DEPTHWISE_CONV_2D", "MEAN"),
        *("CONV_2D", "LOGISTIC", "MUL", "ADD", "CONCATENATION", "FULLY_CONNECTED", "SOFTMAX"),
    ]


def test_a_model_that_came_from_channels_last_is_not_transposed_at_all(tmp_path):
    net = OnnxNet()
    x = net.Transpose(net.input(1, 6, 6, 3), perm=[0, 3, 1, 2])
    x = net.Transpose(net.Conv(x, net.weights(4, 3, 3, 3)), perm=[0, 2, 3, 1])
    x = net.Transpose(net.Relu(net.Add(x, net.weights(4))), perm=[0, 3, 1, 2])
    x = net.Transpose(net.AveragePool(x, kernel_shape=[2, 2]), perm=[0, 2, 3, 1])
    assert assert_converts(net.model(x), tmp_path).operators == ["CONV_2D", "AVERAGE_POOL_2D"]


def test_a_dense_layer_writes_the_order_that_a_convolution_reads(tmp_path):
    net = OnnxNet()
    x = net.Reshape(net.MatMul(net.input(1, 5), net.weights(24, 5).T), [1, 4, 6])
    x = net.Conv(net.Tanh(batch_norm(net, x, 4)), net.weights(1, 4, 3))
    assert assert_converts(net.model(x), tmp_path).operators == [
        "FULLY_CONNECTED",
        "TANH",
        "CONV_2D",
    ]


def test_taking_every_other_channel_through_a_shuffle_is_a_slice(tmp_path):
    net = OnnxNet()
    x = net.Conv(net.input(1, 1, 4, 4), net.weights(6, 1, 1, 1))
    halves = net.Reshape(net.Transpose(net.Reshape(x, [3, 2, 16]), perm=[1, 0, 2]), [2, 1, 3, 4, 4])
    x = net.Conv(net.Gather(halves, 1), net.weights(1, 3, 1, 1))
    assert assert_converts(net.model(x), tmp_path).operators == ["CONV_2D", "SLICE", "CONV_2D"]


@pytest.mark.parametrize(("pads", "operators"), [([0, 0, 1, 1], 1), ([1, 1, 1, 1], 2)])
def test_padding_is_an_operator_only_where_tflite_has_no_name_for_it(pads, operators, tmp_path):
    net = OnnxNet()
    x = net.Conv(net.input(1, 1, 6, 6), net.weights(1, 1, 3, 3), strides=[2, 2], pads=pads)
    assert len(assert_converts(net.model(x), tmp_path).operators) == operators


def test_inputs_and_outputs_keep_their_order_names_and_shapes(tmp_path):
    net = OnnxNet()
    image, offset = net.input(1, 3, 4, 5, name="z image"), net.input(1, 2, 1, 1, name="a/offset")
    features = net.Add(net.Conv(image, net.weights(2, 3, 1, 1)), offset)
    outputs = [net.GlobalMaxPool(features), features, net.Identity(features), net.Identity(offset)]
    (main,) = assert_converts(net.model(*outputs), tmp_path).subgraphs
    assert [(t.name, t.shape) for t in main.inputs] == [
        ("z image", (1, 3, 4, 5)),
        ("a/offset", (1, 2, 1, 1)),
    ]
    assert [tensor.name for tensor in main.outputs] == outputs
