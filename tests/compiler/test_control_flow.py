"""WHILE and IF, against TFLite Micro."""

import re
from functools import partial

import numpy as np
import pytest
from support import control
from support.cmsis_nn import linked_with, stand_in
from support.control import apply, branch, compare, corner, gru, loop, number, repeat
from support.device import BOARDS, count_build, run_build, trace_build, write_dataset
from support.exactness import EVERYWHERE, assert_exact, build_for, import_bytes, random_inputs
from support.models import ModelWriter, options
from support.npu import Writer, imported
from support.random_control import random_program
from support.shared import SHARED, needs_shared

from microforge.backends.ethos_n import partition_model
from microforge.data.reference.run import inner_tensors
from microforge.formats.build import BuildOptions
from microforge.formats.status import CaseError
from microforge.results.scores.diagnosis import first_difference
from microforge.workflow.tuning import tune_kernels

HOST, M4 = [("host", "fast")], [("mps2_an386", "fast")]


def built(content, tmp_path, variant="fast"):
    """The report, and the C."""
    folder, report = build_for(import_bytes(content, tmp_path)[0], "mps2_an386", variant)
    return report, (folder / "layers.c").read_text()


def operators(report):
    return [layer.operator for layer in report.layers]


@pytest.mark.parametrize(
    "seed", [*range(3), *(pytest.param(seed, marks=pytest.mark.full) for seed in range(3, 60))]
)
def test_random_loops_and_branches(seed, tmp_path):
    content = random_program(seed, statements=8, initialised=seed % 2)
    targets = [("host", ("fast", "plain", "small")[seed % 3])]
    reports = assert_exact(content, tmp_path, targets, overwrite_inputs=seed % 4 == 2)
    assert reports[targets[0]].model.reference == "tflite-micro"


@needs_shared
@pytest.mark.parametrize("targets", [M4, pytest.param(EVERYWHERE, marks=pytest.mark.full)])
def test_a_keras_lstm(targets, tmp_path):
    content = (SHARED / "cases/converters/lstm_keras3_loop_float.tflite").read_bytes()
    model = assert_exact(content, tmp_path, targets)[M4[0]].model
    assert (model.reference, model.macs) == ("tflite-micro", 6 * 32 * (8 + 3) + 3 * 8)


def test_a_gru_is_exact_and_grows_with_its_steps_in_neither_flash_nor_workspace(tmp_path):
    (short,) = assert_exact(gru(64), tmp_path, M4).values()
    long, source = built(gru(600), tmp_path)
    assert short.model.reference == "tflite-micro"
    assert long.workspace_bytes == short.workspace_bytes < 500
    assert long.estimated_flash_bytes == short.estimated_flash_bytes < 8000
    assert "COPY in WHILE" not in operators(long)
    assert re.search(r"dynamic_update_slice\(output_0, .*, output_0,", source)
    dense = [layer for layer in long.layers if layer.operator == "FULLY_CONNECTED in WHILE"]
    assert [layer.macs for layer in dense] == [600 * 72 * 3, 600 * 72 * 24]
    assert "plain" not in {layer.kernel for layer in dense}


def test_values_that_swap_rotate_or_pass_through(tmp_path):
    w = ModelWriter()
    values = [w.input((3,), "int32") for _ in range(6)]
    results = repeat(w, 5, values, lambda b, i, p, q, r, s, t, u: (q, p, s, t, r, u))
    assert_exact(w.finish(*results), tmp_path, HOST)


def test_what_a_loop_reads_from_outside_lasts_through_every_trip(tmp_path):
    def body(b, _, total, early, restart):
        total = apply(b, "SUB", apply(b, "MUL", early, number(b, 3)), total)
        (doubled,) = repeat(b, 2, [restart], lambda c, _, x: [apply(c, "ADD", x, x)])
        return apply(b, "ADD", total, doubled), early, restart

    w = ModelWriter()
    x = w.input((8,), "int32")
    operands = x, apply(w, "ADD", x, number(w, 1)), apply(w, "ADD", x, number(w, 2))
    inputs = [np.arange(16, dtype="int32").reshape(2, 8)]
    assert_exact(w.finish(repeat(w, 2, operands, body)[0]), tmp_path, HOST, inputs)


def test_a_sequence_that_nothing_reads_takes_no_memory(tmp_path):
    def body(b, i, h, sequence):
        h = apply(b, "TANH", h)
        return h, apply(b, "DYNAMIC_UPDATE_SLICE", sequence, h, corner(b, i, 0))

    w = ModelWriter()
    operands = w.input((1, 8), "float32"), w.constant(np.zeros((50, 8), "float32"))
    report, _ = built(w.finish(repeat(w, 50, operands, body)[0]), tmp_path)
    assert (operators(report), report.workspace_bytes) == (["COPY", "TANH in WHILE"], 0)


