"""F1, masks, a user's function, and the models that no default suits."""

import csv

import numpy as np
import onnx
import pytest
from PIL import Image
from support.datasets import Prepared, interface, refusal, scored, tensor
from support.onnx_models import OnnxNet
from support.workflow import Workspace

from microforge.formats.samples import DATASET_FILE, DatasetSummary
from microforge.formats.status import CaseError
from microforge.results.scores.comparison import Outputs, compare
from microforge.results.scores.metrics import score

PHOTO = tensor(1, 2, 3, 3, dtype="float32")
MASKS = np.array([[[0, 1, 1], [2, 2, 255]], [[0, 0, 0], [0, 0, 1]]])
GUESSES = np.array([[[0, 1, 2], [2, 2, 0]], [[0, 0, 1], [0, 0, 1]]])
# Classes 0, 1 and 2 have 5 of 6, 2 of 4 and 2 of 3 pixels in common.
IOU = (5 / 6 + 2 / 4 + 2 / 3) / 3


def real(*shape):
    return tensor(*shape, dtype="float32")


def test_f1_is_the_mean_over_classes(tmp_path):
    outputs = np.eye(4)[[0, 1, 1, 2, 2, 2]]
    given = scored(tmp_path, interface(real(1, 2), real(1, 4)), outputs, [0, 0, 1, 1, 2, 2])
    assert score("f1", *given) == pytest.approx((2 / 3 + 2 / 4 + 4 / 5) / 3)


@pytest.mark.parametrize("outputs", [[0.9, 0.2, 0.8, 0.1, 0.1], np.eye(2)[[1, 0, 1, 0, 0]]])
def test_f1_of_two_classes_is_that_of_class_one(outputs, tmp_path):
    model = interface(real(1, 2), real(1, np.size(outputs) // 5), "LOGISTIC")
    assert score("f1", *scored(tmp_path, model, outputs, [1, 1, 0, 0, 0])) == 0.5


def test_iou_is_the_default_for_masks_and_leaves_out_ignored_pixels(tmp_path):
    model = interface(PHOTO, real(1, 2, 3, 3))
    assert score(None, *scored(tmp_path, model, np.eye(3)[GUESSES], MASKS)) == pytest.approx(IOU)


def test_iou_follows_channels_first_and_takes_one_hot_labels(tmp_path):
    model = interface(real(1, 3, 2, 5), real(1, 3, 2, 5))
    masks, guesses = (np.pad(each % 255, ((0, 0), (0, 0), (0, 2))) for each in (MASKS, GUESSES))
    labels, outputs = (np.eye(3)[each].transpose(0, 3, 1, 2) for each in (masks, guesses))
    assert score(None, *scored(tmp_path, model, outputs, labels)) == pytest.approx(
        (14 / 15 + 2 / 4 + 2 / 3) / 3
    )


def test_iou_takes_a_model_with_its_own_arg_max(tmp_path):
    model = interface(PHOTO, tensor(1, 2, 3, dtype="int32", scale=None), "ARG_MAX")
    assert score(None, *scored(tmp_path, model, GUESSES, MASKS)) == pytest.approx(IOU)


@pytest.mark.parametrize(("last", "wanted"), [("CONV_2D", 2 / 3), ("LOGISTIC", 1 / 2)])
@pytest.mark.parametrize("white", [1, 255])
def test_one_channel_is_a_logit_or_a_probability_of_the_foreground(last, wanted, white, tmp_path):
    model = interface(PHOTO, real(1, 2, 3, 1), last)
    outputs, masks = [[0.9, 0.3, 0.2, 0, 0, 0]], white * np.array([[[1, 1, 0], [0, 0, 0]]])
    assert score(None, *scored(tmp_path, model, outputs, masks)) == pytest.approx(wanted)


def test_real_valued_images_keep_their_squared_error(tmp_path):
    model = interface(PHOTO, real(1, 2, 3, 1), "CONV_2D")
    given = scored(tmp_path, model, np.zeros((1, 6)), np.full((1, 2, 3), 0.5))
    assert score(None, *given) == 0.25
    with pytest.raises(CaseError, match="iou does not apply: the labels are no masks"):
        score("iou", *given)


def photos_and_masks(root, masks):
    for name, mask in masks.items():
        for folder in "photos", "masks":
            (root / folder).mkdir(exist_ok=True)
        Image.new("RGB", (3, 2)).save((root / "photos" / name).with_suffix(".jpg"))
        mask.save(root / "masks" / name)
    return {"path": root / "photos", "masks": root / "masks", "std": 1}


def test_masks_are_read_from_grey_palette_and_larger_images(tmp_path):
    grey = Image.fromarray(MASKS[0].astype(np.uint8))
    palette = Image.frombytes("P", (3, 2), grey.tobytes())
    palette.putpalette(list(range(256))[::-1] * 3)
    large = grey.resize((12, 8), Image.Resampling.NEAREST).convert("RGB")
    settings = photos_and_masks(tmp_path, {"a.b.png": grey, "b.PNG": palette, "c d.png": large})
    Prepared(tmp_path / "out", interface(PHOTO, real(1, 2, 3, 3)), **settings)
    assert np.load(tmp_path / "out/masks.npy").tolist() == [MASKS[0].tolist()] * 3


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (Image.new("RGB", (3, 2), "red"), "a.png: it is in colour"),
        (Image.new("L", (3, 2), 7), "it has the values 7, but the model has 3 classes"),
        (None, "a.jpg has 0 masks"),
    ],
)
def test_a_bad_mask_is_named(mask, cause, tmp_path):
    settings = photos_and_masks(tmp_path, {"a.png": mask or Image.new("L", (3, 2))})
    if mask is None:
        (tmp_path / "masks/a.png").unlink()
    assert cause in refusal(tmp_path / "out", interface(PHOTO, real(1, 2, 3, 3)), **settings)


