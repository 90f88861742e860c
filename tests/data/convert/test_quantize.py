import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import ActivationFunctionType
from support.exactness import assert_exact, import_bytes, litert_outputs
from support.models import ModelWriter, options
from support.onnx_models import OnnxNet, convert, normal_inputs, rms_error, runtime_outputs
from support.sensitive import sensitive_model

from microforge.data.convert.quantize.mixed import fewest_that_suffice
from microforge.formats.status import CaseError


def perceptron(features=24):
    net = OnnxNet()
    hidden = net.Relu(net.MatMul(net.input(1, features), net.weights(16, features).T))
    return net.model(net.MatMul(hidden, net.weights(4, 16).T))


def input_range(converted):
    first = converted.report.layers[0]
    assert first.operator == "input"
    return first.low, first.high


def top1(converted, inputs, labels):
    return (converted.outputs(inputs)[0].reshape(len(labels), -1).argmax(axis=1) == labels).mean()


def test_a_calibration_set_takes_the_place_of_the_data_set(tmp_path):
    inputs = normal_inputs(perceptron(), 20)
    narrow = [np.linspace(-1, 2, 480, dtype=np.float32).reshape(20, 1, 24)]
    for data in inputs, None:
        converted = convert(perceptron(), tmp_path, "int8", data, calibration=narrow)
        assert input_range(converted) == pytest.approx((-1, 2), abs=0.01)
        assert len(np.load(converted.folder / "output_0.npy")) == (20 if data else 16)


def test_the_rows_samples_do_not_change_the_model(tmp_path):
    inputs = normal_inputs(perceptron(), 20)
    few, whole = (convert(perceptron(), tmp_path, "int8", inputs, samples=n) for n in (2, None))
    assert few.content == whole.content
    np.testing.assert_allclose(
        np.load(few.folder / "output_0.npy")[:, 0], runtime_outputs(perceptron(), inputs)[0][:2]
    )


def test_rare_spikes_are_clipped_with_a_warning(tmp_path):
    clean = normal_inputs(perceptron(), 200)
    assert convert(perceptron(), tmp_path, "int8", clean).report.remarks == ()
    spiky = [clean[0].copy()]
    spiky[0][[17, 140], 0, [3, 9]] = 300, -200
    converted = convert(perceptron(), tmp_path, "int8", clean, calibration=spiky)
    assert "Rare spikes in 'x0' span -200 to 300" in converted.report.remarks[0]
    assert "would waste 6.1 bits of the range, so they are clipped" in converted.report.remarks[0]
    assert rms_error(converted.outputs(clean)[0], runtime_outputs(perceptron(), clean)[0]) < 0.03


def test_spikes_stay_where_they_are_what_the_model_looks_for(tmp_path):
    net = OnnxNet()
    peak = net.ReduceMax(net.input(1, 100), axes=[1])
    model = net.model(net.Add(net.MatMul(peak, [[0.0, 1.0]]), [50.0, 0.0]))
    (values,), labels = normal_inputs(model, 100), np.arange(100) % 10 == 0
    values[labels, 0, 7] = 100
    converted = convert(model, tmp_path, "int8", [values], labels.astype(int))
    assert "but clipping them lowers the score" in converted.report.remarks[0]
    assert top1(converted, [values], labels) == 1


def test_a_feature_with_a_large_unit_is_no_spike(tmp_path):
    (values,) = normal_inputs(perceptron(1000), 60)
    values[..., 5] += 500
    converted = convert(perceptron(1000), tmp_path, "int8", [values])
    assert input_range(converted)[1] > 500
    assert not any("spikes" in remark for remark in converted.report.remarks)


def test_mixed_widens_the_layer_that_the_figures_blame(tmp_path):
    model, inputs, labels, guilty = sensitive_model()
    narrow, mixed = (
        convert(model, tmp_path, mode, inputs, labels, max_score_drop=0.05)
        for mode in ("int8", "mixed")
    )
    assert top1(narrow, inputs, labels) < 0.7
    assert top1(mixed, inputs, labels) >= 0.95
    for converted in narrow, mixed:
        worst = max(converted.report.layers, key=lambda layer: layer.effect)
        assert worst.name == guilty
        assert converted.subgraphs[0].operators[worst.layer].outputs[0].name == guilty
    assert " of 6 tensors have 16 bits" in mixed.report.remarks[-1]
    widths = [
        each.inputs[0].dtype for each in mixed.subgraphs[0].operators if each.name == "CONV_2D"
    ]
    assert widths == ["int8", "int16", "int16"]
    # The dense layer has few products for each element that would be converted for it.
    assert mixed.counts["QUANTIZE"] == 1
    # The error so far shows it one layer late, as the huge channel hides it.
    errors = [layer.error for layer in narrow.report.layers]
    assert errors[2] < 0.03 < 0.3 < errors[3]


