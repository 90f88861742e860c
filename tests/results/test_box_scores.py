"""mAP against pycocotools', F1 by centres, and what a user sees of the worst samples."""

import csv
import json

import numpy as np
import onnx
import pytest
from PIL import Image
from support.datasets import Prepared, interface, tensor
from support.detection import anchor_rows, coco_scores, detections, suppressed
from support.exactness import import_bytes
from support.onnx_models import OnnxNet
from support.shared import SHARED, needs_shared
from support.workflow import Workspace

from microforge.data.convert import convert_model
from microforge.data.convert.samples import ConversionData
from microforge.data.detection.reals import Reals
from microforge.data.detection.suppression import Candidates, suppress
from microforge.data.draft import Draft, DraftTensor
from microforge.data.draft.writer import write_draft
from microforge.data.reference.run import run_reference
from microforge.formats.conversion import ConversionOptions
from microforge.formats.dataset import DatasetSpec
from microforge.formats.detection import DetectionOutputs, DetectionSpec
from microforge.formats.status import CaseError
from microforge.results.scores.comparison import Outputs, compare
from microforge.results.scores.metrics import score

CATEGORIES = (2, 5, 11)
SIDE = 32


def write_set(folder, objects, photos=None):
    """For each image, rows of top, left, bottom and right in pixels, class and crowd."""
    labels = {"images": [], "annotations": []}
    labels["categories"] = [{"id": each, "name": f"<{each}>"} for each in CATEGORIES]
    folder.mkdir()
    for number, rows in enumerate(objects):
        name = f"{number}.png"
        pixels = np.zeros((SIDE, SIDE, 3)) if photos is None else photos[number]
        Image.fromarray(pixels.astype(np.uint8)).save(folder / name)
        labels["images"].append({"id": number, "file_name": name, "width": SIDE, "height": SIDE})
        for top, left, bottom, right, label, crowd in np.reshape(rows, (-1, 6)).tolist():
            box = {"bbox": [left, top, right - left, bottom - top], "iscrowd": int(crowd)}
            ids = {"image_id": number, "category_id": CATEGORIES[int(label)]}
            labels["annotations"].append(box | ids)
    (folder / "_annotations.coco.json").write_text(json.dumps(labels))
    return labels


def given(folder, objects, found, **kind):
    """The labels, and the arguments that scoring takes. The outputs are in TensorFlow 2's order."""
    slots = max(1, *map(len, found))
    rows = np.zeros((len(found), 1, 1, slots, 6), np.float32)
    for row, each in zip(rows, found, strict=True):
        row[0, 0, : len(each)] = np.reshape(each, (-1, 6)) / [*[SIDE] * 4, 1, 1]
    counts = np.float32([*map(len, found)]).reshape(-1, 1, 1)
    outputs = rows[..., 5], rows[..., :4], counts, rows[..., 4]
    update = {
        "outputs": tuple(tensor(*each.shape[2:], dtype="float32") for each in outputs),
        "detections": DetectionOutputs(places=(1, 3, 0, 2), classes=3, **kind),
    }
    model = interface(tensor(1, SIDE, SIDE, 3, dtype="uint8")).model_copy(update=update)
    labels = write_set(folder / "photos", objects)
    Prepared(folder / "dataset", model, path=folder / "photos")
    for index, values in enumerate(outputs):
        np.save(folder / f"output_{index}.npy", values)
    return labels, (folder / "dataset", folder, model)


@pytest.mark.parametrize("seed", range(12))
def test_map_equals_pycocotools(seed, tmp_path):
    """On few pixels and few scores, so that IoUs meet the thresholds and scores tie."""
    generator, objects, found = np.random.default_rng(seed), [], []

    def boxes(count):
        corners = generator.integers(0, 12, (count, 2))
        ends = corners + generator.integers(1, 16, (count, 2))
        return np.column_stack([corners, ends, generator.integers(0, 1 + seed % 3, count)])

    for image in range(6):
        true = boxes(generator.integers(image == 0, 8))
        objects.append(np.column_stack([true, generator.random(len(true)) < 0.2 * (image > 0)]))
        near = true.repeat(generator.integers(0, 3, len(true)), axis=0)
        near[:, 2:4] += generator.integers(-1, 3, (len(near), 2))
        rows = np.vstack([near, boxes(130 if seed == image == 0 else generator.integers(4))])
        found.append(np.column_stack([rows, generator.integers(1, 8, len(rows)) / 8]))
    labels, arguments = given(tmp_path, objects, found)
    wanted = coco_scores(labels, [rows / [*[SIDE] * 4, 1, 1] for rows in found], CATEGORIES)
    assert 0 < wanted[0] < wanted[1]
    assert (score(None, *arguments), score("map50", *arguments)) == pytest.approx(wanted, abs=1e-12)


