"""Rewrites what an interpreter would misread in a `.tflite` file. The model stays the same."""

from collections.abc import Sequence

import flatbuffers
import numpy as np
from ai_edge_litert.schema_py_generated import ModelT

from microforge.data.reference.litert_gaps import spell_out
from microforge.data.reference.look_up import expand_look_ups
from microforge.data.reference.unwritten import clear_unwritten


def repaired(content: bytes, kept: Sequence[int] = (), *, for_litert: bool = False) -> bytes:
    """The file as the interpreters can read it, with the tensors `kept` as further outputs."""
    model = ModelT.InitFromPackedBuf(content)
    outside = take_in_buffers(model, content)
    # Old converters give a bias its filter's quantised axis, which LiteRT refuses.
    biases = [
        tensor.quantization
        for tensor in model.subgraphs[0].tensors
        if tensor.quantization and tensor.quantization.quantizedDimension
        if np.size(tensor.shape) == 1
    ]
    for quantization in biases:
        quantization.quantizedDimension = 0
    rewritten = expand_look_ups(model, every=for_litert), for_litert and spell_out(model)
    cleared = clear_unwritten(model)
    if kept:
        model.subgraphs[0].outputs = [*model.subgraphs[0].outputs, *kept]
    if kept or cleared:
        # A stored memory plan would let later layers overwrite them.
        model.metadata = [m for m in model.metadata or () if m.name != b"OfflineMemoryAllocation"]
    if not (outside or biases or any(rewritten) or cleared or kept):
        return content
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def take_in_buffers(model: ModelT, content: bytes) -> bool:
    """Those behind the flatbuffer, which tflite-micro takes for absent. True if there are any."""
    # An offset of 1 means none.
    outside = [buffer for buffer in model.buffers or () if buffer.offset > 1]
    for buffer in outside:
        buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
        buffer.offset = buffer.size = 0
    return bool(outside)
