import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
from tflite_micro.python.tflite_micro import runtime

from microforge.compiler.importer import import_model
from microforge.compiler.importer.reader import read_subgraphs
from microforge.data.convert import convert_model
from microforge.data.convert.samples import ConversionData
from microforge.formats import conversion
from microforge.formats.conversion import ConversionOptions
from microforge.formats.dataset import DatasetSpec
from microforge.formats.status import CaseError, Status

needs_tensorflow = pytest.mark.skipif(not find_spec("tensorflow"), reason="TensorFlow is absent")


def convert(source, data, samples=None):
    (folder := data.with_suffix(".converted")).mkdir(exist_ok=True)
    given = ConversionData(DatasetSpec(path=data), samples=samples)
    convert_model(source, folder, ConversionOptions(), given)
    return folder / "model.tflite", folder


def save_data(folder, *shapes):
    random = np.random.default_rng(0)
    inputs = [random.uniform(-1, 1, (40, *shape)).astype(np.float32) for shape in shapes]
    np.savez(folder / "data.npz", **{f"input_{index}": each for index, each in enumerate(inputs)})
    return folder / "data.npz", inputs


def run_int8(tflite, inputs, outputs):
    """Real outputs of the converted model, by way of TFLite Micro."""
    interpreter = runtime.Interpreter.from_file(str(tflite), arena_size=2**20)

    def scaling(details):
        assert details["dtype"] == np.int8
        assert details["shape"][0] == 1
        parameters = details["quantization_parameters"]
        return parameters["scales"][0], parameters["zero_points"][0]

    results = [[] for _ in range(outputs)]
    for sample in zip(*inputs, strict=True):
        for index, real in enumerate(sample):
            scale, zero = scaling(interpreter.get_input_details(index))
            quantised = np.clip(np.round(real / scale) + zero, -128, 127).astype(np.int8)
            interpreter.set_input(quantised[None], index)
        interpreter.invoke()
        for index, result in enumerate(results):
            scale, zero = scaling(interpreter.get_output_details(index))
            result.append((interpreter.get_output(index)[0].astype(float) - zero) * scale)
    return [np.array(result) for result in results]


@pytest.fixture
def keras():
    """Seeded for each test, so that no weights depend on which tests came before."""
    import keras

    keras.utils.set_random_seed(0)
    return keras


@pytest.fixture
def classifier(keras):
    layers = keras.layers
    return keras.Sequential(
        [
            layers.Input((6, 6, 1)),
            layers.Conv2D(4, 3, activation="relu"),
            layers.BatchNormalization(),
            layers.Dropout(0.5),
            layers.Flatten(),
            layers.Dense(3, activation="softmax"),
        ]
    )


def save(model, path):
    if path.suffix:
        model.save(path)
    else:
        model.export(str(path), verbose=False)
    return path


def test_missing_tensorflow_is_unavailable(tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "find_spec", lambda name: None)
    with pytest.raises(CaseError, match=r"pip install '.\[tensorflow\]'") as caught:
        convert(tmp_path / "door.keras", tmp_path / "data.npz")
    assert caught.value.status == Status.UNAVAILABLE


@needs_tensorflow
@pytest.mark.parametrize("name", ["my model.keras", "legacy.h5", "saved model"])
def test_int8_model_follows_the_float_model(tmp_path, classifier, name):
    data, inputs = save_data(tmp_path, (6, 6, 1))
    tflite, outputs = convert(save(classifier, tmp_path / name), data, samples=7)
    wanted = classifier(inputs[0]).numpy()
    np.testing.assert_allclose(np.load(outputs / "output_0.npy")[:, 0, 0], wanted[:7], atol=1e-5)
    np.testing.assert_allclose(run_int8(tflite, inputs, 1)[0], wanted, atol=0.02)


