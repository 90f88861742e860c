"""`detection`: the device's boxes, against TFLite Micro's and against a decoding in NumPy."""

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import SoftmaxOptionsT
from pydantic import ValidationError
from support.detection import (
    anchor_rows,
    detections,
    fastestdet_rows,
    fomo_cells,
    suppressed,
)
from support.device import run_build
from support.exactness import QUICK, build_for, import_bytes, reference_outputs
from support.onnx_models import convert

from microforge.data.draft import Draft, DraftOperator, DraftTensor, Quantization
from microforge.data.draft.writer import write_draft
from microforge.formats.detection import DetectionSpec
from microforge.formats.status import CaseError

# Width and height.
SIZE = (48, 32)
ANCHORS = [[4, 6, 9, 7], [14, 20, 30, 18]]
LOGITS, SHARES = Quantization("int8", (0.05,), 7), Quantization("int8", (1 / 200,), -120)
SAMPLES = 12


def stand_in(heads, picture=(1, 32, 48, 3), ending=None):
    """A model whose outputs are its further inputs, so that a test chooses every number."""
    graph = Draft([DraftTensor(picture), *heads])
    for head in heads:
        graph.operators.append(DraftOperator.reshape(head, output := head.alike()))
        graph.outputs.append(ending(graph, output) if ending else output)
    return write_draft(graph)


def stored(shape, quantization):
    return DraftTensor(shape).stored_as(quantization)


def dequantized(graph, tensor):
    return graph.add("DEQUANTIZE", [tensor], tensor.stored_as(None))


def softmax(graph, tensor):
    result = tensor.stored_as(tensor.quantization and Quantization("int8", (1 / 256,), -128))
    return graph.add("SOFTMAX", [tensor], result, SoftmaxOptionsT(beta=1))


class Decoded:
    """Runs a stand-in with `detection` on real values for each head."""

    def __init__(self, folder, values, quantization, spec, targets=(), **model):
        heads = [stored(each.shape[1:], quantization) for each in values]
        content = convert(stand_in(heads, **model), folder, detection=DetectionSpec(**spec)).content
        imported, self.model = import_bytes(content, folder)
        assert self.model.reference == "tflite-micro"
        inputs = [np.zeros((len(values[0]), *self.model.inputs[0].shape), np.float32)]
        inputs += [quantization.encode(x) if quantization else np.float32(x) for x in values]
        outputs = reference_outputs(content, inputs, len(self.model.outputs))
        for board, variant in targets:
            built, _ = build_for(imported, board, variant)
            device = run_build(built, board, inputs, built, sanitize=True).outputs
            for ours, theirs in zip(device, outputs, strict=True):
                np.testing.assert_array_equal(ours, theirs.reshape(ours.shape))
        self.found = [detections(*each) for each in zip(*outputs[len(heads) :], strict=True)]
        self.heads = [
            (np.float64(x) - (t.zero_point or 0)) * (t.scale or 1)
            for x, t in zip(outputs[: len(heads)], self.model.outputs, strict=False)
        ]

    def assert_equals(self, decode):
        assert sum(map(len, self.found)) > len(self.found)
        for found, *heads in zip(self.found, *self.heads, strict=True):
            np.testing.assert_allclose(found, decode(*(head[0] for head in heads)), atol=3e-5)


def logits(*shapes, seed=0):
    generator = np.random.default_rng(seed)
    return [generator.normal(-0.7, 1.2, (SAMPLES, *shape)) for shape in shapes]


@pytest.mark.parametrize(
    ("quantization", "classes", "keys", "targets"),
    [
        (LOGITS, 3, {"head": "v3"}, QUICK[1:]),
        (LOGITS, 1, {"head": "v3", "scale_xy": 1.2, "max_boxes": 3}, ()),
        (LOGITS, 2, {"head": "v5", "threshold": 0.1, "overlap": 0.2}, ()),
        (None, 3, {"head": "v5"}, ()),
        (Quantization("int16", (2e-4,)), 2, {"head": "v3"}, ()),
        pytest.param(LOGITS, 3, {"head": "v5"}, QUICK, marks=pytest.mark.full),
        pytest.param(None, 3, {"head": "v3"}, QUICK, marks=pytest.mark.full),
    ],
)
def test_anchor_grids_in_any_order(quantization, classes, keys, targets, tmp_path):
    values = logits((1, 2, 3, 2 * (5 + classes)), (1, 4, 6, 2 * (5 + classes)))
    spec = {"kind": "yolo", "anchors": ANCHORS, **keys}
    ending = dequantized if classes == 1 else None
    decoded = Decoded(tmp_path, values, quantization, spec, targets, ending=ending)
    assert decoded.model.detections.places == (2, 3, 4, 5)
    assert decoded.model.detections.classes == classes

    def decode(coarse, fine):
        parts = [
            anchor_rows(
                x.reshape(*x.shape[:2], 2, -1), sizes, SIZE, keys["head"], keys.get("scale_xy", 1)
            )
            for x, sizes in zip((fine, coarse), ANCHORS, strict=True)
        ]
        limits = keys.get("threshold", 0.25), keys.get("overlap", 0.45), keys.get("max_boxes", 20)
        return suppressed(parts, *limits)

    decoded.assert_equals(decode)


