"""The operators that the random graphs leave out."""

import numpy as np
import pytest
from onnx import TensorProto
from support.onnx_models import OnnxNet, assert_converts

MICROSOFT = {"domain": "com.microsoft"}
# Each takes an image of [1, 4, 4, 6] whose channels lie last in memory.
CASES = {
    "arg_max": lambda n, x: n.ArgMax(x, axis=1, keepdims=0),
    "arg_min_last": lambda n, x: n.ArgMin(n.Round(x), axis=3, select_last_index=1),
    "atan": lambda n, x: n.Atan(x),
    "bias_gelu": lambda n, x: n.BiasGelu(x, n.weights(6), **MICROSOFT),
    "cast": lambda n, x: n.Cast(n.Cast(n.Mul(x, 3.0), to=TensorProto.INT64), to=TensorProto.FLOAT),
    "cumulative": lambda n, x: n.CumSum(x, 2, reverse=1),
    "depth_to_space": lambda n, x: n.DepthToSpace(x, blocksize=2),
    "einsum": lambda n, x: n.Einsum(x, n.Tanh(x), equation="bchw,bdhw->bdc"),
    "einsum_weights": lambda n, x: n.Einsum(x, n.weights(5, 4), equation="bchw,dc->bwdh"),
    "expand": lambda n, x: n.Expand(n.ReduceMean(x, [2]), [2, 1, 3, 1]),
    "gather_elements": lambda n, x: n.GatherElements(
        x, n.random.integers(-4, 4, (1, 2, 4, 6)), axis=1
    ),
    "group_norm": lambda n, x: n.GroupNormalization(x, n.weights(4), n.weights(4), num_groups=2),
    "local_response": lambda n, x: n.LRN(x, size=3, alpha=0.5),
    "log_softmax": lambda n, x: n.LogSoftmax(x, axis=1),
    "log_sum_exp": lambda n, x: n.ReduceLogSumExp(n.Mul(x, 100.0), [1]),
    "mask": lambda n, x: n.Softmax(n.Where(n.Greater(x, -0.5), x, -1e9), axis=3),
    "one_hot": lambda n, x: n.OneHot(n.ArgMax(x, axis=1, keepdims=0), 4, [0.5, 2.0], axis=1),
    "pixel_shuffle": lambda n, x: n.DepthToSpace(x, blocksize=2, mode="CRD"),
    "powers": lambda n, x: n.Sum(n.Pow(x, 2.0), n.Pow(x, 3.0), n.Pow(n.Abs(x), 0.3), n.Pow(2.0, x)),
    "remainder": lambda n, x: n.Mod(x, 0.3, fmod=1),
    "scatter_box": lambda n, x: n.ScatterND(
        x, [[0, 1], [0, 2]], n.Neg(n.Gather(n.Squeeze(x, [0]), [0, 3]))
    ),
    "scatter_anywhere": lambda n, x: n.ScatterND(x, [[0, 3, 1], [0, 0, 2]], n.weights(2, 6)),
    "sequence": lambda n, x: n.SequenceAt(n.SplitToSequence(x, axis=2, keepdims=0), -2),
    "space_to_depth": lambda n, x: n.SpaceToDepth(x, blocksize=2),
    "split": lambda n, x: n.Mul(*n.Split(x, outputs=2, axis=1, num_outputs=2)),
    "tile": lambda n, x: n.Tile(x, [1, 2, 1, 3]),
    "top_k": lambda n, x: n.TopK(x, [2], axis=1, largest=0, outputs=2)[1],
    "triangle": lambda n, x: n.Trilu(x, 1, upper=0),
    "unit_length": lambda n, x: n.LpNormalization(x, axis=1),
}


@pytest.mark.parametrize("name", CASES)
def test_an_operator_gives_onnx_runtimes_outputs(name, tmp_path):
    net = OnnxNet(18 if name != "group_norm" else 21)
    image = net.Conv(net.input(1, 2, 4, 6), net.weights(4, 2, 1, 1))
    assert_converts(net.model(CASES[name](net, image)), tmp_path)


