import numpy as np
from support.datasets import interface, tensor

from microforge.data.datasets import prepare_dataset
from microforge.formats.samples import open_tensors

MODEL = interface(
    [
        tensor(1, 16, 16, 3, zero_point=-128),
        tensor(1, 16, 16, 3, zero_point=-128),
        tensor(1, 500, dtype="int16"),
        tensor(dtype="float32"),
        tensor(4, dtype="bool", scale=None),
    ]
)


def random_inputs(folder, samples):
    summary = prepare_dataset(None, {}, MODEL, samples, folder)
    assert (summary.random, summary.metric) == (True, None)
    return open_tensors(folder, "input", len(MODEL.inputs))


def test_random_inputs_repeat_and_fit_the_model(tmp_path):
    many, few = random_inputs(tmp_path / "a", None), random_inputs(tmp_path / "b", 3)
    for info, long, short in zip(MODEL.inputs, many, few, strict=True):
        assert (long.shape, long.dtype) == ((16, 1, *info.shape), info.dtype)
        assert np.array_equal(long[:3], short)


def test_random_inputs_vary(tmp_path):
    first, second, wide, *_ = random_inputs(tmp_path / "a", None)
    assert not np.array_equal(first, second)
    assert len(np.unique(first)) == 256
    assert (wide.min(), wide.max()) == (-32768, 32767)
    assert np.ptp(first.reshape(16, -1).mean(axis=1)) > 100


def test_plain_int16_is_loud_like_audio_and_an_index_stays_small(tmp_path):
    model = interface([tensor(500, dtype=dtype, scale=None) for dtype in ("int16", "int32")])
    prepare_dataset(None, {}, model, None, tmp_path / "out")
    audio, indices = open_tensors(tmp_path / "out", "input", 2)
    assert (audio.min(), audio.max(), indices.min(), indices.max()) == (-32767, 32767, 0, 1)