@pytest.mark.parametrize(
    ("shape", "as_grid"),
    [
        ((1, 14, 4, 6), lambda x: x.reshape(2, 7, 4, 6).transpose(2, 3, 0, 1)),
        ((1, 2, 4, 6, 7), lambda x: x.transpose(1, 2, 0, 3)),
    ],
)
def test_grids_as_pytorch_lays_them_out(shape, as_grid, tmp_path):
    spec = {"kind": "yolo", "head": "v5", "anchors": [[(4, 6), (9, 7)]]}
    decoded = Decoded(tmp_path, logits(shape), None, spec, picture=(1, 3, 32, 48))
    decoded.assert_equals(lambda x: suppressed([anchor_rows(as_grid(x), ANCHORS[0], SIZE, "v5")]))


def listed_boxes(boxes, scores, seed=0):
    generator = np.random.default_rng(seed)
    values = generator.random((SAMPLES, 1, boxes, 4 + scores))
    values[..., 2:4] *= 0.6
    # A box without area would stop TFLite Micro.
    values[:, :, 0, 2:] = 0
    return values


@pytest.mark.parametrize("quantization", [SHARES, Quantization("uint8", (1 / 200,), 8)])
def test_a_v5_export_is_known_by_its_shape_and_range(quantization, tmp_path):
    decoded = Decoded(tmp_path, [listed_boxes(3 * 32, 4)], quantization, {"kind": "yolo"})

    def decode(rows):
        scores = np.float32(rows[:, 4:5]) * np.float32(rows[:, 5:])
        return suppressed([np.hstack([rows[:, :4], scores])])

    decoded.assert_equals(decode)


@pytest.mark.parametrize(
    ("quantization", "unit", "keys", "axes"),
    [
        (SHARES, 1, {}, (0, 1, 3, 2)),
        (None, np.tile(SIZE, 2), {"coordinates": "pixels"}, (0, 1, 3, 2)),
        (None, 1, {"coordinates": "normalized", "head": "v8"}, (0, 1, 2, 3)),
    ],
)
def test_a_v8_export(quantization, unit, keys, axes, tmp_path):
    values = listed_boxes(32, 5)
    values[..., :4] *= unit
    spec = {"kind": "yolo", "overlap": 0.31, **keys}
    decoded = Decoded(tmp_path, [values.transpose(axes)], quantization, spec)

    def decode(output):
        rows = output.T if axes[-1] == 2 else output
        return suppressed([np.hstack([rows[:, :4] / unit, rows[:, 4:]])], overlap=0.31)

    decoded.assert_equals(decode)


def test_wild_numbers_keep_their_class_and_stop_nothing(tmp_path):
    rows = np.zeros((1, 1, 32, 84))
    rows[0, 0, :3, :4] = [[50, -50, 1e9, 1e9], [0.5, 0.5, -1, 0], [0.5, 0.5, 0.25, 0.5]]
    rows[0, 0, [0, 1, 2], [4 + 3, 4 + 79, 4 + 78]] = 0.9, 0.8, 0.7
    spec = {"kind": "yolo", "coordinates": "normalized"}
    (found,) = Decoded(tmp_path, [rows.transpose(0, 1, 3, 2)], None, spec).found
    assert found[:, 4].tolist() == [3, 79, 78]
    np.testing.assert_allclose(found[1:, :4], [[0.5] * 4, [0.25, 0.375, 0.75, 0.625]], atol=1e-4)


