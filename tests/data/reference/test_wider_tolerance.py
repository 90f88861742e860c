"""The tolerance against LiteRT widens only where correct firmware needs that."""

import numpy as np
import pytest
from support.compact import codes
from support.exactness import import_bytes
from support.layers import LAYERS, Draw

from microforge.data.reference.run import run_reference
from microforge.formats.reference import StandIn


def referenced(d, y, tmp_path):
    folder, model = import_bytes(d.writer.finish(y), tmp_path)
    assert model.reference == "litert"
    np.save(folder / "input_0.npy", d.inputs[0][:, None])
    run_reference(folder / "model.tflite", model, folder, folder)
    return StandIn.find(folder), np.load(folder / "output_0.npy")


@pytest.mark.parametrize(
    ("names", "flips"),
    [
        (["hybrid", "RELU", "hybrid", "TANH"], False),
        (["hybrid", "TANH", "RELU", "hybrid"], True),
    ],
)
def test_only_libm_before_a_hybrid_layer_can_flip_it(names, flips, monkeypatch, tmp_path):
    monkeypatch.setattr("platform.machine", lambda: "x86_64")
    d = Draw(0)
    y = d.input((1, 8), "float32")
    for name in names:
        weights = [d.writer.constant(codes(d, (8, 8)), 0.01)] * (name == "hybrid")
        y = d.moved("FULLY_CONNECTED" if weights else name, [y, *weights], y, y.shape)
    stand_in, outputs = referenced(d, y, tmp_path)
    assert (stand_in and stand_in.allowances) == ((abs(outputs).max() / 32,) if flips else None)


@pytest.mark.parametrize(("dtype", "allowances"), [("int8", None), ("int16", (64,))])
def test_only_an_int16_dense_layer_rounds_apart(dtype, allowances, tmp_path):
    d = Draw(0)
    y = LAYERS["FULLY_CONNECTED"](d, "FULLY_CONNECTED", d.input((2, 8), dtype))
    stand_in, _ = referenced(d, d.moved("GELU", [y], y, y.shape, "Gelu"), tmp_path)
    assert (stand_in and stand_in.allowances) == allowances
