import numpy as np
import pytest
from support.control import apply, branch, compare, corner, loop, number, repeat, variable
from support.exactness import import_bytes
from support.layers import LAYERS, Draw
from support.models import ModelWriter, options

from microforge.compiler.importer import import_model
from microforge.compiler.importer.reader import MAX_FILE_BYTES
from microforge.formats.model import GRAPH_FILE
from microforge.formats.status import CaseError, Status


@pytest.fixture
def reason(tmp_path):
    def refuse(content):
        (tmp_path / "door.tflite").write_bytes(content)
        with pytest.raises(CaseError) as caught:
            import_model(tmp_path / "door.tflite", tmp_path / "out")
        assert caught.value.status == Status.UNSUPPORTED
        assert caught.value.reason.startswith("door.tflite ")
        assert not (tmp_path / "out" / GRAPH_FILE).exists()
        return caught.value.reason

    return refuse


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html>", "HTML"),
        (b"PK\x03\x04rest", "zip archive"),
        (b"\x89HDF\r\n", "HDF5"),
        (b"some text here", "not a TFLite model"),
        (b"\x40\x00\x00\x00TFL3", "truncated"),
    ],
)
def test_another_kind_of_file_is_named(content, words, reason):
    assert words in reason(content)


def test_one_reason_lists_every_offender_with_its_layer_and_the_cure(reason):
    w = ModelWriter()
    x = w.input((1, 4), "float32")
    for name in "RELU", "Gate", "FlexErf", "CALL", "SKIP_GRAM", "Gate":
        x = w.operator(name, [x], w.like(x))
    hybrid = w.constant(np.ones((4, 4), "int8"), 0.1, 3)
    x = w.operator("FULLY_CONNECTED", [x, hybrid], w.like(x))
    x = w.operator("QUANTIZE", [x], w.tensor((1, 4), "int8", 0.1))
    x = w.operator("FULLY_CONNECTED", [x, w.tensor((4, 4), "int4", 0.1)], w.like(x))
    x = w.operator("QUANTIZE", [x], w.tensor((1, 4), "uint8", 0.1))
    text = reason(w.finish(w.operator("ADD", [x, x], w.like(x))))
    for part in (
        "Gate (layers 1, 5): it is a custom operator",
        "FlexErf (layer 2): it is a Flex operator",
        "CALL (layer 3): it is not supported",
        "SKIP_GRAM (layer 4): it is not supported",
        "FULLY_CONNECTED (layer 6): its weights have a zero point",
        "FULLY_CONNECTED (layer 8): it has int4 weights",
        "ADD (layer 10): it uses the old all-uint8",
        "custom_ops",
        "SELECT_TF_OPS",
        "set `quantize: int8`",
    ):
        assert text.count(part) == 1, part
    assert "RELU" not in text
    assert "QUANTIZE" not in text


def test_a_refused_layer_does_not_make_its_readers_offenders(reason):
    w = ModelWriter()
    x = w.input((2,), "float32")
    variable = w.operator("Own", [], w.tensor((), "resource"))
    y = w.operator("READ_VARIABLE", [variable], w.like(x))
    assert "damaged" not in reason(w.finish(y))


def test_an_input_of_open_length_is_dynamic(reason):
    w = ModelWriter()
    x = w.input((1, 1, 8), "float32")
    w.graph.tensors[x.index].shapeSignature = [-1, -1, 8]
    assert "dynamic shape" in reason(w.finish(w.operator("RELU", [x], w.like(x))))


def test_a_shape_that_depends_on_data_is_dynamic(reason):
    w = ModelWriter()
    x = w.input((6,), "float32")
    y = w.operator("SLICE", [x, w.constant(np.int32([0])), w.input((1,), "int32")], w.like(x, (1,)))
    assert "SLICE (layer 0): its size is only known at run time" in reason(w.finish(y))


def test_a_reshape_by_a_placeholder_is_dynamic_and_not_damaged(reason):
    w = ModelWriter()
    x = w.input((1, 6), "float32")
    y = w.operator("RESHAPE", [x], w.like(x, (1, 1)))
    w.graph.tensors[y.index].shapeSignature = [-1, -1]
    assert "RESHAPE (layer 0): it has a dynamic shape" in reason(w.finish(y))


def test_an_lstm_with_peepholes(reason):
    d, name = Draw(0), "UNIDIRECTIONAL_SEQUENCE_LSTM"
    y = LAYERS[name](d, name, d.input((1, 2, 3), "int8"))
    d.writer.graph.operators[-1].inputs[9] = 0
    assert "it has peepholes" in reason(d.writer.finish(y))


def test_an_endless_pool(reason):
    w = ModelWriter()
    x = w.input((1, 8, 8, 4), "int8", 0.1)
    window = options("Pool2D", strideH=1, strideW=1, filterHeight=30000, filterWidth=30000)
    text = reason(w.finish(w.operator("MAX_POOL_2D", [x], w.like(x), window)))
    assert "10,000,000,000" in text
    assert "layer 0, MAX_POOL_2D" in text


def test_many_layers_over_one_huge_tensor(reason):
    w = ModelWriter()
    x = w.input((2**14, 2**14), "int8", 0.1)
    outputs = [w.operator("RELU", [x], w.like(x)) for _ in range(5)]
    assert "2,000,000,000 elements" in reason(w.finish(*outputs))