@pytest.mark.parametrize("quantization", [Quantization("int8", (0.025,)), None])
def test_fastestdet(quantization, tmp_path):
    (values,) = logits((1, 4, 6, 7))
    values[..., [0, 5, 6]] = np.random.default_rng(1).random((SAMPLES, 1, 4, 6, 3))
    decoded = Decoded(tmp_path, [values], quantization, {"kind": "fastestdet", "threshold": 0.26})
    decoded.assert_equals(lambda grid: suppressed([fastestdet_rows(grid)], 0.26))


@pytest.mark.parametrize(
    ("quantization", "classes", "targets"),
    [
        (Quantization("int8", (0.5,)), 3, ()),
        (None, 1, ()),
        pytest.param(Quantization("int8", (0.5,)), 2, QUICK, marks=pytest.mark.full),
    ],
)
def test_fomo_gives_one_cell_for_each_peak(quantization, classes, targets, tmp_path):
    (values,) = logits((1, 8, 12, 1 + classes))
    values[..., 0] += 2
    # Equal neighbours.
    values[:, :, 3:5, 4:7] = 9 * np.eye(1 + classes)[1]
    decoded = Decoded(tmp_path, [values], quantization, {"kind": "fomo"}, targets, ending=softmax)
    assert decoded.model.detections.centres_only
    decoded.assert_equals(fomo_cells)


GRID, V3 = (1, 4, 6, 12), {"kind": "yolo", "head": "v3", "anchors": ANCHORS[:1]}


@pytest.mark.parametrize(
    ("shapes", "quantization", "spec", "words"),
    [
        ([GRID], None, {"kind": "yolo"}, "set `anchors` to 1 list"),
        ([GRID], None, V3 | {"head": None}, "and `head` to v3"),
        ([(1, 4, 6, 13)], None, V3, "does not hold 2 anchor"),
        ([GRID, (1, 2, 3, 14)], None, V3 | {"anchors": ANCHORS}, "number of classes"),
        ([GRID, GRID], None, V3 | {"anchors": ANCHORS}, "two of its grids have one size"),
        ([(1, 12, 3, 12)], None, V3, "is no grid over the input's 48x32 pixels"),
        ([(1, 6, 32)], None, V3, "is a list of boxes"),
        ([(1, 6, 32)], None, {"kind": "yolo"}, "set `coordinates` to pixels"),
        ([(1, 6, 32)], SHARES, {"kind": "yolo", "coordinates": "pixels"}, "no number above 4"),
        ([(1, 6, 32)], Quantization("int8", (0.3,)), {"kind": "yolo"}, "steps of 0.3"),
        ([(1, 300, 6)], SHARES, {"kind": "yolo"}, "does not tell what its output holds"),
        ([(1, 300, 6)], SHARES, {"kind": "yolo", "head": "v8"}, "6 boxes of 296 classes"),
        ([(1, 32, 4), (1, 32, 2)], None, {"kind": "yolo"}, "neither one list of boxes nor"),
        ([GRID], None, {"kind": "fomo"}, "does not end in a softmax"),
        ([(1, 0, 0, 6)], None, {"kind": "fastestdet"}, "is empty"),
        ([GRID, GRID], None, {"kind": "fomo"}, "it has 2 outputs"),
        ([(1, 4, 6, 5)], None, {"kind": "fastestdet"}, "has not 5 channels"),
        ([(1, 4, 6, 1006)], None, {"kind": "fastestdet"}, "limits are 100,000 and 1,000"),
    ],
)
def test_what_the_shape_does_not_tell_is_refused(shapes, quantization, spec, words, tmp_path):
    content = stand_in([stored(shape, quantization) for shape in shapes])
    with pytest.raises(CaseError, match=f"`detection` does not fit net.tflite: .*{words}"):
        convert(content, tmp_path, detection=DetectionSpec(**spec))


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"anchors": [10, 14]}, "a list for each output"),
        ({"anchors": [[10, 14, 23]]}, "3 numbers are no pairs"),
        ({"anchors": [[0.1, 0.2]]}, "are in pixels"),
        ({"anchors": ANCHORS, "head": "v8"}, "remove one of them"),
        ({"scale_xy": 1.1, "head": "v5"}, "only to `head: v3`"),
        ({"kind": "fomo", "overlap": 0.3}, "`overlap` does not apply"),
        ({"threshold": 0}, "greater than 0"),
    ],
)
def test_keys_that_contradict_are_refused(keys, words):
    with pytest.raises(ValidationError, match=words):
        DetectionSpec(**{"kind": "yolo"} | keys)