def test_a_box_between_two_objects_takes_the_later_as_in_pycocotools(tmp_path):
    objects = [[[0, 0, 8, 8, 0, 0], [0, 4, 8, 12, 0, 0]]]
    found = np.array([[[0, 2, 8, 10, 0, 0.9], [0, 0, 8, 8, 0, 0.8]]])
    labels, arguments = given(tmp_path, objects, found)
    assert coco_scores(labels, found / [*[SIDE] * 4, 1, 1], CATEGORIES)[1] == pytest.approx(1)
    assert score("map50", *arguments) == 1


def test_f1_counts_each_object_once_by_its_centre(tmp_path):
    large, tiny, crowd = [0, 0, 16, 16, 0, 0], [24, 24, 26, 26, 0, 0], [16, 0, 32, 16, 0, 1]
    cells = [[0, 0, 8, 8, 0, 0.9], [8, 8, 16, 16, 0, 0.8], [24, 24, 32, 32, 0, 0.7]]
    cells += [[24, 0, 32, 8, 0, 0.6], [8, 0, 16, 8, 1, 0.5]]
    objects = [[], [large, tiny, crowd], [large]]
    _, (dataset, outputs, model) = given(tmp_path, objects, [[], cells, []], centres_only=True)
    comparison, _ = compare(model, dataset, Outputs(outputs), None, tmp_path / "seen")
    # Class 0 has 2 hits of 3 objects and 3 detections, and class 1 only a false alarm.
    assert (comparison.metric, comparison.score) == ("f1", pytest.approx((2 / 3 + 0) / 2))
    with (tmp_path / "seen" / "predictions.csv").open() as file:
        lines = [",".join(line[3:4] + line[-3:]) for line in csv.reader(file)]
    assert lines == ["predicted,objects,missed,false_alarms", ",0,0,0", ",2,0,2", ",1,1,0"]
    sheet = np.asarray(Image.open(tmp_path / "seen" / "worst_boxes.png").convert("RGB"))
    marked = sheet.any(axis=2)[:224], sheet.any(axis=2)[228:]
    shown = [[row[:, x : x + 224].any() for x in (0, 228, 456)] for row in marked]
    assert shown == [[True, True, False], [True, False, False]]
    with pytest.raises(CaseError, match="finds centres and no sizes; use f1"):
        score("map", dataset, outputs, model)


def test_a_metric_that_does_not_suit_boxes_is_refused(tmp_path):
    _, (dataset, outputs, model) = given(tmp_path, [[0, 0, 8, 8, 0, 0]], [[]])
    assert score(None, dataset, outputs, model) == 0
    with pytest.raises(CaseError, match="the labels are boxes; use map"):
        score("top1", dataset, outputs, model)
    with pytest.raises(CaseError, match="set `detection` to decode them"):
        score("map", dataset, outputs, model.model_copy(update={"detections": None}))


def test_a_models_own_post_processing_is_found_in_any_order(tmp_path):
    graph = Draft([DraftTensor((9, 2)), DraftTensor((9, 1))])
    pairs, scores = (Reals(graph, each) for each in graph.inputs)
    suppress(Candidates(pairs, pairs, scores, None, 1), 0.5, 0.5, 3)
    (operator,) = (each for each in graph.operators if each.is_custom)
    graph.outputs = [operator.outputs[place] for place in (2, 0, 3, 1)]
    wanted = DetectionOutputs(places=(1, 3, 0, 2), classes=1)
    assert import_bytes(write_draft(graph), tmp_path)[1].detections == wanted
    assert graph.summary().detections == wanted


@pytest.fixture
def squares(tmp_path):
    """A network in YOLOv8's form that finds squares of red, green or blue, and a synthetic set."""
    net, generator = OnnxNet(), np.random.default_rng(0)
    cells = net.Conv(
        net.input(1, 3, SIDE, SIDE), np.ones((3, 1, 8, 8)) / 64, strides=[8, 8], group=3
    )
    rows = net.Reshape(cells, [1, 3, 16])
    corners = np.stack(np.divmod(np.arange(16), 4)[::-1]) * 8.0
    places = np.vstack([corners + 4, np.full((2, 16), 8)])[None]
    # In pixels, and of a size that depends on the picture.
    boxes = net.Add(net.MatMul(np.outer([0, 0, 1, 1], [0.3] * 3), rows), places)
    scores = net.Sigmoid(net.Mul(net.Sub(rows, 0.5), 4.0))
    onnx.save(net.model(net.Concat(boxes, scores, axis=1)), tmp_path / "squares.onnx")
    photos, objects = generator.integers(0, 30, (8, SIDE, SIDE, 3)), []
    for photo in photos:
        objects.append([])
        for cell in generator.choice(16, 3, replace=False):
            (top, left), label = np.multiply(divmod(cell, 4), 8), generator.integers(3)
            photo[top : top + 8, left : left + 8, label] = generator.integers(150, 256)
            objects[-1].append([top, left, top + 8, left + 8, label, 0])
    objects[5].append([1, 1, 30, 30, 0, 0])
    return write_set(tmp_path / "photos", objects, photos)


