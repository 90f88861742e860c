"""Checks the operator, and chooses its kind of suppression and its reference."""

from typing import Any

from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.detection.suppression import (
    FastSuppression,
    RegularSuppression,
    StoredReals,
)
from microforge.compiler.operators.flex_options import MAX_INTEGER, FlexOptions
from microforge.compiler.operators.node import FIX_SHAPES, Node

MAX_SLOTS = 10_000
# Of two boxes, or of two scores, in the worst case.
MAX_COMPARISONS = 10**9

_DEFAULT_OF_A_CLASS = 100
_DEQUANTISE = "convert the model again so that a DEQUANTIZE gives it float32"


def convert(node: Node) -> None:
    options = FlexOptions.of(node)
    boxes, columns = _check_inputs(node)
    is_regular = options.flag("use_regular_nms", default=False)
    most = options.integer("max_detections", 1, MAX_SLOTS)
    each = options.integer("max_classes_per_detection", 1, MAX_SLOTS // most, default=1)
    classes = options.integer("num_classes", max(columns - 1, 1), columns)
    box_scales = tuple(options.real(f"{axis}_scale") for axis in "yxhw")
    node.check(all(box_scales), "one of its y_scale, x_scale, h_scale and w_scale is 0")
    overlap = options.real("nms_iou_threshold")
    node.check(0 < overlap <= 1, f"its nms_iou_threshold is {overlap:g}, and must be in (0, 1]")
    comparisons = most * classes * boxes if is_regular else most * (boxes + classes * each)
    node.require(
        comparisons <= MAX_COMPARISONS,
        f"it may make more than {MAX_COMPARISONS:,} comparisons",
        "lower max_detections, or use fewer anchors",
    )
    is_float = all(tensor.dtype == "float32" for tensor in node.inputs)
    if not is_float:
        node.follow_litert("takes only float32")
    if each > 1 and not is_regular:
        node.follow_litert("writes past its outputs if a detection has several classes")
        node.conversion.breaks_tflite_micro = True
    # LiteRT makes room for several classes even where they are not used. TFLite Micro does not ask.
    is_short = is_regular and is_float and node.operator.outputs[1].shape == (1, most)
    _check_outputs(node, most if is_short else most * each)
    shared: dict[str, Any] = {
        "classes": classes,
        "most_detections": most,
        "least_score": options.real("nms_score_threshold"),
        "most_overlap": overlap,
        "box_scales": box_scales,
        "stored": tuple(_stored(node, tensor) for tensor in node.inputs),
    }
    if not is_regular:
        node.emit(FastSuppression(slots_each=each, **shared), node.inputs)
        return
    of_a_class = options.integer("detections_per_class", 1, MAX_INTEGER, _DEFAULT_OF_A_CLASS)
    node.emit(RegularSuppression(most_of_a_class=of_a_class, **shared), node.inputs)


def _check_inputs(node: Node) -> tuple[int, int]:
    """The number of boxes, and of scores for each."""
    counts = len(node.operator.inputs), len(node.operator.outputs)
    node.check(counts == (3, 4), "its inputs and outputs should be 3 and 4")
    encodings, scores, anchors = node.inputs
    for tensor in node.inputs:
        node.require(tensor.dtype in ("float32", "uint8"), f"it takes {tensor.dtype}", _DEQUANTISE)
    node.require(encodings.dtype == anchors.dtype, "its boxes and anchors mix types", _DEQUANTISE)
    node.check_rank(encodings, 3)
    node.check_rank(scores, 3)
    batch, boxes, numbers = encodings.shape
    node.require(batch == 1, f"its batch is {batch}", FIX_SHAPES)
    node.check(numbers >= 4, f"a box has {numbers} numbers instead of 4 or more")
    node.check_shape(scores, (1, boxes, scores.shape[2]))
    node.check_shape(anchors, (boxes, 4))
    node.require(scores.size, "it has no boxes or no classes", FIX_SHAPES)
    return boxes, scores.shape[2]


def _check_outputs(node: Node, slots: int) -> None:
    outputs = node.operator.outputs
    node.common_type(outputs, ["float32"])
    for tensor, shape in zip(outputs, [(1, slots, 4), (1, slots), (1, slots), (1,)], strict=True):
        # TensorFlow's converter leaves these shapes out, since LiteRT sets them itself.
        if not tensor.shape and tensor.data is None and tensor not in node.conversion.values:
            node.check(not tensor.is_variable, f"tensor {tensor.index} is a variable")
            tensor.resolve_shape(shape)
        node.check_shape(tensor, shape)


def _stored(node: Node, tensor: FileTensor) -> StoredReals:
    if tensor.dtype == "float32":
        return StoredReals()
    node.check_quantized(tensor)
    return StoredReals(scale=float(tensor.scale), zero=tensor.zero_point)
