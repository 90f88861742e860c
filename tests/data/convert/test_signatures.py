import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import SignatureDefT
from support.exactness import import_bytes
from support.models import ModelWriter, options
from support.onnx_models import convert

from microforge.formats.status import CaseError
from microforge.results.findings import _imported

X = [np.array([[[-2, 0.5, 3]]], np.float32)]


def two_signatures():
    """The second calls a subgraph of its own, whose index must survive."""
    first = ModelWriter()
    second, branch = first.subgraph(), first.subgraph()
    x = branch.input((1, 3), "float32")
    branch.graph.outputs = [branch.operator("NEG", [x], branch.like(x)).index]
    x, taken = (
        second.input((1, 3), "float32"),
        options("If", thenSubgraphIndex=2, elseSubgraphIndex=2),
    )
    second.graph.outputs = [
        second.operator("IF", [second.constant(True), x], second.like(x), taken).index
    ]
    first.model.signatureDefs = [
        SignatureDefT(signatureKey=name, subgraphIndex=index)
        for index, name in enumerate(["rectify", "negate"])
    ]
    x = first.input((1, 3), "float32")
    return first.finish(first.operator("RELU", [x], first.like(x)))


def test_the_row_says_which_signature_was_compiled_and_how_to_choose(tmp_path):
    found = _imported(import_bytes(two_signatures(), tmp_path)[0])
    assert found.cells["signature"] == "rectify"
    assert (
        found.reason
        == "Only the signature 'rectify' was compiled; set `signature` to choose 'negate' instead."
    )


@pytest.mark.parametrize(("name", "wanted"), [("rectify", [0, 0.5, 3]), ("negate", [2, -0.5, -3])])
def test_a_signature_is_chosen_by_name(name, wanted, tmp_path):
    converted = convert(two_signatures(), tmp_path, None, signature=name)
    assert converted.outputs(X)[0].ravel().tolist() == wanted
    assert _imported(import_bytes(converted.content, tmp_path)[0]).cells["signature"] == name


def test_an_unknown_signature_is_refused_with_the_choices(tmp_path):
    with pytest.raises(
        CaseError, match=r"no signature 'other'; set `signature` to one of \['rectify', 'negate'\]"
    ):
        convert(two_signatures(), tmp_path, None, signature="other")


@pytest.mark.parametrize(
    ("operator", "maker"),
    [("ethos-u", "Vela"), ("edgetpu-custom-op", "Edge TPU"), ("NeutronGraph", "NXP")],
)
def test_a_model_that_was_compiled_for_an_npu_is_named(operator, maker, tmp_path):
    writer = ModelWriter()
    x = writer.input((1, 3), "int8", 0.5)
    with pytest.raises(CaseError, match=f"was compiled for an NPU by .*{maker}") as caught:
        import_bytes(writer.finish(writer.operator(operator, [x], writer.like(x))), tmp_path)
    assert "custom_ops" not in caught.value.reason
