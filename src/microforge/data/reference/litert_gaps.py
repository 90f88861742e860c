"""Spells out, in other operators, those that LiteRT's reference kernels get wrong or lack."""

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.schema_py_generated import BuiltinOperator, BuiltinOptions, TensorType
from numpy.typing import NDArray

# The matrix of a local response's window grows with the square of the channels.
_MOST_CHANNELS = 2**13


@dataclass(frozen=True)
class _Editor:
    """Adds tensors and operators to the end of one subgraph."""

    model: schema.ModelT
    graph: schema.SubGraphT

    def add(self, tensor: schema.TensorT) -> int:
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def like(self, index: int, kind: int = TensorType.FLOAT32, scale: float | None = None) -> int:
        tensor = schema.TensorT(shape=self.graph.tensors[index].shape, type=kind)
        if scale is not None:
            tensor.quantization = schema.QuantizationParametersT(scale=[scale], zeroPoint=[0])
        return self.add(tensor)

    def constant(self, data: NDArray[Any]) -> int:
        self.model.buffers = self.model.buffers or [schema.BufferT()]
        raw = np.frombuffer(data.astype(np.float32).tobytes(), np.uint8)
        self.model.buffers.append(schema.BufferT(data=raw))
        return self.add(schema.TensorT(shape=list(data.shape), buffer=len(self.model.buffers) - 1))

    def apply(self, name: str, inputs: list[int], output: int) -> int:
        code = getattr(BuiltinOperator, name)
        operator = schema.OperatorT(len(self.model.operatorCodes), inputs, [output])
        if name == "FULLY_CONNECTED":
            operator.builtinOptionsType = BuiltinOptions.FullyConnectedOptions
            operator.builtinOptions = schema.FullyConnectedOptionsT(keepNumDims=True)
        self.model.operatorCodes.append(schema.OperatorCodeT(code, builtinCode=code))
        self.graph.operators.append(operator)
        return output


def _local_response(edit: _Editor, original: schema.OperatorT) -> bool:
    """The reference kernel ends its window a channel before the optimised one and ONNX do."""
    options = original.builtinOptions or schema.LocalResponseNormalizationOptionsT()
    x = original.inputs[0]
    channels = np.arange(edit.graph.tensors[x].shape[-1])
    if len(channels) > _MOST_CHANNELS:
        return False
    window = edit.constant(abs(channels[:, None] - channels) <= options.radius)
    y = edit.apply("SQUARE", [x], edit.like(x))
    y = edit.apply("FULLY_CONNECTED", [y, window, -1], edit.like(x))
    for name, number in ("MUL", options.alpha), ("ADD", options.bias), ("POW", -options.beta):
        y = edit.apply(name, [y, edit.constant(np.array(number))], edit.like(x))
    edit.apply("MUL", [x, y], original.outputs[0])
    return True


def _sparse_dequantize(edit: _Editor, original: schema.OperatorT) -> bool:
    """The converter leaves DENSIFY out for XNNPACK. LiteRT's own kernel reads past the values."""
    dense = copy(edit.graph.tensors[original.inputs[0]])
    if not dense.sparsity:
        return False
    dense.sparsity, dense.buffer = None, 0
    expanded = edit.apply("DENSIFY", [original.inputs[0]], edit.add(dense))
    edit.apply("DEQUANTIZE", [expanded], original.outputs[0])
    return True


def _wide_squared_difference(edit: _Editor, original: schema.OperatorT) -> bool:
    """Only tflite-micro has it in int16. It takes both operands to twice the larger scale."""
    operands, output = [edit.graph.tensors[i] for i in original.inputs[:2]], original.outputs[0]
    if operands[0].type != TensorType.INT16:
        return False
    common = 2 * max(float(tensor.quantization.scale[0]) for tensor in operands)
    halved = [
        edit.apply("QUANTIZE", [x], edit.like(x, TensorType.INT16, common))
        for x in original.inputs[:2]
    ]
    wide = [edit.apply("CAST", [x], edit.like(x, TensorType.INT32)) for x in halved]
    squares = edit.apply("SQUARED_DIFFERENCE", wide, edit.like(output, TensorType.INT32, common**2))
    edit.apply("QUANTIZE", [squares], output)
    return True


_REWRITES: dict[int, Callable[[_Editor, schema.OperatorT], bool]] = {
    BuiltinOperator.DEQUANTIZE: _sparse_dequantize,
    BuiltinOperator.LOCAL_RESPONSE_NORMALIZATION: _local_response,
    BuiltinOperator.SQUARED_DIFFERENCE: _wide_squared_difference,
}


def spell_out(model: schema.ModelT) -> bool:
    """Returns whether the model changed. Tensors keep their indices."""
    has_changed = False
    for graph in model.subgraphs:
        operators, graph.operators = graph.operators or [], []
        for operator in operators:
            entry = model.operatorCodes[operator.opcodeIndex]
            rewrite = _REWRITES.get(max(entry.builtinCode, entry.deprecatedBuiltinCode))
            if rewrite and rewrite(_Editor(model, graph), operator):
                has_changed = True
            else:
                graph.operators.append(operator)
    return has_changed
