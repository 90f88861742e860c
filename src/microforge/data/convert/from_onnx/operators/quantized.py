"""QuantizeLinear, DequantizeLinear and the QLinear operators.

Each becomes float arithmetic between QUANTIZE and DEQUANTIZE, which the quantiser then turns into
integer layers with the same scales. uint8 becomes int8 with a zero point that is 128 lower.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from microforge.data.convert.from_onnx.axes import along
from microforge.data.convert.from_onnx.builder import DraftBuilder, Term
from microforge.data.convert.from_onnx.call import Converter, NodeCall
from microforge.data.convert.from_onnx.errors import NodeError
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.datasets.sample import Array
from microforge.data.draft import Quantization

_UNSIGNED_OFFSET = 128


def _parameters(node: NodeCall, position: int, dtype: Any) -> Quantization:
    """Of an activation, from the scale at `position` and the zero point after it."""
    scale = node.constant(position, "scale")
    zero = (
        node.constant(position + 1, "zero point") if node.has(position + 1) else np.zeros((), dtype)
    )
    node.require(scale.size == zero.size == 1, "an activation has a scale for each channel")
    if zero.dtype.name not in ("int8", "uint8") and (zero.dtype != np.int16 or zero.any()):
        advice = "give the float model, and set `quantize: int16x8`"
        raise NodeError(f"its activations are {zero.dtype} with a zero point", advice)
    if not 0 < scale.item() < np.inf:
        raise ValueError(f"its scale is {scale.item()}")
    return Quantization(zero.dtype.name, (float(np.float32(scale.item())),), zero.item())


def requantized(builder: DraftBuilder, value: Strided, quantization: Quantization) -> Strided:
    output = builder.emit("QUANTIZE", [value.tensor], value.tensor.stored_as(quantization))
    return replace(value, tensor=output)


def as_in_the_file(builder: DraftBuilder, value: Strided, dtype: Any) -> Strided:
    """Gives back their own type to integers that were uint8."""
    quantization = value.tensor.quantization
    if not quantization or value.dtype == np.dtype(dtype).name:
        return value
    zero_point = quantization.zero_point + _UNSIGNED_OFFSET
    return requantized(builder, value, replace(quantization, dtype="uint8", zero_point=zero_point))


def _quantize(node: NodeCall) -> Strided:
    dtype = {3: np.int8, 5: np.int16}.get(node.get("output_dtype"), np.uint8)
    value = node.builder.cast(node.value(), "float32")
    return requantized(node.builder, value, _parameters(node, 1, dtype).signed())


def _dequantize(node: NodeCall, position: int = 0, axis: int | None = None) -> Term:
    """The integers at `position` are followed by their scale and their zero point."""
    builder, term = node.builder, node.term(position)
    if isinstance(term, np.ndarray):
        zero = node.constant(position + 2, "zero point") if node.has(position + 2) else np.zeros(())
        axis = node.get("axis", 1) if axis is None else axis
        scale, zero = (
            _spread(node, each, term, axis) for each in (node.constant(position + 1, "scale"), zero)
        )
        return np.asarray((term.astype(np.float64) - zero) * scale, np.float32)
    tensor, given = term.tensor, _parameters(node, position + 1, term.dtype)
    if tensor.quantization is None and tensor in builder.draft.inputs:
        tensor.quantization = given
    if tensor.quantization in (given, given.signed()):
        return builder.unary("DEQUANTIZE", term, dtype="float32")
    zero_point = (given if term.dtype == given.dtype else given.signed()).zero_point
    return builder.multiply(builder.add(builder.cast(term, "float32"), -zero_point), given.scale)


def _spread(node: NodeCall, values: Array, stored: Array, axis: int) -> Array:
    values = values.astype(np.float64)
    if values.size == 1:
        return values.reshape(())
    axis = range(stored.ndim)[axis]
    if block := node.get("block_size"):
        return np.asarray(values.take(np.arange(stored.shape[axis]) // block, axis))
    return along(values, axis, stored.ndim)


def scales_at(node: NodeCall, position: int) -> tuple[float, ...]:
    return tuple(node.constant(position, "scale").astype(np.float32).ravel().tolist())


def _between(
    converters: Mapping[str, Converter],
    operator: str,
    operands: Sequence[int],
    output: int,
    node: NodeCall,
    bias: int | None = None,
) -> Strided:
    """Runs `operator` on real values. Each operand is followed by its scale and zero point."""
    node.require(not node.get("channels_last"), "it has its channels last")
    # That of the weights' scales.
    axis = 0 if operator == "Conv" or node.get("transB") else -1
    inputs = [_dequantize(node, position, axis) for position in operands]
    scales = [scales_at(node, position + 1) for position in operands]
    if bias is not None and node.has(bias):
        product = np.multiply(scales[0], scales[1]) * node.get("alpha", 1)
        inputs.append(np.asarray(node.constant(bias, "bias") * product, np.float32))
    real = replace(node, inputs=inputs, scales=scales, opset=node.get("opset", node.opset))
    result = converters[operator](replace(real, operator=operator))
    if not node.has(output):
        return node.builder.view(result)
    dtype = (
        node.constant(operands[0] + 2, "zero point").dtype
        if node.has(operands[0] + 2)
        else node.term().dtype
    )
    return requantized(node.builder, result, _parameters(node, output, dtype).signed())


def converters_around(real: Mapping[str, Converter]) -> dict[str, Converter]:
    """`real` has the converters of the float operators."""
    between = partial(_between, real)
    unary = ("AveragePool", "GlobalAveragePool", "LeakyRelu", "Sigmoid", "Softmax")
    return {
        **dict.fromkeys(("QuantizeLinear", "com.microsoft.QuantizeLinear"), _quantize),
        **dict.fromkeys(("DequantizeLinear", "com.microsoft.DequantizeLinear"), _dequantize),
        "QLinearConv": partial(between, "Conv", (0, 3), 6, bias=8),
        "QLinearMatMul": partial(between, "MatMul", (0, 3), 6),
        "com.microsoft.QGemm": partial(between, "Gemm", (0, 3), 7, bias=6),
        "com.microsoft.QLinearConcat": lambda n: between(
            "Concat", range(2, len(n.inputs), 3), 0, n
        ),
        **{
            f"com.microsoft.QLinear{name}": partial(between, name, (0, 3), 6)
            for name in ("Add", "Mul")
        },
        **{f"com.microsoft.QLinear{name}": partial(between, name, (0,), 3) for name in unary},
    }