@pytest.mark.parametrize(
    ("relation", "limit", "step"),
    [
        ("LESS", None, 1),
        ("LESS", 9, 0),
        ("LESS", 9, -1),
        ("NOT_EQUAL", 9, 2),
        ("LESS", 2**31 - 1, 2),
    ],
)
def test_a_loop_that_may_not_end(relation, limit, step, reason):
    def condition(c, i, data):
        return compare(c, relation, i, data if limit is None else number(c, limit))

    w = ModelWriter()
    operands = number(w, 0), w.input((), "int32")
    results = loop(w, operands, condition, lambda b, i, n: (apply(b, "ADD", i, number(b, step)), n))
    text = reason(w.finish(results[0]))
    assert "WHILE (layer 0): nothing bounds its number of trips" in text
    assert "maximum_iterations" in text


def looped(trips, body, shape=(1, 4), also=None):
    w = ModelWriter()
    return w.finish(*repeat(w, trips, [w.input(shape, "int8", 0.1)], body, also))


def nested(depth):
    return lambda b, _, x: repeat(b, 1, [x], nested(depth - 1)) if depth else [x]


def assigning(c, i, x):
    c.operator("ASSIGN_VARIABLE", [variable(c, "seen"), x], [])
    return compare(c, "LESS", i, i)


def rescaling(b, _, x):
    return [b.operator("QUANTIZE", [x], b.tensor(x.shape, "int8", 0.2))]


def growing(b, _, x):
    return [apply(b, "CONCATENATION", x, x, shape=(2, 4), axis=0)]


def unsupported(b, _, x):
    return [apply(b, "Gate", apply(b, "SKIP_GRAM", x))]


def shifting(b, i, x):
    head = apply(b, "SLICE", x, number(b, 0, 0), corner(b, i, -1), shape=(1, 4))
    tail = apply(b, "SLICE", x, corner(b, i, 0), number(b, -1, -1), shape=(1, 4))
    row = b.constant(np.zeros((1, 4), "int8"), 0.1)
    return [apply(b, "CONCATENATION", head, row, tail, shape=x.shape, axis=0)]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ((2, rescaling), "which has another scale or zero point"),
        ((2, growing), "changes its size from trip to trip"),
        ((2, shifting, (3, 4)), "joins slices whose sizes are only known at run time"),
        ((2, nested(0), (1, 4), assigning), "its condition assigns to a variable"),
        (
            (2, unsupported),
            "SKIP_GRAM (layer 1): it is not supported; in subgraph 2, Gate (layer 2)",
        ),
        ((2, lambda b, _, x: []), "subgraph 2 has other inputs or outputs"),
        ((2, nested(8)), "nested more than 8 deep"),
        ((1000, lambda b, _, x: repeat(b, 1000, [x], nested(0))), "more than 1,000,000 layers"),
        ((2000, nested(0), (1000, 1000)), "more than 2,000,000,000 elements"),
    ],
)
def test_a_loop_that_cannot_be_compiled(arguments, words, reason):
    assert words in reason(looped(*arguments))


@pytest.mark.parametrize(
    ("last", "words"), [(1, "subgraph 1 calls itself"), (6, "20,000 layers"), (7, "is missing")]
)
def test_calls_that_never_end_or_multiply(last, words, reason):
    writers = [w := ModelWriter(), *(w.subgraph() for _ in range(6))]
    for place, writer in enumerate(writers):
        flag, callee = writer.input((), "bool"), last if place == 5 or last == 7 else place + 1
        called = options("If", thenSubgraphIndex=callee, elseSubgraphIndex=callee)
        for _ in range(9 if place < 6 else 0):
            flag = writer.operator("IF", [flag, flag], writer.like(flag), called)
        content = writer.finish(flag)
    assert words in reason(content)


def test_branches_of_different_sizes(reason):
    w = ModelWriter()
    operands = [w.input((size,), "float32") for size in (2, 3)]
    results = branch(w, w.input((), "bool"), operands, lambda _, a, b: [a], lambda _, a, b: [b])
    assert "its branches give results of different sizes" in reason(w.finish(*results))


def test_a_huge_tensor(reason):
    w = ModelWriter()
    assert "larger than 256 MiB" in reason(w.finish(w.input((2**20, 2**20))))


def test_a_huge_file_is_not_read(tmp_path):
    with (tmp_path / "huge.tflite").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(CaseError, match="larger than the limit of 256 MiB"):
        import_model(tmp_path / "huge.tflite", tmp_path)


@pytest.mark.parametrize("is_open", [False, True])
def test_only_a_model_with_an_open_shape_is_told_to_fix_it(is_open, tmp_path):
    writer = ModelWriter()
    x = writer.input((1, 4), "float32")
    writer.graph.tensors[x.index].shapeSignature = [-1 if is_open else 1, 4]
    begin, size = (writer.constant(np.array(each, np.int32)) for each in ([0, 0], [1, 0]))
    content = writer.finish(writer.operator("SLICE", [x, begin, size], writer.like(x, (1, 0))))
    with pytest.raises(CaseError, match="is empty") as caught:
        import_bytes(content, tmp_path)
    assert ("with a fixed input shape" in caught.value.reason) == is_open
