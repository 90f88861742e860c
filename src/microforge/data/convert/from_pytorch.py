"""A program from `torch.export` as a draft, by way of PyTorch's own ONNX exporter."""

import zipfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from onnxscript import opset18
from torch.utils import _pytree

from microforge.compiler.importer.file_kind import CHECKPOINT, other_kind
from microforge.compiler.importer.reader import MAX_FILE_BYTES
from microforge.data.convert.from_onnx import open_model
from microforge.data.convert.original import Original, refusing
from microforge.data.datasets.sample import Array
from microforge.formats.status import CaseError, Status

_EXPORT_AGAIN = "export it again after model.eval()"


def open_pytorch(source: Path, name: str) -> Original:
    _check_archive(source, name)
    version = f"PyTorch {torch.__version__}"
    with refusing(
        f"{name} cannot be loaded", f"save it with {version}, or install the one that saved it"
    ):
        with source.open("rb") as file:
            program = torch.export.load(file)
        module = program.module()
    if fault := _fault(program):
        raise CaseError(Status.UNSUPPORTED, f"{name} {fault}.")
    aten = torch.ops.aten
    # The exporter would unroll these.
    loops = {aten.rnn_tanh.input: _translation("Tanh"), aten.rnn_relu.input: _translation("Relu")}
    with refusing(f"{name} cannot be converted", "replace the operators that ONNX has no form of"):
        exported = torch.onnx.export(
            program, verbose=False, optimize=False, custom_translation_table=loops
        )
        model = exported.model_proto
    examples, structure = _pytree.tree_flatten(program.example_inputs)

    def infer(values: Sequence[Array]) -> list[Array]:
        given = iter(values)
        leaves = [
            torch.tensor(np.array(next(given)), dtype=each.dtype) if torch.is_tensor(each) else each
            for each in examples
        ]
        arguments, keywords = _pytree.tree_unflatten(leaves, structure)
        with torch.no_grad():
            results = _pytree.tree_leaves(module(*arguments, **keywords))
        return [each.numpy() for each in results if torch.is_tensor(each)]

    return replace(open_model(model, name), framework="PyTorch", start=lambda: infer)


def _check_archive(source: Path, name: str) -> None:
    """Before PyTorch unpacks it."""
    if not zipfile.is_zipfile(source):
        with source.open("rb") as file:
            start = file.read(1024)
        fault = None if start.startswith(b"PK") else other_kind(start, ".pt2")
        fault = fault or "is truncated, or not from torch.export.save; save it again"
        raise CaseError(Status.UNSUPPORTED, f"{name} {fault}.")
    with refusing(f"{name} is damaged", "save it again"), zipfile.ZipFile(source) as archive:
        members = archive.infolist()
    if any(each.filename.endswith("/data.pkl") for each in members):
        raise CaseError(Status.UNSUPPORTED, f"{name} {CHECKPOINT}.")
    if sum(each.file_size for each in members) > MAX_FILE_BYTES:
        limit = f"{MAX_FILE_BYTES >> 20} MiB"
        raise CaseError(Status.UNSUPPORTED, f"{name} holds more than {limit}; use a smaller model.")


def _fault(program: Any) -> str | None:
    buffers = set(program.graph_signature.inputs_to_buffers)
    for node in program.graph.nodes:
        declared = getattr(getattr(node.target, "_schema", None), "arguments", ())
        arguments = {each.name: value for each, value in zip(declared, node.args, strict=False)}
        is_random = arguments.get("train") is True and arguments.get("p", arguments.get("dropout"))
        # An instance norm is a batch norm in training that keeps no statistics.
        is_learning = arguments.get("training") is True and arguments.get("running_mean")
        if is_learning or is_random:
            return f"was exported in training mode; {_EXPORT_AGAIN}"
    for node in program.graph.nodes:
        is_in_place = getattr(getattr(node.target, "_schema", None), "is_mutable", False)
        if is_in_place and getattr(node.args[0], "name", None) in buffers:
            return "changes its own buffers; make that state an input and an output"
    return None


def _translation(activation: str) -> Any:
    """The exporter matches the function's parameters with the operator's, by name."""

    def rnn(
        input: Any,
        hx: Any,
        params: Sequence[Any],
        has_biases: bool,
        num_layers: int,
        dropout: float,
        train: bool,
        bidirectional: bool,
        batch_first: bool,
    ) -> Any:
        return _rnn(activation, input, hx, params, num_layers, 1 + bidirectional, batch_first)

    return rnn


def _rnn(
    activation: str,
    x: Any,
    state: Any,
    weights: Sequence[Any],
    layers: int,
    directions: int,
    is_batch_first: bool,
) -> tuple[Any, Any]:
    op, each = opset18, len(weights) // layers // directions
    x, last = op.Transpose(x, perm=[1, 0, 2]) if is_batch_first else x, []
    for first in range(0, layers * directions, directions):
        own = [weights[n * each :][:each] for n in range(first, first + directions)]
        stacked = [
            op.Concat(*(op.Unsqueeze(w, [0]) for w in kind), axis=0)
            for kind in zip(*own, strict=True)
        ]
        outputs, final = op.RNN(
            x,
            *stacked[:2],
            op.Concat(*stacked[2:], axis=1) if stacked[2:] else None,
            None,
            op.Slice(state, [first], [first + directions], [0]),
            activations=[activation] * directions,
            direction="bidirectional" if directions == 2 else "forward",
            hidden_size=weights[0].shape[0],
        )
        x = op.Reshape(op.Transpose(outputs, perm=[0, 2, 1, 3]), [0, 0, -1])
        last.append(final)
    return op.Transpose(x, perm=[1, 0, 2]) if is_batch_first else x, op.Concat(*last, axis=0)