@pytest.mark.parametrize("quantize", ["int8", "mixed", "none"])
def test_a_converted_detector_has_its_score_and_its_float_score(quantize, squares, tmp_path):
    data = ConversionData(DatasetSpec(path=tmp_path / "photos", std=255))
    detection = DetectionSpec(kind="yolo", head="v8", coordinates="pixels")
    (made := tmp_path / "made").mkdir()
    options = ConversionOptions(quantize=quantize, detection=detection)
    report = convert_model(tmp_path / "squares.onnx", made, options, data)
    assert ("the score drops by" in " ".join(report.remarks)) == (quantize == "mixed")
    folder, model = import_bytes((made / "model.tflite").read_bytes(), tmp_path)
    assert model.reference == "tflite-micro"
    dataset = Prepared(tmp_path / "dataset", model, path=tmp_path / "photos", std=255).folder
    run_reference(made / "model.tflite", model, dataset, folder)
    comparison, _ = compare(model, dataset, Outputs(folder, None, made), None, tmp_path / "seen")
    outputs = [np.load(made / f"output_{index}.npy") for index in range(1, 5)]
    wanted, _ = coco_scores(squares, [*map(detections, *outputs)], CATEGORIES)
    assert 0.8 < wanted < 1
    assert comparison.float_score == pytest.approx(wanted)
    assert comparison.score == pytest.approx(wanted, abs=0.02)
    # The scores share the output with pixels, and yet keep their detail.
    np.testing.assert_allclose(np.load(folder / "output_3.npy"), outputs[2], atol=0.015)


@pytest.mark.full
def test_the_workflow_scores_a_detector_and_shows_its_worst(squares, tmp_path):
    space = Workspace(tmp_path)
    detection = {"kind": "yolo", "head": "v8", "coordinates": "pixels"}
    models = {"a": {"path": "squares.onnx", "detection": detection}, "raw": "squares.onnx"}
    benchmark = {"dataset": {"path": "photos", "std": 255}, "models": models}
    space.configure(boards="host", benchmarks={"s": benchmark})
    assert space.run("results/report.html").returncode == 0
    row, raw = space.rows("s")
    assert (row["status"], row["mismatches"], row["metric"]) == ("ok", "0", "map")
    outputs = list(np.load(tmp_path / row["artifacts"] / "outputs.npz").values())[1:5]
    wanted, _ = coco_scores(squares, [*map(detections, *outputs)], CATEGORIES)
    assert float(row["score"]) == pytest.approx(wanted, abs=1e-6)
    assert (raw["status"], raw["score"], "set `detection`" in raw["reason"]) == ("ok", "", True)
    assert (
        ">5.png (1 of 4 missed, 0 false alarms), 0"
        in (tmp_path / "results/report.html").read_text()
    )


@needs_shared
@pytest.mark.full
def test_a_published_detectors_boxes_are_those_of_its_heads(tmp_path):
    anchors = [[116, 90, 156, 198, 373, 326], [30, 61, 62, 45, 59, 119], [10, 13, 16, 30, 33, 23]]
    detection = {"kind": "yolo", "head": "v3", "anchors": anchors, "threshold": 0.05}
    model = {"path": str(SHARED / "corpus/mcunet_detection_int8.tflite"), "detection": detection}
    dataset = {"path": str(SHARED / "datasets/person/person"), "resize": "bilinear", "color": "rgb"}
    benchmark = {"dataset": dataset | {"mean": 127.5, "std": 127.5}, "models": {"m": model}}
    space = Workspace(tmp_path)
    space.configure(samples=8, runs_per_sample=1, benchmarks={"s": benchmark})
    assert space.run("results/s.csv").returncode == 0
    (row,) = space.rows("s")
    assert (row["status"], row["mismatches"], float(row["max_abs_error"])) == ("ok", "0", 0)
    outputs = list(np.load(tmp_path / row["artifacts"] / "outputs.npz").values())[:7]
    assert outputs[6].sum() > 8
    for each in zip(*outputs, strict=True):
        grids = [np.float64(x).reshape(*x.shape[-3:-1], 3, 6) for x in each[:3]]
        parts = [anchor_rows(*pair, (160, 128)) for pair in zip(grids, anchors, strict=True)]
        np.testing.assert_allclose(detections(*each[3:]), suppressed(parts[::-1], 0.05), atol=1e-5)