@needs_tensorflow
@pytest.mark.parametrize(("name", "order"), [("three.keras", [0, 1, 2]), ("three", [2, 1, 0])])
def test_inputs_and_outputs_keep_their_order(tmp_path, keras, name, order):
    given = [keras.Input((4,), name=each) for each in ("z", "m", "a")]
    model = keras.Model(given, [keras.layers.Dense(2)(each) for each in given])
    data, inputs = save_data(tmp_path, (4,), (4,), (4,))
    tflite, outputs = convert(save(model, tmp_path / name), data)
    wanted = model([inputs[index] for index in order])
    for index, found in enumerate(run_int8(tflite, inputs, 3)):
        np.testing.assert_allclose(found, wanted[index], atol=0.03)
        stored = np.load(outputs / f"output_{index}.npy")[:, 0, 0]
        np.testing.assert_allclose(stored, wanted[index], atol=1e-5)


@needs_tensorflow
def test_bytes_depend_on_neither_process_nor_folder_nor_samples(tmp_path, classifier):
    here, _ = convert(save(classifier, tmp_path / "m.keras"), save_data(tmp_path, (6, 6, 1))[0], 2)
    other = tmp_path / "other"
    other.mkdir()
    save(classifier, other / "m.keras")
    save_data(other, (6, 6, 1))
    code = (
        "from pathlib import Path as P; from microforge.data.convert import *;"
        "from microforge.formats.dataset import DatasetSpec as D;"
        "convert_model(P('m.keras'), P(), ConversionOptions(), ConversionData(D(path='data.npz')))"
    )
    environment = os.environ | {"PYTHONHASHSEED": "7"}
    subprocess.run([sys.executable, "-c", code], cwd=other, env=environment, check=True)
    assert (other / "model.tflite").read_bytes() == here.read_bytes()


@needs_tensorflow
def test_refusals_name_the_cause(tmp_path, keras):
    layers = keras.layers
    data, _ = save_data(tmp_path, (3, 4))

    def saved(name, shape, layer):
        return save(keras.Sequential([keras.Input(batch_shape=shape), layer]), tmp_path / name)

    (tmp_path / "text.keras").write_text("<html>")
    (tmp_path / "folder").mkdir()
    for source, cause in [
        (tmp_path / "text.keras", "text.keras cannot be loaded"),
        (tmp_path / "folder", "no saved_model.pb"),
        (saved("open.keras", (None, None, 4), layers.Dense(2)), "open shape"),
        (saved("code.keras", (None, 3, 4), layers.Lambda(lambda x: x + 1)), "Lambda"),
        (saved("state.keras", (1, 3, 4), layers.GRU(2, stateful=True)), "keeps state"),
        (saved("other.keras", (None, 5), layers.Dense(2)), r"\(3, 4\).*\(1, 5\)"),
    ]:
        with pytest.raises(CaseError, match=cause):
            convert(source, data)
        assert not list(tmp_path.rglob("model.tflite"))


@pytest.mark.full
@needs_tensorflow
@pytest.mark.parametrize("seed", range(2))
def test_recurrent_layers_stay_loops(keras, seed, tmp_path):
    keras.utils.set_random_seed(seed)
    layers = keras.layers
    both_ways = layers.Bidirectional(layers.GRU(3, return_sequences=True))
    model = keras.Sequential([layers.Input((4, 2)), both_ways, layers.LSTM(3, unroll=True)])
    data, inputs = save_data(tmp_path, (4, 2))
    wanted = np.asarray(model(inputs[0]))
    model.save(tmp_path / "model.keras")
    model.export(tmp_path / "saved")
    # A SavedModel has no layers any more, so what its author unrolled stays so.
    for name, loops in ("model.keras", 3), ("saved", 2):
        tflite, _ = convert(tmp_path / name, data)
        operators = read_subgraphs(tflite.read_bytes())[0].operators
        assert [each.name for each in operators].count("WHILE") == loops
        assert import_model(tflite, tmp_path / "imported").reference == "tflite-micro"
        np.testing.assert_allclose(run_int8(tflite, inputs, 1)[0], wanted, atol=0.02)
