"""A folder of images whose labels are boxes, in COCO's or YOLO's form."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from microforge.data.datasets import images
from microforge.data.datasets.boxes.coco import read_coco
from microforge.data.datasets.boxes.labels import LabelledImage
from microforge.data.datasets.boxes.yolo import read_yolo
from microforge.data.datasets.files import FileEntry, read_file
from microforge.data.datasets.folders import walk
from microforge.data.datasets.sample import DataError, Reading, Sample
from microforge.formats.samples import BOXES_FILE

_ROBOFLOW_FILE = "_annotations.coco.json"


@dataclass(frozen=True)
class BoxedImages:
    root: Path
    images: list[LabelledImage]

    @classmethod
    def find(cls, root: Path | None, labels: Path | None, reading: Reading) -> Self | None:
        """Without `labels`, those that `root` holds in a usual place, if it does."""
        spec, model = reading.spec, reading.model
        is_classifier = not model.detections and len(model.outputs[0].shape) < 3
        if spec.masks or (is_classifier and not spec.boxes):
            return None
        if root is None or not root.is_dir():
            if labels is None or (root and not root.exists()):
                return None
            raise DataError("it has `boxes`, but is no folder of images; give one as its `path`")
        inside = {child.name.lower(): child for child in root.iterdir()}
        photos, texts = inside.get("images"), inside.get("labels")
        if photos and texts and labels in (None, texts) and _holds_texts(texts):
            root, labels = photos, texts
        labels = labels or inside.get(_ROBOFLOW_FILE)
        if not labels and model.detections and _has_texts_beside_images(root):
            labels = root
        return cls(root, _read_labels(root, labels, reading)) if labels else None

    def samples(self, reading: Reading) -> Iterator[Sample]:
        for image in self.images:
            yield read_file(self.root / image.name, FileEntry(image.name), reading)

    def write(self, samples: int, folder: Path) -> None:
        """The boxes of the first `samples` images."""
        kept = self.images[:samples]
        shape = (samples, max(1, *(len(image.boxes) for image in kept)), 6)
        stored = np.lib.format.open_memmap(folder / BOXES_FILE, "w+", np.float64, shape)
        stored[:] = -1
        for rows, image in zip(stored, kept, strict=True):
            rows[: len(image.boxes)] = image.boxes
        stored.flush()


def _holds_texts(folder: Path) -> bool:
    return folder.is_dir() and any(file.suffix.lower() == ".txt" for file in walk(folder))


def _has_texts_beside_images(folder: Path) -> bool:
    """As Darknet and labelImg save them."""
    pictures = (file for file in walk(folder) if file.suffix.lower() in images.SUFFIXES)
    return any(file.with_suffix(".txt").exists() for file in pictures)


def _read_labels(root: Path, labels: Path, reading: Reading) -> list[LabelledImage]:
    found = (file for file in walk(root) if file.suffix.lower() in images.SUFFIXES)
    names = [file.relative_to(root).as_posix() for file in found]
    if not names:
        raise DataError("it has no images; correct its `path`")
    if not labels.exists():
        raise DataError(f"there is no {labels}; correct `boxes`")
    detections = reading.model.detections
    count = detections.classes if detections else None
    if count and reading.classes and len(reading.classes) != count:
        raise DataError(
            f"`classes` has {len(reading.classes)} name(s), but the model detects {count}; "
            "list those, without the background"
        )
    if labels.is_dir():
        labelled = read_yolo(labels, names, reading, count)
    else:
        labelled = read_coco(labels, root, names, reading, count)
    if detections and detections.centres_only and reading.spec.metric is None:
        reading.notes.append(
            "The model finds centres and no sizes, so its own metric is f1 by centres, and not map."
        )
    splits = {image.name.partition("/")[0].lower() for image in labelled}
    if "train" in splits and len(splits) > 1:
        reading.notes.append(
            "The images in `train` are scored too; to leave them out, give the folder of another "
            "split as `path`."
        )
    return labelled
