"""Every operator that we compile. `manual.py` prints this table as docs/operators.md."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from microforge.compiler.operators import (
    add,
    batch_matmul,
    control,
    conv,
    conv_3d,
    dense,
    depthwise,
    one_hot,
    pad,
    pooling,
    reshape,
    resize,
    softmax,
    spectrum,
    transpose_conv,
)
from microforge.compiler.operators.arithmetic import (
    add_n,
    bitwise,
    compare,
    divide,
    multiply,
    power,
)
from microforge.compiler.operators.compact import constants, embedding, recurrent
from microforge.compiler.operators.compact.convert import compacting
from microforge.compiler.operators.detection.convert import convert as convert_detection
from microforge.compiler.operators.functions import (
    cast,
    float_fallback,
    lookup,
    real,
    rectify,
    sigmoid,
)
from microforge.compiler.operators.movement import (
    concatenate,
    gather,
    shapes,
    slices,
    take,
    transpose,
)
from microforge.compiler.operators.node import VALUE_TYPES, Node
from microforge.compiler.operators.reductions import (
    local_response,
    log_softmax,
    normalize,
    reduce,
    scan,
    top_k,
)
from microforge.compiler.operators.signal import (
    filter_bank,
    frames,
    noise,
    overlap_add,
    real_fft,
    samples,
)
from microforge.compiler.operators.stateful import variables


class Support(NamedTuple):
    convert: Callable[[Node], None]
    # The types that tflite-micro has for the operand `subject`. The converter may take more.
    types: tuple[str, ...]
    note: str = ""
    subject: int | None = 0
    # The file names it as a custom operator, and a user's kernel may take its place.
    is_custom: bool = False


ANY = VALUE_TYPES
LITERT = ()
BOOL = ("bool",)
FLOAT = ("float32",)
NARROW = ("int8", *FLOAT)
USUAL = ("int8", "int16", *FLOAT)
WIDE = ("int8", "int16", "int32", *FLOAT)
WIDEST = ("int8", "int16", "int32", "int64", *FLOAT)
ORDERED = ("int8", "int32", "int64", *FLOAT)
INT16 = ("int16",)
UINT32 = ("uint32",)
TRANSFORMED = ("int16", "int32", *FLOAT)

_custom = partial(Support, is_custom=True)

_BY_ZERO = "An integer that is divided by zero saturates."
_COMPACT = "See [compact weights](weights.md)."
_DETECTION = "uint8 too, against LiteRT. See [detection](compiler.md#detection)."
_FFT = "An even length with no prime factor above 5."
_FOLDED = "On shapes only, at compile time."
_INDEX = "An index outside its axis ends the run with -2."
_OFFSET = "As in TFLite Micro, an int8 sum starts from the stored value 0."
_INTEGERS = "int32 and int64 too, against LiteRT."
_SPECTRUM = "Of the result of `RFFT2D`."
_SIGNAL = "See [signal operators](compiler.md#signal-operators)."
_TABLE = "int8 and int16 too, against LiteRT."
_WIDE = "int16 too, against LiteRT."
_WEIGHTS = "int8 or [compact](weights.md) weights, with one scale or one a channel."

OPERATORS = {
    "ABS": Support(rectify.convert_abs, USUAL, "int32 too, against LiteRT."),
    "ADD": Support(add.convert, WIDE),
    "ADD_N": Support(add_n.convert, NARROW, _OFFSET),
    "ARG_MAX": Support(scan.convert_place, NARROW),
    "ARG_MIN": Support(scan.convert_place, NARROW),
    "ASSIGN_VARIABLE": Support(variables.convert_assign, ANY, subject=1),
    "ATAN2": Support(power.convert_angle, LITERT, "float32."),
    "AVERAGE_POOL_2D": Support(partial(pooling.convert, pool=pooling.AveragePool), USUAL),
    "BATCH_MATMUL": Support(compacting(batch_matmul.convert), USUAL),
    "BATCH_TO_SPACE_ND": Support(transpose.convert_batch_to_space, NARROW),
    "BITWISE_XOR": Support(bitwise.convert, LITERT),
    "BROADCAST_ARGS": Support(shapes.convert_broadcast_args, ("int32", "int64"), _FOLDED),
    "BROADCAST_TO": Support(shapes.convert_broadcast_to, ANY),
    "CALL_ONCE": Support(variables.convert_call_once, ANY, "Constant initial values.", None),
    "CAST": Support(cast.convert, ("int8", "int16", "int32", "uint32", *FLOAT, *BOOL)),
    "CEIL": Support(real.convert, FLOAT),
    "COMPLEX_ABS": Support(spectrum.convert_part, LITERT, _SPECTRUM),
    "CONCATENATION": Support(concatenate.convert_concatenation, WIDEST + BOOL),
    "CONV_2D": Support(compacting(conv.convert), USUAL, f"Groups and dilation. {_WEIGHTS}"),
    "CONV_3D": Support(conv_3d.convert, LITERT, "float32."),
    "COS": Support(real.convert, FLOAT),
    "CUMSUM": Support(scan.convert_running_sum, NARROW, _OFFSET),
    "DENSIFY": Support(constants.convert_densify, LITERT, _COMPACT),
    "DEPTHWISE_CONV_2D": Support(
        compacting(depthwise.convert), USUAL, f"Any depth multiplier. {_WEIGHTS}"
    ),
    "DEPTH_TO_SPACE": Support(transpose.convert_depth_to_space, NARROW),
    "DEQUANTIZE": Support(constants.convert_dequantize, ("int8", "uint8", "int16"), _COMPACT),
    "DIV": Support(divide.convert_divide, ("int8", "int32", *FLOAT), _BY_ZERO),
    "DYNAMIC_UPDATE_SLICE": Support(gather.convert_update_slice, WIDE),
    "ELU": Support(lookup.convert, NARROW),
    "EMBEDDING_LOOKUP": Support(embedding.convert_lookup, NARROW, _INDEX, 1),
    "EQUAL": Support(compare.convert_comparison, ORDERED + BOOL),
    "EXP": Support(lookup.convert, FLOAT, _TABLE),
    "EXPAND_DIMS": Support(constants.keeping_form(reshape.convert), USUAL),
    "FILL": Support(shapes.convert_fill, ("int8", "int32", *FLOAT), subject=1),
    "FLOOR": Support(real.convert, FLOAT),
    "FLOOR_DIV": Support(divide.convert_floored, FLOAT, _INTEGERS),
    "FLOOR_MOD": Support(divide.convert_floored, FLOAT, _INTEGERS),
    "FULLY_CONNECTED": Support(compacting(dense.convert), USUAL, _WEIGHTS),
    "GATHER": Support(embedding.convert_gather, NARROW, _INDEX),
    "GATHER_ND": Support(gather.convert_gather_nd, NARROW, _INDEX),
    "GELU": Support(lookup.convert, LITERT, "int8, int16 and float32."),
    "GREATER": Support(compare.convert_comparison, ORDERED),
    "GREATER_EQUAL": Support(compare.convert_comparison, ORDERED),
    "HARD_SWISH": Support(lookup.convert, NARROW),
    "IF": Support(control.convert, ANY, control.NOTES["IF"], None),
    "IMAG": Support(spectrum.convert_part, LITERT, _SPECTRUM),
    "L2_NORMALIZATION": Support(normalize.convert, NARROW),
    "L2_POOL_2D": Support(partial(pooling.convert, pool=pooling.L2Pool), FLOAT),
    "LEAKY_RELU": Support(rectify.convert_leaky_relu, USUAL),
    "LESS": Support(compare.convert_comparison, ORDERED),
    "LESS_EQUAL": Support(compare.convert_comparison, ORDERED),
    "LOCAL_RESPONSE_NORMALIZATION": Support(local_response.convert, LITERT, "float32."),
    "LOG": Support(lookup.convert, FLOAT, _TABLE),
    "LOGICAL_AND": Support(compare.convert_extremum, BOOL),
    "LOGICAL_NOT": Support(compare.convert_not, BOOL),
    "LOGICAL_OR": Support(compare.convert_extremum, BOOL),
    "LOGISTIC": Support(sigmoid.convert, USUAL),
    "LOG_SOFTMAX": Support(log_softmax.convert, NARROW),
    "MAXIMUM": Support(compare.convert_extremum, WIDEST),
    "MAX_POOL_2D": Support(partial(pooling.convert, pool=pooling.MaxPool), USUAL),
    "MEAN": Support(reduce.convert_sum, USUAL),
    "MINIMUM": Support(compare.convert_extremum, WIDEST),
    "MIRROR_PAD": Support(take.convert_mirror_pad, NARROW),
    "MUL": Support(multiply.convert_multiply, WIDE),
    "NEG": Support(rectify.convert_sign, FLOAT, _INTEGERS),
    "NOT_EQUAL": Support(compare.convert_comparison, ORDERED + BOOL),
    "ONE_HOT": Support(one_hot.convert, LITERT),
    "PACK": Support(concatenate.convert_pack, WIDEST),
    "PAD": Support(pad.convert, WIDE),
    "PADV2": Support(pad.convert, WIDE, "A constant value to pad with."),
    "POW": Support(power.convert_power, LITERT, "int32 and float32."),
    "PRELU": Support(rectify.convert_prelu, USUAL, "int8 slopes for integers."),
    "QUANTIZE": Support(
        float_fallback.convert_quantize, ("int8", "uint8", "int16", "int32", *FLOAT)
    ),
    "RANGE": Support(shapes.convert_range, LITERT, _FOLDED),
    "READ_VARIABLE": Support(variables.convert_read, ANY, subject=None),
    "REAL": Support(spectrum.convert_part, LITERT, _SPECTRUM),
    "REDUCE_ALL": Support(reduce.convert_extreme, BOOL),
    "REDUCE_ANY": Support(reduce.convert_extreme, LITERT),
    "REDUCE_MAX": Support(reduce.convert_extreme, NARROW),
    "REDUCE_MIN": Support(reduce.convert_extreme, NARROW),
    "REDUCE_PROD": Support(reduce.convert_product, LITERT),
    "RELU": Support(rectify.convert_relu, USUAL),
    "RELU6": Support(rectify.convert_relu, USUAL),
    "RELU_0_TO_1": Support(rectify.convert_relu, LITERT),
    "RELU_N1_TO_1": Support(rectify.convert_relu, LITERT),
    "RESHAPE": Support(constants.keeping_form(reshape.convert), ANY),
    "RESIZE_BILINEAR": Support(resize.convert_bilinear, NARROW, _WIDE),
    "RESIZE_NEAREST_NEIGHBOR": Support(resize.convert_nearest, USUAL),
    "REVERSE_V2": Support(slices.convert_reverse, (*WIDEST, "uint8", *BOOL)),
    "RFFT2D": Support(spectrum.convert_transform, LITERT, "Its result may be reshaped."),
    "RIGHT_SHIFT": Support(bitwise.convert, LITERT),
    "ROUND": Support(real.convert, FLOAT),
    "RSQRT": Support(lookup.convert, USUAL, "A negative integer input saturates."),
    "SELECT": Support(compare.convert_select, LITERT, "No broadcasting.", 1),
    "SELECT_V2": Support(compare.convert_select, USUAL, subject=1),
    "SHAPE": Support(shapes.convert_shape, ANY, "At compile time."),
    "SIGN": Support(rectify.convert_sign, LITERT, "int32 and float32."),
    "SIN": Support(real.convert, FLOAT),
    "SLICE": Support(slices.convert_slice, WIDE + BOOL),
    "SOFTMAX": Support(softmax.convert, USUAL, "int8 may also give int16."),
    "SPACE_TO_BATCH_ND": Support(transpose.convert_space_to_batch, NARROW),
    "SPACE_TO_DEPTH": Support(transpose.convert_space_to_depth, NARROW),
    "SPLIT": Support(slices.convert_split, WIDE, subject=1),
    "SPLIT_V": Support(slices.convert_split_v, WIDE),
    "SQRT": Support(lookup.convert, FLOAT, _TABLE),
    "SQUARE": Support(real.convert, FLOAT),
    "SQUARED_DIFFERENCE": Support(multiply.convert_squared_difference, WIDE),
    "SQUEEZE": Support(constants.keeping_form(reshape.convert), ANY),
    "STRIDED_SLICE": Support(slices.convert_strided_slice, WIDE + BOOL),
    "SUB": Support(add.convert, WIDE),
    "SUM": Support(reduce.convert_sum, USUAL, _INTEGERS),
    "SVDF": Support(recurrent.convert_svdf, NARROW, "int8 or int16 state for int8."),
    "SignalDelay": _custom(frames.convert_delay, INT16, _SIGNAL),
    "SignalEnergy": _custom(filter_bank.convert_energy, INT16, "Zero outside its range of bins."),
    "SignalFftAutoScale": _custom(samples.convert_auto_scale, INT16),
    "SignalFilterBank": _custom(filter_bank.convert_filter_bank, UINT32, "Constant filters."),
    "SignalFilterBankLog": _custom(filter_bank.convert_logarithm, UINT32),
    "SignalFilterBankSpectralSubtraction": _custom(noise.convert_subtraction, UINT32),
    "SignalFilterBankSquareRoot": _custom(filter_bank.convert_square_root, ("uint64",)),
    "SignalFramer": _custom(frames.convert_framer, INT16, "A frame that is not valid is zero."),
    "SignalIrfft": _custom(real_fft.convert_inverse, TRANSFORMED, _FFT),
    "SignalOverlapAdd": _custom(overlap_add.convert, INT16 + FLOAT),
    "SignalPCAN": _custom(noise.convert_gain_control, UINT32),
    "SignalRfft": _custom(real_fft.convert_forward, TRANSFORMED, _FFT),
    "SignalStacker": _custom(frames.convert_stacker, INT16, "A stack that is not valid is zero."),
    "SignalWindow": _custom(samples.convert_window, INT16),
    "TANH": Support(sigmoid.convert, USUAL),
    "TFLM_DECODE": Support(constants.convert_decode, ANY, _COMPACT, None),
    "TFLite_Detection_PostProcess": _custom(convert_detection, FLOAT, _DETECTION),
    "TILE": Support(shapes.convert_tile, LITERT),
    "TOPK_V2": Support(top_k.convert, LITERT, "The first of equal values wins."),
    "TRANSPOSE": Support(constants.keeping_form(transpose.convert_transpose), USUAL),
    "TRANSPOSE_CONV": Support(compacting(transpose_conv.convert, 2), USUAL, _WEIGHTS, 2),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": Support(
        recurrent.convert_lstm, USUAL, "Four gates and tanh only."
    ),
    "UNPACK": Support(slices.convert_unpack, WIDE),
    "VAR_HANDLE": Support(variables.convert_handle, ANY, subject=None),
    "WHILE": Support(control.convert, ANY, control.NOTES["WHILE"], None),
    "ZEROS_LIKE": Support(shapes.convert_zeros_like, ORDERED),
}
