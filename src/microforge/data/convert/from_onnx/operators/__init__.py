"""The converter of each ONNX operator, by its name. Another domain's has that in front."""

from microforge.data.convert.from_onnx.call import Converter
from microforge.data.convert.from_onnx.operators import (
    arithmetic,
    control,
    convolutions,
    functions,
    movement,
    normalizations,
    pools,
    products,
    quantized,
    recurrent,
    reductions,
    resize,
)

_REAL: dict[str, Converter] = {
    **arithmetic.CONVERTERS,
    **control.CONVERTERS,
    **convolutions.CONVERTERS,
    **functions.CONVERTERS,
    **movement.CONVERTERS,
    **normalizations.CONVERTERS,
    **pools.CONVERTERS,
    **products.CONVERTERS,
    **recurrent.CONVERTERS,
    **reductions.CONVERTERS,
    **resize.CONVERTERS,
}
_QUANTIZED = quantized.converters_around(_REAL)
CONVERTERS = _REAL | _QUANTIZED

# These take quantised tensors as they are. Any other sees the file's integers as plain numbers.
TAKE_QUANTIZED = {*_QUANTIZED, *movement.KEEP_SCALE, "MaxPool", "Resize", "Upsample"}
# These are converted even if all their inputs are constant.
NEVER_EVALUATED = {*control.CONVERTERS, *movement.SEQUENCES, "Identity", "Shape", "Size"}
NEVER_EVALUATED |= {"DequantizeLinear", "com.microsoft.DequantizeLinear"}
# These work in any order of axes, and keep the axes' meaning.
KEEP_AXES = {*arithmetic.CONVERTERS, *functions.CONVERTERS, "BatchNormalization", "Concat", "Pad"}
KEEP_AXES |= {"Slice", "Split", "Identity", "QuantizeLinear", "DequantizeLinear"}
WANT_CHANNELS_LAST = {*convolutions.CONVERTERS, *pools.CONVERTERS, "QLinearConv"}
