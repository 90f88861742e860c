"""A damaged file gets a clear refusal or a correct run: no traceback, hang or stray access."""

import multiprocessing
import struct
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import pytest
from ai_edge_litert.schema_py_generated import BuiltinOperator
from support.device import run_build
from support.exactness import (
    build_for,
    import_bytes,
    litert_outputs,
    random_inputs,
    reference_outputs,
)
from support.layers import LAYERS, Draw
from support.models import Ref

from microforge.compiler.operators.table import OPERATORS
from microforge.formats.status import CaseError, Status

NAMES = sorted(LAYERS)
NUMBERS = (0, 1, -1, 2, 3, -2, 7, 255, 32767, 65536, 2**31 - 1, -(2**31))
SCALES = (0, -1, 1e-38, 1e-9, 1e-4, 1, 300, 1e9, 3e38, np.inf, np.nan)


def change_shape(d, model, tensor, operator):
    shape = list(tensor.shape)
    place = d.number(0, len(shape))
    shape[place : place + d.number(0, 1)] = d.pick([], [1], [d.pick(*NUMBERS)])
    tensor.shape = shape


def change_every_shape(d, model, tensor, operator):
    """An extent changes everywhere, so that the shapes may still agree."""
    old, new = d.pick(1, *tensor.shape), d.pick(0, 1, 2, 9)
    for own in model.subgraphs[0].tensors:
        own.shape = [new if extent == old else extent for extent in own.shape]


def change_signature(d, model, tensor, operator):
    for own in model.subgraphs[0].tensors:
        if own.buffer == 0 and own.name[0] != "t":
            own.shapeSignature = [d.pick(-1, extent) for extent in own.shape]
            own.shape = [1 if extent == -1 else extent for extent in own.shapeSignature]


def change_type(d, model, tensor, operator):
    old, new = tensor.type, d.number(0, 18)
    for own in d.pick([tensor], model.subgraphs[0].tensors):
        own.type = new if own.type == old else own.type


def change_quantization(d, model, tensor, operator):
    if tensor.quantization is None or d.number(0, 5) == 0:
        tensor.quantization = None
    elif d.flag():
        tensor.quantization.scale = np.float32([d.pick(*SCALES)] * d.pick(1, 1, 1, 2))
    else:
        tensor.quantization.zeroPoint = np.int64([d.pick(*NUMBERS)])


def change_constant(d, model, tensor, operator):
    buffer = d.pick(*model.buffers)
    if buffer.data is not None and len(buffer.data) % 4 == 0:
        words = buffer.data.view("int32").copy()
        words[d.number(0, len(words) - 1)] = d.pick(*NUMBERS)
        buffer.data = words.view("uint8")


def change_role(d, model, tensor, operator):
    if d.flag():
        tensor.isVariable = not tensor.isVariable
    else:
        tensor.buffer = d.number(0, len(model.buffers))


def change_operands(d, model, tensor, operator):
    graph = model.subgraphs[0]
    listed = d.pick(operator.inputs, operator.inputs, operator.outputs, graph.inputs, graph.outputs)
    place = d.number(0, len(listed))
    listed[place : place + d.number(0, 1)] = d.pick([], [d.number(-1, len(graph.tensors))])


def change_operator(d, model, tensor, operator):
    code = model.operatorCodes[operator.opcodeIndex]
    code.builtinCode = getattr(BuiltinOperator, d.pick(*OPERATORS), BuiltinOperator.CUSTOM)
    code.deprecatedBuiltinCode = min(code.builtinCode, 127)
    if d.flag():
        operator.builtinOptions, operator.builtinOptionsType = None, 0


def change_option(d, model, tensor, operator):
    fields = vars(operator.builtinOptions) if operator.builtinOptions else {}
    name = d.pick(None, *fields)
    if isinstance(fields.get(name), bool):
        fields[name] = not fields[name]
    elif isinstance(fields.get(name), float):
        fields[name] = d.pick(*SCALES)
    elif isinstance(fields.get(name), int):
        is_byte = any(part in name for part in ("padding", "Function", "Type", "Format", "mode"))
        fields[name] = d.pick(*NUMBERS[: 7 if is_byte else None])


