"""Resize and Upsample. Each axis becomes a matrix that says what an output is made of."""

from collections.abc import Callable, Mapping

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.convert.from_onnx.axes import taken
from microforge.data.convert.from_onnx.call import Converter, NodeCall
from microforge.data.convert.from_onnx.errors import NodeError
from microforge.data.convert.from_onnx.limits import check_shape
from microforge.data.convert.from_onnx.operators.products import dense
from microforge.data.convert.from_onnx.operators.windows import CHANNELS_LAST, as_image, like_input
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.datasets.sample import Array
from microforge.data.draft import DraftTensor

_ROUNDINGS: dict[str, Callable[[Array], Array]] = {
    "round_prefer_floor": lambda x: np.ceil(x - 0.5),
    "round_prefer_ceil": lambda x: np.floor(x + 0.5),
    "floor": np.floor,
    "ceil": np.ceil,
}
# TFLite's flags, and ONNX's names for what they do: coordinates, and for `nearest` their rounding.
_BILINEAR = {"asymmetric": {}, "half_pixel": {"halfPixelCenters": True}}
_BILINEAR |= {"align_corners": {"alignCorners": True}}
_NEAREST = {
    ("asymmetric", "floor"): {},
    ("tf_half_pixel_for_nn", "floor"): {"halfPixelCenters": True},
    ("align_corners", "round_prefer_ceil"): {"alignCorners": True},
}


def _coordinates(mode: str, before: int, after: int, scale: float) -> Array:
    """Where in the input each output lies. In float32, as ONNX Runtime and TFLite compute it."""
    places, factor = np.arange(after, dtype=np.float32), np.float32(scale)
    centres = (places + 0.5) / factor
    match mode:
        case "asymmetric":
            return places / factor
        case "tf_half_pixel_for_nn":
            return centres
        case "align_corners":
            return places * np.float32(before - 1) / np.float32(max(after - 1, 1))
        case "pytorch_half_pixel" if after == 1:
            return places
        case "half_pixel" | "pytorch_half_pixel":
            return centres - 0.5
        case "half_pixel_symmetric":
            return centres - 0.5 + before / 2 * (1 - after / (factor * before))
    raise NodeError(f"its coordinates are {mode}")


def _mixture(mode: str, rounding: str | None, before: int, after: int, scale: float) -> Array:
    """[output, input]. Without a `rounding` it interpolates."""
    check_shape((after, before))
    places = _coordinates(mode, before, after, scale)
    places = np.clip(_ROUNDINGS[rounding](places) if rounding else places, 0, before - 1)
    return np.asarray(np.maximum(1 - np.abs(places[:, None] - np.arange(before)), 0))


def _mixtures(node: NodeCall, is_nearest: bool) -> dict[int, Array]:
    shape, is_old = node.term().shape, node.operator == "Upsample" or node.opset < 11
    axes = node.axes(node.get("axes", range(len(shape))))
    given = dict(zip(axes, node.numbers("scales", 1 if is_old else 2, ()), strict=False))
    mode = node.get("coordinate_transformation_mode", "asymmetric" if is_old else "half_pixel")
    mixtures = {}
    for axis, (before, after) in enumerate(zip(shape, node.shape, strict=True)):
        scale = given.get(axis, after / before)
        old_rounding = "floor" if scale >= 1 else "ceil"
        rounding = node.get("nearest_mode", old_rounding if is_old else "round_prefer_floor")
        if scale != 1:
            mixtures[axis] = _mixture(mode, rounding if is_nearest else None, before, after, scale)
    return mixtures


def _resize(node: NodeCall) -> Strided:
    builder, value, kind = node.builder, node.value(), node.get("mode", "nearest")
    node.require(kind != "cubic" and not node.get("antialias"), "it is cubic or antialiased")
    node.require(
        node.get("keep_aspect_ratio_policy", "stretch") == "stretch", "it keeps the aspect ratio"
    )
    is_nearest = kind == "nearest"
    node.require(is_nearest or value.dtype == "float32", "it interpolates integers")
    mixtures = _mixtures(node, is_nearest)
    if value.ndim in (3, 4) and min(mixtures, default=0) >= 2:
        forms = _NEAREST if is_nearest else {(mode, None): f for mode, f in _BILINEAR.items()}
        for (mode, rounding), flags in forms.items():
            if all(
                np.allclose(
                    m, _mixture(mode, rounding, m.shape[1], len(m), len(m) / m.shape[1]), atol=1e-5
                )
                for m in mixtures.values()
            ):
                return _builtin(node, is_nearest, flags)
    for axis, mixture in mixtures.items():
        if is_nearest:
            value = taken(builder, value, mixture.argmax(axis=1), axis)
        else:
            value = dense(builder, value, mixture, axis)
    return value


def _builtin(node: NodeCall, is_nearest: bool, flags: Mapping[str, bool]) -> Strided:
    source = node.builder.laid_out(as_image(node.value()), CHANNELS_LAST)
    extents = (1, *node.shape[2:])[-2:]
    output = source.alike((source.shape[0], *extents, source.shape[3]))
    name = "RESIZE_NEAREST_NEIGHBOR" if is_nearest else "RESIZE_BILINEAR"
    options = schema.ResizeNearestNeighborOptionsT if is_nearest else schema.ResizeBilinearOptionsT
    node.builder.emit(name, [source, DraftTensor.integers(extents)], output, options(**flags))
    return like_input(node, Strided.of(output, CHANNELS_LAST))


CONVERTERS: dict[str, Converter] = {"Resize": _resize, "Upsample": _resize}
