import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper
from support.onnx_draws import draw_graph
from support.onnx_models import (
    OnnxNet,
    assert_converts,
    convert,
    normal_inputs,
    rms_error,
    runtime_outputs,
)

from microforge.data.convert.from_onnx.operators import CONVERTERS
from microforge.formats import conversion
from microforge.formats.status import CaseError, Status


def refusal(model, tmp_path, quantize="none", status=Status.UNSUPPORTED, **options):
    with pytest.raises(CaseError) as caught:
        convert(model, tmp_path, quantize, **options)
    assert caught.value.status is status
    assert "\n" not in caught.value.reason
    assert not list(tmp_path.glob("*/model.tflite"))
    return caught.value.reason


def dense_model(*shape):
    net = OnnxNet()
    return net.model(net.MatMul(net.input(*shape or (1, 300)), net.weights(4, 300).T))


def test_one_refusal_names_every_node_and_no_other(tmp_path):
    net = OnnxNet()
    x = net.Relu(net.Hardmax(net.input(1, 2, 4, 4)))
    x = net.MaxPool(net.Hardmax(x), kernel_shape=[2, 2], dilations=[2, 2])
    x = net.Gate(net.Reshape(net.Gate(x, domain="mine"), [1, -1]), domain="mine")
    assert refusal(net.model(net.Tanh(net.NonZero(x))), tmp_path) == (
        "net.onnx cannot be converted: "
        "Hardmax (nodes 'Hardmax_0', 'Hardmax_2'): it is not supported; "
        "MaxPool (node 'MaxPool_3'): its window is dilated; "
        "mine.Gate (nodes 'Gate_4', 'Gate_6'): it is no standard operator; "
        "NonZero (node 'NonZero_7'): it is not supported; "
        "replace those nodes, within the limits in docs/conversion.md, and export again."
    )


def test_a_node_that_no_output_needs_may_be_anything(tmp_path):
    net = OnnxNet()
    x = net.Relu(net.input(1, 4))
    net.Gate(net.ConstantOfShape([2**20, 2**20]), domain="mine")
    assert convert(net.model(x), tmp_path).operators == ["RELU"]


def test_nodes_may_stand_in_any_order_but_not_in_a_cycle(tmp_path):
    net = OnnxNet()
    last = net.Tanh(net.Abs(net.input(1, 4)))
    net.nodes.reverse()
    assert assert_converts(net.model(last), tmp_path).operators == ["ABS", "TANH"]
    net.nodes[1].input[0] = last
    (tmp_path / "cycle").mkdir()
    assert "its nodes form a cycle" in refusal(net.model(last), tmp_path / "cycle")


def test_a_float_model_needs_data_to_be_quantised(tmp_path):
    assert "give it a `dataset` (--dataset), or set `quantize: none`" in refusal(
        dense_model(), tmp_path, None
    )


def test_a_missing_extra_is_unavailable(tmp_path, monkeypatch):
    monkeypatch.setattr(conversion, "find_spec", lambda name: None)
    assert "pip install '.[onnx]'" in refusal(dense_model(), tmp_path, status=Status.UNAVAILABLE)


def test_only_the_batch_may_be_open(tmp_path):
    assert "open shape [batch, steps, 300]" in refusal(dense_model("batch", "steps", 300), tmp_path)
    (main,) = convert(dense_model(7, "batch_size", 300), tmp_path).subgraphs
    assert main.inputs[0].shape == (7, 1, 300)


def test_a_conversion_that_differs_from_onnx_runtime_is_refused(tmp_path, monkeypatch):
    monkeypatch.setitem(CONVERTERS, "Relu", lambda node: node.builder.unary("ABS", node.term()))
    net = OnnxNet()
    assert "differs from ONNX Runtime's outputs by" in refusal(
        net.model(net.Relu(net.input(1, 9))), tmp_path
    )


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"<!DOCTYPE html>", "is an HTML or XML page"),
        (b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        (b"\x1c\0\0\0TFL3", "is a TFLite model"),
        (dense_model().SerializeToString()[:-40], "is truncated or damaged"),
    ],
)
def test_another_kind_of_file_is_named(content, cause, tmp_path):
    (file := tmp_path / "m.onnx").write_bytes(content)
    assert cause in refusal(file, tmp_path)


