"""Whether a model's hybrid layers can round an input the other way than LiteRT does.

Such a layer quantises its input at run time. After a function of libm, which differs between C
libraries in the last bit, a value now and then falls on the other side of a step. That *flip* is
thousands of times larger than its cause, and makes more of them in later layers. No useful bound
can be proved, so the share below comes from measurement: see docs/exactness.md.
"""

import platform
from collections.abc import Sequence
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.schema_py_generated import BuiltinOperator, TensorType
from numpy.typing import NDArray

# Of the largest magnitude that the reference gives for an output.
_SHARE = 1 / 32
_NARROW = (TensorType.INT8, TensorType.UINT8, TensorType.INT4, TensorType.INT2)


def _codes(names: str) -> set[int]:
    return {getattr(BuiltinOperator, name) for name in names.split()}


_LSTM = BuiltinOperator.UNIDIRECTIONAL_SEQUENCE_LSTM
_WEIGHTED = {_LSTM} | _codes(
    "BATCH_MATMUL CONV_2D DEPTHWISE_CONV_2D FULLY_CONNECTED SVDF TRANSPOSE_CONV"
)
# Those whose float32 results are the same to the bit everywhere, given the same inputs.
_EXACT = (_WEIGHTED - {_LSTM, BuiltinOperator.SVDF}) | _codes(
    "ABS ADD AVERAGE_POOL_2D BATCH_TO_SPACE_ND CAST CONCATENATION DENSIFY DEQUANTIZE "
    "EMBEDDING_LOOKUP EXPAND_DIMS GATHER HARD_SWISH LEAKY_RELU MAXIMUM MAX_POOL_2D MINIMUM MUL "
    "PACK PAD PRELU RELU RELU6 RESHAPE RESIZE_NEAREST_NEIGHBOR SLICE SPACE_TO_BATCH_ND SPLIT "
    "SPLIT_V SQUEEZE STRIDED_SLICE SUB TRANSPOSE UNPACK"
)


def can_flip(content: bytes) -> bool:
    model = schema.ModelT.InitFromPackedBuf(content)
    # On other processors LiteRT fuses multiplications with additions.
    fuses = platform.machine() not in ("x86_64", "AMD64")
    for number, graph in enumerate(model.subgraphs):
        # A loop's body may be handed anything.
        inexact = set(_listed(graph.inputs) if number else ())
        for operator in graph.operators or ():
            entry = model.operatorCodes[operator.opcodeIndex]
            code = max(entry.builtinCode, entry.deprecatedBuiltinCode)
            inputs, outputs = _listed(operator.inputs), _listed(operator.outputs)
            reads_inexact = not inexact.isdisjoint(inputs)
            if code in _WEIGHTED and (reads_inexact or code == _LSTM or fuses):
                weights, result = graph.tensors[inputs[1]], graph.tensors[outputs[0]]
                if result.type == TensorType.FLOAT32 and weights.type in _NARROW:
                    return True
            if reads_inexact or code not in _EXACT:
                inexact.update(i for i in outputs if graph.tensors[i].type == TensorType.FLOAT32)
    return False


def _listed(indices: Any) -> list[int]:
    return [] if indices is None else list(indices)


def flip_allowances(outputs: Sequence[NDArray[Any]]) -> tuple[float, ...]:
    """From the reference's outputs. An integer, such as an ARG_MAX, gets none."""
    return tuple(
        _SHARE * max(float(np.abs(each[np.isfinite(each)]).max(initial=0)) for each in output)
        if output.dtype.kind == "f"
        else 0
        for output in outputs
    )
