"""Chooses the reader for a data set, and sums up what it gave."""

import tempfile
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path, PurePath

from microforge.data.datasets import (
    arrays,
    clips,
    features,
    folders,
    labels,
    masks,
    mlperf,
    noise,
    recipes,
    semantics,
    sound,
)
from microforge.data.datasets.boxes import BoxedImages
from microforge.data.datasets.files import FileEntry, read_file
from microforge.data.datasets.preprocess import load_function, read_generated
from microforge.data.datasets.sample import DataError, Reading, Sample, located
from microforge.data.datasets.store import Contents, store
from microforge.formats.dataset import (
    BOXES_KEY,
    DATA_KEY,
    LIST_KEY,
    MASKS_KEY,
    PREPROCESS_KEY,
    DatasetSpec,
    file_key,
)
from microforge.formats.model import ModelSummary
from microforge.formats.samples import (
    BOXES_FILE,
    DATASET_FILE,
    EXPECTED_FILE,
    LABELS_FILE,
    MASKS_FILE,
    ORIGINAL_FILE,
    SLICES_FILE,
    DatasetSummary,
)
from microforge.formats.source import LIST_FILE
from microforge.formats.status import CaseError, Status

_RANDOM = DatasetSpec(path=Path("random"))
_READERS = {
    ".npz": arrays.read_npz,
    ".npy": arrays.read_npy,
    ".csv": features.read_features,
    ".tsv": features.read_features,
}
# Outliers are clamped in any data set. More than this share hints at the wrong units.
_NOTABLE_CLAMPING = 0.05


def prepare_dataset(
    spec: DatasetSpec | None,
    files: Mapping[str, Path],
    model: ModelSummary,
    samples: int | None,
    destination: Path,
) -> DatasetSummary:
    """Writes at most `samples` of the data set into the folder `destination`, or nothing at all.

    `files` has a local path for each key of `spec.sources()`. Without a `spec`, inputs are random.
    """
    destination.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
        try:
            with located((spec.path or spec.display_name) if spec else "random inputs"):
                if spec is None:
                    summary = _prepare_random(model, samples, Path(scratch))
                else:
                    summary = _prepare(spec, files, model, samples, Path(scratch))
        except DataError as error:
            raise CaseError(Status.FAILED, " ".join(f"{error}.".splitlines())) from None
        summary.write(Path(scratch, DATASET_FILE))
        destination.mkdir(exist_ok=True)
        optional = (LABELS_FILE, MASKS_FILE, BOXES_FILE, EXPECTED_FILE, ORIGINAL_FILE, SLICES_FILE)
        for stale in optional:
            (destination / stale).unlink(missing_ok=True)
        for file in Path(scratch).iterdir():
            file.replace(destination / file.name)
    return summary


def _prepare_random(model: ModelSummary, limit: int | None, folder: Path) -> DatasetSummary:
    samples = islice(noise.random_samples(model), limit or noise.DEFAULT_SAMPLES)
    contents = store(samples, Reading(_RANDOM, model), folder)
    return DatasetSummary(name=_RANDOM.display_name, samples=contents.samples, random=True)


def _prepare(
    spec: DatasetSpec,
    files: Mapping[str, Path],
    model: ModelSummary,
    limit: int | None,
    folder: Path,
) -> DatasetSummary:
    reading = Reading(spec, model, classes=spec.classes or (), labels_are=spec.labels_are)
    boxed = BoxedImages.find(files.get(DATA_KEY), files.get(BOXES_KEY), reading)
    if spec.classes and not boxed:
        labels.check_class_count(len(spec.classes), model, "check the data set and its `classes`")
    if spec.preprocess:
        reading.preprocess = load_function(files[PREPROCESS_KEY], spec.preprocess.split(":")[-1])
    clips.check_settings(reading)
    samples = boxed.samples(reading) if boxed else _read(files, reading)
    if spec.masks:
        samples = masks.with_masks(samples, files[MASKS_KEY], model)
    contents = store(islice(samples, limit), reading, folder, model.is_stream)
    if not contents.samples:
        raise DataError("it has no samples; add some, or remove `dataset` to use random inputs")
    if boxed:
        boxed.write(contents.samples, folder)
        contents.files.add(BOXES_FILE)
    complete = spec.target is not None and next(samples, None) is None

    if contents.clamped_values > _NOTABLE_CLAMPING * contents.real_values:
        reading.notes.append(
            f"{contents.clamped_values / contents.real_values:.0%} of the values lie outside the "
            "range of the model's input and were clamped; check `mean` and `std`."
        )
    autoencoder = (
        semantics.may_reconstruct(model)
        and contents.files.isdisjoint((EXPECTED_FILE, MASKS_FILE, BOXES_FILE))
        and contents.classes_seen <= {0, 1}
        and len(reading.classes) <= 2
    )
    unsuited = _why_no_default(contents, model, autoencoder)
    return DatasetSummary(
        name=spec.display_name,
        samples=contents.samples,
        slices=contents.slices,
        metric=spec.metric
        or (None if unsuited else _default_metric(contents, reading, autoencoder)),
        why_unscored=unsuited or "",
        target=spec.target if complete else None,
        classes=reading.classes,
        autoencoder=autoencoder,
        notes=tuple(reading.notes),
    )


