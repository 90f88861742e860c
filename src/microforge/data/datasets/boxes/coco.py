"""COCO's labels: one JSON file, with boxes in pixels."""

import json
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import Annotated

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError

from microforge.data.datasets import images
from microforge.data.datasets.boxes.labels import LabelledImage, comparable
from microforge.data.datasets.labels import class_named
from microforge.data.datasets.sample import Array, DataError, Reading, listing, located

MAX_FILE_BYTES = 2**29
# How far a smaller copy's proportions may be from its original's.
_PROPORTIONS = 0.03
# Labels overshoot an edge a little, now and then.
_FURTHEST, _NOTABLE_SHARE = 1.05, 0.1

_Id = int | str
_Extent = Annotated[FiniteFloat, Field(ge=0)]


class CocoImage(BaseModel):
    id: _Id
    file_name: str
    width: _Extent | None = None
    height: _Extent | None = None


class CocoAnnotation(BaseModel):
    image_id: _Id
    category_id: int
    bbox: tuple[FiniteFloat, FiniteFloat, _Extent, _Extent]
    iscrowd: bool | None = False


class CocoCategory(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True, str_strip_whitespace=True)

    id: int
    name: str
    supercategory: str | None = None


class CocoFile(BaseModel):
    images: list[CocoImage]
    annotations: list[CocoAnnotation]
    categories: list[CocoCategory]


def read_coco(
    file: Path, root: Path, names: Sequence[str], reading: Reading, class_count: int | None
) -> list[LabelledImage]:
    """In the order of the images' ids, by which COCO's evaluation ranks equal scores."""
    with located(file):
        coco = _parse(file)
        classes = _number_categories(coco, reading, class_count)
        entries = _match_images(coco.images, names, reading)
        if 0 < max((max(each.bbox) for each in coco.annotations), default=0) <= 1:
            raise DataError("no number of any `bbox` exceeds 1; give them in pixels, as COCO does")
    objects = defaultdict(list)
    for each in coco.annotations:
        if each.category_id in classes:
            x, y, width, height = each.bbox
            row = [classes[each.category_id], y, x, y + height, x + width, bool(each.iscrowd)]
            objects[str(each.image_id)].append(row)
    labelled, turned = [], []
    for name, entry in entries.items():
        image = LabelledImage.of(name, objects[str(entry.id)])
        with located(name):
            if len(image.boxes) and not _make_shares(image.boxes[:, 1:5], entry, root / name):
                turned.append(name)
        labelled.append(image)
    outside = [bool((box[3:5] > _FURTHEST).any()) for image in labelled for box in image.boxes]
    if sum(outside) > _NOTABLE_SHARE * len(outside):
        reading.notes.append(
            f"{sum(outside)} of {len(outside)} boxes reach beyond their image; check that each "
            "`bbox` is x, y, width and height, and not two corners."
        )
    if turned:
        reading.notes.append(
            f"The boxes of {len(turned)} image(s) that EXIF turns are taken to be those of the "
            f"upright image: {listing(turned, 3)}."
        )
    return labelled


def _parse(file: Path) -> CocoFile:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise DataError(f"it is larger than {MAX_FILE_BYTES >> 20} MiB; give a part of the set")
    advice = "give a COCO file with `images`, `annotations` and `categories`, or YOLO's folder"
    try:
        coco = CocoFile.model_validate(json.loads(file.read_bytes()))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][:4])) or "its top level"
        cause = first["msg"].lower().partition(" or instance of")[0]
        raise DataError(f"{place}: {cause}; {advice}") from None
    except (ValueError, RecursionError) as error:
        raise DataError(f"it is not JSON ({error}); {advice}") from None
    for key, used, listed in (
        ("image_id", [a.image_id for a in coco.annotations], coco.images),
        ("category_id", [a.category_id for a in coco.annotations], coco.categories),
    ):
        ids = {str(each.id) for each in listed}
        if len(ids) < len(listed):
            raise DataError(f"it gives one {key.replace('_', ' ')} twice; number them again")
        if unknown := sorted({*map(str, used)} - ids):
            raise DataError(
                f"an annotation has the {key} {unknown[0]}, which is not listed; add it"
            )
    return coco


