"""The `detection:` value of the configuration, and the outputs that hold boxes.

docs/detection.md is their manual.
"""

import struct
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from flatbuffers import flexbuffers
from pydantic import BeforeValidator, Field, model_validator

from microforge.formats.record import Record
from microforge.formats.values import Count, Number

POST_PROCESS = "TFLite_Detection_PostProcess"
MAX_BOXES = 1000

_KEYS_OF_YOLO = ("head", "anchors", "coordinates", "scale_xy")


def _paired(sizes: object) -> object:
    """Training configurations list an output's widths and heights in one row."""
    if not isinstance(sizes, list | tuple) or any(isinstance(x, list | tuple) for x in sizes):
        return sizes
    if len(sizes) % 2:
        raise ValueError(f"{len(sizes)} numbers are no pairs; give each anchor's width and height")
    return list(zip(sizes[::2], sizes[1::2], strict=True))


def _grouped(groups: object) -> object:
    if isinstance(groups, list | tuple) and not all(isinstance(x, list | tuple) for x in groups):
        raise ValueError(
            "give a list for each output, such as [[10, 14, 23, 27], [81, 82, 135, 169]]"
        )
    return groups


Share = Annotated[Number, Field(gt=0, le=1)]
Pixels = Annotated[Number, Field(gt=0, le=100_000)]
Anchors = Annotated[
    tuple[tuple[Pixels, Pixels], ...], BeforeValidator(_paired), Field(min_length=1)
]


class DetectionSpec(Record):
    """How a detector's head becomes boxes on the device."""

    kind: Literal["fomo", "yolo", "fastestdet"]
    # The lowest score of a box. None: 0.5 for FOMO, and else 0.25.
    threshold: Share | None = None
    # A box is dropped if its IoU with a better one of its class is higher.
    overlap: Share = 0.45
    max_boxes: Annotated[Count, Field(le=MAX_BOXES)] = 20

    # The version of YOLO whose formulas and layout the outputs follow.
    head: Literal["v3", "v5", "v8"] | None = None
    # For each output that is a grid: widths and heights, in pixels of the model's input.
    anchors: Annotated[tuple[Anchors, ...], BeforeValidator(_grouped)] = ()
    # Of an output that holds decoded boxes.
    coordinates: Literal["normalized", "pixels"] | None = None
    # Darknet's `scale_x_y`: how many cells a centre can range over.
    scale_xy: Annotated[Number, Field(ge=1, le=2)] = 1

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        unused = {"yolo": (), "fastestdet": _KEYS_OF_YOLO, "fomo": (*_KEYS_OF_YOLO, "overlap")}
        for key in unused[self.kind]:
            if getattr(self, key) != DetectionSpec.model_fields[key].default:
                raise ValueError(f"`{key}` does not apply to `kind: {self.kind}`; remove it")
        if self.scale_xy != 1 and self.head != "v3":
            raise ValueError("`scale_xy` applies only to `head: v3`")
        if self.anchors and (self.coordinates or self.head == "v8"):
            raise ValueError(
                "`anchors` are for outputs that are grids, but `coordinates` and `head: v8` are "
                "for one that holds boxes; remove one of them"
            )
        if self.anchors and max(max(pair) for each in self.anchors for pair in each) <= 1:
            raise ValueError("`anchors` are in pixels; multiply them by the input's size")
        return self

    def __str__(self) -> str:
        return f"{self.kind} from {self.least_score:g}, up to {self.max_boxes}"

    @property
    def least_score(self) -> float:
        return self.threshold or (0.5 if self.kind == "fomo" else 0.25)


class DetectionOutputs(Record):
    """Which of a model's outputs are detections, in the form of `POST_PROCESS`'s."""

    # Those of the boxes, the classes, the scores and the count.
    places: tuple[int, int, int, int]
    classes: int
    # A box is the grid's cell at an object's centre, and says nothing of its size.
    centres_only: bool = False

    @classmethod
    def own(cls, outputs: Sequence[object], operators: Iterable[Any]) -> Self | None:
        """Those of a graph that gives all four results of its `POST_PROCESS`, in any order."""
        for operator in operators:
            if operator.name == POST_PROCESS and all(t in outputs for t in operator.outputs):
                # The compiler says what is wrong with a damaged one.
                with suppress(struct.error, LookupError, TypeError, ValueError, OverflowError):
                    classes = flexbuffers.GetRoot(operator.options).AsMap["num_classes"].AsInt
                    boxes, numbers, scores, count = map(outputs.index, operator.outputs)
                    return cls(places=(boxes, numbers, scores, count), classes=classes)
        return None
