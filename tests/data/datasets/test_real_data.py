"""Real models and data, scored on the outputs of TFLite Micro."""

import shutil

import numpy as np
import pytest
from support.datasets import refusal
from support.shared import MIRROR, ROOT, SHARED, needs_shared

from microforge.compiler.importer import import_model
from microforge.data.datasets import prepare_dataset
from microforge.data.reference.run import run_reference
from microforge.formats.dataset import DatasetSpec, load_builtin_datasets
from microforge.results.scores.metrics import score

IC = "pretrainedResnet_quant.tflite"
VWW = "vww_96_int8.tflite"


def evaluate(folder, tflite, **settings):
    spec = DatasetSpec(**settings).resolve(load_builtin_datasets(ROOT))
    files = {
        key: source.path or MIRROR / source.url.partition("://")[2]
        for key, source in spec.sources().items()
    }
    model = import_model(tflite, folder / "model")
    summary = prepare_dataset(spec, files, model, None, folder / "dataset")
    run_reference(tflite, model, folder / "dataset", folder)
    return summary, score(None, folder / "dataset", folder, model)


def mirrored(name):
    return next(MIRROR.rglob(name))


def test_the_bundled_model_knows_its_words(tmp_path):
    _, found = evaluate(tmp_path, ROOT / "resources/bundled/kws.tflite", builtin="kws_synthetic")
    assert found > 0.8


@pytest.mark.full
@needs_shared
@pytest.mark.parametrize(
    ("model", "settings", "samples", "wanted"),
    [
        ("kws_ref_model.tflite", {"builtin": "kws01"}, 1000, 0.901),
        (IC, {"builtin": "ic_samples"}, 2, 1),
        (VWW, {"builtin": "vww_samples"}, 3, 1),
        (IC, {"path": SHARED / "datasets/ic01"}, 200, 0.875),
    ],
)
def test_scores(tmp_path, model, settings, samples, wanted):
    summary, found = evaluate(tmp_path, mirrored(model), **settings)
    assert (summary.samples, found) == (samples, wanted)


@needs_shared
def test_class_folders_of_photos(tmp_path):
    settings = {"path": SHARED / "datasets/person", "resize": "bilinear", "uint8_to_int8": True}
    _, found = evaluate(tmp_path, mirrored(VWW), **settings)
    assert found == pytest.approx(0.85, abs=0.03)


@needs_shared
def test_pixels_that_were_already_shifted_are_not_shifted_again(tmp_path):
    path = shutil.copytree(
        SHARED / "datasets/ic01", tmp_path / "ic01", copy_function=shutil.copyfile
    )
    for file in path.glob("*.bin"):
        (np.fromfile(file, np.uint8) ^ 0x80).tofile(file)
    model = import_model(mirrored(IC), tmp_path / "model")
    assert "`dtype: int8`" in refusal(tmp_path / "out", model, path=path)


@needs_shared
@pytest.mark.parametrize("name", ["model_ToyCar_quant_fullint_micro.tflite", "ad01_int8.tflite"])
def test_anomaly_score_is_the_error_against_the_float_window(tmp_path, name):
    summary, found = evaluate(tmp_path, mirrored(name), builtin="ad_samples")
    assert (summary.samples, summary.slices, summary.metric) == (1, 40, "mse")
    (output,) = import_model(mirrored(name), tmp_path / "model").outputs
    stored = np.load(tmp_path / "output_0.npy").reshape(40, 640).astype(float)
    real = (stored - (output.zero_point or 0)) * (output.scale or 1)
    windows = np.load(mirrored("anomaly_detection_normal_id_01.npy"))
    assert found == pytest.approx(np.square(real - windows).mean())
    assert found < windows.var() / 4
