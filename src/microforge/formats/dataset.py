"""The `dataset:` and `metric:` values of the configuration. docs/datasets.md is their manual."""

import difflib
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Literal, Self

import yaml
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    model_validator,
)

from microforge.formats.front_end import MAX_SAMPLE_RATE
from microforge.formats.source import Location, Source
from microforge.formats.values import Count

DATA_KEY = "data"
LIST_KEY = "list"
MASKS_KEY = "masks"
BOXES_KEY = "boxes"
PREPROCESS_KEY = "preprocess"


def _check_metric(text: str) -> str:
    if metric_file(text):
        return _check_function(text)
    if not re.fullmatch(r"top[1-9][0-9]*|auc|mse|f1|iou|map|map50", text):
        raise ValueError(
            f"unknown metric {text!r}: use top1, top<k> (such as top5), f1, auc, mse, iou, map, "
            "map50, or a function of your own as file.py:function"
        )
    return text


def metric_file(metric: str | None) -> Path | None:
    """That of a metric which is the user's own function."""
    return Path(metric.rpartition(":")[0]) if metric and ":" in metric else None


def _check_function(text: str) -> str:
    file, _, function = text.rpartition(":")
    if not file.endswith(".py") or not function.isidentifier():
        raise ValueError(f"{text!r} names no function: write it as file.py:function")
    return text


