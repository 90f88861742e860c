"""A folder for each class, or one flat folder of samples without labels."""

import json
from collections.abc import Iterable, Iterator, Set
from itertools import zip_longest
from pathlib import Path

from microforge.data.datasets import clips, files, labels, semantics, sound
from microforge.data.datasets.files import FileEntry
from microforge.data.datasets.sample import DataError, Reading, Sample, listing

_SYSTEM_FILES = {"thumbs.db", "desktop.ini", "__macosx", "__pycache__"}


def read_folders(root: Path, reading: Reading) -> Iterator[Sample]:
    children = _children(root)
    names = [child.name for child in children if child.is_dir()]
    ignored = [child.name for child in children if names and not child.is_dir()]
    folders: dict[str, int | None] = dict(_number_classes(names, reading)) if names else {"": None}
    reading.labels_are = "positions"
    found = [
        (file, FileEntry(file.relative_to(root).as_posix(), label))
        for folder, label in folders.items()
        for file in walk(root / folder, {root.resolve()})
    ]
    suffixes = _suffixes_to_read({file.suffix.lower() for file, _ in found}, reading)
    entries = [entry for file, entry in found if file.suffix.lower() in suffixes]
    ignored += [entry.name for file, entry in found if file.suffix.lower() not in suffixes]
    if ignored and not entries:
        raise DataError(
            f"it has no image, WAV, FLAC, .npy or .bin samples, only {listing(ignored, 3)}; "
            "set `preprocess` to read other files"
        )
    if ignored:
        reading.notes.append(f"Ignored {len(ignored)} other file(s): {listing(ignored, 3)}.")
    for entry in classes_in_turn(entries):
        yield files.read_file(root / entry.name, entry, reading)


def _suffixes_to_read(present: set[str], reading: Reading) -> set[str]:
    """Features often lie beside the sound that they were made of, so only one kind is read."""
    if reading.preprocess:
        return present
    sounds, others = present & sound.SUFFIXES, present & (files.SUFFIXES - sound.SUFFIXES)
    return (sounds or others) if clips.audio_input(reading.model) else (others or sounds)


def classes_in_turn(entries: Iterable[FileEntry]) -> list[FileEntry]:
    """One of each class, then the next of each, so that the first few show every class."""
    groups: dict[int | None, list[FileEntry]] = {}
    for entry in entries:
        groups.setdefault(entry.label, []).append(entry)
    return [entry for turn in zip_longest(*groups.values()) for entry in turn if entry]


def _children(folder: Path) -> list[Path]:
    return sorted(
        child
        for child in folder.iterdir()
        if not child.name.startswith(".") and child.name.lower() not in _SYSTEM_FILES
    )


def walk(folder: Path, above: Set[Path] = frozenset()) -> Iterator[Path]:
    """Its files at any depth, in order, without hidden ones and the system's."""
    for child in _children(folder):
        if not child.is_dir():
            yield child
        elif (target := child.resolve()) in above:
            raise DataError(f"{child} links to a folder that contains it; remove the link")
        else:
            yield from walk(child, above | {target})


def _number_classes(names: list[str], reading: Reading) -> dict[str, int]:
    model = reading.model
    advice = "under `dataset:` add `classes: [...]` with all names in the order of the outputs"
    if reading.classes:
        listed = {name: labels.class_named(name, reading) for name in names}
        if unknown := [name for name, number in listed.items() if number is None]:
            raise DataError(f"the folder {unknown[0]!r} is not in `classes`; add or remove it")
        return {name: number for name, number in listed.items() if number is not None}

    by_position = {name: position for position, name in enumerate(names)}
    if all(name.isdecimal() for name in names):
        by_number = {name: int(name) for name in names}
        single_score = semantics.size(model.outputs[0]) == 1
        if semantics.outputs_class_number(model) or (single_score and reading.spec.metric == "mse"):
            return by_number
        in_order = f"`classes: {json.dumps(sorted(names, key=int))}`"
        if single_score and max(by_number.values()) > 1:
            classes = in_order if len(names) == 2 else "`classes: [...]` with two names"
            raise DataError(
                f"the folders are {listing(names)}, but a model with one output has the classes 0 "
                f"and 1; under `dataset:` add {classes}, class 0 first, or `metric: mse` if the "
                "numbers are the values that the model should give"
            )
        # Keras and torchvision sort names as text, so that "10" is the class after "1".
        if (
            semantics.fits_class_count(model, len(names))
            and len(names) > 1
            and by_number != by_position
        ):
            raise DataError(
                "the folders' numbers differ from their places in alphabetical order; under "
                f"`dataset:` add {in_order}, or all classes in the order that the model was "
                "trained with"
            )
        return by_number
    labels.check_class_count(len(names), model, advice)
    if len(names) == 2 and semantics.may_reconstruct(model):
        raise DataError(
            f"the names do not tell which class is the anomaly; under `dataset:` add "
            f"`classes: {json.dumps(names)}`, with the normal class first"
        )
    reading.classes = tuple(names)
    is_binary_event = len(names) == 2 and model.surroundings and model.surroundings.decision
    event = f" So {names[1]!r} should fire; if not, set `classes`." if is_binary_event else ""
    reading.notes.append(f"Classes are numbered in sorted order: {listing(names)}.{event}")
    return by_position