def _read(files: Mapping[str, Path], reading: Reading) -> Iterator[Sample]:
    spec = reading.spec
    if spec.files:
        return (
            read_file(files[file_key(index)], FileEntry(file.file_name, file.label), reading)
            for index, file in enumerate(spec.files)
        )
    path = files[DATA_KEY]
    if not path.exists():
        raise DataError("there is no such file or folder; correct `dataset`")
    if spec.recipe:
        return recipes.read_archive(path, files[LIST_KEY], reading)
    if path.is_dir():
        for child in sorted(path.iterdir()):
            if child.name.lower() == LIST_FILE:
                return mlperf.read_folder(child, spec.file_name, reading)
        return folders.read_folders(path, reading)
    if spec.path and spec.file_name.lower() == LIST_FILE:
        raise DataError(f"this is the list of a folder; write `dataset: {spec.path.parent}`")
    # A download's local name need not be that of its URL.
    if reader := _READERS.get(PurePath(spec.file_name).suffix.lower()):
        return reader(path, reading)
    if reading.preprocess:
        return read_generated(reading.preprocess, path)
    if PurePath(spec.file_name).suffix.lower() in sound.SUFFIXES:
        return iter([read_file(path, FileEntry(spec.file_name), reading)])
    raise DataError(
        "it is not a folder, or an .npz, .npy, .csv or sound file; convert it, or set `preprocess`"
    )


def _why_no_default(contents: Contents, model: ModelSummary, autoencoder: bool) -> str | None:
    if BOXES_FILE in contents.files and not model.detections:
        return (
            "the labels are boxes, but the model's outputs are not; set `detection` to decode them."
        )
    if LABELS_FILE not in contents.files or autoencoder:
        return None
    if model.detections:
        return (
            "the model finds boxes, but each label is one class; give `boxes`, "
            "or set `metric` to a function of your own."
        )
    if model.surroundings and model.surroundings.decision:
        return None
    is_detector = model.stateful and contents.slices > 1 and semantics.size(model.outputs[0]) == 1
    if is_detector or contents.longest_clip > 1:
        return (
            "the model listens to a stream and fires at one moment of a clip, which the mean "
            "of its outputs hides; set `decision`, or `metric` to a function of your own."
        )
    if masks.MaskShape.of(model) and EXPECTED_FILE not in contents.files:
        return (
            "the model's output is an image, but each label is one class; give `masks`, or "
            "`boxes` and `detection`, or set `metric` to a function of your own."
        )
    return None


def _default_metric(contents: Contents, reading: Reading, autoencoder: bool) -> str | None:
    model = reading.model
    if BOXES_FILE in contents.files and model.detections:
        return "f1" if model.detections.centres_only else "map"
    if MASKS_FILE in contents.files:
        return "iou"
    if LABELS_FILE not in contents.files:
        return "mse" if EXPECTED_FILE in contents.files else None
    single_score = semantics.size(model.outputs[0]) == 1 and not semantics.outputs_class_number(
        model
    )
    is_decided = model.surroundings and model.surroundings.decision
    if is_decided or (single_score and semantics.last_operator(model) == "LOGISTIC"):
        return "top1"
    if single_score and reading.classes:
        return "auc"
    if autoencoder or single_score:
        return "auc" if len(contents.classes_seen) == 2 else "mse"
    return "top1"