def test_a_pytorch_checkpoint_is_named(tmp_path):
    with zipfile.ZipFile(file := tmp_path / "m.pt", "w") as archive:
        archive.writestr("m/data.pkl", "")
    assert "is a PyTorch checkpoint" in refusal(file, tmp_path, "int8")


@pytest.mark.parametrize(
    ("grow", "cause"),
    [
        (lambda n, x: n.Add(x, n.ConstantOfShape([2**20, 2**20, 1])), "larger than 256 MiB"),
        (lambda n, x: n.Expand(x, [10**9, 10**9, 1]), "larger than 256 MiB"),
        (lambda n, x: n.Reshape(x, [1] * 8 + [4]), "9 axes"),
        (
            lambda n, x: n.MatMul(*[n.Expand(n.Gather(x, [0], axis=1), [4000, 4000])] * 2),
            "multiplications",
        ),
    ],
)
def test_a_small_file_cannot_ask_for_endless_work(grow, cause, tmp_path):
    net = OnnxNet()
    assert cause in refusal(net.model(grow(net, net.input(1, 4))), tmp_path)


def test_functions_are_inlined_but_not_without_end(tmp_path):
    def model(depth):
        net = OnnxNet()
        result = net.model(net.f0(net.input(1, 4), domain="own"))
        for level in range(depth):
            name, domain = (f"f{level + 1}", "own") if level + 1 < depth else ("Tanh", "")
            nodes = [helper.make_node(name, [a], [b], domain=domain) for a, b in ("ab", "bc")]
            function = helper.make_function(
                "own", f"f{level}", ["a"], ["c"], nodes, result.opset_import
            )
            result.functions.append(function)
        return result

    assert "more than 100,000 nodes" in refusal(model(30), tmp_path)
    assert assert_converts(model(2), tmp_path).operators == ["TANH"] * 4


def test_a_loop_needs_a_bound(tmp_path):
    net, body = OnnxNet(), OnnxNet(prefix="b")
    _, _ = body.input(dtype=np.int64), body.input(dtype=bool)
    halved = body.Mul(body.input(1), 0.5)
    loop = net.Loop(None, True, net.input(1), body=body.graph(body.Greater(halved, 1.0), halved))
    assert "nothing bounds its trip count" in refusal(net.model(loop), tmp_path)


@pytest.fixture
def external(tmp_path):
    """Saves a model whose weights are said to be at a location, and are in model/weights.bin."""
    (tmp_path / "model").mkdir()
    file = tmp_path / "model" / "m.onnx"
    onnx.save(dense_model(), file, save_as_external_data=True, location="weights.bin")

    def pointing_at(location):
        model = onnx.load(file, load_external_data=False)
        model.graph.initializer[0].external_data[0].value = str(location)
        file.write_bytes(model.SerializeToString())
        return file

    return pointing_at


def test_external_data_beside_the_model_is_read(external, tmp_path):
    assert (
        convert(external("weights.bin"), tmp_path).content
        == convert(dense_model(), tmp_path).content
    )


def test_external_data_elsewhere_is_not(external, tmp_path):
    outside = (tmp_path / "model/weights.bin").rename(tmp_path / "weights.bin")
    assert "is not beside it" in refusal(external("weights.bin"), tmp_path)
    (tmp_path / "model/link.bin").symlink_to(outside)
    for location in "../weights.bin", outside, "link.bin":
        assert "outside its own folder" in refusal(external(location), tmp_path)
    (tmp_path / "model/short.bin").write_bytes(b"1234")
    assert "too short" in refusal(external("short.bin"), tmp_path)


