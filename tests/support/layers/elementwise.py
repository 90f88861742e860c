"""Random layers that map elements, or work along axes."""

import math

import numpy as np

from support.layers.draw import layer

_STEPS = {"int8": 64, "int16": 2**14}


def _scale(x):
    return x.scale or 1


@layer("ABS", "ELU", "HARD_SWISH", "RELU", "LOGICAL_NOT")
@layer("CEIL", "COS", "EXP", "FLOOR", "LOG", "NEG", "ROUND", "SIN", "SQRT", "SQUARE")
def unary(d, name, x):
    return d.add(name, [x], d.output(x.shape, x.dtype, x.scale))


@layer("RELU6")
def relu6(d, name, x):
    return d.moved(name, [x], x, x.shape)


@layer("RSQRT")
def rsqrt(d, name, x):
    if x.dtype == "int8":
        x = d.add("ABS", [x], d.output(x.shape, "int8", x.scale, d.pick(-128, -100)))
    if x.dtype == "int16":
        x = d.add("ABS", [x], d.output(x.shape, "int16", x.scale))
        return d.add(name, [x], d.output(x.shape, "int16", 1e-6 / math.sqrt(x.scale)))
    return d.add(name, [x], d.output(x.shape, x.dtype, 0.01 / math.sqrt(_scale(x))))


@layer("LEAKY_RELU")
def leaky_relu(d, name, x):
    alpha = d.pick(0.1, 0.0, -0.3, 1.5, d.between(0.01, 1))
    return d.add(name, [x], d.output(x.shape, x.dtype, x.scale), "LeakyRelu", alpha=alpha)


@layer("PRELU")
def prelu(d, name, x):
    slopes = d.operand(d.narrower(x.shape), "float32" if x.dtype == "float32" else "int8", 0.006)
    return d.add(name, [x, slopes], d.output(x.shape, x.dtype, x.scale))


@layer("LOGISTIC", "TANH")
def sigmoid(d, name, x):
    scale, zero = (1 / 256, -128) if name == "LOGISTIC" else (1 / 128, 0)
    scale, zero = (2**-15, 0) if x.dtype == "int16" else (scale, zero)
    return d.add(name, [x], d.writer.tensor(x.shape, x.dtype, scale, zero))


@layer("SOFTMAX")
def softmax(d, name, x):
    forms = {
        "int8": d.pick(("int8", 2**-8, -128), ("int16", 2**-16, -(2**15))),
        "int16": ("int16", 2**-15, 0),
        "float32": ("float32",),
    }
    y = d.writer.tensor(x.shape, *forms[x.dtype])
    return d.add(name, [x], y, "Softmax", beta=d.pick(1.0, d.between(0.3, 3)))


@layer("LOG_SOFTMAX")
def log_softmax(d, name, x):
    return d.add(name, [x], d.writer.tensor(x.shape, x.dtype, 1 / 16, 127))


@layer("L2_NORMALIZATION")
def normalization(d, name, x):
    return d.add(name, [x], d.writer.tensor(x.shape, x.dtype, 1 / 128), "L2Norm")


@layer("CAST")
def cast(d, name, x):
    signed = ("int8", "int16", "int32", "float32")
    dtype = d.pick(*signed) if x.dtype == "float32" else d.pick(*signed, "uint32")
    return d.add(name, [x], d.output(x.shape, dtype, d.scale(dtype)))


@layer("QUANTIZE")
def quantize(d, name, x):
    if x.dtype == "int32":
        x = d.input(x.shape, "int32", 1e-7)
    results = {"int8": ("int8", "uint8", "int16", "int32"), "uint8": ("int8",)}
    results["int16"] = ("int8", "int16", "int32")
    dtype = d.pick(*results.get(x.dtype, ("int8", "int16")))
    zero = d.number(0, 255) if dtype == "uint8" else d.zero(dtype)
    return d.add(name, [x], d.writer.tensor(x.shape, dtype, d.scale(dtype) or 1e-4, zero))


@layer("DEQUANTIZE")
def dequantize(d, name, x):
    return d.add(name, [x], d.output(x.shape, "float32"))


