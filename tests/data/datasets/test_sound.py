"""WAV and FLAC files as people record them, and clips cut into inferences."""

import numpy as np
import pytest
import soundfile
from support.datasets import Prepared, interface, refusal, tensor
from support.streams import RATE, tone, write_clips

from microforge.formats.decision import Decision
from microforge.formats.samples import SampleLayout
from microforge.formats.surroundings import AudioInput, Surroundings

RAMP = np.arange(1, 101, dtype=np.int16)


def listener(window, step=10, decision=None, **audio):
    given = {"sample_rate": RATE, "step": step, "frame_step": 5, "is_whole_clip": not decision}
    around = Surroundings(
        own_layers=(0, 1), own_outputs=1, audio=AudioInput(**given | audio), decision=decision
    )
    model = interface(tensor(1, window, dtype="int16", scale=None), tensor(1, 2))
    return model.model_copy(update={"surroundings": around})


def heard(tmp_path, model, **settings):
    prepared = Prepared(tmp_path / "out", model, path=tmp_path / "my clips", **settings)
    return prepared.inputs[0][:, 0, 0]


def refused(tmp_path, model, **settings):
    return refusal(tmp_path / "out", model, path=tmp_path / "my clips", **settings)


@pytest.mark.parametrize(
    ("name", "subtype"),
    [("a.WAV", "PCM_16"), ("a.wav", "PCM_24"), ("a.wav", "PCM_32"), ("a.wav", "FLOAT"),
     ("a.wav", "DOUBLE"), ("a é.flac", "PCM_16"), ("a.Flac", "PCM_24")],
)  # fmt: skip
def test_every_encoding_gives_the_same_samples(tmp_path, name, subtype):
    samples = np.array([-32768, -1, 0, 1, 12345, 32767], np.int16)
    stored = samples / 32768 if subtype in ("FLOAT", "DOUBLE") else samples
    write_clips(tmp_path / "my clips", {name: stored}, subtype=subtype)
    assert heard(tmp_path, listener(6)).tolist() == [samples.tolist()]


def test_another_rate_is_refused_or_resampled(tmp_path):
    # Longer than a block, and the second tone lies above what 16 kHz can hold.
    sound = tone(1000, 2, 44_100) + tone(11_000, 2, 44_100)
    write_clips(tmp_path / "my clips", {"a.wav": sound}, 44_100)
    reason = refused(tmp_path, listener(2 * RATE))
    assert "a.wav: it is at 44100 Hz, and 16000 Hz is needed; set `resample: true`" in reason
    (samples,) = heard(tmp_path, listener(2 * RATE), resample=True)
    assert np.abs(samples - 32768 * tone(1000, 2))[200:-200].max() < 3


def test_stereo_is_refused_mixed_or_chosen_from(tmp_path):
    write_clips(tmp_path / "my clips", {"a.wav": np.stack([RAMP, 3 * RAMP], 1), "b.wav": RAMP})
    for channel in (None, 2):
        assert "it has 2 channels; set `channel" in refused(
            tmp_path, listener(100), channel=channel
        )
    assert heard(tmp_path, listener(100), channel="mix")[:, 9].tolist() == [20, 10]
    assert heard(tmp_path, listener(100), channel=1)[:, 9].tolist() == [30, 10]


@pytest.mark.parametrize(
    ("window", "key", "end", "first", "last"),
    [(104, "pad", "end", 1, 0), (104, "pad", "start", 0, 100), (101, "pad", "both", 1, 0),
     (90, "trim", "end", 1, 90), (90, "trim", "start", 11, 100), (90, "trim", "both", 6, 95)],
)  # fmt: skip
def test_a_clip_of_another_length_is_refused_or_fitted(tmp_path, window, key, end, first, last):
    write_clips(tmp_path / "my clips", {"a.wav": RAMP})
    assert f"({window}); under `dataset:` add `{key}: end`" in refused(tmp_path, listener(window))
    (samples,) = heard(tmp_path, listener(window), **{key: end})
    assert (samples[0], samples[-1], np.count_nonzero(samples)) == (first, last, min(window, 100))


def test_less_than_a_frames_step_may_be_left_over(tmp_path):
    write_clips(tmp_path / "my clips", {"a.wav": RAMP})
    assert "`trim" in refused(tmp_path, listener(95))
    assert heard(tmp_path, listener(96)).tolist() == [RAMP[:96].tolist()]


