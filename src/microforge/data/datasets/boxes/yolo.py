"""YOLO's labels: a text file for each image, with a line for each object."""

from collections.abc import Iterator, Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from microforge.data.datasets.boxes.labels import LabelledImage, comparable
from microforge.data.datasets.folders import walk
from microforge.data.datasets.sample import DataError, Reading, listing, located

# Labelling tools leave these beside the labels.
_NOT_LABELS = {"classes", "labels", "readme", "train", "val", "test"}
# Tools round, and let a box stand out a little. A number beyond these is in pixels.
_SHARES = (-0.1, 1.5)


def read_yolo(
    folder: Path, names: Sequence[str], reading: Reading, class_count: int | None
) -> list[LabelledImage]:
    """An image without a file has no objects, as in Ultralytics' tools."""
    texts = [file for file in walk(folder) if file.suffix.lower() == ".txt"]
    files = {comparable(file.relative_to(folder).with_suffix("")): file for file in texts}
    stems = {name: comparable(str(PurePosixPath(name).with_suffix(""))) for name in names}
    if files.keys().isdisjoint(stems.values()):
        raise DataError(
            f"{folder} has no label for any image, such as "
            f"{PurePosixPath(names[0]).with_suffix('.txt')}; correct `boxes`"
        )
    if bare := [name for name, stem in stems.items() if stem not in files]:
        reading.notes.append(
            f"{len(bare)} image(s) have no label file, and so no objects: {listing(bare, 3)}."
        )
    if spare := sorted(files.keys() - stems.values() - _NOT_LABELS):
        shown = listing((files[stem].name for stem in spare), 3)
        reading.notes.append(f"Ignored {len(spare)} label file(s) without an image: {shown}.")
    return [
        LabelledImage.of(name, list(_rows(files[stem], class_count)) if stem in files else [])
        for name, stem in stems.items()
    ]


def _rows(file: Path, class_count: int | None) -> Iterator[list[float]]:
    with located(file):
        try:
            lines = file.read_text("utf-8-sig").splitlines()
        except UnicodeError:
            raise DataError("it is not UTF-8 text; save it as that") from None
        for number, line in enumerate(lines, 1):
            if words := line.partition("#")[0].split():
                with located(f"line {number}"):
                    yield _row(words, class_count)


def _row(words: Sequence[str], class_count: int | None) -> list[float]:
    form = "write a class's number, then the centre's x and y, the width and the height"
    try:
        label, *values = map(float, words)
    except ValueError:
        raise DataError(f"{' '.join(words)[:60]!r} is not numbers between spaces; {form}") from None
    is_polygon = len(values) >= 6 and len(values) % 2 == 0
    if len(values) != 4 and not is_polygon:
        raise DataError(f"it has {len(words)} numbers, which are no box and no polygon; {form}")
    if not (label.is_integer() and 0 <= label < (class_count or np.inf)):
        classes = f"the model's are 0 to {class_count - 1}" if class_count else "they count from 0"
        raise DataError(f"its class is {words[0]}, but {classes}; correct it, or remove the line")
    if beyond := [value for value in values if not _SHARES[0] <= value <= _SHARES[1]]:
        raise DataError(
            f"{beyond[0]:g} is not between 0 and 1; divide pixels by the image's size, and leave "
            "out key points"
        )
    if is_polygon:
        xs, ys = values[::2], values[1::2]
        return [label, min(ys), min(xs), max(ys), max(xs), 0]
    x, y, width, height = values
    if min(width, height) < 0:
        raise DataError(f"its width or height is negative; {form}")
    return [label, y - height / 2, x - width / 2, y + height / 2, x + width / 2, 0]