def mutated(model, random):
    """Changes a few bytes, or a number of an attribute, a shape or an integer constant."""
    if random.random() < 0.5:
        content = bytearray(model.SerializeToString())
        for place in random.integers(len(content), size=random.integers(1, 4)):
            content[place] = random.integers(256)
        return bytes(content)
    number = int(random.choice([-(2**40), -3, -1, 0, 1, 2, 5, 70_000, 2**31, 2**62]))
    attributes = [
        each
        for node in model.graph.node
        for each in node.attribute
        if each.ints or each.HasField("i")
    ]
    integers = [
        each for each in model.graph.initializer if each.data_type == onnx.TensorProto.INT64
    ]
    places = [*attributes, *integers, *model.graph.input[0].type.tensor_type.shape.dim[1:2]]
    place = places[random.integers(len(places))]
    if isinstance(place, onnx.TensorProto):
        values = onnx.numpy_helper.to_array(place).copy()
        values.flat[random.integers(values.size)] = number
        place.raw_data = values.tobytes()
    elif isinstance(place, onnx.AttributeProto) and place.ints:
        place.ints[random.integers(len(place.ints))] = number
    else:
        setattr(place, "i" if isinstance(place, onnx.AttributeProto) else "dim_value", number)
    return model.SerializeToString()


def without_dead_nodes(model):
    """Damage to a node that no output needs does no harm, yet ONNX Runtime refuses it."""
    needed = {each.name for each in model.graph.output}
    for node in reversed([*model.graph.node]):
        if needed.isdisjoint(node.output):
            model.graph.node.remove(node)
        else:
            needed.update(filter(None, node.input))
    return model


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(n, marks=pytest.mark.full) for n in range(8, 60))]
)
def test_a_mutated_file_is_refused_clearly_or_runs_right(seed, tmp_path):
    sound, random, file = draw_graph(seed), np.random.default_rng(seed), tmp_path / "m.onnx"
    refused = 0
    for _ in range(20):
        file.write_bytes(mutated(onnx.load_from_string(sound.SerializeToString()), random))
        try:
            converted = convert(file, tmp_path, samples=3)
        except CaseError as error:
            assert error.status is Status.UNSUPPORTED
            assert "m.onnx" in error.reason
            assert "\n" not in error.reason
            refused += 1
            continue
        model = without_dead_nodes(onnx.load(file))
        model.ir_version = min(model.ir_version, sound.ir_version)
        inputs = normal_inputs(model, 2)
        wanted = runtime_outputs(model, inputs)[0]
        if abs(wanted).max() < 1e6:
            assert rms_error(converted.outputs(inputs)[0], wanted) < 0.01
    assert refused


@pytest.mark.parametrize("steps", ["sequence_length", "T"])
def test_an_open_number_of_steps_is_not_taken_for_the_batch(steps, tmp_path):
    net = OnnxNet()
    model = net.model(
        net.RNN(net.input(steps, 1, 4), net.weights(1, 3, 4), net.weights(1, 3, 3), hidden_size=3)
    )
    assert f"open shape [{steps}, 1, 4]" in refusal(model, tmp_path)


def test_the_batch_is_known_by_its_name_in_another_input(tmp_path):
    net = OnnxNet()
    model = net.model(net.Add(net.input("N", 4), net.input(2, "N", 4)))
    assert assert_converts(model, tmp_path).subgraphs[0].inputs[1].shape == (2, 1, 4)


def test_arithmetic_that_needs_int64_is_refused(tmp_path):
    net = OnnxNet()
    model = net.model(net.Mod(net.Mul(net.input(1, 4, dtype=np.int64), 2654435761), 97))
    assert "Mul (node 'Mul_0'): it has a constant beyond int32" in refusal(model, tmp_path)


def test_a_wrong_conversion_cannot_hide_behind_nan(tmp_path, monkeypatch):
    monkeypatch.setitem(CONVERTERS, "Log", lambda node: node.builder.unary("SQRT", node.term()))
    net = OnnxNet()
    model = net.model(net.ReduceSum(net.Log(net.input(1, 500))))
    assert "differs from ONNX Runtime's outputs" in refusal(model, tmp_path)


def test_an_output_that_should_be_zero_is_no_disagreement(tmp_path):
    net = OnnxNet()
    x = net.input(1, 50)
    assert_converts(net.model(net.ReduceSum(net.Sub(x, net.ReduceMean(x)))), tmp_path)