def test_a_stream_has_overlapping_windows_and_clips_of_any_length(tmp_path):
    write_clips(tmp_path / "my clips", {"0/a.wav": RAMP[:13], "1/b.wav": RAMP[:21]})
    model = listener(8, step=5, margin=2, decision=Decision(threshold=0.5, average_over=2))
    windows = heard(tmp_path, model)
    assert windows[:, [0, 7]].tolist() == [[0, 6], [4, 11], [0, 6], [4, 11], [9, 16], [14, 21]]
    assert SampleLayout.open(tmp_path / "out").starts.tolist() == [0, 2, 6]


def test_a_clip_must_last_until_the_first_decision(tmp_path):
    write_clips(tmp_path / "my clips", {"a.wav": RAMP})
    model = listener(80, filling=1, decision=Decision(threshold=0.5, average_over=3))
    assert "(110); under `dataset:` add `pad" in refused(tmp_path, model)
    assert len(heard(tmp_path, model, pad="end")) == 4


def test_arrays_of_samples_are_sound_too_and_features_are_not(tmp_path):
    np.savez(tmp_path / "a.npz", input_0=[RAMP / 32768], labels=[1])
    assert Prepared(tmp_path / "a", listener(100), path=tmp_path / "a.npz").rows == [RAMP.tolist()]
    for values, cause in (
        (np.zeros((1, 10, 10), "f4"), "remove `front_end` if these are features"),
        (np.zeros((1, 100), "i1"), "its values are int8"),
        (np.full((1, 100), 900.0), "it holds 900, but sound lies between -1 and 1"),
        (np.full((1, 100), np.nan), "it holds nan"),
    ):
        np.savez(tmp_path / "b.npz", input_0=values)
        assert cause in refusal(tmp_path / "b", listener(100), path=tmp_path / "b.npz")


def test_a_damaged_or_empty_file_is_named(tmp_path):
    folder = write_clips(tmp_path / "my clips", {"a.flac": tone(440, 1)})
    (folder / "a.flac").write_bytes((folder / "a.flac").read_bytes()[:2000])
    assert "a.flac: it cannot be read as sound" in refused(tmp_path, listener(100), trim="end")
    (folder / "a.flac").unlink()
    soundfile.write(folder / "b.wav", np.zeros(0), RATE)
    assert "b.wav: it holds no sound" in refused(tmp_path, listener(100), pad="end")
    (folder / "b.wav").write_text("<html>")
    assert "b.wav: it cannot be read as sound" in refused(tmp_path, listener(100))


def test_a_file_that_is_cut_short_is_refused_unless_it_was_piped(tmp_path):
    file = write_clips(tmp_path / "my clips", {"a.wav": np.tile(RAMP, 2)}) / "a.wav"
    cut = file.read_bytes()[:-200]
    file.write_bytes(cut)
    assert "a.wav: it is cut short, at 200 of 400 bytes" in refused(tmp_path, listener(100))
    file.write_bytes(cut[:40] + b"\xff" * 4 + cut[44:])
    assert heard(tmp_path, listener(100)).tolist() == [RAMP.tolist()]
    file.unlink()
    file = write_clips(file.parent, {"a.flac": RAMP}) / "a.flac"
    # The low 32 bits of STREAMINFO's count of samples.
    file.write_bytes(file.read_bytes()[:22] + bytes(4) + file.read_bytes()[26:])
    assert "does not give its length" in refusal(tmp_path / "other", listener(100), path=file)


def test_a_model_without_a_front_end_gets_the_sound_itself(tmp_path):
    write_clips(tmp_path / "my clips", {"a.wav": RAMP})
    assert "give the model the `front_end`" in refused(tmp_path, interface(tensor(1, 10, 10)))
    model = interface(tensor(1, 100, dtype="float32"))
    write_clips(tmp_path / "my clips", {"b.wav": RAMP}, 8000)
    assert "b.wav: it is at 8000 Hz, and 16000 Hz is needed" in refused(tmp_path, model)
    assert "`resample` needs the `sample_rate`" in refused(tmp_path, model, resample=True)
    assert heard(tmp_path, model, samples=1).tolist() == [(RAMP / 32768).tolist()]


def test_of_sound_and_features_side_by_side_one_kind_is_read(tmp_path):
    folder = write_clips(tmp_path / "my clips", {"a.wav": RAMP})
    np.save(folder / "a.npy", np.ones(4, np.int8))
    assert heard(tmp_path, interface(tensor(1, 4))).tolist() == [[1] * 4]
    assert heard(tmp_path, listener(100)).tolist() == [RAMP.tolist()]


def test_conversions_of_features_do_not_belong_to_sound(tmp_path):
    write_clips(tmp_path / "my clips", {"a.wav": RAMP})
    assert "move `mean` and `std` to `front_end`" in refused(tmp_path, listener(100), std=2)
    assert "and the front end's 16000" in refused(tmp_path, listener(100), sample_rate=8000)
