"""How each operator's integer form ties the scales of its tensors together."""

from microforge.compiler.operators.table import OPERATORS
from microforge.data.draft import DraftOperator, DraftTensor, Quantization
from microforge.data.draft.folding import WEIGHTED

LSTM = "UNIDIRECTIONAL_SEQUENCE_LSTM"

# These round, and yet their output has the scale of their input.
AVERAGES = ("AVERAGE_POOL_2D", "RESIZE_BILINEAR")
# All their real operands and outputs have the scale of the operand at this position.
KEEPS_SCALE = {
    **dict.fromkeys(("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "REVERSE_V2", "SHAPE"), 0),
    **dict.fromkeys(("SLICE", "STRIDED_SLICE", "SPLIT_V", "UNPACK", "GATHER", "GATHER_ND"), 0),
    **dict.fromkeys(
        ("PAD", "PADV2", "MIRROR_PAD", "BROADCAST_TO", "TILE", "DYNAMIC_UPDATE_SLICE"), 0
    ),
    **dict.fromkeys(
        ("DEPTH_TO_SPACE", "SPACE_TO_DEPTH", "BATCH_TO_SPACE_ND", "SPACE_TO_BATCH_ND"), 0
    ),
    **dict.fromkeys(("MAX_POOL_2D", "REDUCE_MAX", "REDUCE_MIN", "ARG_MAX", "ARG_MIN"), 0),
    **dict.fromkeys(("RESIZE_NEAREST_NEIGHBOR", *AVERAGES), 0),
    **dict.fromkeys(("SPLIT", "EMBEDDING_LOOKUP", "FILL"), 1),
}
# All their real operands have the scale of their output.
JOINS = ("CONCATENATION", "PACK", "MAXIMUM", "MINIMUM", "SELECT", "SELECT_V2", "RELU6")
# Their output has a scale of its own.
RESCALES = (
    *("ADD", "SUB", "MUL", "SQUARED_DIFFERENCE", "BATCH_MATMUL", "MEAN", "SUM"),
    *("RELU", "LEAKY_RELU", "PRELU", "ABS", "HARD_SWISH", "ELU"),
)
_FRACTION = Quantization("int16", (2**-15,))
# The output that their kernels give, by the number of bits.
FIXED_OUTPUTS = {
    "LOGISTIC": {8: Quantization("int8", (2**-8,), -128), 16: _FRACTION},
    "SOFTMAX": {8: Quantization("int8", (2**-8,), -128), 16: _FRACTION},
    "TANH": {8: Quantization("int8", (2**-7,)), 16: _FRACTION},
    "L2_NORMALIZATION": {8: Quantization("int8", (2**-7,))},
    "LOG_SOFTMAX": {8: Quantization("int8", (2**-4,), 127)},
}
ELEMENTWISE = {
    *("ADD", "SUB", "MUL", "DIV", "MAXIMUM", "MINIMUM", "POW", "ABS", "NEG", "SIGN"),
    *("RELU", "RELU6", "LEAKY_RELU", "ELU", "HARD_SWISH", "LOGISTIC", "TANH"),
    *("EXP", "LOG", "SQRT", "RSQRT", "SIN", "COS", "FLOOR", "CEIL", "ROUND"),
}
CONTROL_FLOW = ("WHILE", "IF", "CALL_ONCE")
VARIABLES = ("READ_VARIABLE", "ASSIGN_VARIABLE")
_KNOWN = {
    *KEEPS_SCALE,
    *JOINS,
    *RESCALES,
    *FIXED_OUTPUTS,
    *WEIGHTED,
    *CONTROL_FLOW,
    *VARIABLES,
    LSTM,
}


def has_integer_form(name: str, bits: int) -> bool:
    """In TFLite Micro, so that the result can be checked to the bit."""
    if name not in _KNOWN or (name in FIXED_OUTPUTS and bits not in FIXED_OUTPUTS[name]):
        return False
    # What TFLite Micro lacks altogether is checked against LiteRT in any type.
    return f"int{bits}" in (OPERATORS[name].types or ("int8",))


def only_moves(operator: DraftOperator) -> bool:
    return operator.name in KEEPS_SCALE and operator.name not in AVERAGES


def products(operator: DraftOperator) -> int:
    """The multiplications by its weights."""
    if operator.name not in WEIGHTED:
        return 0
    _, position, _, axis = WEIGHTED[operator.name]
    weights = operator.input(position)
    return operator.output.size * weights.size // weights.shape[axis]


def real_inputs(operator: DraftOperator) -> list[DraftTensor]:
    """The float operands that are computed."""
    return [tensor for tensor in operator.operands if tensor.is_float and tensor.data is None]


def real_outputs(operator: DraftOperator) -> list[DraftTensor]:
    return [tensor for tensor in operator.outputs if tensor.is_float]


def bits_of(tensor: DraftTensor) -> int | None:
    return {"int8": 8, "uint8": 8, "int16": 16}.get(tensor.dtype) if tensor.quantization else None
