"""float16, weight-only, dynamic-range, sparse, int4 and compressed weights stay small and right."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pytest
from support import compact
from support.compact import LAYOUTS, codes, expanded, scales, weighted
from support.device import run_build
from support.exactness import (
    QUICK,
    assert_exact,
    build_for,
    import_bytes,
    litert_outputs,
    reference_outputs,
)
from support.layers import LAYERS, Draw

from microforge.data.reference.repair import repaired

CONVOLUTIONS = ["conv", "odd conv", "pointwise", "groups", "depthwise", "multiplier"]
DENSE = ["dense", "odd dense"]


def halves(d, shape, axis):
    data = d.values(shape, "float32")[0].astype("float16")
    data.flat[:4] = 6e-8, -3e-5, -0.0, 900
    return expanded(d.writer, "DEQUANTIZE", d.writer.constant(data), "float32")


def int8(d, shape, axis, channels=True, zero=0):
    own = scales(d, shape[axis] if channels else 1)
    return d.writer.constant(codes(d, shape), own, zero, axis=axis)


def narrow(d, shape, axis, channels=True, zero=0, bits=4):
    own = scales(d, shape[axis] if channels else 1, bits)
    return compact.packed(d.writer, codes(d, shape, bits), bits, own, zero, axis)


def dequantized(store, **how):
    return lambda d, *form: expanded(d.writer, "DEQUANTIZE", store(d, *form, **how), "float32")


def sparse(d, shape, axis, dtype, block=1, densify=True):
    data = codes(d, shape) if dtype == "int8" else d.values(shape, "float32")[0].astype(dtype)
    own = scales(d, shape[axis]) if dtype == "int8" else None
    ref = compact.sparse(d.writer, compact.pruned(d, data, block), block, own, axis)
    return expanded(d.writer, "DENSIFY", ref) if densify else ref


def tables(d, shape, axis, bits, dtype="int8", channels=False):
    own = axis if channels else None
    output = d.writer.tensor(shape, dtype, scales(d, shape[axis]), axis=axis)
    indices, values = compact.clustered(d, shape, bits, dtype, own)
    return compact.decoded(d.writer, output, indices, values, bits, own)


class Kind(NamedTuple):
    activations: str
    store: Callable
    layouts: Iterable[str]
    # The most flash for a weight.
    weight_bytes: float
    reference: str = "litert"


MICRO, EVERY = "tflite-micro", [*DENSE, *CONVOLUTIONS]
blocks = partial(sparse, densify=False)
KINDS = {
    "float16": Kind("float32", halves, LAYOUTS, 2),
    "weight-only": Kind("float32", dequantized(int8, zero=-7), LAYOUTS, 1),
    "one scale": Kind("float32", dequantized(int8, channels=False, zero=5), DENSE, 1, MICRO),
    "weight-only int4": Kind("float32", dequantized(narrow, zero=2), LAYOUTS, 0.53),
    "weight-only int2": Kind("float32", dequantized(narrow, bits=2), DENSE, 0.27),
    "hybrid": Kind("float32", int8, LAYOUTS, 1.1),
    "hybrid, one scale": Kind("float32", partial(int8, channels=False), [*DENSE, "odd conv"], 1.1),
    "hybrid int4": Kind("float32", narrow, [*DENSE, "conv", "odd conv"], 0.53),
    "int4": Kind("int8", narrow, CONVOLUTIONS, 0.53, MICRO),
    "int4 dense": Kind("int8", partial(narrow, channels=False), DENSE, 0.53, MICRO),
    "int4 dense channels": Kind("int8", narrow, DENSE, 0.53),
    "int4 for int16": Kind("int16", narrow, ["odd conv"], 0.53),
    "sparse": Kind("float32", partial(sparse, dtype="float32"), LAYOUTS, 0.9),
    "sparse int8": Kind("int8", partial(sparse, dtype="int8"), EVERY, 0.45),
    "sparse float16": Kind(
        "float32", dequantized(blocks, dtype="float16", block=4), ["dense", "conv"], 0.45
    ),
    "blocks": Kind("float32", partial(blocks, dtype="float32", block=4), ["dense"], 0.8),
    "int8 blocks": Kind("int8", partial(blocks, dtype="int8", block=16), ["dense"], 0.3),
    "hybrid blocks": Kind("float32", partial(blocks, dtype="int8", block=16), ["dense"], 0.3),
    "tables": Kind("int8", partial(tables, bits=3), [*EVERY, "transposed"], 0.42, MICRO),
    "channel tables": Kind("int8", partial(tables, bits=2, channels=True), EVERY, 0.36, MICRO),
    "float tables": Kind("float32", partial(tables, bits=5, dtype="float32"), EVERY, 0.72, MICRO),
    "tables for int16": Kind("int16", partial(tables, bits=4), [*DENSE, "conv"], 0.53, MICRO),
    "hybrid tables": Kind("float32", partial(tables, bits=3, channels=True), ["conv"], 0.5),
}
# A filter's bias, its scale or multiplier, and its zero point or sum.
CHANNEL_BYTES = 13


def assert_same_bits(content, inputs, tmp_path, targets):
    """Returns each target's report. One bit in a float could flip a later hybrid layer."""
    imported, summary = import_bytes(content, tmp_path)
    if summary.reference == "litert":
        expected = litert_outputs(repaired(content, for_litert=True), inputs)
    else:
        expected = reference_outputs(repaired(content), inputs, len(summary.outputs))
    reports = []
    for board, variant in targets:
        folder, report = build_for(imported, board, variant)
        outputs = run_build(folder, board, inputs, folder, sanitize=True).outputs
        for tensor, ours, theirs in zip(summary.outputs, outputs, expected, strict=True):
            np.testing.assert_array_equal(ours, theirs, err_msg=f"{tensor.name} on {board}")
        reports.append(report)
    return reports