def test_mixed_is_int8_if_that_is_good_enough_and_says_when_nothing_is(tmp_path):
    model, inputs, labels, _ = sensitive_model()
    lenient = convert(model, tmp_path, "mixed", inputs, labels, max_score_drop=0.9)
    assert lenient.content == convert(model, tmp_path, "int8", inputs).content
    strict = convert(model, tmp_path, "mixed", inputs, max_score_drop=0)
    assert "with no labels to score" in strict.report.remarks[-1]
    assert "no widening meets max_score_drop" in strict.report.remarks[-1]


@pytest.mark.parametrize("needed", [set(), {0}, {3}, {0, 5}, {2, 3, 9}, set(range(10))])
def test_the_search_finds_just_those_that_are_needed(needed):
    assert set(fewest_that_suffice(range(10), lambda some: needed <= set(some))) == needed


def test_a_bias_survives_weights_that_training_has_emptied(tmp_path):
    net = OnnxNet()
    weights = net.weights(3, 8) * np.array([[1], [1e-12], [0]], np.float32)
    model = net.model(net.Gemm(net.input(1, 8), weights, [0.0, 2.0, -1.0], transB=1))
    inputs = normal_inputs(model)
    found = convert(model, tmp_path, "int8", inputs).outputs(inputs)[0]
    np.testing.assert_allclose(found, runtime_outputs(model, inputs)[0], atol=0.05)


def test_an_infinite_mask_takes_no_range_from_the_scores(tmp_path):
    net = OnnxNet()
    mask = np.triu(np.full((4, 4), -np.inf), 1)
    model = net.model(net.Softmax(net.Add(net.input(1, 4, 4), mask)))
    inputs = normal_inputs(model)
    assert (
        rms_error(
            convert(model, tmp_path, "int8", inputs).outputs(inputs)[0],
            runtime_outputs(model, inputs)[0],
        )
        < 0.03
    )


def float_lstm():
    writer, random = ModelWriter(), np.random.default_rng(0)

    def weights(*shape):
        return writer.constant(random.uniform(-0.5, 0.5, shape).astype(np.float32))

    x = writer.input((1, 6, 3), "float32")
    gates = [*(weights(4, depth) for depth in (3, 4) for _ in range(4)), None, None, None]
    gates += [*(weights(4) for _ in range(4)), None, None]
    states = [writer.tensor((1, 4), "float32", variable=True) for _ in range(2)]
    fields = options(
        "UnidirectionalSequenceLSTM", fusedActivationFunction=ActivationFunctionType.TANH
    )
    output = writer.tensor((1, 6, 4), "float32")
    writer.operator(
        "UNIDIRECTIONAL_SEQUENCE_LSTM", [x, *gates, *states, *[None] * 4], output, fields
    )
    return writer.finish(output)


