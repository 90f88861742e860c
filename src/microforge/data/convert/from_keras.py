"""A Keras file or a SavedModel as a draft, by way of TensorFlow's float converter."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from microforge.data.convert.from_tflite import read_draft
from microforge.data.convert.original import Original, refusing
from microforge.data.datasets.sample import Array
from microforge.formats.status import CaseError, Status

_DEFAULT_SIGNATURE = "serving_default"


def open_keras(source: Path, name: str, signature: str | None) -> Original:
    with refusing(f"{name} cannot be loaded", "save it again with standard layers only"):
        call, inputs = (
            _open_saved_model(source, signature) if source.is_dir() else _open_keras(source)
        )
        specs = [_batch_of_one(each, tensor, source) for each, tensor in inputs]
        traced = tf.function(call, autograph=False).get_concrete_function(*specs)
        function = convert_variables_to_constants_v2(traced, lower_control_flow=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    # A loop then writes each step's output in place, and no shape depends on the step.
    converter._experimental_enable_dynamic_update_slice = True
    converter._experimental_default_to_single_batch_in_tensor_list_ops = True
    with refusing(f"{name} cannot be converted", "replace the layers that TensorFlow Lite lacks"):
        content = bytes(converter.convert())

    def infer(values: Sequence[Array]) -> list[Array]:
        return [result.numpy() for result in function(*map(tf.constant, values))]

    return Original(name, read_draft(content, name), "TensorFlow", lambda: infer)


def _open_keras(source: Path) -> tuple[Any, list[tuple[str, Any]]]:
    # Safe mode refuses Lambda layers, whose code would run as the file loads.
    model = tf.keras.models.load_model(source, compile=False, safe_mode=True)
    layers = model._flatten_layers()
    if any(getattr(layer, "stateful", False) for layer in layers):
        raise CaseError(
            Status.UNSUPPORTED,
            f"{source.name} keeps state between calls; convert it to .tflite yourself.",
        )
    for layer in layers:
        # Unrolled, its code would grow with its time steps.
        if isinstance(layer, tf.keras.layers.RNN):
            layer.unroll = False
    structure = getattr(model, "_inputs_struct", model.inputs)

    def call(*values: Any) -> list[Any]:
        given = values[0] if len(values) == 1 else tf.keras.tree.pack_sequence_as(structure, values)
        return list(tf.keras.tree.flatten(model(given, training=False)))

    return call, [(tensor.name, tensor) for tensor in model.inputs]


def _open_saved_model(source: Path, signature: str | None) -> tuple[Any, list[tuple[str, Any]]]:
    if not tf.saved_model.contains_saved_model(str(source)):
        raise CaseError(
            Status.UNSUPPORTED,
            f"The folder {source.name} has no saved_model.pb; name a SavedModel's own folder, "
            "or a .keras or .tflite file.",
        )
    loaded = tf.saved_model.load(str(source))
    names = sorted(loaded.signatures)
    chosen = signature or (names[0] if len(names) == 1 else _DEFAULT_SIGNATURE)
    if chosen not in names:
        raise CaseError(
            Status.UNSUPPORTED,
            f"{source.name} has the signatures {names}, and not {chosen!r}; set `signature` to "
            "one of them.",
        )
    inputs = _by_name(loaded.signatures[chosen].structured_input_signature[1])

    def call(*values: Any) -> list[Any]:
        # Through `loaded`, which must outlive the trace because it owns the variables.
        results = loaded.signatures[chosen](**dict(zip(dict(inputs), values, strict=True)))
        return [value for _, value in _by_name(results)]

    return call, inputs


def _by_name(tensors: dict[str, Any]) -> list[tuple[str, Any]]:
    """A signature has no order of its own. Here output_2 comes before output_10."""
    return sorted(tensors.items(), key=lambda item: re.sub(r"\d+", _padded, item[0]))


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(12)


def _batch_of_one(name: str, tensor: Any, source: Path) -> Any:
    shape = tf.TensorShape(tensor.shape)
    if shape.rank is None or None in shape.as_list()[1:]:
        raise CaseError(
            Status.UNSUPPORTED,
            f"{source.name}'s input {name!r} has the open shape {shape}; save the model with "
            "every size but the batch fixed.",
        )
    return tf.TensorSpec([size or 1 for size in shape.as_list()], tensor.dtype, name)
