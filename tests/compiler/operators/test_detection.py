"""TFLite_Detection_PostProcess equals its reference in every slot that the reference defines."""

import numpy as np
import pytest
from support.device import write_dataset
from support.exactness import QUICK, assert_exact, build_for, import_bytes, reference_outputs
from support.signals import SignalModel, flex

from microforge.data.reference.run import run_reference
from microforge.formats.samples import open_tensors
from microforge.formats.status import CaseError, Status

HOST = [("host", "plain")]
SAMPLES = 24
USUAL = {
    "max_detections": 6,
    "max_classes_per_detection": 1,
    "nms_iou_threshold": 0.3,
    "nms_score_threshold": 0.25,
    "num_classes": 3,
    "y_scale": 10.0,
    "x_scale": 9.1,
    "h_scale": 5.0,
    "w_scale": 4.7,
}


def detect(m, boxes=30, columns=4, numbers=4, types=("float32",) * 2, levels=16, **changed):
    """Scores have few `levels`, so many are equal. Later samples have ever fewer detections."""
    w, own = m.writer, USUAL | changed

    def stored(values, dtype, scale, zero):
        return (values if dtype == "float32" else np.rint(values / scale + zero)).astype(dtype)

    def given(values, dtype, *quantisation):
        m.inputs.append(stored(values, dtype, *quantisation))
        return w.input(values.shape[1:], dtype, *quantisation)

    scores = m.rng.integers(0, levels, (SAMPLES, 1, boxes, columns)) / levels
    scores *= m.rng.random(scores.shape) < np.geomspace(1, 0.002, SAMPLES).reshape(-1, 1, 1, 1)
    anchors = stored(m.rng.uniform(0.2, 0.7, (boxes, 4)), types[0], 0.004, 3)
    operands = [
        given(m.rng.uniform(-3, 3, (SAMPLES, 1, boxes, numbers)), types[0], 0.03, 120),
        given(scores, types[1], 1 / 200, 7),
        w.constant(anchors, 0.004, 3),
    ]
    slots = own["max_detections"] * own["max_classes_per_detection"]
    outputs = [w.tensor(s, "float32") for s in [(1, slots, 4), (1, slots), (1, slots), (1,)]]
    options = flex(**own | m.changed)
    m.outputs += w.operator("TFLite_Detection_PostProcess", operands, outputs, options)


def check(m, tmp_path, reference, targets=HOST):
    for report in assert_exact(m.finish(), tmp_path, targets, m.inputs).values():
        assert (report.model.reference, report.model.float_arithmetic) == (reference, False)


def test_both_kinds_of_suppression(tmp_path):
    m = SignalModel()
    detect(m)
    detect(m, columns=1, num_classes=1, numbers=7, max_detections=40, nms_iou_threshold=1.0)
    detect(m, use_regular_nms=True)
    detect(m, columns=3, use_regular_nms=True, detections_per_class=2, max_detections=5)
    # A NaN hides a box's other scores only if it comes first.
    m.inputs[1][0, 0, :3, 1:] = [[np.nan, 0.9, 0], [0.9, np.nan, 0], [0, np.inf, -np.inf]]
    check(m, tmp_path, "tflite-micro")


@pytest.mark.full
def test_many_boxes_and_single_ones(tmp_path):
    m = SignalModel(1)
    for is_regular in False, True:
        detect(m, 500, 11, num_classes=10, max_detections=25, use_regular_nms=is_regular)
        detect(m, 1, 2, num_classes=1, max_detections=2, use_regular_nms=is_regular)
        detect(m, max_detections=1, nms_score_threshold=-1.0, use_regular_nms=is_regular)
    check(m, tmp_path, "tflite-micro", [*QUICK, ("qemu_riscv32", "fast")])


@pytest.mark.full
def test_what_only_litert_takes(tmp_path):
    m = SignalModel()
    detect(m, boxes=5, columns=3, types=("uint8", "uint8"))
    detect(m, types=("float32", "uint8"), use_regular_nms=True, max_classes_per_detection=2)
    # LiteRT leaves the order of a box's equal scores open.
    for each in 2, 5:
        detect(m, max_classes_per_detection=each)
        m.inputs[-1] += m.rng.uniform(0, 0.01, m.inputs[-1].shape).astype("float32")
    check(m, tmp_path, "litert")


@pytest.mark.parametrize("has_shapes", [True, False])
def test_the_reference_keeps_its_detections_and_has_zeros_after_them(has_shapes, tmp_path):
    detect(m := SignalModel())
    *untouched, counts = reference_outputs(m.finish(), m.inputs, 4)
    assert {0, 6} < set(counts.ravel())
    for output in () if has_shapes else m.outputs:
        m.writer.graph.tensors[output.index].shape = []
    imported, summary = import_bytes(m.finish(), tmp_path)
    assert [output.shape for output in summary.outputs] == [output.shape for output in m.outputs]
    dataset = write_dataset(build_for(imported, "host", "plain")[0], m.inputs, tmp_path)
    run_reference(imported / "model.tflite", summary, dataset, tmp_path)
    *slots, found = (values[:, 0] for values in open_tensors(tmp_path, "output", 4))
    np.testing.assert_array_equal(found, counts)
    is_valid = np.arange(6) < counts[..., None]
    assert untouched[0][~is_valid].any()
    for cleared, raw in zip(slots, untouched, strict=True):
        np.testing.assert_array_equal(cleared[is_valid], raw[is_valid])
        assert not cleared[~is_valid].any()


@pytest.mark.parametrize(
    ("written", "changed", "words"),
    [
        ({}, {"max_detections": 0}, "max_detections is 0, and must be a whole number from 1 to"),
        ({}, {"max_detections": 7}, "should be [1, 7, 4]"),
        ({}, {"max_classes_per_detection": 2000}, "from 1 to 1,666"),
        ({}, {"num_classes": 2}, "from 3 to 4"),
        ({}, {"nms_iou_threshold": 0.0}, "must be in (0, 1]"),
        ({}, {"nms_score_threshold": float("nan")}, "must be a finite float32"),
        ({}, {"h_scale": 0.0}, "w_scale is 0"),
        ({}, {"x_scale": None}, "x_scale is missing"),
        ({"use_regular_nms": True}, {"detections_per_class": 0}, "detections_per_class is 0"),
        ({"numbers": 3}, {}, "3 numbers instead of 4"),
        ({"types": ("float32", "int16")}, {}, "it takes int16; convert the model again so that"),
        (
            {"boxes": 400, "columns": 300, "num_classes": 300, "max_detections": 9000},
            {"use_regular_nms": True},
            "more than 1,000,000,000 comparisons",
        ),
    ],
)
def test_absurd_operators_are_refused(written, changed, words, tmp_path):
    detect(m := SignalModel(**changed), **written)
    with pytest.raises(CaseError) as caught:
        import_bytes(m.finish(), tmp_path)
    assert caught.value.status == Status.UNSUPPORTED
    assert words in caught.value.reason
