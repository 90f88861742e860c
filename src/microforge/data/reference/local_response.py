"""Spells LOCAL_RESPONSE_NORMALIZATION out in other operators.

LiteRT's reference kernel ends its window one channel early. Its optimised kernel, TensorFlow and
ONNX all agree on the whole window.
"""

from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.schema_py_generated import BuiltinOperator, BuiltinOptions
from numpy.typing import NDArray

# The matrix of a window grows with the square of the channels.
_MOST_CHANNELS = 2**13


def spell_out_local_responses(model: schema.ModelT) -> bool:
    """Returns whether there were any. Tensors keep their indices."""
    found = False
    for graph in model.subgraphs:
        operators, graph.operators = graph.operators or [], []
        for operator in operators:
            entry = model.operatorCodes[operator.opcodeIndex]
            code = max(entry.builtinCode, entry.deprecatedBuiltinCode)
            if (
                code == BuiltinOperator.LOCAL_RESPONSE_NORMALIZATION
                and graph.tensors[operator.inputs[0]].shape[-1] <= _MOST_CHANNELS
            ):
                _spell_out(model, graph, operator)
                found = True
            else:
                graph.operators.append(operator)
    return found


def _spell_out(model: schema.ModelT, graph: schema.SubGraphT, original: schema.OperatorT) -> None:
    options = original.builtinOptions or schema.LocalResponseNormalizationOptionsT()
    x = original.inputs[0]

    def tensor(data: NDArray[Any] | None = None) -> int:
        made = schema.TensorT(shape=list(graph.tensors[x].shape if data is None else data.shape))
        if data is not None:
            made.buffer = len(model.buffers)
            raw = np.frombuffer(data.astype(np.float32).tobytes(), np.uint8)
            model.buffers.append(schema.BufferT(data=raw))
        graph.tensors.append(made)
        return len(graph.tensors) - 1

    def apply(code: int, *inputs: int, output: int | None = None) -> int:
        output = tensor() if output is None else output
        operator = schema.OperatorT(len(model.operatorCodes), list(inputs), [output])
        if code == BuiltinOperator.FULLY_CONNECTED:
            operator.builtinOptionsType = BuiltinOptions.FullyConnectedOptions
            operator.builtinOptions = schema.FullyConnectedOptionsT(keepNumDims=True)
        model.operatorCodes.append(schema.OperatorCodeT(code, builtinCode=code))
        graph.operators.append(operator)
        return output

    model.buffers = model.buffers or [schema.BufferT()]
    channels = np.arange(graph.tensors[x].shape[-1])
    window = tensor(abs(channels[:, None] - channels) <= options.radius)
    y = apply(BuiltinOperator.FULLY_CONNECTED, apply(BuiltinOperator.SQUARE, x), window, -1)
    y = apply(BuiltinOperator.MUL, y, tensor(np.array(options.alpha)))
    y = apply(BuiltinOperator.ADD, y, tensor(np.array(options.bias)))
    y = apply(BuiltinOperator.POW, y, tensor(np.array(-options.beta)))
    apply(BuiltinOperator.MUL, x, y, output=original.outputs[0])