def test_a_sequence_is_not_copied_through_a_branch_or_an_inner_loop(tmp_path):
    def write(b, i, sequence, row):
        return apply(b, "DYNAMIC_UPDATE_SLICE", sequence, row, corner(b, i, 0)), row

    def sometimes(b, i, *values):
        is_late = compare(b, "GREATER", i, number(b, 1))
        return branch(b, is_late, [i, *values], write, lambda _, __, *same: same)

    w = ModelWriter()
    operands = w.input((50, 8), "float32"), w.input((1, 8), "float32")
    sequence, _ = repeat(w, 2, operands, lambda b, _, *values: repeat(b, 50, values, sometimes))
    report, _ = built(w.finish(sequence), tmp_path)
    assert report.workspace_bytes <= 8


@pytest.mark.parametrize(
    ("start", "relation", "limit", "step", "trips"),
    [
        (0, "LESS", 7, 2, 4),
        (0, "LESS_EQUAL", 6, 2, 4),
        (9, "GREATER", 0, -3, 3),
        (9, "GREATER_EQUAL", 0, -3, 4),
        (1, "NOT_EQUAL", 7, 3, 2),
        (2, "EQUAL", 2, 1, 1),
        (5, "LESS", 5, -1, 0),
        (0, "LESS", 2**34, 2**32, 4),
    ],
)
def test_the_trips_are_counted_from_a_limit_that_is_an_operand(
    start, relation, limit, step, trips, tmp_path
):
    number = partial(control.number, dtype="int64" if limit >> 31 else "int32")

    def body(b, i, end, x):
        weights = b.constant(np.ones((1, 1), "float32"))
        return apply(b, "ADD", i, number(b, step)), end, apply(b, "FULLY_CONNECTED", x, weights)

    w = ModelWriter()
    operands = number(w, start), number(w, limit), w.input((1, 1), "float32")
    results = loop(w, operands, lambda c, i, end, _: compare(c, relation, i, end), body)
    assert import_bytes(w.finish(results[2]), tmp_path)[1].macs == trips


def test_a_branch_counts_its_costlier_side_and_a_constant_condition_only_the_one_taken(tmp_path):
    def dense(times):
        def write(b, x):
            for _ in range(times):
                x = apply(b, "FULLY_CONNECTED", x, b.constant(np.ones((2, 2), "float32")))
            return [x]

        return write

    w = ModelWriter()
    x = w.input((1, 2), "float32")
    for condition in w.input((), "bool"), w.constant(np.array(False)):
        (x,) = branch(w, condition, [x], dense(3), dense(1))
    assert [layer.macs for layer in import_bytes(w.finish(x), tmp_path)[1].layers] == [12, 4]


def test_the_converters_list_write_is_an_update_in_place(tmp_path):
    def body(b, i, h, sequence):
        def part(start, size):
            result = apply(b, "SLICE", sequence, start, size, shape=(1, 1))
            b.graph.tensors[result.index].shapeSignature = [-1, -1]
            return result

        head = part(number(b, 0, 0), corner(b, i, -1))
        tail = part(corner(b, apply(b, "ADD", i, number(b, 1)), 0), number(b, -1, -1))
        h = apply(b, "TANH", h)
        return h, apply(b, "CONCATENATION", head, h, tail, shape=sequence.shape, axis=0)

    w = ModelWriter()
    operands = w.input((1, 3), "float32"), w.input((5, 3), "float32")
    (report,) = assert_exact(w.finish(repeat(w, 4, operands, body)[1]), tmp_path, HOST).values()
    assert report.model.reference == "litert"
    assert report.workspace_bytes < 5 * 3 * 4


def moving_slices():
    w = ModelWriter()
    x, i = w.input((6, 7), "int16", 0.1), w.input((), "int32")
    back, ones = apply(w, "SUB", number(w, -2), i), number(w, 1, 1)

    def strided(start, stop, steps, shape, **masks):
        return apply(w, "STRIDED_SLICE", x, start, stop, steps, shape=shape, **masks)

    start = corner(w, 1, apply(w, "MUL", i, number(w, 2)))
    stop = apply(w, "ADD", start, number(w, 2, 3))
    return w.finish(
        apply(w, "SLICE", x, corner(w, i, i), number(w, 2, 3), shape=(2, 3)),
        strided(start, stop, number(w, 1, 2), (2, 2), beginMask=0),
        strided(corner(w, back, 0), corner(w, i, 0), ones, (7,), shrinkAxisMask=1, endMask=2),
    )


