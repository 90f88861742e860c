"""Boxes from COCO's and YOLO's files."""

import json

import numpy as np
import pytest
from PIL import Image
from support.datasets import Prepared, interface, refusal, tensor

from microforge.formats.detection import DetectionOutputs

BOX = [0.25, 0.1, 0.75, 0.5]
LINE = "1 0.3 0.5 0.4 0.5"
PIXELS = {"resize": "nearest", "color": "gray"}


def detector(classes=2, **kind):
    model = interface(tensor(1, 20, 20, 1, dtype="uint8"), tensor(1, 5, 4, dtype="float32"))
    outputs = DetectionOutputs(places=(0, 1, 2, 3), classes=classes, **kind)
    return model.model_copy(update={"detections": outputs})


def write(root, files):
    """A file without contents is an image of 40x20."""
    for name, content in files.items():
        (file := root / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            Image.new("L", (40, 20)).save(file)
        else:
            file.write_bytes(
                (content if isinstance(content, str) else json.dumps(content)).encode()
            )
    return root


def coco(*annotations, names=("cat", "dog"), ids=(3, 17), images=("a.png",), size=(40, 20)):
    return {
        "images": [
            {"id": number, "file_name": name, "width": size[0], "height": size[1]}
            for number, name in enumerate(images)
        ],
        "categories": [{"id": id, "name": name} for id, name in zip(ids, names, strict=True)],
        "annotations": [
            {"image_id": 0, "category_id": ids[-1], "bbox": [4, 5, 16, 10]} | each
            for each in annotations
        ],
    }


class Boxed(Prepared):
    def __init__(self, folder, path, model=None, **settings):
        super().__init__(folder / "out", model or detector(), path=path, **PIXELS, **settings)
        stored = np.load(self.folder / "boxes.npy").round(6)
        names = map(json.loads, (self.folder / "names.jsonl").read_text().splitlines())
        self.boxes = {n: x[x[:, 0] >= 0].tolist() for n, x in zip(names, stored, strict=True)}
        self.notes = " ".join(self.summary.notes)


@pytest.mark.parametrize(
    ("images", "labels", "path", "given"),
    [
        ("images", "labels", "", None),
        ("images", "labels", "", "labels"),
        ("images", "labels", "images", None),
        ("images/val", "labels/val", "images/val", None),
        ("obj data", "obj data", "obj data", "obj data"),
        ("obj data", "obj data", "obj data", None),
    ],
)
def test_yolo_labels_are_found_in_the_usual_places(images, labels, path, given, tmp_path):
    files = {f"{images}/{name}": None for name in ("a.1.JPG", "b.png", "c.png")}
    polygon = "0 0.1 0.25 0.5 0.3 0.2 0.75"
    texts = {"A.1.txt": f"\ufeff{LINE}\r\n\r\n{polygon} ", "b.txt": "", "classes.txt": "cat"}
    root = write(tmp_path / "set", files | {f"{labels}/{name}": x for name, x in texts.items()})
    read = Boxed(tmp_path, root / path, boxes=given and root / given)
    assert read.boxes == {"a.1.JPG": [[1, *BOX, 0], [0, *BOX, 0]], "b.png": [], "c.png": []}
    assert read.notes == "1 image(s) have no label file, and so no objects: c.png."
    assert read.summary.metric == "map"


def test_a_set_with_its_training_images_says_so(tmp_path):
    files = {"images/train/a.png": None, "images/val/a.png": None, "labels/val/a.txt": LINE}
    read = Boxed(tmp_path, write(tmp_path / "set", files), samples=1)
    assert read.boxes == {"train/a.png": []}
    assert "`train` are scored too" in read.notes


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("2 0.3 0.5 0.4 0.5", "its class is 2, but the model's are 0 to 1"),
        ("cat 0.3 0.5 0.4 0.5", "is not numbers between spaces"),
        ("1 12 10 16 10", "12 is not between 0 and 1"),
        ("1 0.3 0.5 nan 0.5", "nan is not between 0 and 1"),
        ("1 0.3 0.5 -0.05 0.5", "is negative"),
        (f"{LINE} 0.9", "it has 6 numbers"),
    ],
)
def test_a_bad_yolo_line_is_named(line, words, tmp_path):
    root = write(tmp_path / "set", {"images/a.png": None, "labels/a.txt": f"{LINE}\n{line}"})
    reason = refusal(tmp_path / "out", detector(), path=root, **PIXELS)
    assert "a.txt: line 2: " in reason
    assert words in reason


def test_coco_has_ids_with_gaps_crowds_and_images_without_objects(tmp_path):
    listed = ["C:\\set\\z.png", "a.png", "gone.png"]
    labels = coco({}, {"category_id": 3, "iscrowd": 1}, images=listed)
    root = write(tmp_path / "set", dict.fromkeys(["a.png", "more/z.png", "b.png"]) | {"x": labels})
    read = Boxed(tmp_path, root, boxes=root / "x")
    assert [*read.boxes.items()] == [("more/z.png", [[1, *BOX, 0], [0, *BOX, 1]]), ("a.png", [])]
    assert read.summary.classes == ("cat", "dog")
    assert "do not list: b.png. 1 image(s) that the labels list are not in" in read.notes


