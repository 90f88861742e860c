"""ONNX Runtime: it computes the constants, and is the judge of what a model means."""

import copy
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import onnx
import onnxruntime

from microforge.data.datasets.sample import Array

# A later IR version only adds types, and ONNX Runtime refuses one that is newer than itself.
_IR_VERSION = 10
# From here on, a constant need not be listed among the inputs.
_OLDEST_IR_VERSION = 4
_ERRORS_ONLY = 3
_INTEGER_PRODUCTS = ("QLinearConv", "QLinearMatMul", "QGemm")


class RuntimeSession:
    def __init__(self, model: onnx.ModelProto) -> None:
        model = copy.deepcopy(model)
        model.ir_version = min(max(model.ir_version, _OLDEST_IR_VERSION), _IR_VERSION)
        for opset in (each for each in model.opset_import if each.domain in ("", "ai.onnx")):
            opset.version = min(opset.version, _newest_opset())
        _avoid_saturation(model.graph)
        options = onnxruntime.SessionOptions()
        # Its optimisations change the results of quantised models, and threads the last bits.
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _ERRORS_ONLY
        self._session = onnxruntime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )
        types = {each.name: each.type.tensor_type.elem_type for each in model.graph.input}
        self._types = {
            each.name: onnx.helper.tensor_dtype_to_np_dtype(types[each.name])
            for each in self._session.get_inputs()
        }

    def infer(self, inputs: Sequence[Array]) -> list[Any]:
        given = zip(self._types.items(), inputs, strict=True)
        return list(
            self._session.run(None, {name: np.asarray(x, dtype) for (name, dtype), x in given})
        )


def _avoid_saturation(graph: onnx.GraphProto) -> None:
    """On AVX2, its sums of uint8 times int8 saturate. The same weights in uint8 are right."""
    constants = {each.name: each for each in graph.initializer}
    unsigned_by_signed = [onnx.TensorProto.UINT8, onnx.TensorProto.INT8, onnx.TensorProto.INT8]
    for node in (each for each in graph.node if each.op_type in _INTEGER_PRODUCTS):
        # The input's zero point, the weights, and theirs.
        names = (node.input[position] for position in (2, 3, 5))
        if [constants[n].data_type for n in names if n in constants] == unsigned_by_signed:
            for position in 3, 5:
                signed = onnx.numpy_helper.to_array(constants[node.input[position]])
                node.input[position] += f" as uint8 for {node.output[0]}"
                unsigned = (signed.astype(np.int16) + 128).astype(np.uint8)
                graph.initializer.append(
                    onnx.numpy_helper.from_array(np.asarray(unsigned), node.input[position])
                )


@cache
def _newest_opset() -> int:
    """It refuses a later one outright, though most operators are the same there."""
    kernels = onnxruntime.capi.onnxruntime_pybind11_state.get_all_opkernel_def()
    return int(max(each.version_range[0] for each in kernels if not each.domain))


def evaluate(
    node: onnx.NodeProto, opsets: Mapping[str, int], inputs: Sequence[Array | None]
) -> list[Array]:
    """The outputs of one node."""
    names = ["" if each is None else f"input_{place}" for place, each in enumerate(inputs)]
    outputs = [f"output_{place}" for place in range(len(node.output))]
    alone = onnx.helper.make_node(node.op_type, names, outputs, domain=node.domain)
    alone.attribute.extend(node.attribute)
    given = zip(names, inputs, strict=True)
    constants = [onnx.numpy_helper.from_array(x, name) for name, x in given if x is not None]
    results = [onnx.ValueInfoProto(name=name) for name in outputs]
    graph = onnx.helper.make_graph([alone], "node", [], results, constants)
    imports = [onnx.helper.make_opsetid(domain, opsets[domain]) for domain in {"", node.domain}]
    return RuntimeSession(onnx.helper.make_model(graph, opset_imports=imports)).infer([])