def wake_word(tmp_path):
    """Two clips of three slices. It fires once in the second."""
    model = interface(real(1, 2), tensor(1, 1, scale=0.01), "LOGISTIC").model_copy(
        update={"stateful": True}
    )
    for name in "01":
        (tmp_path / "clips" / name).mkdir(parents=True)
        np.save(tmp_path / "clips" / name / "clip.npy", np.zeros((3, 1, 2), np.float32))
    Prepared(tmp_path / "dataset", model, path=tmp_path / "clips")
    np.save(tmp_path / "output_0.npy", np.array([1, 2, 1, 0, 99, 0], np.int8).reshape(2, 3, 1, 1))
    return model, tmp_path / "dataset", Outputs(tmp_path)


def test_a_stateful_detector_gets_a_reason_in_place_of_a_score(tmp_path):
    comparison, _ = compare(*wake_word(tmp_path), None, tmp_path / "out")
    assert comparison.score is None
    assert "There is no score: the model listens to a stream" in comparison.why_unscored
    asked, _ = compare(*wake_word(tmp_path / "again"), "f1", tmp_path / "out")
    assert (asked.score, "The score may mislead" in asked.why_unscored) == (0, True)


def test_a_metric_without_labels_says_so(tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((2, 1, 2), np.float32))
    np.save(tmp_path / "output_0.npy", np.zeros((2, 1, 1, 2), np.float32))
    model = interface(real(1, 2), real(1, 2))
    Prepared(tmp_path / "dataset", model, path=tmp_path / "x.npy")
    comparison, _ = compare(model, tmp_path / "dataset", Outputs(tmp_path), "map", tmp_path / "out")
    assert "lacks the labels that map needs" in comparison.why_unscored


def test_class_folders_do_not_fail_a_model_whose_output_is_an_image(tmp_path):
    for name in ("cat", "dog"):
        (tmp_path / "set" / name).mkdir(parents=True)
        np.save(tmp_path / "set" / name / "a.npy", np.zeros(PHOTO.shape, PHOTO.dtype))
    model = interface(PHOTO, real(1, 4, 5, 2))
    summary = Prepared(tmp_path / "dataset", model, path=tmp_path / "set").summary
    assert (summary.metric, "give `masks`" in summary.why_unscored) == (None, True)


def test_so_does_an_image_with_one_class_for_a_label(tmp_path):
    dataset, *_ = scored(tmp_path, interface(PHOTO, real(1, 2, 2, 2)), np.zeros((2, 8)), [0, 1])
    summary = DatasetSummary.read(dataset / DATASET_FILE)
    assert (summary.metric, "give `masks`" in summary.why_unscored) == (None, True)


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("((outputs.max(axis=(1, 2)) > 0.97) == labels).mean()", 1),
        ("outputs[1, 1, 0]", 0.99),
        ("outputs", "returned ndarray; return one number"),
        ("1 / 0", r"`metric` raised ZeroDivisionError at .*own.py:2"),
        ("float('nan')", "returned NaN"),
        ("(labels[:1] + 0.5).reshape(())", 0.5),
    ],
)
def test_a_users_function_gets_real_outputs_and_labels(body, result, tmp_path):
    (tmp_path / "own.py").write_text(f"def fired(outputs, labels):\n    return {body}\n")
    model, dataset, outputs = wake_word(tmp_path)
    arguments = f"{tmp_path / 'own.py'}:fired", dataset, outputs.device, model
    if isinstance(result, str):
        with pytest.raises(CaseError, match=result):
            score(*arguments)
    else:
        assert score(*arguments) == pytest.approx(result)


@pytest.mark.full
def test_the_report_shows_the_worst_masks_and_a_changed_function_scores_again(tmp_path):
    net = OnnxNet()
    onnx.save(
        net.model(net.Conv(net.input(1, 1, 8, 8), np.ones((1, 1, 1, 1)))), tmp_path / "m.onnx"
    )
    inputs = net.random.normal(size=(5, 1, 8, 8)).astype(np.float32)
    masks = inputs[:, 0] > 0
    masks[3] = ~masks[3]
    np.savez(tmp_path / "data.npz", input_0=inputs, labels=masks)
    (tmp_path / "own.py").write_text("def count(outputs, labels):\n    return len(labels)\n")
    space = Workspace(tmp_path)
    models = {"a": "m.onnx", "b": {"path": "m.onnx", "metric": "own.py:count"}}
    space.configure(
        boards="host", quantize="none", benchmarks={"s": {"dataset": "data.npz", "models": models}}
    )
    assert space.run("results/report.html").returncode == 0
    first, second = space.rows("s")
    assert (first["metric"], second["score"]) == ("iou", "5")
    assert 0.5 < float(first["score"]) < 0.8
    with (tmp_path / first["artifacts"] / "predictions.csv").open() as file:
        assert [line["iou"] for line in csv.DictReader(file)] == ["1", "1", "1", "0", "1"]
    assert '<p class="aside">3 (0), 0 (1), ' in (tmp_path / "results/report.html").read_text()
    (tmp_path / "own.py").write_text("def count(outputs, labels):\n    return 7\n")
    assert space.run("results/s.csv").returncode == 0
    assert space.rows("s")[1]["score"] == "7"