def test_an_embedding_takes_the_files_int64_as_int32(tmp_path):
    net = OnnxNet()
    model = net.model(net.Gather(net.weights(9, 4), net.input(1, 5, dtype=np.int64)))
    converted = assert_converts(model, tmp_path, [net.random.integers(0, 9, (3, 1, 5))])
    assert converted.subgraphs[0].inputs[0].dtype == "int32"


def test_a_branch_on_the_data_stays_a_branch_and_one_on_a_shape_goes(tmp_path):
    def model(condition):
        net, first, second = OnnxNet(), OnnxNet(prefix="a"), OnnxNet(prefix="b")
        x = net.Tanh(net.input(1, 4))
        branches = {
            "then_branch": first.graph(first.Relu(x)),
            "else_branch": second.graph(second.Mul(x, x)),
        }
        return net.model(net.If(condition(net, x), **branches))

    inputs = [np.array([[[1, 2, -1, 3]], [[-1, -2, 1, -3]]], np.float32)]
    on_data = model(lambda net, x: net.Greater(net.ReduceSum(x, keepdims=0), 0.0))
    assert assert_converts(on_data, tmp_path, inputs).counts["IF"] == 1
    on_shape = model(lambda net, x: net.Equal(net.Size(x), 5))
    assert assert_converts(on_shape, tmp_path, inputs).operators == ["TANH", "MUL"]


@pytest.mark.parametrize("limit", [5, 2**63 - 1])
def test_a_loop_with_its_own_counter_stays_a_loop(limit, tmp_path):
    """As tf2onnx writes a Keras layer."""
    net, body = OnnxNet(), OnnxNet(prefix="b")
    steps = net.input(5, 1, 3)
    _, _ = body.input(dtype=np.int64), body.input(dtype=bool)
    time, state = body.input(dtype=np.int32), body.input(1, 3)
    after = body.Tanh(body.Add(body.Gather(steps, time), body.MatMul(state, body.weights(3, 3))))
    later = body.Add(time, np.int32(1))
    graph = body.graph(body.Less(later, np.int32(5)), later, after, body.Neg(after))
    results = net.Loop(limit, True, np.int32(0), np.zeros((1, 3)), body=graph, outputs=3)
    counts = assert_converts(net.model(*results[1:]), tmp_path).counts
    assert (counts["WHILE"], counts["TANH"]) == (1, 1)


def test_a_loop_may_end_early_on_its_data(tmp_path):
    net, body = OnnxNet(), OnnxNet(prefix="b")
    _, _ = body.input(dtype=np.int64), body.input(dtype=bool)
    doubled = body.Mul(body.input(1, 3), 2.0)
    goes_on = body.Less(body.ReduceMax(doubled, keepdims=0), 10.0)
    model = net.model(net.Loop(6, True, net.input(1, 3), body=body.graph(goes_on, doubled)))
    assert_converts(model, tmp_path, [np.array([[[3, 1, 0]], [[-1, 0.01, 0]]], np.float32)])


def test_a_scan_runs_along_any_axis_and_backwards(tmp_path):
    net, body = OnnxNet(), OnnxNet(prefix="b")
    total = body.Add(body.Mul(body.input(2), 0.5), body.input(2))
    along = {"scan_input_axes": [1], "scan_input_directions": [1], "scan_output_axes": [1]}
    graph = body.graph(total, body.Neg(total))
    results = net.Scan(
        np.ones(2), net.input(2, 4), body=graph, num_scan_inputs=1, outputs=2, **along
    )
    assert assert_converts(net.model(*results), tmp_path).counts["WHILE"] == 1


def test_a_long_for_loop_is_not_converted_once_for_each_trip(tmp_path):
    net, body = OnnxNet(), OnnxNet(prefix="b")
    _, goes_on, state = body.input(dtype=np.int64), body.input(dtype=bool), body.input(1, 3)
    for _ in range(60):
        state = body.Sin(state)
    loop = net.Loop(2000, True, net.input(1, 3), body=body.graph(body.Identity(goes_on), state))
    assert assert_converts(net.model(loop), tmp_path).counts["SIN"] == 60
