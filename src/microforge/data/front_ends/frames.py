"""The loop that gives a front end one frame after another, so that its code is there once."""

from collections.abc import Callable

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from microforge.data.draft import Draft, DraftOperator, DraftTensor
from microforge.formats.front_end import Framing

# Adds the operators that bring features, float32 or with a scale, into the model's type. Their
# last axis is the channels.
Finish = Callable[[Draft, DraftTensor], DraftTensor]


def each_frame(
    graph: Draft,
    samples: DraftTensor,
    framing: Framing,
    features_of: Callable[..., DraftTensor],
    *shared: DraftTensor,
) -> DraftTensor:
    """From samples `[1, n]`, to features `[frames, channels]`.

    `features_of(graph, window, *shared)` adds the operators for one window, `[1, framing.window]`.
    """
    frames = (samples.size - framing.window) // framing.step + 1
    if frames == 1:
        features = features_of(graph, samples, *shared)
        return graph.reshaped(features, (1, features.size))
    counter = DraftTensor.integers([0])
    body = Draft([tensor.alike() for tensor in (counter, samples, *shared)])
    number, sound, *constants = body.inputs

    def place(steps: list[int]) -> DraftTensor:
        operands = number, np.array(steps, np.int32)
        return body.add("MUL", operands, number.alike((2,)), schema.MulOptionsT())

    size = np.array([1, framing.window], np.int32)
    window = body.add(
        "SLICE", [sound, place([0, framing.step]), size], sound.alike((1, framing.window))
    )
    features = features_of(body, window, *constants)
    row = body.reshaped(features, (1, features.size))
    empty = row.alike((frames, row.size))
    empty.data = np.zeros(empty.shape, empty.dtype)
    body.inputs.append(empty.alike())
    filled = body.add("DYNAMIC_UPDATE_SLICE", [body.inputs[-1], row, place([1, 0])])
    following = body.add("ADD", [number, np.ones(1, np.int32)], options=schema.AddOptionsT())
    body.outputs = [following, sound, *constants, filled]

    test = Draft([tensor.alike() for tensor in body.inputs])
    last = np.array([frames], np.int32)
    test.outputs = [test.add("LESS", [test.inputs[0], last], DraftTensor((1,), "bool"))]
    results = [tensor.alike() for tensor in body.inputs]
    operands = [counter, samples, *shared, empty]
    graph.operators.append(
        DraftOperator("WHILE", [*operands], results, schema.WhileOptionsT(), (test, body))
    )
    return results[-1]
