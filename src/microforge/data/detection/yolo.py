"""The heads of YOLO and FastestDet, as candidate boxes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from microforge.data.datasets.sample import Array
from microforge.data.detection.layout import Fields, Grid, HeadError, Picture
from microforge.data.detection.reals import exponential, sigmoid, tanh
from microforge.data.detection.suppression import Candidates
from microforge.data.draft import Draft, DraftTensor
from microforge.formats.detection import DetectionSpec

# Those of Ultralytics' usual models, and of its P6 models.
_STRIDES = ((8, 16, 32), (8, 16, 32, 64))
# An output that cannot hold more than this is not in pixels.
_LARGEST_SHARE = 4


def yolo_candidates(
    graph: Draft, outputs: Sequence[DraftTensor], picture: Picture, spec: DetectionSpec
) -> Candidates:
    if len(outputs) == 1 and len(outputs[0].shape) == 3 and outputs[0].shape[0] == 1:
        return _decoded(graph, outputs[0], picture, spec)
    if any(len(output.shape) < 4 for output in outputs):
        raise HeadError(
            f"its outputs have the shapes {[output.shape for output in outputs]}, which are "
            "neither one list of boxes nor grids of anchors; export a detector without its NMS"
        )
    grids = sorted((Grid.of(output, picture) for output in outputs), key=lambda grid: -grid.cells)
    if len(spec.anchors) != len(grids) or spec.head is None:
        raise HeadError(
            f"it has {len(grids)} output(s) that are grids; set `anchors` to {len(grids)} list(s) "
            "of widths and heights in pixels, and `head` to v3 (also for v4 and YOLO-Fastest) or "
            "v5 (also for v7)"
        )
    if len({grid.cells for grid in grids}) < len(grids):
        raise HeadError("two of its grids have one size; export it with one output for each stride")
    # Files list their outputs in any order, but the finest grid always has the smallest anchors.
    groups = sorted(map(np.array, spec.anchors), key=lambda sizes: sizes.prod(axis=1).mean())
    parts = [_anchored(graph, *each, picture, spec) for each in zip(grids, groups, strict=True)]
    if len({part.class_count for part in parts}) > 1:
        raise HeadError("its outputs would differ in their number of classes; check `anchors`")
    return Candidates.joined(parts)


def fastestdet_candidates(graph: Draft, grid: Grid) -> Candidates:
    """A cell has the probability of an object, its box, and the probability of each class."""
    if grid.channels < 6 or grid.anchor_planes:
        raise HeadError(
            f"its output of shape {grid.output.shape} has not 5 channels and one for each class; "
            "check `kind`"
        )
    fields, cell = grid.fields(graph), grid.cell
    fields.check_probabilities()
    centres = fields.read(1, 2, tanh) * cell + grid.corners
    best, classes = fields.best_class(5)
    sizes, scores = fields.read(3, 2, sigmoid), fields.read(0, 1) * best
    return Candidates(centres, sizes, scores, classes, fields.count - 5)


def _anchored(
    graph: Draft, grid: Grid, anchors: Array, picture: Picture, spec: DetectionSpec
) -> Candidates:
    """An anchor has the logits of x, y, width, height, an object and each class."""
    count = len(anchors)
    if grid.channels % count or grid.channels < 6 * count or grid.anchor_planes not in (0, count):
        raise HeadError(
            f"its output of shape {grid.output.shape} does not hold {count} anchor(s) with 5 "
            "numbers and one for each class; check `anchors`"
        )
    fields, cell = grid.fields(graph, count), grid.cell
    reach = 2 if spec.head == "v5" else spec.scale_xy
    corners = grid.corners - cell * (reach - 1) / 2
    shares = anchors / [picture.width, picture.height]
    if grid.has_anchors_first:
        shape, shares = (count, grid.cells, 2), shares[:, None]
    else:
        shape, corners = (grid.cells, count, 2), corners[:, None]
    centres = fields.read(0, 2, sigmoid).reshaped(shape) * (cell * reach) + corners
    sizes = fields.read(2, 2, _v5_size if spec.head == "v5" else exponential).reshaped(shape)
    best, classes = fields.best_class(5, sigmoid)
    rows = (fields.candidates, 2)
    return Candidates(
        centres.reshaped(rows),
        (sizes * shares).reshaped(rows),
        fields.read(4, 1, sigmoid) * best,
        classes,
        fields.count - 5,
    )


def _v5_size(x: Any, exp: Callable[[Any], Any]) -> Any:
    root = sigmoid(x, exp) * 2
    return root * root


def _decoded(
    graph: Draft, output: DraftTensor, picture: Picture, spec: DetectionSpec
) -> Candidates:
    """A box has its centre and size, in v5 the probability of an object, and each class's."""
    _, rows, columns = output.shape
    if spec.anchors or spec.head == "v3":
        raise HeadError(
            f"its output of shape {output.shape} is a list of boxes, and no grid; remove "
            "`anchors`, and set `head` to v5 or v8"
        )
    cells = [picture.cells(strides) for strides in _STRIDES]
    usual = {"v5": [3 * each for each in cells], "v8": cells}
    head = spec.head or ("v5" if rows in usual["v5"] else "v8" if columns in cells else None)
    if head is None:
        raise HeadError(
            f"the shape {output.shape} does not tell what its output holds; set `head: v5` for "
            "(1, boxes, 5 + classes), or `head: v8` for (1, 4 + classes, boxes)"
        )
    fits = columns in usual[head], rows in usual[head]
    has_fields_first = fits[0] if fits[0] != fits[1] else head == "v8"
    count, apart = (rows, columns) if has_fields_first else (columns, 1)
    first_class = 5 if head == "v5" else 4
    if not first_class < count <= max(output.size // count, 100):
        raise HeadError(
            f"with `head: {head}`, its output of shape {output.shape} would be "
            f"{output.size // count} boxes of {count - first_class} classes; check `head`"
        )
    fields = Fields.of(graph, output, count, apart)
    fields.check_probabilities()
    unit = 1 / np.array([picture.width, picture.height]) if _is_in_pixels(output, spec) else 1
    best, classes = fields.best_class(first_class)
    scores = fields.read(4, 1) * best if head == "v5" else best
    centres, sizes = (fields.read(first, 2) * unit for first in (0, 2))
    return Candidates(centres, sizes, scores, classes, count - first_class)


def _is_in_pixels(output: DraftTensor, spec: DetectionSpec) -> bool:
    stored = output.quantization
    if stored and stored.decode(np.array(np.iinfo(stored.dtype).max)) <= _LARGEST_SHARE:
        if spec.coordinates == "pixels":
            raise HeadError(
                f"its output holds no number above {_LARGEST_SHARE}; set `coordinates: normalized`"
            )
        return False
    if spec.coordinates is None:
        raise HeadError(
            "the file does not tell the unit of its boxes; set `coordinates` to pixels (as in "
            "Ultralytics' ONNX files) or normalized (from 0 to 1, as in its TFLite files)"
        )
    return spec.coordinates == "pixels"