def _pair(d, x, other=None):
    other = other or d.operand(d.narrower(x.shape), x.dtype)
    return d.pick([x, other], [other, x])


@layer("ADD", "SUB", "MUL")
def arithmetic(d, name, x):
    a, b = _pair(d, x)
    product = _scale(a) * _scale(b) * _STEPS.get(x.dtype, 1)
    y = d.output(x.shape, x.dtype, product if name == "MUL" else _scale(a) + _scale(b))
    activation = 0 if (name, x.dtype) == ("ADD", "int32") else d.activation()
    return d.add(name, [a, b], y, name.title(), fusedActivationFunction=activation)


@layer("SQUARED_DIFFERENCE")
def squared_difference(d, name, x):
    a, b = _pair(d, x)
    scale = (_scale(a) + _scale(b)) ** 2 * _STEPS.get(x.dtype, 1)
    return d.add(name, [a, b], d.output(x.shape, x.dtype, scale))


@layer("DIV", "FLOOR_DIV", "FLOOR_MOD")
def divide(d, name, x):
    shape, zero = d.narrower(x.shape), d.zero(x.dtype)
    values = d.values(shape, x.dtype)
    if x.dtype == "int32":
        values = values >> 20
    values = np.where((values == zero) | (values == -1), 77 if zero != 77 else 7, values)
    divisor = d.operand(shape, x.dtype, zero=zero, values=values)
    # With a coarser output, the references shift by more bits than an int32 has.
    y = d.output(x.shape, x.dtype, _scale(x) / _scale(divisor) / 200)
    if name != "DIV":
        return d.add(name, [x, divisor], y)
    return d.add(name, [x, divisor], y, "Div", fusedActivationFunction=d.activation())


@layer("MAXIMUM", "MINIMUM", "LOGICAL_AND", "LOGICAL_OR")
def extremum(d, name, x):
    return d.moved(name, _pair(d, x, d.sibling(x, d.narrower(x.shape))), x, x.shape)


@layer("EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL")
def comparison(d, name, x):
    other = d.pick(None, d.sibling(x, d.narrower(x.shape)), x)
    return d.add(name, _pair(d, x, other), d.output(x.shape, "bool"))


@layer("SELECT_V2")
def select(d, name, x):
    wanted = d.operand(d.narrower(x.shape), "bool")
    return d.moved(name, [wanted, *_pair(d, x, d.sibling(x, d.narrower(x.shape)))], x, x.shape)


@layer("ADD_N")
def add_n(d, name, x):
    others = [d.sibling(x, x.shape) for _ in range(d.number(1, 3))]
    return d.add(name, [x, *others], d.output(x.shape, x.dtype, 4 * _scale(x)))


@layer("CUMSUM")
def cumsum(d, name, x):
    axis = d.integers(d.number(-len(x.shape), len(x.shape) - 1))
    y = d.output(x.shape, x.dtype, 4 * _scale(x))
    return d.add(name, [x, axis], y, "Cumsum", exclusive=d.flag(), reverse=d.flag())


@layer("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL")
def reduction(d, name, x):
    rank, keeps = len(x.shape), d.flag()
    axes = [d.number(0, rank - 1) for _ in range(d.number(1, rank))]
    keeps = keeps or len(set(axes)) == rank
    shape = [1 if i in axes else n for i, n in enumerate(x.shape) if keeps or i not in axes]
    if name.startswith("REDUCE"):
        y = d.writer.like(x, shape)
    else:
        y = d.output(shape, x.dtype, _scale(x) * (4 if name == "SUM" else 1))
    listed = d.integers([d.either_end(axis, rank) for axis in axes])
    return d.add(name, [x, listed], y, "Reducer", keepDims=keeps)


@layer("ARG_MAX", "ARG_MIN")
def place_of_extreme(d, name, x):
    x = d.with_rank(x, max(2, len(x.shape)))
    axis = d.number(0, len(x.shape) - 1)
    y = d.output(x.shape[:axis] + x.shape[axis + 1 :], "int32")
    kind = "ArgMax" if name == "ARG_MAX" else "ArgMin"
    return d.add(name, [x, d.integers(d.either_end(axis, len(x.shape)))], y, kind, outputType=2)