CHANGES = [function for name, function in list(globals().items()) if name.startswith("change_")]


def mutant(seed):
    d, name = Draw(seed), NAMES[seed % len(NAMES)]
    made = LAYERS[name](d, name, d.input(d.shape(), d.pick(*OPERATORS[name].types)))
    content = bytearray(d.writer.finish(*([made] if isinstance(made, Ref) else made)))
    match d.number(0, 19):
        case 0:
            return bytes(content[: d.number(0, len(content) - 1)])
        case 1 | 2 | 3 | 4:
            for _ in range(d.number(1, 3)):
                content[d.number(0, len(content) - 1)] ^= d.pick(255, 1 << d.number(0, 7))
            return bytes(content)
    graph = d.writer.graph
    for _ in range(d.pick(1, 1, 2, 3)):
        d.pick(*CHANGES)(d, d.writer.model, d.pick(*graph.tensors), d.pick(*graph.operators))
    return d.writer.finish(*(Ref(index, (), "") for index in graph.outputs))


def accepted(seeds, tmp_path):
    """Builds each mutant that is not refused."""
    for seed in seeds:
        content = mutant(seed)
        try:
            imported, summary = import_bytes(content, tmp_path)
        except CaseError as error:
            assert error.status == Status.UNSUPPORTED, seed
            assert error.reason.startswith("model.tflite ") and "; " in error.reason, seed
        except Exception as error:
            raise AssertionError(f"seed {seed}") from error
        else:
            yield seed, content, summary, build_for(imported, "host", "plain")[0]


def outputs_of_reference(content, summary, inputs):
    """None if the interpreter refuses the file or dies of it."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        if summary.reference == "litert":
            job = pool.submit(litert_outputs, content, inputs)
        else:
            job = pool.submit(reference_outputs, content, inputs, len(summary.outputs))
        try:
            return job.result(timeout=60)
        except (BrokenProcessPool, RuntimeError, ValueError, TypeError, struct.error):
            return None


def check_run(seed, content, summary, folder, tmp_path):
    """Whether a reference was there to agree with."""
    if sum(tensor.size_bytes for tensor in summary.inputs + summary.outputs) > 2**20:
        return False
    inputs = random_inputs(summary.inputs, samples=4, seed=seed)
    for own in inputs:
        # Small enough for an index, and a float that every CAST can take.
        own[:] = own % 2 if own.dtype.itemsize >= 4 and own.dtype.kind != "f" else own
    try:
        outputs = run_build(folder, "host", inputs, tmp_path, sanitize=True).outputs
    except CaseError as error:
        assert "-2" in error.reason and "GATHER" in str(summary.layers).replace(
            "EMBEDDING", "GATHER"
        )
        return False
    wanted = (
        None
        if "microforge does not" in summary.reference_note
        else outputs_of_reference(content, summary, inputs)
    )
    for ours, theirs in zip(outputs, wanted or (), strict=False):
        theirs, where = theirs.reshape(ours.shape), f"seed {seed}"
        if ours.dtype == "float32":
            np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4, err_msg=where)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=where)
    return wanted is not None


@pytest.mark.parametrize(
    "seeds", [range(300), pytest.param(range(300, 12000), marks=pytest.mark.full)], ids=str
)
def test_mutants_are_refused_or_compiled(seeds, tmp_path):
    assert 0.1 < sum(1 for _ in accepted(seeds, tmp_path)) / len(seeds) < 0.7


@pytest.mark.parametrize(
    "seeds", [range(0, 800, 27), pytest.param(range(800), marks=pytest.mark.full)], ids=str
)
def test_mutants_that_compile_run_correctly(seeds, tmp_path):
    compared = [check_run(*case, tmp_path) for case in accepted(seeds, tmp_path)]
    assert sum(compared) > len(compared) / 2
