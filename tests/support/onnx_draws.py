"""Random small ONNX graphs. Each step takes a value and its shape, and adds a few nodes."""

import numpy as np

from support.onnx_models import OnnxNet, normal_inputs, runtime_outputs


def _pick(net, *choices):
    return choices[net.random.integers(len(choices))]


def _some(net, low, high, count):
    return net.random.integers(low, high + 1, count).tolist()


def _window(net, rank, with_dilation=True):
    taps = _some(net, 1, 3, rank)
    given = {"kernel_shape": taps, "strides": _some(net, 1, 2, rank)}
    if net.random.random() < 0.3:
        return given | {"auto_pad": _pick(net, "SAME_UPPER", "SAME_LOWER", "VALID")}
    given["pads"] = [int(net.random.integers(n)) for n in taps * 2]
    return given | ({"dilations": _some(net, 1, 2, rank)} if with_dilation else {})


def _groups(net, channels):
    return _pick(net, 1, *(n for n in range(1, channels + 1) if channels % n == 0))


def conv(net, x, shape):
    window, groups = _window(net, len(shape) - 2), _groups(net, shape[1])
    filters = groups * _pick(net, 1, 2, 3)
    weights = net.weights(filters, shape[1] // groups, *window["kernel_shape"])
    return net.Conv(x, weights, *_pick(net, [], [net.weights(filters)]), group=groups, **window)


def conv_transpose(net, x, shape):
    window, groups, filters = _window(net, len(shape) - 2), _groups(net, shape[1]), _pick(net, 1, 3)
    if "pads" in window:
        window["output_padding"] = [int(net.random.integers(n)) for n in window["strides"]]
    weights = net.weights(shape[1], filters, *window["kernel_shape"])
    return net.ConvTranspose(x, weights, net.weights(groups * filters), group=groups, **window)


def pool(net, x, shape):
    window = _window(net, len(shape) - 2, with_dilation=False)
    window["kernel_shape"] = np.minimum(window["kernel_shape"], shape[2:]).tolist()
    if window.get("auto_pad", "").startswith("SAME"):
        # ONNX Runtime shifts a window that is smaller than its stride, against the specification.
        window["kernel_shape"] = np.maximum(window["kernel_shape"], window["strides"]).tolist()
    elif net.opset >= 10 and "pads" in window:
        window["ceil_mode"] = _pick(net, 0, 1)
    if net.random.random() < 0.5:
        return net.MaxPool(x, **window)
    return net.AveragePool(x, count_include_pad=_pick(net, 0, 1), **window)


def normalize(net, x, shape):
    gain, shift, mean, spread = (net.random.uniform(0.5, 1.5, shape[1]) for _ in range(4))
    if net.opset >= 17 and shape[-1] > 3 and net.random.random() < 0.4:
        return net.LayerNormalization(x, *net.random.uniform(0.5, 1, (2, shape[-1])), epsilon=0.01)
    if np.prod(shape[2:]) > 3 and net.random.random() < 0.3:
        return net.InstanceNormalization(x, gain, shift, epsilon=0.01)
    return net.BatchNormalization(x, gain, shift - 1, mean - 1, spread)


def activate(net, x, shape):
    name = _pick(
        net,
        *(
            "Relu",
            "Relu",
            "Sigmoid",
            "Tanh",
            "LeakyRelu",
            "Elu",
            "Selu",
            "HardSigmoid",
            "HardSwish",
        ),
        *("Softplus", "Softsign", "Erf", "Gelu", "Mish", "Abs", "Neg", "PRelu", "Clip", "Celu"),
    )
    if name == "PRelu":
        return net.PRelu(x, net.random.uniform(0, 1, (shape[1], *[1] * (len(shape) - 2))))
    if name == "Clip":
        low, high = _pick(net, (0.0, 6.0), (-0.5, 0.7), (0.0, 1.0))
        return net.Clip(x, low, high) if net.opset >= 11 else net.Clip(x, min=low, max=high)
    return getattr(net, name)(x)


def arithmetic(net, x, shape):
    extents = [_pick(net, 1, n) for n in shape][net.random.integers(len(shape)) :]
    constant = net.random.uniform(0.5, 1.5, extents)
    other = _pick(net, lambda: constant, lambda: net.Tanh(x), lambda: _mean(net, x, shape))()
    if net.random.random() < 0.15:
        return net.Div(x, constant)
    return getattr(net, _pick(net, "Add", "Sub", "Mul", "Max", "Min"))(
        *_pick(net, (x, other), (other, x))
    )


def _mean(net, x, shape, name="ReduceMean", keepdims=1):
    axes = sorted({*_some(net, 0, len(shape) - 1, 2)})
    if net.opset >= (13 if name == "ReduceSum" else 18):
        return getattr(net, name)(x, axes, keepdims=keepdims)
    return getattr(net, name)(x, axes=axes, keepdims=keepdims)


def reduce(net, x, shape):
    name = _pick(
        net,
        "ReduceMean",
        "ReduceSum",
        "ReduceMax",
        "ReduceL2",
        "GlobalAveragePool",
        "GlobalMaxPool",
    )
    return (
        getattr(net, name)(x)
        if "Global" in name
        else _mean(net, x, shape, name, _pick(net, 1, 1, 0))
    )


def softmax(net, x, shape):
    return net.Softmax(x, axis=int(net.random.integers(1, len(shape))))


def transpose(net, x, shape):
    return net.Transpose(x, perm=[0, *(1 + net.random.permutation(len(shape) - 1)).tolist()])


def reshape(net, x, shape):
    size = int(np.prod(shape))
    first = _pick(net, *(n for n in range(1, size + 1) if size % n == 0))
    rest = _pick(net, *(n for n in range(1, size // first + 1) if size // first % n == 0))
    batch = net.Gather(net.Shape(x), [0])
    return net.Reshape(
        x, net.Concat(batch, _pick(net, [first, rest, -1], [first, -1], [-1]), axis=0)
    )


def shuffle(net, x, shape):
    groups = _groups(net, shape[1])
    split = net.Reshape(x, [shape[0], groups, -1, *shape[2:]])
    return net.Reshape(net.Transpose(split, perm=[0, 2, 1, *range(3, len(shape) + 1)]), list(shape))


def cut_and_join(net, x, shape):
    axis = int(net.random.integers(1, len(shape)))
    if net.opset >= 10:
        step = _pick(net, 1, 2, -1, -2)
        part = net.Slice(x, [0 if step > 0 else -1], [99 * step], [axis], [step])
    else:
        part = net.Slice(x, starts=[1], ends=[99], axes=[axis])
    taken = net.Gather(x, _some(net, 0, shape[axis] - 1, 3), axis=axis)
    return net.Concat(net.Relu(part), _pick(net, x, taken), axis=axis)


def pad(net, x, shape):
    mode, pads = (
        _pick(net, "constant", "reflect", "edge"),
        [0, 0, *_some(net, 0, 1, len(shape) - 2)] * 2,
    )
    if net.opset >= 11:
        return net.Pad(x, pads, _pick(net, 0.0, 0.5), mode=mode)
    return net.Pad(x, pads=pads, mode=mode, value=_pick(net, 0.0, 0.5))


def resize(net, x, shape):
    scales, mode = (
        [1.0, 1.0, *(_pick(net, 1.0, 2.0, 3.0) for _ in shape[2:])],
        _pick(net, "nearest", "linear"),
    )
    if net.opset == 8:
        return net.Upsample(x, scales=scales, mode=mode)
    if net.opset < 11:
        return (net.Upsample if net.opset == 9 else net.Resize)(x, scales, mode=mode)
    coordinates = _pick(net, "half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel")
    rounding = _pick(net, "floor", "round_prefer_floor")
    given = {"coordinate_transformation_mode": coordinates, "nearest_mode": rounding}
    return net.Resize(x, np.zeros(0), scales, mode=mode, **given)


def dense(net, x, shape):
    if net.random.random() < 0.5:
        weights = net.weights(_pick(net, 6, 12), int(np.prod(shape[1:])))
        y = net.Gemm(
            net.Flatten(x), weights, net.weights(len(weights)), transB=1, alpha=_pick(net, 1.0, 0.5)
        )
        return net.Reshape(y, [shape[0], 3, -1])
    if len(shape) > 2 and net.random.random() < 0.5:
        turned = net.Transpose(x, perm=[*range(len(shape) - 2), len(shape) - 1, len(shape) - 2])
        return net.Mul(net.MatMul(*_pick(net, (x, turned), (turned, x))), 0.2)
    return net.Add(net.MatMul(x, net.weights(4, shape[-1]).T), net.weights(4))


def recurrent(net, x, shape):
    name, gates = _pick(net, ("RNN", 1), ("GRU", 3), ("LSTM", 4))
    direction = _pick(net, "forward", "reverse", "bidirectional")
    count, units = 1 + (direction == "bidirectional"), 3
    steps = net.Transpose(net.Reshape(x, [1, shape[1], -1]), perm=[2, 0, 1])
    weights = [net.random.uniform(-0.5, 0.5, (count, gates * units, n)) for n in (shape[1], units)]
    given = {"linear_before_reset": _pick(net, 0, 1)} if name == "GRU" else {}
    bias, first = (
        net.weights(count, 2 * gates * units),
        _pick(net, None, net.weights(count, 1, units)),
    )
    sequence, last = getattr(net, name)(
        steps,
        *weights,
        bias,
        None,
        first,
        outputs=2,
        hidden_size=units,
        direction=direction,
        **given,
    )
    if net.random.random() < 0.5:
        return net.Transpose(last, perm=[1, 0, 2])
    return net.Reshape(net.Transpose(sequence, perm=[2, 1, 3, 0]), [1, count * units, -1])


_ON_IMAGES = (conv, conv, conv, conv_transpose, pool, pad, resize)
_ON_ANY = (activate, activate, normalize, arithmetic, reduce, softmax, transpose, reshape, shuffle)
_ON_ANY += (cut_and_join, dense, recurrent)


def draw_graph(seed, steps=5):
    """A step that ONNX Runtime refuses, as for an operator that the opset lacks, is left out."""
    net = OnnxNet(8 + seed % 13, seed)
    shape = (1, *_some(net, 2, 6, _pick(net, 2, 3, 3)))
    value = net.input(*shape)
    inputs = normal_inputs(net.model(value), 2)
    while steps:
        before = len(net.nodes), len(net.constants)
        result = _pick(net, *_ON_ANY, *(_ON_IMAGES if len(shape) > 2 else ()))(net, value, shape)
        try:
            (outputs,) = runtime_outputs(net.model(result), inputs)
        except Exception:
            outputs = np.zeros(0)
        if (
            8 <= outputs.size < 2000
            and outputs.ndim > 2
            and 0.02 < np.ptp(outputs, axis=0).max() < 50
        ):
            value, shape, steps = result, outputs.shape[1:], steps - 1
        else:
            del net.nodes[before[0] :], net.constants[before[1] :]
    return net.model(value)