def check(pairs, tmp_path, targets, seed=0):
    """`pairs` are kinds with layouts. They share a reference."""
    d, outputs, room = Draw(seed), [], 0
    for number, (kind, layout) in enumerate(pairs):
        dtype, store, _, weight_bytes, reference = KINDS[kind]
        name, _, shape, axis, *_ = LAYOUTS[layout]
        fields = {} if name == "BATCH_MATMUL" else {"fusedActivationFunction": d.activation()}
        if name in ("FULLY_CONNECTED", "BATCH_MATMUL") and "hybrid" in kind:
            fields["asymmetricQuantizeInputs"] = (number + seed) % 2 == 0 or "blocks" in kind
        outputs.append(weighted(d, layout, dtype, store, **fields))
        room += weight_bytes * np.prod(shape) + CHANNEL_BYTES * shape[axis]
    for values in d.inputs:
        values[-1], values[-2] = 0, abs(values[-2] // 2 if values.dtype.kind == "i" else values[-2])
    for report in assert_same_bits(d.writer.finish(*outputs), d.inputs, tmp_path, targets):
        assert report.model.reference == reference
        is_expanded = any("expanded" in layer.kernel for layer in report.layers)
        assert report.constant_bytes <= room + is_expanded * 0.14 * report.estimated_flash_bytes


@pytest.mark.parametrize("reference", ["litert", "tflite-micro"])
def test_each_kind_in_some_layers(reference, tmp_path):
    kinds = [(kind, list(own.layouts)) for kind, own in KINDS.items() if own.reference == reference]
    pairs = [(kind, own[i % len(own)]) for i, (kind, own) in enumerate(kinds)]
    if reference == "litert":
        pairs += [("hybrid", own) for own in ("odd conv", "depthwise", "transposed", "odd dense")]
        pairs += [("float16", "odd conv"), ("hybrid int4", "conv")]
    check(pairs, tmp_path, QUICK)


@pytest.mark.full
@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_in_each_layer(kind, tmp_path):
    check([(kind, layout) for layout in KINDS[kind].layouts], tmp_path, QUICK, seed=1)


@pytest.mark.full
@pytest.mark.parametrize("board", ["rpi_pico", "mps3_an547"])
def test_other_cores(board, tmp_path):
    kinds = "float16", "hybrid", "sparse int8", "hybrid int4"
    check([(kind, own) for kind in kinds for own in ("dense", "conv")], tmp_path, [(board, "fast")])


def test_a_large_layer_is_never_whole_in_ram_and_layers_still_fuse(tmp_path):
    d = Draw(0)
    y = d.input((1, 24, 4, 8), "float32")
    for depth, filters in (8, 128), (128, 64), (64, 4):
        inputs = [y, halves(d, (filters, 1, 1, depth), 0), d.writer.constant(np.ones(filters, "f"))]
        y = d.moved("CONV_2D", inputs, y, (1, 24, 4, filters), "Conv2D", strideH=1, strideW=1)
    (report,) = assert_same_bits(d.writer.finish(y), d.inputs, tmp_path, [("mps2_an386", "small")])
    assert all("unpacking" in layer.kernel for layer in report.layers)
    assert report.workspace_bytes < 128 * 64 * 4 / 2


def floats(d, shape, axis):
    return d.writer.constant(d.values(shape, "float32")[0])


@pytest.mark.parametrize(
    ("variant", "large_layers", "is_expanded"),
    [
        # The ordinary kernel widens its weights, which is more than so small a model can spare.
        ("fast", 0, [False, False, False, False]),
        ("fast", 3, [True, False, False, False]),
        pytest.param("fastest", 0, [True, True, True, True], marks=pytest.mark.full),
    ],
)
def test_flash_buys_the_ordinary_kernels(variant, large_layers, is_expanded, tmp_path):
    d = Draw(0)
    layers = [("depthwise", "int8", narrow), ("dense", "int8", narrow)]
    layers += [
        ("conv", "float32", dequantized(int8, zero=4)),
        ("transposed", "int8", partial(tables, bits=2)),
        *[("pointwise", "float32", floats)] * large_layers,
    ]
    content = d.writer.finish(*(weighted(d, *own) for own in layers))
    (report,) = assert_same_bits(content, d.inputs, tmp_path, [("mps2_an386", variant)])
    assert ["expanded" in layer.kernel for layer in report.layers[:4]] == is_expanded


def test_weights_stay_compact_through_a_reshape_and_a_transpose(tmp_path):
    def turned(d, shape, axis):
        flat = dequantized(int8)(d, (8, 12, shape[0]), 2)
        inputs = [d.reshaped(flat, shape[::-1]), d.integers([1, 0])]
        return d.moved("TRANSPOSE", inputs, flat, shape)

    d = Draw(0)
    content = d.writer.finish(weighted(d, "dense", "float32", turned))
    (report,) = assert_same_bits(content, d.inputs, tmp_path, QUICK[:1])
    assert report.constant_bytes < 1.2 * 22 * 96


def lookups(d):
    indices = d.input((5,), "int32", values=d.rng.integers(0, 40, (8, 5)))
    for table in halves(d, (40, 24), 0), sparse(d, (40, 24), 0, "float32"):
        yield d.moved("GATHER", [table, indices], table, (5, 24), "Gather")
    for table in int8(d, (40, 24), 0), narrow(d, (40, 24), 0), narrow(d, (40, 24), 0, False):
        yield d.add("EMBEDDING_LOOKUP", [indices, table], d.output((5, 24), "float32"))
    x = d.input((3, 4), "int8")
    d.writer.graph.tensors[x.index].quantization = d.writer.graph.tensors[
        int8(d, (3, 4), 1, zero=3).index
    ].quantization
    yield d.add("DEQUANTIZE", [x], d.output(x.shape, "float32"))


def matrix_products(d):
    for turn_left, turn_right in (False, False), (True, True):
        x = d.input((2, 9, 3) if turn_left else (2, 3, 9), "float32")
        weights = int8(d, (2, 6, 9) if turn_right else (2, 9, 6), 0, channels=False)
        fields = {"adjX": turn_left, "adjY": turn_right, "asymmetricQuantizeInputs": turn_left}
        yield d.moved("BATCH_MATMUL", [x, weights], x, (2, 3, 6), "BatchMatMul", **fields)


def test_embeddings_and_batches_of_matrices(tmp_path):
    d = Draw(0)
    content = d.writer.finish(*lookups(d), *matrix_products(d))
    (report,) = assert_same_bits(content, d.inputs, tmp_path, QUICK[:1])
    assert report.constant_bytes < 40 * 24 * (2 + 1 + 1 + 0.5 + 0.5) + 600


def recurrent(d, name, positions, store, **fields):
    y = LAYERS[name](d, name, d.input((2, 37) if name == "SVDF" else (2, 3, 37), "float32"))
    operator = d.writer.graph.operators.pop()
    for position in positions:
        shape = tuple(d.writer.graph.tensors[operator.inputs[position]].shape)
        operator.inputs[position] = store(d, shape, 0).index
    vars(operator.builtinOptions).update(fields)
    d.writer.graph.operators.append(operator)
    return y


def test_recurrent_layers(tmp_path):
    def small_halves(d, shape, axis):
        data = (d.values(shape, "float32")[0] / 4).astype("float16")
        return expanded(d.writer, "DEQUANTIZE", d.writer.constant(data), "float32")

    d, lstm = Draw(3), ("UNIDIRECTIONAL_SEQUENCE_LSTM", range(1, 9))
    outputs = [recurrent(d, *lstm, small_halves)]
    for layer in lstm, ("SVDF", (1, 2)):
        store = partial(int8, channels=False)
        outputs += [recurrent(d, *layer, store, asymmetricQuantizeInputs=flag) for flag in (0, 1)]
    content = d.writer.finish(*outputs)
    stored = sum(len(buffer.data) for buffer in d.writer.model.buffers[1:])
    reports = assert_exact(content, tmp_path, QUICK, d.inputs)
    # The file also holds the float32 weights that were replaced, which are over two thirds of it.
    assert reports[QUICK[0]].constant_bytes < 0.4 * stored
    assert any("hybrid lstm" in layer.kernel for layer in reports[QUICK[1]].layers)


def test_the_older_form_of_compression(tmp_path):
    d, entries = Draw(0), []

    def listed(d, shape, axis, bits, channels):
        ref = d.writer.tensor(shape, "int8", scales(d, shape[axis] if channels else 1), axis=axis)
        entries.append(
            (ref, *compact.clustered(d, shape, bits, axis=axis if channels else None), bits)
        )
        return ref

    forms = ("dense", 4, False), ("conv", 3, True), ("depthwise", 2, True)
    outputs = [weighted(d, a, "int8", partial(listed, bits=b, channels=c)) for a, b, c in forms]
    compact.listed(d.writer, entries)
    (report,) = assert_same_bits(d.writer.finish(*outputs), d.inputs, tmp_path, QUICK[:1])
    assert report.model.reference == "tflite-micro"
    assert report.constant_bytes < 0.7 * sum(indices.size for _, indices, *_ in entries)


def test_tflite_micros_own_tool_and_its_pruning(tmp_path):
    from tflite_micro.tensorflow.lite.micro.compression import compress, spec

    def few_values(d, shape, axis):
        return d.writer.constant(codes(d, shape, 3) * 30, scales(d, shape[axis]), axis=axis)

    def unpruned(d, shape, axis):
        data, output = compact.pruned(d, codes(d, shape)), d.writer.tensor(shape, "int8", 0.01)
        return compact.decoded(d.writer, output, np.uint8(data != 0), data[data != 0], 1, method=2)

    d, specs = Draw(0), []
    outputs = [weighted(d, "odd dense", "int8", unpruned)]
    for layout, mode in ("dense", spec.PerTensor()), ("depthwise", spec.PerChannel(3)):
        outputs.append(weighted(d, layout, "int8", few_values))
        method = spec.LookUpTableCompression(index_bitwidth=3, mode=mode)
        specs.append(spec.Tensor(0, d.writer.graph.operators[-1].inputs[1], [method]))
    original = d.writer.finish(*outputs)
    content = bytes(compress(original, specs))
    (report,) = assert_same_bits(content, d.inputs, tmp_path, QUICK[:1])
    assert report.model.reference == "tflite-micro"
    as_written, expanded_first, uncompressed = (
        reference_outputs(own, d.inputs, 3)[1] for own in (content, repaired(content), original)
    )
    assert (expanded_first == uncompressed).all()
    assert (as_written != uncompressed).any()


@pytest.mark.parametrize("reference", ["tflite-micro", "litert"])
def test_dense_weights_with_a_zero_point(reference, tmp_path):
    d = Draw(0)
    stores = [
        lambda d, shape, axis: d.input(shape, "int8", 0.005, 17),
        lambda d, shape, axis: d.writer.constant(codes(d, shape), 0.005, -30),
        lambda d, shape, axis: d.writer.constant(codes(d, shape, 7), 0.01, 9),
    ]
    outputs = [weighted(d, "odd dense", "int8", store) for store in stores]
    outputs.append(weighted(d, "odd dense", "int8", stores[0], fusedActivationFunction=1))
    d.writer.graph.operators[-1].inputs[2] = -1
    if reference == "litert":
        outputs.append(d.add("SIGN", [d.input((2,), "float32")], d.output((2,), "float32")))
    targets = QUICK[1:] if reference == "tflite-micro" else QUICK[:1]
    (report,) = assert_same_bits(d.writer.finish(*outputs), d.inputs, tmp_path, targets)
    assert report.model.reference == reference
