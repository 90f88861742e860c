"""`project_type: mlperftiny` in the real workflow, beside `host_driven`."""

import numpy as np
import pytest
from support.dense_model import IDENTITY, dense_model
from support.shared import MIRROR, needs_shared
from support.workflow import Workspace

from microforge import layers
from microforge.firmware.exports.writer import KINDS
from microforge.formats.mlperftiny import PERFORMANCE_FILE, Performance


@pytest.mark.full
def test_both_project_types_give_the_same_row(tmp_path):
    random = np.random.default_rng(0)
    x = layers.placeholder((1, 490))
    content = layers.model(x, layers.dense(x, random.normal(size=(12, 490))))
    (tmp_path / "words.tflite").write_bytes(content)
    (tmp_path / "other.tflite").write_bytes(dense_model(IDENTITY))
    models = {
        "a": {"path": "words.tflite", "project_type": "host_driven"},
        "b": {"path": "words.tflite", "shards": 2},
        "c": "other.tflite",
    }
    space = Workspace(tmp_path)
    space.configure(project_type="mlperftiny", samples=5, benchmarks={"words": {"models": models}})
    result = space.run()
    assert result.returncode == 0, result.stdout

    driven, tiny, misfit = space.rows("words")
    assert (tiny["status"], tiny["mismatches"], tiny["project_type"]) == ("ok", "0", "mlperftiny")
    differing = {column for column in tiny if tiny[column] != driven[column]}
    assert differing == {"model", "project_type", "firmware_sha256", "artifact_sha256", "artifacts"}
    runs = Performance.read(tmp_path / tiny["artifacts"] / PERFORMANCE_FILE).runs
    assert [run.seconds >= 10 for run in runs] == [True] * 5
    assert misfit["status"] == "unsupported"
    assert "maps 4 values to 4" in misfit["reason"]
    for row in (driven, tiny, misfit):
        exports = tmp_path / row["artifacts"] / "exports"
        assert {path.name for path in exports.iterdir()} == set(KINDS)


@needs_shared
@pytest.mark.full
@pytest.mark.parametrize(
    ("benchmark", "model_id"), [("kws", "kws01"), ("vww", "vww01"), ("ic", "ic01"), ("ad", "ad01")]
)
def test_the_reference_models(tmp_path, benchmark, model_id):
    space = Workspace(tmp_path)
    space.configure(mirror=str(MIRROR), project_type="mlperftiny", samples=1)
    result = space.run(f"results/{benchmark}.csv")
    assert result.returncode == 0, result.stdout
    for row in space.rows(benchmark):
        assert (row["status"], row["mismatches"]) == ("ok", "0")
        assert Performance.read(tmp_path / row["artifacts"] / PERFORMANCE_FILE).model_id == model_id