def float_stream():
    """It adds each input to half of what it has in a resource variable."""
    writer = ModelWriter()
    setup, named = writer.subgraph(), options("VarHandle", sharedName="memory")
    handle = setup.operator("VAR_HANDLE", [], setup.tensor((), "resource"), named)
    setup.operator("ASSIGN_VARIABLE", [handle, setup.constant(np.ones((1, 6, 3), np.float32))], [])
    x = writer.input((1, 6, 3), "float32")
    writer.operator("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=1))
    handle = writer.operator("VAR_HANDLE", [], writer.tensor((), "resource"), named)
    before = writer.operator("READ_VARIABLE", [handle], writer.like(x))
    half = writer.operator(
        "MUL", [before, writer.constant(np.float32(0.5))], writer.like(x), options("Mul")
    )
    after = writer.operator("ADD", [half, x], writer.like(x), options("Add"))
    writer.operator("ASSIGN_VARIABLE", [handle, after], [])
    return writer.finish(after)


@pytest.mark.parametrize("quantize", ["int8", "int16x8"])
@pytest.mark.parametrize("make", [float_lstm, float_stream])
def test_a_float_tflite_file_with_state_is_quantised_whole(make, quantize, tmp_path):
    inputs = [np.random.default_rng(1).normal(size=(12, 1, 6, 3)).astype(np.float32)]
    converted = convert(make(), tmp_path, quantize, inputs)
    tensors = (t for graph in converted.subgraphs for op in graph.operators for t in op.outputs)
    assert "float32" not in {tensor.dtype for tensor in tensors}
    assert rms_error(converted.outputs(inputs)[0], litert_outputs(make(), inputs)[0]) < 0.04
    assert_exact(converted.content, tmp_path, [("host", "fast")], converted.stored(inputs))


@pytest.mark.parametrize("kind", ["float16", "weight only", "dynamic range"])
def test_compact_weights_are_quantised_like_float_ones(kind, tmp_path):
    writer, random = ModelWriter(), np.random.default_rng(0)
    steps, scales = random.integers(-127, 128, (3, 8), np.int8), np.array([0.01, 0.002, 0.005])
    stored = (
        writer.constant((steps * scales[:, None]).astype(np.float16))
        if kind == "float16"
        else writer.constant(steps, scales)
    )
    if kind != "dynamic range":
        stored = writer.operator("DEQUANTIZE", [stored], writer.tensor((3, 8), "float32"))
    x, y = writer.input((1, 8), "float32"), writer.tensor((1, 3), "float32")
    writer.operator("FULLY_CONNECTED", [x, stored, None], y, options("FullyConnected"))
    inputs = [random.normal(size=(12, 1, 8)).astype(np.float32)]
    converted = convert(writer.finish(y), tmp_path, "int8", inputs)
    assert converted.operators == ["FULLY_CONNECTED"]
    assert rms_error(converted.outputs(inputs)[0], inputs[0] @ (steps * scales[:, None]).T) < 0.02


def test_a_quantised_tflite_file_is_left_as_it_is(tmp_path):
    inputs = normal_inputs(perceptron())
    content = convert(perceptron(), tmp_path, "int8", inputs).content
    assert convert(content, tmp_path, "int8").content == content
    with pytest.raises(CaseError, match=r"net\.tflite is int8 already, and cannot become int16x8"):
        convert(content, tmp_path, "int16x8", inputs)


def recurrent(name, steps):
    net, gates = OnnxNet(), {"GRU": 3, "LSTM": 4}[name]
    weights = (net.random.uniform(-0.4, 0.4, (1, gates * 8, depth)) for depth in (3, 8))
    sequence = getattr(net, name)(net.input(steps, 1, 3), *weights, hidden_size=8)
    return net.model(net.ReduceMean(sequence, axes=[0], keepdims=0))


@pytest.mark.full
@pytest.mark.parametrize(
    ("name", "quantize"), [("GRU", "int8"), ("LSTM", "int16x8"), ("LSTM", "none")]
)
def test_a_recurrent_layers_flash_does_not_grow_with_its_steps(name, quantize, tmp_path):
    def flash(steps):
        model = recurrent(name, steps)
        inputs = normal_inputs(model, 4)
        converted = convert(model, tmp_path, quantize, inputs)
        assert rms_error(converted.outputs(inputs)[0], runtime_outputs(model, inputs)[0]) < 0.05
        assert import_bytes(converted.content, tmp_path)[1].reference == "tflite-micro"
        targets = [("mps2_an386", "fast")]
        (report,) = assert_exact(
            converted.content, tmp_path, targets, converted.stored(inputs)
        ).values()
        return report.constant_bytes, len(report.layers)

    assert all(long <= 1.02 * short for long, short in zip(flash(200), flash(5), strict=True))


def error_in(quantize, model, inputs, tmp_path):
    converted = convert(model, tmp_path, quantize, inputs)
    return rms_error(converted.outputs(inputs)[0], runtime_outputs(model, inputs)[0])


@pytest.mark.parametrize("quantize", ["int8", "int16x8"])
@pytest.mark.parametrize("lowest", [-1e4, -1e9, float(np.finfo(np.float32).min)])
@pytest.mark.parametrize("form", ["added", "selected and scaled"])
def test_an_attention_mask_that_is_data_still_masks(form, lowest, quantize, tmp_path):
    net = OnnxNet()
    scores, mask = net.MatMul(net.input(1, 4, 5), net.weights(6, 5).T), net.input(1, 1, 6)
    if form == "added":
        masked = net.Add(scores, net.Mul(net.Sub(1.0, mask), lowest))
    else:
        masked = net.Div(net.Where(net.Equal(mask, 1.0), scores, lowest), 2.0)
    model = net.model(net.Softmax(masked))
    inputs = normal_inputs(model, 12)
    inputs[1] = (np.arange(6) < net.random.integers(1, 7, (12, 1, 1, 1))).astype(np.float32)
    assert error_in(quantize, model, inputs, tmp_path) < 0.03


def test_token_numbers_that_come_as_floats_are_not_rounded(tmp_path):
    net = OnnxNet()
    tokens = net.Cast(net.Reshape(net.input(1, 6), [6]), to=6)
    model = net.model(net.Gather(net.weights(1000, 4), tokens))
    inputs = [net.random.integers(0, 1000, (12, 1, 6)).astype(np.float32)]
    assert error_in("int8", model, inputs, tmp_path) < 0.03


@pytest.mark.parametrize("quantize", ["int8", "int16x8", "mixed"])
def test_without_labels_what_many_samples_have_is_not_clipped(quantize, tmp_path):
    (values,) = normal_inputs(perceptron(100), 100)
    values[::10, 0, 7] = 100
    assert error_in(quantize, perceptron(100), [values], tmp_path) < 0.05


def test_a_ruined_model_is_remarked_on_even_without_labels(tmp_path):
    model, inputs, _, guilty = sensitive_model()
    (remark,) = convert(model, tmp_path, "int8", inputs).report.remarks
    assert f"most through {guilty!r}; see quantization.csv, and try `quantize: mixed`" in remark


def test_mixed_scores_every_class_of_a_large_sorted_data_set(tmp_path):
    net = OnnxNet()
    model = net.model(net.MatMul(net.input(1, 3), np.ones((3, 1))))
    labels = (np.arange(1500) >= 1200).astype(int)
    inputs = [
        normal_inputs(model, 1500)[0] + np.float32(3) * labels[:, None, None].astype(np.float32)
    ]
    assert (
        "the score drops by 0"
        in convert(model, tmp_path, "mixed", inputs, labels).report.remarks[-1]
    )
