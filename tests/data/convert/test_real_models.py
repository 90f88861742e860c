"""Other publishers' models, through the whole workflow."""

import numpy as np
import onnx
import pytest
from support.onnx_models import convert, save_data
from support.shared import SHARED, needs_shared
from support.workflow import Workspace

from microforge.formats.status import CaseError

pytestmark = needs_shared


def rows(tmp_path, models, **settings):
    space = Workspace(tmp_path)
    space.configure(benchmarks={"real": {"models": models, **settings}})
    result = space.run()
    assert result.returncode == 0, result.stdout
    found = {row["model"]: row for row in space.rows("real")}
    assert {(row["status"], row["mismatches"]) for row in found.values()} == {("ok", "0")}
    return found


@pytest.mark.full
@pytest.mark.parametrize(
    "name", ["autoencoder_1d", "fastestdet", "gtcrn_denoiser", "transformer_cct"]
)
def test_an_onnx_model_is_right_in_float_and_exact_in_int8(name, tmp_path):
    file, random = SHARED / f"onnx/{name}.onnx", np.random.default_rng(0)
    graph = onnx.load(file).graph
    inputs = (x for x in graph.input if x.name not in {each.name for each in graph.initializer})
    shapes = ([d.dim_value for d in x.type.tensor_type.shape.dim] for x in inputs)
    save_data(tmp_path / "data.npz", [random.random((3, *shape), np.float32) for shape in shapes])
    models = {mode: {"path": str(file), "quantize": mode} for mode in ("none", "int8")}
    found = rows(tmp_path, models, dataset="data.npz", boards="host")
    assert float(found["none"]["float_max_abs_error"]) < 1e-3
    assert found["int8"]["reference"] == "tflite-micro"


def test_custom_onnx_operators_are_all_named(tmp_path):
    with pytest.raises(CaseError, match=r"RequantShift \(nodes .*no standard operator") as caught:
        convert(SHARED / "onnx/kws_custom_operators.onnx", tmp_path, None)
    assert caught.value.reason.count("'RequantShift_") == 10


@pytest.mark.full
def test_the_float_resnet_keeps_its_score_in_int8(tmp_path):
    model = {"path": str(SHARED / "corpus/mlperf_resnet_float.tflite"), "quantize": "int8"}
    dataset = {"path": str(SHARED / "datasets/ic01"), "std": 1}
    row = rows(tmp_path, {"m": model}, dataset=dataset, boards="host")["m"]
    assert float(row["score"]) >= float(row["float_score"]) - 0.02 > 0.8


@pytest.mark.full
def test_a_keras_gru_is_small_and_keeps_its_score_despite_spikes(tmp_path):
    pytest.importorskip("keras")
    imu = SHARED / "datasets/imu"
    row = rows(tmp_path, {"m": str(imu / "gru.keras")}, dataset=str(imu / "test.npz"))["m"]
    assert int(row["flash_bytes"]) <= 20_000
    assert float(row["score"]) >= float(row["float_score"]) - 0.02 > 0.8
    assert "Rare spikes in 'input_layer" in row["reason"]


def test_a_float_detector_is_quantised_up_to_its_post_processing(tmp_path):
    random = np.random.default_rng(0)
    inputs = [random.uniform(0.3, 1, (20, 1, 12, last)).astype(np.float32) for last in (4, 3)]
    converted = convert(
        SHARED / "cases/converters/detection_postprocess.tflite", tmp_path, "int8", inputs
    )
    (main,) = converted.subgraphs
    assert [each.dtype for each in main.inputs + main.outputs] == ["int8"] * 2 + ["float32"] * 4
    wanted = np.load(converted.folder / "output_2.npy")[:, 0, 0, 0]
    np.testing.assert_allclose(converted.outputs(inputs)[2][:, 0, 0], wanted, atol=0.01)
