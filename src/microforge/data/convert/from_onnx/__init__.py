"""An ONNX model as a draft of a `.tflite` file."""

from collections import ChainMap
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx

from microforge.compiler.importer.damage import DamagedError, LimitError
from microforge.data.convert.from_onnx.batch import fixed_shapes
from microforge.data.convert.from_onnx.builder import DraftBuilder, device_type
from microforge.data.convert.from_onnx.errors import FileError
from microforge.data.convert.from_onnx.file import inlined, read_model
from microforge.data.convert.from_onnx.loops import set_outputs
from microforge.data.convert.from_onnx.lowering import Binding, Lowering
from microforge.data.convert.from_onnx.nodes import needed_nodes
from microforge.data.convert.from_onnx.operators import KEEP_AXES, WANT_CHANNELS_LAST
from microforge.data.convert.from_onnx.operators.quantized import as_in_the_file
from microforge.data.convert.from_onnx.runtime import RuntimeSession
from microforge.data.convert.from_onnx.strided import Strided
from microforge.data.convert.original import Original, cause_of
from microforge.data.draft import Draft, DraftTensor, Shape
from microforge.data.draft.folding import fold_layers
from microforge.formats.status import CaseError, Status

# ONNX Runtime has no kernels for older ones.
OLDEST_OPSET = 7
_TYPES = ("float32", "int32", "int16", "int8", "uint8", "bool")


def open_onnx(source: Path, name: str) -> Original:
    return _refusing(name, lambda: read_model(source))


def open_model(model: onnx.ModelProto, name: str) -> Original:
    return _refusing(name, lambda: model)


def _refusing(name: str, read: Callable[[], onnx.ModelProto]) -> Original:
    try:
        model = inlined(read())
        with np.errstate(all="ignore"):
            draft = lower_model(model)
        # ONNX Runtime would run these too, though no limit has been held against them.
        needed = set(needed_nodes(model.graph))
        for index in sorted(set(range(len(model.graph.node))) - needed, reverse=True):
            del model.graph.node[index]
        return Original(name, draft, "ONNX Runtime", lambda: RuntimeSession(model).infer)
    except FileError as error:
        reason = str(error)
    except (LimitError, MemoryError) as error:
        reason = f"is damaged or too large ({cause_of(error)}); use a smaller model"
    except OSError:
        raise
    # A damaged file surfaces as any error of NumPy's or ONNX's.
    except Exception as error:
        reason = f"is truncated or damaged ({cause_of(error)}); download or export it again"
    raise CaseError(Status.UNSUPPORTED, f"{name} {reason}.")


def lower_model(model: onnx.ModelProto) -> Draft:
    opsets = {
        each.domain.removeprefix("ai.onnx") and each.domain: each.version
        for each in model.opset_import
    }
    if "" not in opsets:
        raise DamagedError("it names no opset")
    if opsets[""] < OLDEST_OPSET:
        raise FileError(f"has opset {opsets['']}; export it with opset {OLDEST_OPSET} or later")
    graph, builder, lowering = model.graph, DraftBuilder(), Lowering(opsets)
    constants, images = {each.name for each in graph.initializer}, _read_as_images(graph)
    declared_inputs = [each for each in graph.input if each.name not in constants]
    for each in declared_inputs:
        if not each.type.tensor_type.elem_type:
            raise FileError(
                f"has the input {each.name!r}, which is no tensor; export it with tensors"
            )
    inputs = {
        each.name: _input(each, shape, builder, each.name in images)
        for each, shape in zip(declared_inputs, fixed_shapes(graph, declared_inputs), strict=True)
    }
    if not inputs:
        raise FileError("has no inputs; export it again")
    results = lowering.convert(graph, builder, ChainMap(inputs))
    if refusal := lowering.refusal():
        raise FileError(f"cannot be converted: {refusal}")
    for declared, result in zip(graph.output, results, strict=True):
        if isinstance(result.term, list) or not result.term.size:
            raise FileError(
                f"has the output {declared.name!r}, which is a sequence or empty; leave it out"
            )
        _check_type(declared.name, result.dtype)
        set_outputs(builder, [as_in_the_file(builder, builder.view(result.term), result.dtype)])
        builder.draft.outputs[-1].name = str(declared.name)
    fold_layers(builder.draft)
    return builder.draft


def _input(
    declared: onnx.ValueInfoProto, shape: Shape, builder: DraftBuilder, is_image: bool
) -> Binding:
    dtype = onnx.helper.tensor_dtype_to_np_dtype(declared.type.tensor_type.elem_type)
    _check_type(declared.name, dtype)
    tensor = DraftTensor(shape, device_type(dtype), str(declared.name))
    builder.draft.inputs.append(tensor)
    value, builder.label = Strided.of(tensor), tensor.name
    if is_image and tensor.is_float and value.ndim in (3, 4):
        # At once, so that no transposition comes to lie between two layers.
        order = [0, *range(2, value.ndim), 1]
        value = Strided.of(builder.laid_out(value, order), order)
    return Binding(value, dtype)


def _check_type(name: str, dtype: object) -> None:
    if device_type(dtype) not in _TYPES:
        raise FileError(f"has the input or output {name!r} of type {dtype}; export it in float32")


def _read_as_images(graph: onnx.GraphProto) -> set[str]:
    """The values that reach a convolution or a pool with their axes as they are."""
    images: set[str] = set()
    for node in reversed(graph.node):
        if node.op_type in WANT_CHANNELS_LAST:
            images.update(node.input[:1])
        elif node.op_type in KEEP_AXES and not images.isdisjoint(node.output):
            images.update(node.input)
    return images
