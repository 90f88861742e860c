"""Builds ONNX models, converts them, and runs both sides."""

import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from microforge.compiler.importer.reader import read_subgraphs
from microforge.data.convert import convert_model
from microforge.data.convert.samples import ConversionData
from microforge.data.datasets.semantics import dequantise
from microforge.data.datasets.tensors import quantise
from microforge.formats.conversion import ConversionOptions, ConversionReport
from microforge.formats.dataset import DatasetSpec
from support.exactness import import_bytes, litert_outputs, reference_outputs


class OnnxNet:
    """`net.Conv(x, weights, pads=...)` adds a node and returns its output's name."""

    def __init__(self, opset=17, seed=0, prefix=""):
        """A body needs a `prefix`, since its names must differ from those around it."""
        self.prefix = prefix
        self.opset, self.random = opset, np.random.default_rng(seed)
        self.nodes, self.inputs, self.constants = [], [], []

    def input(self, *shape, dtype=np.float32, name=None):
        code = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        name = name or f"x{self.prefix}{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, code, shape))
        return name

    def weights(self, *shape):
        """Of a size that keeps a layer's outputs near its inputs."""
        return (self.random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))).astype(np.float32)

    def __getattr__(self, operator):
        def add(*inputs, outputs=1, **attributes):
            number = f"{self.prefix}{len(self.nodes)}"
            names = [f"{operator}_{number}_{place}" for place in range(outputs)]
            node = helper.make_node(operator, map(self._name, inputs), names, **attributes)
            node.name = attributes.get("name", f"{operator}_{number}")
            self.nodes.append(node)
            return names[0] if outputs == 1 else names

        return add

    def _name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        array = np.asarray(operand)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(
            numpy_helper.from_array(array, f"c{self.prefix}{len(self.constants)}")
        )
        return self.constants[-1].name

    def graph(self, *outputs):
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        return helper.make_graph(self.nodes, "net", self.inputs, results, self.constants)

    def model(self, *outputs):
        domains = {node.domain: 1 for node in self.nodes} | {"": self.opset}
        imports = [helper.make_opsetid(*each) for each in domains.items()]
        return helper.make_model(self.graph(*outputs), opset_imports=imports, ir_version=9)


def normal_inputs(model, samples=8, seed=0):
    random = np.random.default_rng(seed)
    shapes = ([d.dim_value or 1 for d in x.type.tensor_type.shape.dim] for x in model.graph.input)
    return [random.normal(size=(samples, *shape)).astype(np.float32) for shape in shapes]


def runtime_outputs(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [each.name for each in session.get_inputs()]
    runs = [
        session.run(None, dict(zip(names, map(np.asarray, sample), strict=True)))
        for sample in zip(*inputs, strict=True)
    ]
    return [np.stack(each) for each in zip(*runs, strict=True)]


@dataclass
class ConvertedModel:
    folder: Path
    report: ConversionReport

    @property
    def content(self):
        return (self.folder / "model.tflite").read_bytes()

    @property
    def subgraphs(self):
        return read_subgraphs(self.content)

    @property
    def operators(self):
        """Those of the main graph that do any work."""
        return [each.name for each in self.subgraphs[0].operators if each.name != "RESHAPE"]

    @property
    def counts(self):
        return Counter(each.name for graph in self.subgraphs for each in graph.operators)

    def stored(self, inputs):
        """The real `inputs` as the model takes them."""
        tensors = import_bytes(self.content, self.folder)[1].inputs
        return [
            quantise(x, t) if t.scale and x.dtype.kind == "f" else x.astype(t.dtype)
            for x, t in zip(inputs, tensors, strict=True)
        ]

    def outputs(self, inputs):
        """Real values, from the interpreter that the model is checked against."""
        _, summary = import_bytes(self.content, self.folder)
        if summary.reference == "litert":
            found = litert_outputs(self.content, self.stored(inputs))
        else:
            found = reference_outputs(self.content, self.stored(inputs), len(summary.outputs))
        return [
            dequantise(values.reshape(-1, *tensor.shape), tensor)
            for values, tensor in zip(found, summary.outputs, strict=True)
        ]


def save_data(file, inputs, labels=None):
    arrays = {f"input_{index}": each for index, each in enumerate(inputs)}
    np.savez(file, **arrays, **({} if labels is None else {"labels": labels}))
    return DatasetSpec(path=file)


def convert(
    model, tmp_path, quantize="none", inputs=None, labels=None, calibration=None, **options
):
    """`model` is a file, the bytes of a `.tflite` file, or an ONNX model."""
    folder = Path(tempfile.mkdtemp(prefix="converted-", dir=tmp_path))
    source = model
    if not isinstance(model, Path):
        source = folder / ("net.tflite" if isinstance(model, bytes) else "net.onnx")
        source.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
    data = ConversionData(
        dataset=inputs and save_data(folder / "data.npz", inputs, labels),
        calibration=calibration and save_data(folder / "calibration.npz", calibration),
        samples=options.pop("samples", None),
    )
    report = convert_model(source, folder, ConversionOptions(quantize=quantize, **options), data)
    return ConvertedModel(folder, report)


def assert_converts(model, tmp_path, inputs=None):
    """In float, it gives ONNX Runtime's outputs."""
    inputs = inputs or normal_inputs(model, 3)
    converted = convert(model, tmp_path, inputs=inputs)
    for found, wanted in zip(
        converted.outputs(inputs), runtime_outputs(model, inputs), strict=True
    ):
        assert found.shape == wanted.shape
        np.testing.assert_allclose(found, wanted, rtol=1e-4, atol=2e-5 * max(abs(wanted).max(), 1))
    return converted


def rms_error(found, wanted):
    return np.linalg.norm(found - wanted) / (np.linalg.norm(wanted) or 1)