def _check_class_name(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("YAML reads yes, no, on and off as true or false: put them in quotes")
    return value


def _check_channel(value: object) -> object:
    if value not in (None, "mix") and not (type(value) is int and value >= 0):
        raise ValueError(f"{value!r} is no channel: give its number from 0, or mix")
    return value


ClipEnd = Literal["end", "start", "both"]
ClassName = Annotated[str, BeforeValidator(_check_class_name)]
Metric = Annotated[str, AfterValidator(_check_metric)]
Deviation = Annotated[FiniteFloat, Field(gt=0)]


class SampleFile(Source):
    """One sample of a data set that lists its files one by one."""

    label: Annotated[int, Field(ge=0)] | None = None


class DatasetSpec(Location):
    """Where a data set is, and how its values become a model's inputs."""

    # YAML reads a class folder named 7 as a number.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    # In place of `path` or `url`. `resolve` replaces a `builtin` by its definition.
    builtin: str | None = None
    files: tuple[SampleFile, ...] = ()

    name: str | None = None
    metric: Metric | None = None
    # The bar for `metric` on the whole set.
    target: FiniteFloat | None = None
    # Its number of samples, for choosing shards before it is downloaded or read.
    length: Annotated[int, Field(gt=0)] | None = None

    classes: tuple[ClassName, ...] | None = None
    # Whether a label that is a number is a name in `classes`, or a position in it.
    labels_are: Literal["names", "positions"] | None = None
    label_column: str | None = None
    # A folder with an image of class numbers for each sample.
    masks: Source | None = None
    # A COCO JSON file, or a folder of YOLO's text files.
    boxes: Source | None = None
    # Builds the samples that `sample_list` names from a publisher's archive.
    recipe: Literal["cifar10", "coco", "dcase"] | None = None
    sample_list: Source | None = None

    # The type of the values, for files that do not state it.
    dtype: Literal["int8", "uint8", "int16", "int32", "float32"] | None = None
    preprocess: Annotated[str, AfterValidator(_check_function)] | None = None
    color: Literal["rgb", "gray"] | None = None
    resize: Literal["nearest", "bilinear", "bicubic", "lanczos", "box"] | None = None
    uint8_to_int8: bool = False
    # Sound. The rate is the front end's, or without one that of the first file.
    sample_rate: Annotated[Count, Field(le=MAX_SAMPLE_RATE)] | None = None
    resample: bool = False
    # Of a file that has several: their mean, or the one of this number, from 0.
    channel: Annotated[Literal["mix"] | int | None, BeforeValidator(_check_channel)] = None
    # Where a clip that is too short gets zeros, and where one that is too long loses samples.
    pad: ClipEnd | None = None
    trim: ClipEnd | None = None
    # Real values are (value - mean) / std, with one number or one for each channel.
    mean: FiniteFloat | tuple[FiniteFloat, ...] | None = None
    std: Deviation | tuple[Deviation, ...] | None = None

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if sum(map(bool, (self.path, self.url, self.builtin, self.files))) != 1:
            raise ValueError("a data set needs exactly one of `path`, `url`, `builtin` and `files`")
        if self.uint8_to_int8 and self.normalises:
            raise ValueError("give `uint8_to_int8`, or `mean` and `std`, not both")
        if self.masks and self.boxes:
            raise ValueError("give `masks` or `boxes`, not both")
        if self.builtin:
            return self
        if (self.recipe is None) != (self.sample_list is None):
            raise ValueError("`recipe` and `sample_list` go together")
        if self.target is not None and self.metric is None:
            raise ValueError("`target` needs the `metric` that it is a bar for")
        if self.labels_are == "names" and not self.classes:
            raise ValueError("`labels_are: names` needs the `classes` that list them")
        if self.classes and len(set(self.classes)) != len(self.classes):
            raise ValueError("`classes` names a class twice")
        return self

    @property
    def normalises(self) -> bool:
        return self.mean is not None or self.std is not None

    @property
    def display_name(self) -> str:
        """What the table's `dataset` column shows."""
        return self.name or self.builtin or self.file_name or "listed files"

    def resolve(self, builtins: Mapping[str, "DatasetSpec"]) -> "DatasetSpec":
        """Replaces `builtin` by its definition. Keys given beside it win."""
        if self.builtin is None:
            return self
        if self.builtin not in builtins:
            nearest = difflib.get_close_matches(self.builtin, builtins, n=1, cutoff=0)[0]
            raise ValueError(
                f"unknown built-in data set {self.builtin!r}: did you mean {nearest!r}? "
                f"The choices are {', '.join(builtins)}"
            )
        definition = builtins[self.builtin].model_dump(exclude_defaults=True)
        if self.normalises:
            definition.pop("uint8_to_int8", None)
        if self.metric not in (None, definition.get("metric")):
            definition.pop("target", None)
        given = self.model_dump(exclude_defaults=True, exclude={"builtin"})
        return DatasetSpec.model_validate(definition | given)

    def sources(self) -> dict[str, Source]:
        """Everything to fetch or watch, under keys that are safe as file names."""
        if self.builtin:
            raise ValueError(f"the built-in data set {self.builtin!r} has not been resolved")
        found = {file_key(index): file.source() for index, file in enumerate(self.files)}
        if not self.files:
            found[DATA_KEY] = self.source()
        if self.sample_list:
            found[LIST_KEY] = self.sample_list
        if self.masks:
            found[MASKS_KEY] = self.masks
        if boxes := self.boxes or self._labels_beside_images():
            found[BOXES_KEY] = boxes
        if self.preprocess:
            found[PREPROCESS_KEY] = Source(path=Path(self.preprocess.rpartition(":")[0]))
        return found

    def _labels_beside_images(self) -> Source | None:
        """As Ultralytics finds them: `labels` for `images`, and `labels/val` for `images/val`."""
        if self.path is None or self.masks:
            return None
        for images, split in ((self.path, ""), (self.path.parent, self.path.name)):
            if images.name == "images":
                labels = images.with_name("labels") / split
                if self.path.is_dir() and any(labels.glob("**/*.txt")):
                    return Source(path=labels)
        return None


def locate_data(spec: DatasetSpec | None, downloads: Sequence[Path]) -> dict[str, Path]:
    """A local path for each of the data set's sources."""
    return {key: each.locate(*downloads) for key, each in (spec.sources() if spec else {}).items()}


def file_key(index: int) -> str:
    return f"file_{index}"


def load_builtin_datasets(workflow: Path) -> dict[str, DatasetSpec]:
    """Reads `config/datasets.yaml`, whose paths are relative to the `workflow` folder."""
    entries = yaml.load((workflow / "config" / "datasets.yaml").read_bytes(), yaml.CSafeLoader)
    for name, entry in entries.items():
        entry.setdefault("name", name)
        if "path" in entry:
            entry["path"] = workflow / entry["path"]
    return {name: DatasetSpec.model_validate(entry) for name, entry in entries.items()}
