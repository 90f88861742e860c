"""Clears the outputs of which an interpreter's kernel writes only a part, as our kernels do.

The rest would hold whatever last lay in the arena. With a layer before the operator that writes
zeros there, every value can be compared, and so can all that later layers make of them.
"""

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.schema_py_generated import BuiltinOperator, TensorType
from flatbuffers import flexbuffers

_DETECTION = b"TFLite_Detection_PostProcess"
# How many of each operator's first outputs it may leave partly unwritten.
_PARTLY_WRITTEN = {b"SignalEnergy": 1, b"SignalFramer": 1, b"SignalStacker": 1, _DETECTION: 3}
_ITEM_BYTES = {TensorType.INT16: 2, TensorType.UINT32: 4, TensorType.FLOAT32: 4}


def clear_unwritten(model: schema.ModelT) -> bool:
    """Returns whether there were any. Tensors keep their indices."""
    found = False
    for graph in model.subgraphs:
        operators, graph.operators = graph.operators or [], []
        for operator in operators:
            name = _custom_name(model.operatorCodes[operator.opcodeIndex])
            if name == _DETECTION:
                _give_shapes(graph, operator)
            if name in _PARTLY_WRITTEN:
                found = True
                outputs = operator.outputs[: _PARTLY_WRITTEN[name]]
                graph.operators += [_clearing(model, graph, index) for index in outputs]
            graph.operators.append(operator)
    return found


def _custom_name(entry: schema.OperatorCodeT) -> bytes:
    is_custom = max(entry.builtinCode, entry.deprecatedBuiltinCode) == BuiltinOperator.CUSTOM
    return bytes(entry.customCode or b"") if is_custom else b""


def _give_shapes(graph: schema.SubGraphT, detection: schema.OperatorT) -> None:
    """TensorFlow's converter leaves them out, and tflite-micro would write past its outputs."""
    options = flexbuffers.GetRoot(bytes(detection.customOptions)).AsMap
    slots = options["max_detections"].AsInt
    if "max_classes_per_detection" in options.Keys.Value:
        slots *= options["max_classes_per_detection"].AsInt or 1
    shapes = [1, slots, 4], [1, slots], [1, slots], [1]
    for index, shape in zip(detection.outputs, shapes, strict=True):
        if (tensor := graph.tensors[index]).shape is None or not len(tensor.shape):
            tensor.shape, tensor.shapeSignature = shape, None


def _clearing(model: schema.ModelT, graph: schema.SubGraphT, index: int) -> schema.OperatorT:
    output = graph.tensors[index]
    size_bytes = int(np.prod(output.shape)) * _ITEM_BYTES[output.type]
    graph.tensors.append(schema.TensorT(output.shape, output.type, len(model.buffers)))
    model.buffers.append(schema.BufferT(data=np.zeros(size_bytes, np.uint8)))
    # tflite-micro has no ZEROS_LIKE of these integers, and LiteRT would fold a constant's RESHAPE.
    is_float = output.type == TensorType.FLOAT32
    code = BuiltinOperator.ZEROS_LIKE if is_float else BuiltinOperator.RESHAPE
    model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
    return schema.OperatorT(len(model.operatorCodes) - 1, [len(graph.tensors) - 1], [index])
