"""Non-maximum suppression of decoded boxes, by TFLite_Detection_PostProcess.

That operator wants a float score for each class of each candidate, which for 80 classes would be
more RAM than the network takes. So it gets one score, and each class's boxes are moved to a place
of their own, where they meet no others. Where a box then lies tells its class.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from flatbuffers import flexbuffers

from microforge.data.detection.reals import Reals
from microforge.data.draft import DraftOperator, DraftTensor
from microforge.formats.detection import POST_PROCESS

# In sizes of the picture. A box reaches from -3 to 4 at the most.
_CENTRES, _LARGEST_BOX, _CLASS_SPACING = (-1, 2), 4, 8
# The boxes serve as anchors and as encodings. Divided by this, the encodings change nothing.
_VANISHING_SCALE = 2.0**100


@dataclass(frozen=True)
class Candidates:
    """A row for each. Centres and sizes are x then y, as shares of the picture."""

    centres: Reals
    sizes: Reals
    scores: Reals
    # None if there is only one class.
    classes: Reals | None
    class_count: int

    @classmethod
    def joined(cls, parts: Sequence["Candidates"]) -> "Candidates":
        classes = [part.classes for part in parts if part.classes]
        return cls(
            Reals.joined([part.centres for part in parts], 0),
            Reals.joined([part.sizes for part in parts], 0),
            Reals.joined([part.scores for part in parts], 0),
            Reals.joined(classes, 0) if classes else None,
            parts[0].class_count,
        )


def suppress(
    candidates: Candidates, threshold: float, overlap: float, slots: int
) -> tuple[Reals, Reals, Reals, Reals]:
    """Corners as top, left, bottom and right; classes; scores; and the count."""
    graph, count = candidates.scores.graph, candidates.scores.tensor.size
    centres = candidates.centres.clamped(*_CENTRES)
    if candidates.classes:
        centres += candidates.classes * _CLASS_SPACING
    # TFLite Micro stops at a box whose sides round to one number, whatever its score.
    smallest = 2 * float(np.spacing(np.float32(_CLASS_SPACING * candidates.class_count)))
    boxes = Reals.joined([centres, candidates.sizes.clamped(smallest, _LARGEST_BOX)], 1)
    options = {
        "max_detections": slots,
        "detections_per_class": slots,
        "max_classes_per_detection": 1,
        # Unlike the fast kind, it clears the slots that stay empty.
        "use_regular_nms": True,
        "num_classes": 1,
        "nms_score_threshold": float(threshold),
        "nms_iou_threshold": float(overlap),
        **{f"{axis}_scale": _VANISHING_SCALE for axis in "yxhw"},
    }
    operands = boxes.reshaped((1, count, 4)), candidates.scores.reshaped((1, count, 1)), boxes
    results = [DraftTensor(shape) for shape in [(1, slots, 4), (1, slots), (1, slots), (1,)]]
    graph.operators.append(
        DraftOperator(
            POST_PROCESS,
            [each.tensor for each in operands],
            results,
            bytes(flexbuffers.Dumps(options)),
        )
    )
    corners, classes, scores, found = (Reals(graph, each) for each in results)
    if candidates.classes:
        numbers = (corners.columns([0]) * (1 / _CLASS_SPACING) + 0.5).floor()
        corners, classes = corners - numbers * _CLASS_SPACING, numbers.reshaped((1, slots))
    # The operator treats both axes alike, so only the few results need to be put in its order.
    return corners.columns([1, 0, 3, 2]), classes, scores, found
