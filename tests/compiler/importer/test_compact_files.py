"""Damaged and hostile tables of sparse and compressed weights, and forms that are refused."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from support import compact
from support.exactness import import_bytes
from support.layers import Draw
from support.models import ModelWriter

from microforge.compiler.importer.reader import read_subgraphs
from microforge.formats.status import CaseError, Status

MATRIX = np.float32([[0, 0, 1, 2], [0, 0, 0, 0], [3, 4, 5, 0]])
INDICES, TABLE = np.uint8([[0, 1, 2, 3]] * 3), np.float32([[1, 2, 3, 4]])


def dense_layer(w, weights):
    x = w.input((1, 4), "float32")
    return w.finish(w.operator("FULLY_CONNECTED", [x, weights], w.like(x, (1, 3))))


def reason(content, tmp_path):
    with pytest.raises(CaseError) as caught:
        import_bytes(content, tmp_path)
    assert caught.value.status == Status.UNSUPPORTED
    assert "full-integer" not in caught.value.reason
    assert "fixed" not in caught.value.reason
    return caught.value.reason


def test_blocks_on_both_axes_in_another_order():
    w = ModelWriter()
    ref = compact.sparse(w, MATRIX)
    tensor = w.graph.tensors[ref.index]
    tensor.shape, (_, compressed) = [4, 6], tensor.sparsity.dimMetadata
    compressed.arraySegments.values, compressed.arrayIndices.values = [0, 1, 1], [1]
    columns, *block = (schema.DimensionMetadataT(denseSize=size) for size in (2, 2, 3))
    tensor.sparsity = schema.SparsityParametersT(
        [1, 0, 2, 3], [0, 1], [columns, compressed, *block]
    )
    compact.raw(w, ref, np.float32([1, 2, 3, 4, 5, 6]).tobytes())
    (graph,) = read_subgraphs(w.finish(ref))
    assert graph.outputs[0].data.tolist() == [[0] * 6] * 2 + [
        [1, 2, 3, 0, 0, 0],
        [4, 5, 6, 0, 0, 0],
    ]


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("segments", [0, 1, 1], "invalid segments"),
        ("segments", [0, 2, 1, 3], "invalid segments"),
        ("segments", [1, 1, 1, 3], "invalid segments"),
        ("segments", [0, 1, 1, 2**31 - 1], "invalid segments"),
        ("segments", None, "invalid segments"),
        ("indices", [1, 0, 2], "an index outside it"),
        ("indices", [1, 1, 1], "an element twice"),
        ("order", [0, 0, 2], "invalid order"),
        ("order", [2, 1, 0], "invalid order"),
        ("order", [0, 1], "all its axes"),
        ("map", [-1], "invalid order"),
        ("map", None, "all its axes"),
        ("block", 0, "blocks that do not fill it"),
        ("block", 3, "blocks that do not fill it"),
        ("rows", 2**31 - 1, "the wrong size"),
        ("values", np.zeros(23, "uint8"), "23 bytes of the 24"),
    ],
)
def test_damaged_sparsity(field, value, words, tmp_path):
    w = ModelWriter()
    ref = compact.sparse(w, MATRIX, block=2)
    sparsity = w.graph.tensors[ref.index].sparsity
    rows, compressed, block = sparsity.dimMetadata
    places = {
        "segments": (compressed.arraySegments, "values"),
        "indices": (compressed.arrayIndices, "values"),
        "order": (sparsity, "traversalOrder"),
        "map": (sparsity, "blockMap"),
        "block": (block, "denseSize"),
        "rows": (rows, "denseSize"),
        "values": (w.model.buffers[-1], "data"),
    }
    setattr(*places[field], value)
    text = reason(dense_layer(w, ref), tmp_path)
    assert words in text
    assert "damaged" in text


def test_a_few_bytes_cannot_ask_for_endless_memory(tmp_path):
    w = ModelWriter()
    for _ in range(50):
        ref = compact.sparse(w, np.zeros((1, 1), "int8"))
        w.graph.tensors[ref.index].shape = [1, 2**26]
    assert "expand to over 67,108,864 values" in reason(dense_layer(w, ref), tmp_path)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"tables": TABLE[:, :3]}, "an index outside its table"),
        ({"tables": TABLE[:, :0]}, "a broken table"),
        ({"indices": INDICES[:2]}, "too few indices"),
        ({"bits": 0}, "indices of 0 bits"),
        ({"axis": 1}, "1 tables instead of 4"),
        ({"axis": 9}, "1 tables instead of 0"),
        ({"method": 2}, "too few values"),
        ({"method": 1}, "compressed by Huffman coding; compress the model with look-up tables"),
        ({"method": 200}, "the custom method 200"),
    ],
)
def test_a_damaged_or_unknown_decoding(change, words, tmp_path):
    w = ModelWriter()
    given = {"indices": INDICES, "tables": TABLE, "bits": 2} | change
    ref = compact.decoded(w, w.tensor((3, 4), "float32"), **given)
    assert words in reason(dense_layer(w, ref), tmp_path)


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ([(INDICES, TABLE[:, :2], 2)], "an index outside its table"),
        ([(INDICES[:1], TABLE, 2)], "too few indices"),
        ([(INDICES, TABLE, 9)], "indices of 9 bits"),
        ([(INDICES, TABLE, 2)] * 2, "compressed twice"),
    ],
)
def test_damage_in_the_older_form(entries, words, tmp_path):
    w = ModelWriter()
    ref = w.tensor((3, 4), "float32")
    compact.listed(w, [(ref, *entry) for entry in entries])
    assert words in reason(dense_layer(w, ref), tmp_path)


def every_form():
    d = Draw(0)
    w, x = d.writer, d.input((1, 4), "float32")
    old = w.tensor((3, 4), "float32")
    compact.listed(w, [(old, INDICES, TABLE, 2)])
    forms = [
        old,
        compact.sparse(w, MATRIX, block=2),
        compact.expanded(w, "DENSIFY", compact.sparse(w, MATRIX.astype("int8"), scale=0.1)),
        compact.decoded(w, w.like(old), INDICES, TABLE, 2),
        compact.packed(w, MATRIX.astype("int8"), 4, [0.1, 0.2, 0.3]),
        compact.expanded(w, "DEQUANTIZE", w.constant(INDICES, [0.1] * 4, 1, axis=1), "float32"),
    ]
    return w.finish(*(d.moved("FULLY_CONNECTED", [x, own], x, (1, 3)) for own in forms))


@pytest.mark.parametrize("rounds", [150, pytest.param(3000, marks=pytest.mark.full)])
def test_mutations_are_refused_or_converted(rounds, monkeypatch, tmp_path):
    monkeypatch.setattr("microforge.compiler.importer.tflite_micro_refusal", lambda *_: None)
    content, rng, refused = every_form(), np.random.default_rng(0), 0
    import_bytes(content, tmp_path)
    for _ in range(rounds):
        mutant = bytearray(content)
        for place in rng.integers(8, len(content), 2):
            mutant[place] = rng.choice([0, 1, 2, 3, 17, 127, 255])
        try:
            import_bytes(bytes(mutant), tmp_path)
        except CaseError:
            refused += 1
    assert rounds / 4 < refused < rounds


def test_external_buffers_are_named_once(tmp_path):
    w = ModelWriter()
    refs = [w.tensor((3, 4), "float32") for _ in range(2)]
    w.model.externalBufferGroups = [schema.ExternalBufferGroupT("weights.bin")]
    w.model.externalBuffers = [schema.ExternalBufferT(i, 0, 48 * i, 48) for i in (1, 2)]
    for number, ref in enumerate(refs, 1):
        w.graph.tensors[ref.index].externalBuffer = number
    text = reason(dense_layer(w, refs[0]), tmp_path)
    assert text.count("external buffers ('weights.bin')") == 1
    assert "damaged" not in text


def test_blockwise_scales_are_named(tmp_path):
    w = ModelWriter()
    ref = compact.packed(w, MATRIX.astype("int8"), 4, None)
    w.graph.tensors[ref.index].quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization,
        details=schema.BlockwiseQuantizationT(blockSize=2),
    )
    assert "it has blockwise int4 weights" in reason(dense_layer(w, ref), tmp_path)


@pytest.mark.parametrize(
    ("store", "words"),
    [
        (lambda w: w.constant(MATRIX.astype("int8"), [0.1] * 3, 2), "symmetrically"),
        (lambda w: w.constant(MATRIX.astype("int16"), 0.1), "int16 weights for int8 values"),
        (lambda w: w.constant(np.zeros((0, 4), "int8"), 0.1), "work on no values"),
    ],
)
def test_an_int8_model_of_fixed_shapes_gets_advice_that_it_can_use(store, words, tmp_path):
    w = ModelWriter()
    x = w.input((1, 4), "int8", 0.1)
    y = w.operator("FULLY_CONNECTED", [x, store(w)], w.like(x, (1, 3)))
    assert words in reason(w.finish(y), tmp_path)


def test_a_layer_of_two_integer_types_is_not_told_to_quantise(tmp_path):
    w = ModelWriter()
    inputs = [w.input((4,), dtype, 0.1) for dtype in ("int8", "int16")]
    assert "it mixes" in reason(w.finish(w.operator("MUL", inputs, w.like(inputs[0]))), tmp_path)
