"""Compiles a model, runs it on the boards, and compares every output with its reference."""

import re
import tempfile
from pathlib import Path

import numpy as np
from ai_edge_litert import interpreter as litert
from tflite_micro.python.tflite_micro import runtime

from microforge.compiler.build import build_model
from microforge.compiler.importer import import_model
from microforge.data.reference.repair import repaired
from microforge.formats.build import BuildOptions
from support.device import BOARDS, run_build

# (board, variant). The host runs under the address and undefined-behaviour sanitizers.
QUICK = (("host", "plain"), ("mps2_an386", "fast"))
EVERYWHERE = (*QUICK, ("host", "fast"), ("mps2_an386", "plain"))

_ARENA_BYTES = 64 * 2**20


def random_inputs(tensors, samples=6, seed=0):
    """For integers, the first samples hold only the type's extremes."""
    generator, arrays = np.random.default_rng(seed), []
    for tensor in tensors:
        shape = (samples, *tensor.shape)
        if tensor.dtype == "float32":
            arrays.append(generator.normal(size=shape).astype("float32"))
        elif tensor.dtype == "bool":
            arrays.append(generator.random(shape) < 0.5)
        else:
            limits = np.iinfo(tensor.dtype)
            values = generator.integers(limits.min, limits.max, shape, tensor.dtype, endpoint=True)
            extremes = np.array([limits.min, limits.max], tensor.dtype)
            values[:3] = generator.choice(extremes, values[:3].shape)
            values[0], values[1] = extremes
            arrays.append(values)
    return arrays


def fully_written(content):
    """These operators leave parts of their outputs as they find them, so they must find zeros."""
    is_partial = re.search(b"Signal(Energy|Framer|Stacker)|TFLite_Detection", content)
    return repaired(content) if is_partial else content


def litert_outputs(content, inputs):
    resolver = litert.OpResolverType.BUILTIN_REF
    interpreter = litert.Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    interpreter.allocate_tensors()
    runs = []
    for sample in zip(*inputs, strict=True):
        for detail, value in zip(interpreter.get_input_details(), sample, strict=True):
            interpreter.set_tensor(detail["index"], np.array(value))
        interpreter.invoke()
        runs.append([interpreter.get_tensor(d["index"]) for d in interpreter.get_output_details()])
    return [np.stack(collected) for collected in zip(*runs, strict=True)]


def reference_outputs(content, inputs, count):
    interpreter = runtime.Interpreter.from_bytes(content, arena_size=_ARENA_BYTES)
    interpreter.reset()
    outputs = [[] for _ in range(count)]
    for sample in zip(*inputs, strict=True):
        for index, value in enumerate(sample):
            interpreter.set_input(np.array(value), index)
        interpreter.invoke()
        for index, collected in enumerate(outputs):
            collected.append(np.array(interpreter.get_output(index)))
    return [np.stack(collected) for collected in outputs]


def import_bytes(content, tmp_path, **arguments):
    """The folder of the imported model, and its summary."""
    folder = Path(tempfile.mkdtemp(prefix="model-", dir=tmp_path))
    (folder / "model.tflite").write_bytes(content)
    return folder, import_model(folder / "model.tflite", folder, **arguments)


def build_for(imported, board, variant, **options):
    """The build's folder, and its report."""
    folder = Path(tempfile.mkdtemp(prefix=f"{board}-{variant}-", dir=imported))
    core = {"instruction_set": BOARDS[board].instruction_set, "processor": BOARDS[board].processor}
    options = BuildOptions(variant=variant, **core | options)
    return folder, build_model(imported, folder, options)


def assert_exact(content, tmp_path, targets=QUICK, inputs=None, expected=None, **options):
    """Float arithmetic gets the table's tolerance. Returns the BuildReport of each target."""
    imported, summary = import_bytes(content, tmp_path)
    if inputs is None:
        inputs = random_inputs(summary.inputs)
    if expected is None and summary.reference == "litert":
        expected = litert_outputs(fully_written(content), inputs)
    elif expected is None:
        expected = reference_outputs(fully_written(content), inputs, len(summary.outputs))
    reports = {}
    for board, variant in targets:
        folder, reports[board, variant] = build_for(imported, board, variant, **options)
        outputs = run_build(folder, board, inputs, folder, sanitize=True).outputs
        for index, (actual, wanted) in enumerate(zip(outputs, expected, strict=True)):
            name = summary.outputs[index].name
            where = f"output {index} ({name}) on {board}, {variant}, built in {folder}"
            wanted = np.reshape(wanted, actual.shape)
            if summary.float_arithmetic and actual.dtype == "float32":
                np.testing.assert_allclose(actual, wanted, rtol=1e-3, atol=1e-4, err_msg=where)
            else:
                np.testing.assert_array_equal(actual, wanted, err_msg=where)
    return reports
