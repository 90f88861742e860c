"""Front ends and decisions around a model, as TFLite Micro runs the one file that they make."""

from fractions import Fraction

import numpy as np
import pytest
from support.exactness import assert_exact, import_bytes, reference_outputs
from support.models import ModelWriter
from support.streams import accumulator, echo, summing, surrounded

from microforge.formats.conversion import CONVERSION_FILE, ConversionReport
from microforge.formats.status import CaseError

HOST = [("host", "fast")]


def front_end(folder, content, **keys):
    (folder / "my front end.tflite").write_bytes(content)
    return {"path": folder / "my front end.tflite", **keys}


def as_it_comes(folder, channels=2, **keys):
    """At 1 kHz a millisecond is a sample, and each frame is its samples."""
    return front_end(folder, echo((1, channels), "float32"), sample_rate=1000, **keys)


def decided(means, threshold, average_over, events, quiet):
    """In exact fractions."""
    for end in range(1, len(means) + 1):
        mean = {
            c: sum(row[i] for row in means[end - average_over : end]) for i, c in events.items()
        }
        best = max(mean, key=mean.get)
        fires = end >= average_over and mean[best] / average_over > Fraction(str(threshold))
        yield best if fires else quiet


@pytest.mark.parametrize(
    ("dtype", "zero", "count", "decision", "events"),
    [
        ("uint8", 0, 1, {"threshold": 0.5, "average_over": 3}, {0: 1}),
        ("int8", -128, 1, {"threshold": 0.25, "average_over": 4}, {0: 1}),
        ("int8", -128, 2, {"threshold": 0.5}, {1: 1}),
        ("int8", -128, 2, {"threshold": 0.5, "background": 1}, {0: 0}),
        ("int16", 0, 1, {"threshold": -0.25, "average_over": 2}, {0: 1}),
        (
            "float32",
            0,
            4,
            {"threshold": 0.5, "average_over": 2, "background": [2, 0]},
            {1: 1, 3: 3},
        ),
    ],
)
def test_a_decision_is_the_class_whose_mean_exceeds_the_threshold(
    tmp_path, dtype, zero, count, decision, events
):
    # Quarters, so that many means tie with the threshold and with each other. The first are high.
    quarters = np.random.default_rng(0).integers(-3 if dtype == "int16" else 0, 4, (60, count))
    quarters[:4] = 3
    stored = quarters / 4 if dtype == "float32" else quarters * 64 + zero
    inputs = [stored.astype(dtype)[:, None]]
    content = surrounded(echo((1, count), dtype, zero=zero), tmp_path, decision=decision)
    scores, classes = reference_outputs(content, inputs, 2)
    assert np.array_equal(scores, inputs[0])
    means = [[Fraction(int(each), 4) for each in row] for row in quarters]
    quiet = np.ravel(decision.get("background", 0))[0]
    wanted = list(
        decided(means, decision["threshold"], decision.get("average_over", 1), events, quiet)
    )
    assert classes.ravel().tolist() == wanted
    assert len(set(wanted)) == len(events) + 1
    if dtype in ("uint8", "float32"):
        assert_exact(content, tmp_path, HOST, inputs)


def outputs_for(content, *windows):
    samples = np.array(windows, np.int16)[:, None]
    return (reference_outputs(content, [samples], 1)[0][:, 0] * 32768).tolist()


@pytest.mark.parametrize(
    ("shape", "keys", "wanted"),
    [
        ((1, 3, 2, 1), {}, [1, 2, 3, 4, 5, 6]),
        ((1, 6), {}, [1, 2, 3, 4, 5, 6]),
        ((1, 1, 2, 3), {}, [1, 3, 5, 2, 4, 6]),
        ((1, 6), {"layout": "channels_first"}, [1, 3, 5, 2, 4, 6]),
        ((1, 5, 2), {"step_ms": 1}, [1, 2, 2, 3, 3, 4, 4, 5, 5, 6]),
        ((1, 2, 2), {"step_ms": 4, "layout": "frames_first"}, [1, 2, 5, 6]),
        ((1, 6), {"mean": [2**-15, 0], "std": 0.5}, [0, 4, 4, 8, 8, 12]),
    ],
)
def test_frames_reach_the_model_in_its_own_order(tmp_path, shape, keys, wanted):
    content = surrounded(echo(shape, "float32"), tmp_path, front_end=as_it_comes(tmp_path, **keys))
    assert outputs_for(content, [1, 2, 3, 4, 5, 6]) == [wanted]


def test_earlier_frames_are_kept_and_the_decision_waits_until_all_have_come(tmp_path):
    settings = {"front_end": as_it_comes(tmp_path, 1, infer_every_ms=2)}
    content = surrounded(echo((1, 5), "float32"), tmp_path, **settings)
    windows = [1, 2], [3, 4], [5, 6], [7, 8]
    wanted = [[0, 0, 0, 1, 2], [0, 1, 2, 3, 4], [2, 3, 4, 5, 6], [4, 5, 6, 7, 8]]
    assert outputs_for(content, *windows) == wanted
    decision = {"threshold": 0, "average_over": 2, "background": [0, 1, 2, 3]}
    content = surrounded(echo((1, 5), "float32"), tmp_path, **settings, decision=decision)
    inputs = [np.array(windows, np.int16)[:, None]]
    assert reference_outputs(content, inputs, 2)[1].ravel().tolist() == [0, 0, 0, 4]
    assert_exact(content, tmp_path, HOST, inputs)


