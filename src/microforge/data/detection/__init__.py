"""`detection`: the operators that make boxes of a detector's outputs, to be put after the model."""

from collections.abc import Sequence
from dataclasses import dataclass

from microforge.data.datasets import images, semantics
from microforge.data.datasets.sample import DataError
from microforge.data.detection import fomo, yolo
from microforge.data.detection.layout import Grid, HeadError, Picture
from microforge.data.detection.suppression import Candidates, suppress
from microforge.data.draft import Draft, DraftTensor
from microforge.formats.detection import DetectionOutputs, DetectionSpec
from microforge.formats.model import ModelSummary
from microforge.formats.status import CaseError, Status

# More would leave a box too few of float32's digits: see `suppression`.
MAX_CLASSES = 1000
MAX_CANDIDATES = 100_000
_OUTPUT_NAMES = ("detection_boxes", "detection_classes", "detection_scores", "detection_count")


@dataclass(frozen=True)
class BoxDecoder:
    # From the heads to boxes, classes, scores and their count.
    draft: Draft
    # Where these stand, once they follow the model's own outputs.
    outputs: DetectionOutputs


def box_decoder(
    spec: DetectionSpec, model: ModelSummary, heads: Sequence[DraftTensor], name: str
) -> BoxDecoder:
    """`heads` stand for the model's outputs, or for the integers that these are made from."""
    try:
        return _box_decoder(spec, model, Draft(list(heads)))
    except HeadError as error:
        raise CaseError(Status.UNSUPPORTED, f"`detection` does not fit {name}: {error}.") from None


def _box_decoder(spec: DetectionSpec, model: ModelSummary, graph: Draft) -> BoxDecoder:
    if model.detections:
        raise HeadError("it gives boxes already; remove `detection`")
    if not all(map(semantics.holds_real_values, model.outputs)):
        raise HeadError("one of its outputs holds whole numbers; export it without its NMS")
    if not all(map(semantics.size, model.outputs)):
        raise HeadError("one of its outputs is empty; export it with fixed shapes")
    picture, threshold = _picture(model), spec.least_score
    if spec.kind == "yolo":
        candidates = yolo.yolo_candidates(graph, graph.inputs, picture, spec)
    elif graph.inputs[1:]:
        raise HeadError(
            f"it has {len(graph.inputs)} outputs, but {spec.kind} has one; check `kind`"
        )
    elif spec.kind == "fastestdet":
        candidates = yolo.fastestdet_candidates(graph, Grid.of(graph.inputs[0], picture))
    else:
        grid = Grid.of(graph.inputs[0], picture)
        candidates = fomo.fomo_candidates(graph, grid)
        if semantics.last_operator(model) != "SOFTMAX":
            raise HeadError("it does not end in a softmax; export it with one, or check `kind`")
    _check_size(candidates)
    overlap = fomo.NEIGHBOURS_OVERLAP if spec.kind == "fomo" else spec.overlap
    corners, classes, scores, count = suppress(candidates, threshold, overlap, spec.max_boxes)
    if spec.kind == "fomo":
        corners = fomo.as_cells(corners, scores, grid, threshold)
    graph.outputs = [each.tensor for each in (corners.clamped(0, 1), classes, scores, count)]
    for tensor, name in zip(graph.outputs, _OUTPUT_NAMES, strict=True):
        tensor.name = name
    first = len(model.outputs)
    outputs = DetectionOutputs(
        places=(first, first + 1, first + 2, first + 3),
        classes=candidates.class_count,
        centres_only=spec.kind == "fomo",
    )
    return BoxDecoder(graph, outputs)


def _picture(model: ModelSummary) -> Picture:
    source = model.inputs[0]
    try:
        height, width, _ = images.image_shape(source)
    except DataError:
        raise HeadError(
            f"its first input, of shape {source.shape}, is no image; remove `detection`"
        ) from None
    return Picture(height, width, images.has_channels_first(source))


def _check_size(candidates: Candidates) -> None:
    count = candidates.scores.tensor.size
    if count > MAX_CANDIDATES or candidates.class_count > MAX_CLASSES:
        raise HeadError(
            f"it has {count:,} candidate boxes of {candidates.class_count:,} classes, and the "
            f"limits are {MAX_CANDIDATES:,} and {MAX_CLASSES:,}; use a smaller model"
        )
