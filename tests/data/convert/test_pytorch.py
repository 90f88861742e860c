import numpy as np
import pytest
from support.device import run_build
from support.exactness import build_for, import_bytes
from support.onnx_models import convert, rms_error

from microforge.formats.status import CaseError

pytestmark = pytest.mark.full


@pytest.fixture
def torch():
    torch = pytest.importorskip("torch")
    torch.manual_seed(0)
    return torch


def exported(torch, module, file, *shapes, **options):
    """The file, inputs for it, and the module's first output for them."""
    inputs = [torch.randn(12, *shape) for shape in shapes]
    program = torch.export.export(module, tuple(each[0] for each in inputs), **options)
    torch.export.save(program, file)
    with torch.no_grad():
        outputs = [module(*sample) for sample in zip(*inputs, strict=True)]
    first = [each[0] if isinstance(each, tuple) else each for each in outputs]
    return file, [each.numpy() for each in inputs], np.stack(first)


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
def test_recurrent_layers_stay_loops(torch, kind, tmp_path):
    module = getattr(torch.nn, kind)(3, 5, num_layers=2, bidirectional=True, batch_first=True)
    file, inputs, wanted = exported(torch, module.eval(), tmp_path / "my model.pt2", (1, 9, 3))
    converted = convert(file, tmp_path, "none", inputs)
    assert converted.counts["WHILE"] == 4
    np.testing.assert_allclose(converted.outputs(inputs)[0], wanted, atol=1e-5)
    np.testing.assert_allclose(np.load(converted.folder / "output_0.npy")[:, 0], wanted, atol=1e-6)


def test_a_transformer_is_quantised(torch, tmp_path):
    module = torch.nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)
    file, inputs, wanted = exported(torch, module.eval(), tmp_path / "m.pt2", (1, 5, 8))
    assert rms_error(convert(file, tmp_path, None, inputs).outputs(inputs)[0], wanted) < 0.05


def test_what_is_no_program_for_inference_is_named(torch, tmp_path):
    module = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Dropout())
    torch.save(module.state_dict(), tmp_path / "weights.pt2")
    training, *_ = exported(torch, module, tmp_path / "training.pt2", (1, 4))
    (tmp_path / "cut.pt2").write_bytes(training.read_bytes()[:999])
    for name, cause in (
        ("weights", "a PyTorch checkpoint"),
        ("training", "training mode"),
        ("cut", "truncated"),
    ):
        with pytest.raises(CaseError, match=f"{name}.pt2 .*{cause}"):
            convert(tmp_path / f"{name}.pt2", tmp_path)


def test_a_ds_cnn_is_as_fast_as_from_keras(torch, tmp_path):
    keras = pytest.importorskip("keras")
    nn, layers = torch.nn, keras.layers
    ours = [nn.Conv2d(1, 64, (10, 4), 2, (5, 1))]
    theirs = [layers.Conv2D(64, (10, 4), 2, "same")]
    for _ in range(4):
        ours += [nn.Conv2d(64, 64, 3, padding=1, groups=64), nn.Conv2d(64, 64, 1)]
        theirs += [layers.DepthwiseConv2D(3, padding="same"), layers.Conv2D(64, 1)]
    ours = [part for conv in ours for part in (conv, nn.BatchNorm2d(64), nn.ReLU())]
    theirs = [
        part for conv in theirs for part in (conv, layers.BatchNormalization(), layers.ReLU())
    ]
    module = nn.Sequential(
        *ours, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(64, 12), nn.Softmax(1)
    )
    file, inputs, _ = exported(torch, module.eval(), tmp_path / "m.pt2", (1, 1, 49, 10))
    head = [
        layers.AveragePooling2D((25, 5)),
        layers.Flatten(),
        layers.Dense(12, activation="softmax"),
    ]
    keras.Sequential([keras.Input((49, 10, 1)), *theirs, *head]).save(tmp_path / "m.keras")

    def instructions(source, data):
        converted = convert(source, tmp_path, "int8", data)
        folder, _ = build_for(
            import_bytes(converted.content, tmp_path)[0],
            "mps2_an386",
            "fast",
            remove_dead_filters=False,
        )
        return run_build(
            folder, "mps2_an386", converted.stored([data[0][:1]]), tmp_path
        ).measurement.instructions

    counts = (
        instructions(file, inputs),
        instructions(tmp_path / "m.keras", [inputs[0].reshape(-1, 1, 49, 10, 1)]),
    )
    print(counts)
    assert counts[0] <= 1.05 * counts[1]


def test_a_decomposed_instance_norm_is_not_taken_for_training(torch, tmp_path):
    module, x = torch.nn.InstanceNorm1d(2, affine=True).eval(), torch.randn(1, 2, 9)
    torch.export.save(torch.export.export(module, (x,)).run_decompositions(), tmp_path / "m.pt2")
    (found,) = convert(tmp_path / "m.pt2", tmp_path).outputs([x.numpy()[None]])
    np.testing.assert_allclose(found[0], module(x).detach(), atol=1e-5)