def test_roboflows_parent_category_is_no_class(tmp_path):
    labels = coco({}, names=("pets", "cat", "dog"), ids=(0, 1, 2))
    for category, parent in zip(labels["categories"], ("none", "pets", "pets"), strict=True):
        category["supercategory"] = parent
    root = write(tmp_path / "set", {"a.png": None, "_annotations.coco.json": labels})
    assert Boxed(tmp_path, root).boxes == {"a.png": [[1, *BOX, 0]]}


@pytest.mark.parametrize(
    ("count", "classes", "wanted"),
    [(1, ["dog"], [0]), (2, ["dog", "cat"], [0, 1]), (9, None, [8, 0])],
)
def test_categories_become_the_models_classes(count, classes, wanted, tmp_path):
    labels = coco({}, {"category_id": 1}, ids=(1, 9))
    root = write(tmp_path / "set", {"a.png": None, "_annotations.coco.json": labels})
    read = Boxed(tmp_path, root, detector(count), classes=classes)
    assert [row[0] for row in read.boxes["a.png"]] == wanted


def test_two_corners_in_place_of_a_size_get_a_note(tmp_path):
    for bbox, is_noted in ([24, 10, 38, 18], True), ([24, 10, 17, 10], False):
        root = write(
            tmp_path / "set", {"a.png": None, "_annotations.coco.json": coco({"bbox": bbox})}
        )
        assert ("1 of 1 boxes reach beyond" in Boxed(tmp_path, root).notes) == is_noted


def test_a_smaller_copy_keeps_its_boxes(tmp_path):
    labels = coco({"bbox": [40, 50, 160, 100]}, size=(400, 200))
    root = write(tmp_path / "set", {"a.png": None, "_annotations.coco.json": labels})
    assert Boxed(tmp_path, root).boxes == {"a.png": [[1, *BOX, 0]]}


@pytest.mark.parametrize("suffix", ["png", "tiff"])
@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_of_the_stored_image_turn_with_it(orientation, suffix, tmp_path):
    pixels, exif = np.zeros((20, 40), np.uint8), Image.Exif()
    pixels[2:8, 4:20], exif[0x0112] = 255, orientation
    labels = coco({"bbox": [4, 2, 16, 6]}, images=[f"a.{suffix}"])
    root = write(tmp_path / "set", {"_annotations.coco.json": labels})
    Image.fromarray(pixels).save(root / f"a.{suffix}", exif=exif)
    read = Boxed(tmp_path, root)
    lit = np.argwhere(read.inputs[0].squeeze())
    assert read.boxes[f"a.{suffix}"] == [[1, *lit.min(axis=0) / 20, *(lit.max(axis=0) + 1) / 20, 0]]

    write(root, {"_annotations.coco.json": coco({}, images=[f"a.{suffix}"], size=(20, 40))})
    assert Boxed(tmp_path, root).boxes[f"a.{suffix}"] == [[1, 0.125, 0.2, 0.375, 1, 0]]


@pytest.mark.parametrize(
    ("labels", "settings", "words"),
    [
        ("{", {}, "it is not JSON"),
        ([], {}, "its top level: input should be a valid dictionary; give a COCO file"),
        (coco({"bbox": [1, 2, 3]}), {}, "annotations.0.bbox.3: field required"),
        (coco({"bbox": [0.1, 0.2, 0.5, 0.5]}), {}, "give them in pixels"),
        (coco({"category_id": 5}), {}, "the category_id 5, which is not listed"),
        (coco({}, ids=(3, 3)), {}, "one category id twice"),
        (coco({}, images=["b.png"]), {}, "lists none of the images, such as a.png"),
        (coco({}, images=["x/a.png", "y/a.png"]), {}, "it lists a.png 2 times"),
        (coco({}, size=(40, 40)), {}, "a.png: it is 40x20, but its boxes are for 40x40"),
        (coco({}, names="abc", ids=(1, 2, 3)), {}, "it has 3 categories (a, b, c), but the model"),
        (coco({}), {"classes": ["x", "y"]}, "none of its categories (cat, dog) is in `classes`"),
        (coco({}), {"classes": ["dog"]}, "has 1 name(s), but the model detects 2"),
    ],
)
def test_a_bad_coco_file_is_refused(labels, settings, words, tmp_path):
    root = write(tmp_path / "set", {"a.png": None, "_annotations.coco.json": labels})
    assert words in refusal(tmp_path / "out", detector(), path=root, **PIXELS, **settings)


def test_a_classifier_keeps_its_classes_beside_a_folder_of_labels(tmp_path):
    files = {"images/cat/a.png": None, "images/dog/a.png": None, "labels/names.txt": "cat"}
    model = interface(detector().inputs[0], tensor(1, 2))
    read = Prepared(tmp_path / "out", model, path=write(tmp_path, files) / "images", **PIXELS)
    assert (read.summary.metric, read.labels) == ("top1", [0, 1])


def test_each_kind_of_model_gets_its_metric_or_a_reason(tmp_path):
    root = write(tmp_path / "set", {"images/a.png": None, "labels/a.txt": LINE})
    centres = Boxed(tmp_path, root, detector(centres_only=True))
    assert (centres.summary.metric, "and not map" in centres.notes) == ("f1", True)
    raw = Boxed(tmp_path, root, detector().model_copy(update={"detections": None})).summary
    assert (raw.metric, "set `detection`" in raw.why_unscored) == (None, True)
    root = write(tmp_path / "classes", {"cat/a.png": None, "dog/a.png": None})
    classes = Prepared(tmp_path / "out", detector(), path=root, **PIXELS).summary
    assert (classes.metric, "give `boxes`" in classes.why_unscored) == (None, True)