def _number_categories(coco: CocoFile, reading: Reading, count: int | None) -> dict[int, int]:
    """The model's class for each category that it knows."""
    used = {each.category_id for each in coco.annotations}
    # Roboflow lists the project itself as the parent of the classes.
    parents = {(each.supercategory, each.id) for each in coco.categories}
    categories = [
        each
        for each in sorted(coco.categories, key=lambda category: category.id)
        if each.id in used
        or each.supercategory != "none"
        or not any(name == each.name and child != each.id for name, child in parents)
    ]
    names = [each.name for each in categories]
    if reading.classes:
        return _by_name(categories, used, reading)
    if count in (None, len(categories)):
        reading.classes = tuple(names)
        reading.notes.append(f"Classes are numbered in the order of their ids: {listing(names)}.")
        return {each.id: position for position, each in enumerate(categories)}
    if categories and categories[0].id == 1 and categories[-1].id == count:
        # As TensorFlow's detectors have 90 classes for COCO's 80.
        reading.notes.append("Each class is its category's id less 1.")
        return {each.id: each.id - 1 for each in categories}
    raise DataError(
        f"it has {len(names)} categories ({listing(names, 5)}), but the model has {count}; "
        "under `dataset:` add `classes: [...]` with the names of the model's, in its order"
    )


def _by_name(
    categories: Sequence[CocoCategory], used: set[int], reading: Reading
) -> dict[int, int]:
    named = {each.id: class_named(each.name, reading) for each in categories}
    known = {number: position for number, position in named.items() if position is not None}
    others = [each.name for each in categories if each.id not in known]
    if not known:
        raise DataError(f"none of its categories ({listing(others, 5)}) is in `classes`; add them")
    if absent := [name for i, name in enumerate(reading.classes) if i not in known.values()]:
        reading.notes.append(f"No category is named {listing(absent, 5)}; check `classes`.")
    if left := [each.name for each in categories if each.id in used - known.keys()]:
        reading.notes.append(
            f"Left out the boxes of {len(left)} categories that are not in `classes`: "
            f"{listing(left, 3)}."
        )
    return known


def _match_images(
    entries: Sequence[CocoImage], names: Sequence[str], reading: Reading
) -> dict[str, CocoImage]:
    """By the longest end that their paths share, since tools write them from any folder."""
    endings = defaultdict(list)
    for name in names:
        for ending in _endings(name):
            endings[ending].append(name)
    claims = defaultdict(list)
    for entry in sorted(entries, key=lambda each: (isinstance(each.id, str), each.id)):
        if shared := next((each for each in _endings(entry.file_name) if each in endings), None):
            if len(found := endings[shared]) > 1:
                found = [name for name in found if comparable(name) == shared] or found
            if found[1:]:
                raise DataError(
                    f"{entry.file_name} may be {listing(found, 3)}; give its folder too"
                )
            claims[found[0]].append((len(shared), entry))
    matched = {}
    for name, rivals in claims.items():
        best = [entry for length, entry in rivals if length == max(n for n, _ in rivals)]
        if best[1:]:
            raise DataError(f"it lists {name} {len(best)} times; keep one entry")
        matched[name] = best[0]
    if not matched:
        raise DataError(f"it lists none of the images, such as {names[0]}; correct `boxes`")
    if unlisted := [name for name in names if name not in matched]:
        reading.notes.append(
            f"Ignored {len(unlisted)} image(s) that the labels do not list: {listing(unlisted, 3)}."
        )
    if missing := len(entries) - len(matched):
        reading.notes.append(f"{missing} image(s) that the labels list are not in the folder.")
    return matched


def _endings(path: str) -> list[str]:
    parts = PurePosixPath(comparable(path)).parts
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _make_shares(corners: Array, entry: CocoImage, file: Path) -> bool:
    """From pixels to shares of the upright image. False if it is open which way up they were."""
    stored, orientation = images.stored_size(file)
    upright = stored[::-1] if orientation > 4 else stored
    width, height = (entry.width, entry.height) if entry.width and entry.height else upright
    corners /= [height, width, height, width]
    fits_upright, fits_stored = (
        abs(width * y / (height * x) - 1) <= _PROPORTIONS for x, y in (upright, stored)
    )
    if fits_upright:
        return orientation == 1 or not (fits_stored or entry.width is None)
    if not fits_stored:
        raise DataError(
            f"it is {upright[0]}x{upright[1]}, but its boxes are for {width:g}x{height:g}; give "
            "the image that was labelled"
        )
    # Orientations 5 to 8 swap the axes, and then mirror none, x, both or y.
    points = corners.reshape(-1, 2, 2)[..., ::-1]
    points = np.where([orientation in (7, 8), orientation in (6, 7)], 1 - points, points)
    corners[:] = np.sort(points, axis=1).reshape(-1, 4)
    return True