@pytest.mark.parametrize(("dtype", "zero"), [("int8", -3), ("uint8", 125), ("int16", 0)])
def test_features_are_rounded_to_the_models_scale(tmp_path, dtype, zero):
    model = echo((1, 4), dtype, 2**-13, zero)
    content = surrounded(model, tmp_path, front_end=as_it_comes(tmp_path))
    (found,) = reference_outputs(content, [np.array([[[1, 3, -7, 400]]], np.int16)], 1)
    assert (found.ravel().astype(int) - zero).tolist() == [0, 1, -2, 100]


def test_the_front_end_and_the_model_each_keep_their_variables(tmp_path):
    writer = ModelWriter()
    x = writer.input((1, 1), "int16")
    real = writer.operator("CAST", [x], writer.tensor((1, 1), "float32"))
    own = front_end(tmp_path, writer.finish(summing(writer, real)))
    decision = {"threshold": 20, "average_over": 2}
    content = surrounded(accumulator((1, 2)), tmp_path, front_end=own, decision=decision)
    inputs = [np.array([[[1, 2]], [[3, 4]], [[5, 6]]], np.int16)]
    totals, classes = reference_outputs(content, inputs, 2)
    # The front end gives 2, 4, 7, 11, 16, 22.
    assert (totals.ravel().tolist(), classes.ravel().tolist()) == (
        [3, 5, 10, 16, 26, 38],
        [0, 0, 1],
    )
    (report,) = assert_exact(content, tmp_path, HOST, inputs).values()
    own_layers = [layer.operator for layer in report.model.own_layers]
    assert own_layers == ["VAR_HANDLE", "READ_VARIABLE", "ADD", "ASSIGN_VARIABLE"]


@pytest.mark.parametrize(
    ("shape", "keys", "decision", "cause"),
    [
        ((1, 3, 5), {}, None, "float32[1, 3, 5]: the front end gives frames of 2 values; give the"),
        ((1, 2, 2), {}, None, "does not tell frames from channels; add `layout"),
        ((1, 3, 2), {"layout": "channels_first"}, None, "and its `layout` is channels_first"),
        ((1, 6), {"infer_every_ms": 3}, None, "a multiple of 2, up to 6"),
        ((1, 6), {"infer_every_ms": 8}, None, "a multiple of 2, up to 6"),
        ((1, 6), {"std": [1, 2, 3]}, None, "`std` has 3 numbers, but a frame has 2 channels"),
        ((1, 6), {}, {"threshold": 0.5}, "it has 6 classes; under `decision` list those"),
        ((1, 2), {}, {"threshold": 0.5, "background": [0, 1]}, "correct `background`"),
        ((1, 2), {}, {"threshold": 0.5, "background": 2}, "its classes are 0 to 1"),
    ],
)
def test_what_does_not_fit_is_refused(tmp_path, shape, keys, decision, cause):
    settings = {"front_end": as_it_comes(tmp_path, **keys), "decision": decision}
    with pytest.raises(CaseError) as caught:
        surrounded(echo(shape, "float32"), tmp_path, **settings)
    assert cause in caught.value.reason


def test_a_threshold_that_no_output_reaches_is_refused(tmp_path):
    with pytest.raises(CaseError, match=r"0\.9961 at most, and so could never fire"):
        surrounded(echo((1, 1)), tmp_path, decision={"threshold": 97})


def remarks(folder):
    return " ".join(ConversionReport.read(folder / CONVERSION_FILE).remarks)


def test_a_stateful_model_that_gets_frames_twice_is_warned_of_and_runs(tmp_path):
    """Its variable has a container, as TensorFlow's have."""
    settings = as_it_comes(tmp_path, infer_every_ms=2, step_ms=2)
    content = surrounded(accumulator((1, 4), container=""), tmp_path, front_end=settings)
    assert "gives it each frame more than once" in remarks(tmp_path)
    (totals,) = reference_outputs(content, [np.full((2, 1, 2), 2**14, np.int16)], 1)
    assert totals[-1].tolist() == [[1.5, 1.5, 2, 2]]


@pytest.mark.parametrize("every", [None, 1])
def test_a_decision_on_windows_that_do_not_overlap_is_warned_of(tmp_path, every):
    settings = as_it_comes(tmp_path, 1, infer_every_ms=every, step_ms=1)
    surrounded(echo((1, 2), "float32"), tmp_path, front_end=settings, decision={"threshold": 0.5})
    assert ("windows do not overlap" in remarks(tmp_path)) == (every is None)


def test_a_file_that_is_no_front_end_is_refused_by_name(tmp_path):
    for content, cause in (b"<html>", "my front end.tflite is"), (echo((1, 4)), "takes int8"):
        with pytest.raises(CaseError, match=cause):
            surrounded(echo((1, 4)), tmp_path, front_end=front_end(tmp_path, content))


def test_the_file_says_what_surrounds_the_model(tmp_path):
    content = surrounded(echo((1, 1)), tmp_path, decision={"threshold": 0.25})
    assert import_bytes(content, tmp_path)[1].surroundings.decision.threshold == 0.25
    with pytest.raises(CaseError, match="has converted it already"):
        surrounded(content, tmp_path, decision={"threshold": 0.5})
    for old, new in (b'"format_version":1', b'"format_version":7'), (b'puts":1', b'puts":3'):
        with pytest.raises(CaseError, match="its metadata"):
            import_bytes(content.replace(old, new), tmp_path)
