"""Conv and ConvTranspose, on signals and images."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.convert.from_onnx.axes import sliced
from microforge.data.convert.from_onnx.call import Converter, NodeCall
from microforge.data.convert.from_onnx.limits import check_shape
from microforge.data.convert.from_onnx.operators.windows import (
    CHANNELS_LAST,
    Sweep,
    as_image,
    like_input,
    read_sweeps,
    windowed,
)
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.datasets.sample import Array
from microforge.data.draft import DraftTensor


def _weights(node: NodeCall) -> tuple[Array, list[Sweep]]:
    weights = node.constant(1, "weights").astype(np.float32)
    sweeps = read_sweeps(node, weights.shape[2:])
    return weights.reshape(*weights.shape[:2], *(each.taps for each in sweeps)), sweeps


def _bias(node: NodeCall, channels: int) -> DraftTensor:
    bias = node.constant(2, "bias") if node.has(2) else np.zeros(channels)
    return node.builder.constant(bias.reshape(channels), "float32")


def _convolve(node: NodeCall, weights: Array, sweeps: Sequence[Sweep]) -> Strided:
    """`weights` are [filter, channel of the group, row, column]."""
    builder, image, (rows, columns) = node.builder, as_image(node.value()), sweeps
    filters, depth = weights.shape[:2]
    groups = node.get("group", 1)
    if depth * groups != image.shape[1] or filters % groups:
        raise ValueError(f"its weights {list(weights.shape)} do not fit {image.shape[1]} channels")
    fill = None if rows.is_same and columns.is_same else 0
    source, padding = windowed(builder, image, sweeps, fill)
    window = {"padding": padding, "strideH": rows.stride, "strideW": columns.stride}
    window |= {"dilationHFactor": rows.dilation, "dilationWFactor": columns.dilation}
    if depth == 1 and groups > 1:
        name, weights = "DEPTHWISE_CONV_2D", weights.transpose(1, 2, 3, 0)
        options = schema.DepthwiseConv2DOptionsT(**window, depthMultiplier=filters // groups)
    else:
        name, weights = "CONV_2D", weights.transpose(CHANNELS_LAST)
        options = schema.Conv2DOptionsT(**window)
    inputs = [source, DraftTensor.constant(weights, node.scales[1]), _bias(node, filters)]
    output = DraftTensor((image.shape[0], rows.count, columns.count, filters))
    return like_input(node, Strided.of(builder.emit(name, inputs, output, options), CHANNELS_LAST))


def _transposed(node: NodeCall) -> Strided:
    weights, sweeps = _weights(node)
    groups, kept = node.get("group", 1), _kept_outputs(node, sweeps)
    # To [group, filter of the group, channel of the group, row, column].
    weights = weights.reshape(groups, -1, *weights.shape[1:]).swapaxes(1, 2)
    scales = node.scales[1]
    node = replace(node, scales=[(), scales * groups if scales[1:] else scales])
    margins = [
        (each.reach - 1 - part.start, part.stop - each.extent)
        for each, part in zip(sweeps, kept, strict=True)
    ]
    if all(each.stride == 1 for each in sweeps) and np.min(margins) >= 0:
        # It is the convolution with the mirrored filters, which has faster kernels.
        sweeps = [replace(s, before=b, after=a) for s, (b, a) in zip(sweeps, margins, strict=True)]
        return _convolve(node, weights.reshape(-1, *weights.shape[2:])[..., ::-1, ::-1], sweeps)
    return _scatter(node, weights, sweeps, kept)


def _kept_outputs(node: NodeCall, sweeps: Sequence[Sweep]) -> list[range]:
    """The rows and columns of the whole result that remain after its padding is cut off."""
    rank, mode = node.term().ndim - 2, node.get("auto_pad", "")
    extra = [0] * (2 - rank) + node.get("output_padding", [0] * rank)
    given = node.get("output_shape")
    kept = []
    for axis, each in enumerate(sweeps):
        whole = (each.extent - 1) * each.stride + each.reach + extra[axis]
        if given or mode.startswith("SAME"):
            size = [1, *given[-rank:]][axis - 2] if given else each.extent * each.stride
            cut = max(whole - size, 0)
            start = cut // 2 if mode == "SAME_UPPER" else cut - cut // 2
            kept.append(range(start, start + (size if given else whole - cut)))
        else:
            kept.append(range(each.before, whole - each.after))
    return kept


def _scatter(
    node: NodeCall, weights: Array, sweeps: Sequence[Sweep], kept: Sequence[range]
) -> Strided:
    """TRANSPOSE_CONV has no groups, no dilation and no extra rows, so zero weights stand in."""
    builder, image, (rows, columns) = node.builder, as_image(node.value()), sweeps
    groups, filters, depth = weights.shape[:3]
    starts = [(each.extent - 1) * each.stride for each in sweeps]
    taps = [max(s.reach, k.stop - last) for s, k, last in zip(sweeps, kept, starts, strict=True)]
    check_shape(shape := (groups * filters, *taps, image.shape[1]))
    dense = np.zeros(shape, np.float32)
    used = [slice(0, each.reach, each.dilation) for each in sweeps]
    for group, own in enumerate(weights):
        outputs, inputs = (slice(group * n, (group + 1) * n) for n in (filters, depth))
        dense[outputs, *used, inputs] = own.transpose(CHANNELS_LAST)
    is_same = all(
        part == range((n - s.stride) // 2, (n - s.stride) // 2 + s.extent * s.stride)
        for s, n, part in zip(sweeps, taps, kept, strict=True)
    )
    extents = map(len, kept) if is_same else (a + b for a, b in zip(starts, taps, strict=True))
    output = DraftTensor((image.shape[0], *extents, len(dense)))
    padding = schema.Padding.SAME if is_same else schema.Padding.VALID
    options = schema.TransposeConvOptionsT(padding, strideH=rows.stride, strideW=columns.stride)
    operands = [DraftTensor.integers(output.shape), DraftTensor.constant(dense, node.scales[1])]
    operands += [builder.laid_out(image, CHANNELS_LAST), _bias(node, len(dense))]
    whole = Strided.of(builder.emit("TRANSPOSE_CONV", operands, output, options), CHANNELS_LAST)
    return like_input(node, whole if is_same else sliced(builder, whole, dict(enumerate(kept, 2))))


CONVERTERS: dict[str, Converter] = {
    "Conv": lambda node: _convolve(node, *_weights(node)),
    "ConvTranspose": _transposed,
}
