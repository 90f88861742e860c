"""What convolutions and pools share: an image with its channels last, and a window on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ai_edge_litert.schema_py_generated import Padding

from microforge.data.convert.from_onnx.axes import padded
from microforge.data.convert.from_onnx.builder import DraftBuilder
from microforge.data.convert.from_onnx.call import NodeCall
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.draft import DraftTensor

CHANNELS_LAST = (0, 2, 3, 1)


@dataclass(frozen=True)
class Sweep:
    """How a window moves along one axis."""

    extent: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def reach(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def count(self) -> int:
        return (self.before + self.extent + self.after - self.reach) // self.stride + 1

    @property
    def overhang(self) -> int:
        """The part of `after` that the last window covers."""
        return max((self.count - 1) * self.stride + self.reach - self.before - self.extent, 0)

    def same(self, is_upper: bool = True) -> Self:
        """Padded as by TFLite's SAME."""
        count = -(-self.extent // self.stride)
        total = max((count - 1) * self.stride + self.reach - self.extent, 0)
        before = total // 2 if is_upper else total - total // 2
        return type(self)(
            self.extent, self.taps, self.stride, self.dilation, before, total - before
        )

    @property
    def is_same(self) -> bool:
        return (self.before, self.count) == (self.same().before, self.same().count)


def read_sweeps(node: NodeCall, taps: Sequence[int]) -> list[Sweep]:
    """For the rows and the columns. A signal is an image of one row."""
    extents = node.term().shape[2:]
    rank = len(extents)
    node.require(rank in (1, 2), f"it has {rank} spatial axes, and only 1 or 2 are supported")
    pads = node.get("pads", [0] * 2 * rank)
    steps = (node.get(name, [1] * rank) for name in ("strides", "dilations"))
    fields = zip(extents, taps, *steps, pads[:rank], pads[rank:], strict=True)
    sweeps = [Sweep(*each) for each in fields]
    if min(min(each.taps, each.stride, each.dilation) for each in sweeps) < 1:
        raise ValueError("its window has a size or a step below 1")
    if (mode := node.get("auto_pad", "")).startswith("SAME"):
        sweeps = [each.same(mode == "SAME_UPPER") for each in sweeps]
    return [Sweep(1)] * (2 - rank) + sweeps


def as_image(value: Strided) -> Strided:
    return value.reshape((*value.shape[:2], *[1] * (4 - value.ndim), *value.shape[2:]))


def like_input(node: NodeCall, image: Strided) -> Strided:
    """Undoes `as_image`."""
    return image.reshape((*image.shape[:2], *image.shape[6 - node.term().ndim :]))


def windowed(
    builder: DraftBuilder, image: Strided, sweeps: Sequence[Sweep], fill: float | None = None
) -> tuple[DraftTensor, int]:
    """The layer's input and its padding. With `fill`, TFLite's own padding does not serve."""
    tensor = builder.laid_out(image, CHANNELS_LAST)
    if min(each.count for each in sweeps) < 1:
        raise ValueError("its window is larger than its input")
    if fill is None and any(each.before or each.overhang for each in sweeps):
        return tensor, Padding.SAME
    margins = {1 + axis: (each.before, each.overhang) for axis, each in enumerate(sweeps)}
    return builder.laid_out(padded(builder, Strided.of(tensor), margins, fill or 0)), Padding.VALID
