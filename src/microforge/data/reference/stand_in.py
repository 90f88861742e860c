"""How far LiteRT may be from correct firmware, whose arithmetic is tflite-micro's.

The two round a few layers a step apart, and later layers widen that step. No bound that is of any
use can be proved, so the shares below come from measurement: see docs/exactness.md.
"""

from collections.abc import Collection, Mapping

from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.schema_py_generated import BuiltinOperator, TensorType

_BITS = {TensorType.INT8: 8, TensorType.UINT8: 8, TensorType.INT16: 16}
# The operators that round apart, and the bits of the inputs on which they do.
_ROUND_APART = {
    BuiltinOperator.FULLY_CONNECTED: (8, 16),
    BuiltinOperator.UNIDIRECTIONAL_SEQUENCE_LSTM: (8, 16),
    BuiltinOperator.LOGISTIC: (8,),
    BuiltinOperator.TANH: (8,),
    BuiltinOperator.SOFTMAX: (16,),
}
# The share of an output's range that is allowed, by the bits of the coarsest such layer.
_SHARE = {8: 1 / 8, 16: 1 / 1024}
_CHANGE_TYPE = (BuiltinOperator.QUANTIZE, BuiltinOperator.DEQUANTIZE)


def allowances(content: bytes, widths: Collection[int] = (8, 16)) -> tuple[int | float, ...]:
    """For each output of a `.tflite` file, in its own units. Layers of those `widths` count."""
    model = schema.ModelT.InitFromPackedBuf(content)
    graph = model.subgraphs[0]
    share = 0.0
    originals: dict[schema.TensorT, schema.TensorT] = {}
    for operator in graph.operators:
        entry = model.operatorCodes[operator.opcodeIndex]
        code = max(entry.builtinCode, entry.deprecatedBuiltinCode)
        if code in _ROUND_APART or code in _CHANGE_TYPE:
            source = graph.tensors[operator.inputs[0]]
            if _BITS.get(source.type) in set(_ROUND_APART.get(code, ())).intersection(widths):
                share = max(share, _SHARE[_BITS[source.type]])
            elif code in _CHANGE_TYPE and _range(source):
                originals[graph.tensors[operator.outputs[0]]] = originals.get(source, source)
    return tuple(_allowance(graph.tensors[index], originals, share) for index in graph.outputs)


def _allowance(
    output: schema.TensorT, originals: Mapping[schema.TensorT, schema.TensorT], share: float
) -> int | float:
    """An output that is only another tensor in another type has that tensor's range."""
    real = share * _range(originals.get(output, output))
    if output.type == TensorType.FLOAT32:
        return real
    return round(real / _scale(output)) if _scale(output) else 0


def _range(tensor: schema.TensorT) -> float:
    return _scale(tensor) * (1 << _BITS[tensor.type]) if tensor.type in _BITS else 0.0


def _scale(tensor: schema.TensorT) -> float:
    scales = tensor.quantization.scale if tensor.quantization else None
    return float(scales[0]) if scales is not None and len(scales) else 0.0