def test_slices_from_a_start_that_is_data(tmp_path):
    inputs = [np.arange(3 * 42, dtype="int16").reshape(3, 6, 7), np.int32([0, 1, 2])]
    assert_exact(moving_slices(), tmp_path, HOST, inputs)
    folder, _ = build_for(import_bytes(moving_slices(), tmp_path)[0], "host", "fast")
    with pytest.raises(CaseError, match="out of range"):
        run_build(folder, "host", [inputs[0], np.int32([0, 1, 3])], tmp_path, sanitize=True)


def convolutions():
    """A shortcut from outside the loop, and layers that are worth fusing."""

    def body(b, _, x, shortcut):
        wide = b.operator("CONV_2D", [x, b.filters((16, 1, 1, 2))], b.like(x, (1, 12, 12, 16)), one)
        wide = b.depthwise(wide)
        narrow = b.operator("CONV_2D", [wide, b.filters((2, 1, 1, 16))], b.like(x), one)
        return b.add(narrow, shortcut), shortcut

    w, one = Writer(), options("Conv2D", strideH=1, strideW=1)
    x = w.conv(w.image((1, 12, 12, 2)))
    return w.finish(w.conv(repeat(w, 3, [x, x], body)[0]))


def test_small_fuses_the_layers_of_a_body(tmp_path):
    (report,) = assert_exact(convolutions(), tmp_path, [("host", "small")]).values()
    assert any(layer.band_rows for layer in report.layers if layer.index == 1)
    assert report.workspace_bytes < 12 * 12 * 16


@pytest.mark.full
def test_the_other_variants(tmp_path):
    variants = "plain", "small", "fastest"
    targets = [(board, variant) for board in ("mps2_an386", "mps3_an547") for variant in variants]
    for content in convolutions(), gru(5):
        assert_exact(content, tmp_path, targets)
    with linked_with(stand_in(tmp_path / "library")):
        (report,) = assert_exact(convolutions(), tmp_path, [("host", "cmsis_nn")]).values()
    assert "plain" not in {layer.kernel for layer in report.layers if layer.macs}


@pytest.mark.full
def test_tuning_times_the_layers_of_a_body(tmp_path):
    model, _ = import_bytes(convolutions(), tmp_path)
    tuned = BuildOptions(variant="tuned", instruction_set="dsp")
    timings = tune_kernels(model, tuned, BOARDS["mps2_an386"]).timings
    layers = build_for(model, "mps2_an386", "fast")[1].layers
    assert {layer.signature for layer in layers if layer.macs} <= timings.keys()


@pytest.mark.parametrize(("steps", "timed_layers"), [(3, 21), (600, 1)])
def test_the_profile_covers_all_trips_and_a_long_loop_is_one_line(steps, timed_layers, tmp_path):
    model, summary = import_bytes(gru(steps, units=2), tmp_path)
    folder, report = build_for(model, "mps2_an386", "fast")
    counts = count_build(folder, "mps2_an386", random_inputs(summary.inputs, 2), tmp_path)
    lines = zip(operators(report), counts.instructions, strict=True)
    inside = [count for name, count in lines if count and name.endswith("in WHILE")]
    assert len(inside) == timed_layers
    assert sum(inside) > 500 * steps
    assert any("all its time" in note for note in report.notes) == (timed_layers == 1)


def test_a_mismatch_is_traced_to_the_loop_though_a_branch_in_it_is_never_taken(tmp_path):
    def body(b, i, x):
        never = compare(b, "LESS", i, number(b, 0))
        sides = (lambda s, x, name=name: [apply(s, name, x)] for name in ("NEG", "TANH"))
        return branch(b, never, [x], *sides)

    w = ModelWriter()
    (x,) = repeat(w, 3, [apply(w, "ABS", w.input((4,), "float32"))], body)
    model, summary = import_bytes(w.finish(apply(w, "SIN", x)), tmp_path)
    (folder, report), inputs = build_for(model, "host", "fast"), random_inputs(summary.inputs)
    trace, dataset = (
        trace_build(folder, "host", inputs, tmp_path),
        write_dataset(folder, inputs, tmp_path),
    )
    wanted = {point.tensor for point in trace.points} - {None}
    reference = inner_tensors(model / "model.tflite", summary, dataset, (0, 0), wanted)
    assert "no layer differs" in first_difference(report, trace, reference, tmp_path)
    reference[x.index] += 1
    assert "layer 1 (WHILE) is the first" in first_difference(report, trace, reference, tmp_path)


def test_an_npu_leaves_a_loop_on_the_cpu(tmp_path):
    report = partition_model(
        imported(convolutions(), tmp_path), tmp_path, "Ethos-N78_1TOPS_2PLE_RATIO"
    )
    assert (report.status, [each.place for each in report.placements]) == (
        "ok",
        ["npu", "cpu", "npu"],
    )
