import csv

import numpy as np
import onnx
import pytest
from support.command import spawn
from support.onnx_models import OnnxNet, save_data
from support.sensitive import sensitive_model
from support.workflow import Workspace


@pytest.mark.full
def test_a_keras_model_shows_its_float_score_beside_the_devices(tmp_path):
    keras = pytest.importorskip("keras")
    model = keras.Sequential([keras.Input((3,)), keras.layers.Dense(3, use_bias=False)])
    model.set_weights([np.eye(3)])
    model.save(tmp_path / "my model.keras")
    # The last sample's lead is too small for int8, and a tie goes to the first class.
    inputs = np.array([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0.3, 0.30001, 0]], np.float32)
    np.savez(tmp_path / "data.npz", input_0=inputs, labels=[0, 1, 2, 1])
    space = Workspace(tmp_path)
    door = {"dataset": "data.npz", "models": {"v1": "my model.keras"}}
    space.configure(boards=["host"], benchmarks={"door": door})

    result = space.run()
    assert result.returncode == 0, result.stdout
    (row,) = space.rows("door")
    assert (row["status"], row["score"], row["float_score"]) == ("ok", "0.75", "1")


@pytest.mark.full
def test_mixed_recovers_the_score_in_fewer_cycles_and_the_report_points_at_the_cause(tmp_path):
    model, inputs, labels, guilty = sensitive_model(samples=40, side=12)
    onnx.save(model, tmp_path / "my model.onnx")
    save_data(tmp_path / "data.npz", inputs, labels)
    modes = ("int8", "mixed", "int16x8")
    models = {mode: {"path": "my model.onnx", "quantize": mode} for mode in modes}
    space = Workspace(tmp_path)
    door = {"dataset": "data.npz", "max_score_drop": 0.03, "models": models}
    space.configure(boards=["nucleo_l4r5zi"], runner="simulated", benchmarks={"door": door})

    result = space.run("results/door.csv", "results/report.html")
    assert result.returncode == 0, result.stdout
    assert "score    float_score" in result.stdout
    narrow, mixed, wide = ({row["model"]: row for row in space.rows("door")}[m] for m in modes)
    assert [
        (row["status"], row["quantize"], row["float_score"]) for row in (narrow, mixed, wide)
    ] == [("ok", mode, "1") for mode in modes]
    assert float(narrow["score"]) < 0.8 < 0.97 <= float(mixed["score"])
    assert float(narrow["float_max_abs_error"]) > 5 * float(mixed["float_max_abs_error"]) > 0
    assert int(mixed["cycles"]) < int(wide["cycles"])

    artifacts = tmp_path / narrow["artifacts"]
    assert (artifacts / "model.tflite").read_bytes()[4:8] == b"TFL3"
    with (artifacts / "quantization.csv").open() as file:
        worst = max(csv.DictReader(file), key=lambda line: float(line["activation_effect"]))
    assert worst["name"] == guilty
    report = (tmp_path / "results/report.html").read_text()
    assert f"<title>The most harmful: {worst['layer']}, CONV_2D {guilty}</title>" in report


def test_an_onnx_file_runs_from_the_command_line_and_again_when_its_external_data_changes(tmp_path):
    net = OnnxNet()
    model = net.model(net.MatMul(net.input(1, 300), net.weights(4, 300).T))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="my weights.bin")

    def row():
        result = spawn(tmp_path, "run", "m.onnx", "--quantize", "none", "--board", "host")
        assert result.status == 0, result.output
        with (tmp_path / "results/m.csv").open() as file:
            return next(csv.DictReader(file))

    before = row()
    assert (before["status"], before["dataset"]) == ("ok", "random")
    assert float(before["float_max_abs_error"]) < 1e-5
    (tmp_path / "my weights.bin").write_bytes(net.weights(300, 4).tobytes())
    assert row()["model_sha256"] != before["model_sha256"]
