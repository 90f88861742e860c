"""A float32 formula between DEQUANTIZE and QUANTIZE."""

import numpy as np
import pytest
from support.exactness import assert_exact
from support.layers import Draw
from support.models import Ref

EVERY = np.tile(np.arange(-128, 128), (8, 1))


def test_a_function_of_one_int8_value_becomes_a_table(tmp_path):
    d, outputs = Draw(0), []
    for name in ("ELU", "NEG", "SIN", "COS") * 3:
        x = d.input((256,), "int8", values=EVERY)
        real = d.add("DEQUANTIZE", [x], d.output(x.shape, "float32"))
        real = d.add(name, [real], d.output(x.shape, "float32"))
        outputs.append(d.add("QUANTIZE", [real], d.output(x.shape, "int8", x.scale / 2)))
    # The last function's own result is wanted too, so its layers must stay.
    content = d.writer.finish(*outputs, real)
    (report,) = assert_exact(content, tmp_path, [("host", "plain")], d.inputs).values()
    operators = [layer.operator for layer in report.layers]
    assert [name for name in operators if name != "QUANTIZE"] == ["DEQUANTIZE", "COS"]


class Formula:
    """Writes float32 layers behind one DEQUANTIZE that sees every int8 value."""

    def __init__(self, d):
        self.d = d
        self.source = d.input((256,), "int8", d.between(0.02, 0.05), d.number(-40, 40), EVERY)
        self.x = self("DEQUANTIZE", self.source)

    def __call__(self, name, *operands, kind=None, dtype="float32", **fields):
        constant = self.d.writer.constant
        refs = [x if isinstance(x, Ref) else constant(np.float32(x)) for x in operands]
        return self.d.add(name, refs, self.d.output((256,), dtype), kind, **fields)

    def quantized(self, y):
        return self.d.add("QUANTIZE", [y], self.d.output((256,), "int8", 0.03, -60))


def sigmoid_gelu(f, x):
    inner = f("ADD", 1.5958, f("MUL", 0.07135, f("MUL", x, x)))
    return f("MUL", x, f("LOGISTIC", f("MUL", x, inner)))


def mish(f, x):
    return f("MUL", x, f("TANH", f("LOG", f("ADD", f("EXP", x), 1))))


def selu(f, x):
    below = f("MUL", f("SUB", f("EXP", x), 1), 1.758)
    return f("SELECT_V2", f("GREATER", x, 0, dtype="bool"), f("MUL", x, 1.05), below)


def softsign_twice_dequantized(f, x):
    return f("DIV", f("DEQUANTIZE", f.source), f("ADD", f("ABS", x), 1))


def steps(f, x):
    y = f("ADD_N", f("FLOOR", x), f("ROUND", x), f("CEIL", f("NEG", x)), f("FLOOR_MOD", x, -0.7))
    return f("SUB", f("FLOOR_DIV", y, 0.9), f("CAST", f("LESS", x, 0.5, dtype="bool")))


def kinks(f, x):
    y = f("MINIMUM", f("MAXIMUM", f("LEAKY_RELU", x, kind="LeakyRelu", alpha=0.3), -0.5), 2)
    y = f("ADD", f("HARD_SWISH", x), y, kind="Add", fusedActivationFunction=3)
    root = f("RSQRT", f("ADD", f("SQUARE", f("RELU6", x)), np.full(256, 0.5)))
    return f("SQRT", f("SQUARED_DIFFERENCE", y, root))


def only_in_litert(f, x):
    gelus = (f("GELU", x, kind="Gelu", approximate=flag) for flag in (False, True))
    return f(
        "ADD_N",
        f("MUL", f("SIGN", x), f("POW", f("ABS", x), 0.3)),
        f("ATAN2", x, np.full(256, 2)),
        *gelus,
    )


@pytest.mark.parametrize(
    ("formulas", "reference"),
    [
        ([sigmoid_gelu, mish, selu, softsign_twice_dequantized, steps, kinks], "tflite-micro"),
        ([only_in_litert], "litert"),
    ],
)
def test_a_whole_formula_becomes_one_table(formulas, reference, tmp_path):
    d = Draw(1)
    outputs = [(f := Formula(d)).quantized(formula(f, f.x)) for formula in formulas * 3]
    content = d.writer.finish(*outputs)
    (report,) = assert_exact(content, tmp_path, [("host", "plain")], d.inputs).values()
    assert [layer.operator for layer in report.layers] == ["QUANTIZE"] * len(outputs)
    assert report.model.reference == reference


def test_what_depends_on_more_than_one_value_stays(tmp_path):
    d = Draw(2)
    f, g = Formula(d), Formula(d)
    others = g.x, np.linspace(0, 1, 256), d.input((256,), "float32"), f("SOFTMAX", f.x)
    content = d.writer.finish(*(f.quantized(f("ADD", f.x, other)) for other in others))
    (report,) = assert_exact(content, tmp_path, [("host", "plain")], d.inputs).values()
    assert [layer.operator for layer in report.layers].count("ADD") == 4
