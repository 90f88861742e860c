"""A float model that int8 ruins, for one known reason."""

import numpy as np

from support.onnx_models import OnnxNet, normal_inputs, runtime_outputs


def sensitive_model(samples=100, side=4):
    """The model, inputs, the classes that it gives them, and the name of the guilty layer.

    One channel of that layer is far larger than the rest, and the next layer ignores it.
    """
    net = OnnxNet()
    x = net.Conv(net.input(1, 4, side, side), net.weights(16, 4, 3, 3), pads=[1] * 4)
    weights, ignoring = net.weights(8, 16, 1, 1), net.weights(8, 8, 1, 1)
    weights[0] *= 300
    ignoring[:, 0] = 0
    x = net.Conv(x, weights, name="guilty")
    x = net.Relu(net.Conv(x, ignoring))
    x = net.Tanh(net.MatMul(net.Flatten(x), net.weights(4, 8 * side * side).T))
    model = net.model(x)
    inputs = normal_inputs(model, 3 * samples)
    scores = runtime_outputs(model, inputs)[0][:, 0]
    # Those that are nearly a tie would hide a layer's harm in chance.
    clearest = np.sort(np.argsort(-np.diff(np.sort(scores)[:, -2:]).ravel())[:samples])
    return model, [inputs[0][clearest]], scores[clearest].argmax(axis=1), "guilty"
