"""Fixes the shapes of an ONNX model's inputs. An open batch becomes 1; nothing else may be open."""

import re
from collections.abc import Sequence

import onnx

from microforge.data.convert.from_onnx.errors import FileError
from microforge.data.convert.from_onnx.limits import check_shape
from microforge.data.draft import Shape

_NO_BATCH = re.compile(r"seq|time|len|frame|step", re.IGNORECASE)


def fixed_shapes(graph: onnx.GraphProto, inputs: Sequence[onnx.ValueInfoProto]) -> list[Shape]:
    # These take their steps first, and their states' directions.
    recurrent = (node for node in graph.node if node.op_type in ("RNN", "GRU", "LSTM"))
    batch_second = {
        name
        for node in recurrent
        if not any(each.name == "layout" and each.i for each in node.attribute)
        for name in (*node.input[:1], *node.input[5:7])
    }
    batches = [_batch_axis(each, each.name in batch_second) for each in inputs]
    axes = [each.type.tensor_type.shape.dim for each in inputs]
    names = {own[n].dim_param for own, n in zip(axes, batches, strict=True) if n in range(len(own))}
    shapes = []
    for declared, own, batch in zip(inputs, axes, batches, strict=True):
        is_open = (
            axis.dim_value <= 0 and place != batch and axis.dim_param not in names - {""}
            for place, axis in enumerate(own)
        )
        if not declared.type.tensor_type.HasField("shape") or any(is_open):
            shape = ", ".join(str(axis.dim_param or axis.dim_value or "?") for axis in own)
            raise FileError(
                f"has the input {declared.name!r} with the open shape [{shape}]; export it with "
                "every size but the batch fixed, or run "
                "`python -m onnxruntime.tools.make_dynamic_shape_fixed`"
            )
        shapes.append(tuple(max(axis.dim_value, 1) for axis in own))
        check_shape(shapes[-1])
    return shapes


def _batch_axis(declared: onnx.ValueInfoProto, is_second: bool) -> int | None:
    """The axis whose name says so, or else the usual one, unless its name says otherwise."""
    names = [str(axis.dim_param) for axis in declared.type.tensor_type.shape.dim]
    named = (place for place, name in enumerate(names) if "batch" in name.lower())
    is_sequence = any(map(_NO_BATCH.search, names[:1]))
    return next(named, 1 if is_second else None if is_sequence else 0)
