"""Runs the original in its own framework: to check its draft, and for the row's float score."""

from pathlib import Path

import numpy as np

from microforge.data.convert.original import Original, refusing
from microforge.data.convert.samples import ConversionData, StoredSamples
from microforge.data.draft import Draft
from microforge.data.draft.running import DraftRun, output_error, real_values
from microforge.formats.samples import by_inference, create_tensors
from microforge.formats.status import CaseError, Status

_CHECKED_INFERENCES = 3
# The relative error beyond which a draft is not its original. One rounding that falls the other
# way in a quantised model grows in the later layers.
_FLOAT_DISAGREEMENT, _QUANTIZED_DISAGREEMENT = 0.01, 0.3
# An output that should be 0 is measured against this.
_NOISE = 1e-3


def check_agreement(original: Original, samples: StoredSamples, is_quantized: bool) -> None:
    limit = _QUANTIZED_DISAGREEMENT if is_quantized else _FLOAT_DISAGREEMENT
    inferences, name = samples.spread(_CHECKED_INFERENCES), original.name
    if samples.summary.random:
        # A logarithm or a root makes nothing but NaN of negative noise.
        inferences.append([np.abs(each) for each in inferences[0]])
    with refusing(f"{original.framework} cannot run {name}", "check the model and the data"):
        wanted = list(map(original.start(), inferences))
    with refusing(f"LiteRT cannot run the conversion of {name}", "replace the layer that it names"):
        found = list(map(DraftRun(original.draft).infer, inferences))
    shapes = [[np.shape(each) for each in outputs[0]] for outputs in (found, wanted)]
    if shapes[0] == shapes[1]:
        wanted = [[*map(real_values, outputs, original.draft.outputs)] for outputs in wanted]
        errors = [output_error([a], [b], _NOISE) for a, b in zip(found, wanted, strict=True)]
        # One inference alone may sit on an arg-max's tie, or on a rounding's.
        has_steps = is_quantized or not all(each.is_float for each in original.draft.outputs)
        error = np.median(errors) if has_steps else max(errors)
        if error <= limit:
            return
    gap = (
        f"by {error:.1%}" if shapes[0] == shapes[1] else f"in shape ({shapes[0]}, not {shapes[1]})"
    )
    raise CaseError(
        Status.UNSUPPORTED,
        f"The conversion of {name} differs from {original.framework}'s outputs {gap}; check that "
        "the model is sound and not in training mode, or convert it to .tflite yourself.",
    )


def write_outputs(
    original: Original, made: Draft, samples: StoredSamples, data: ConversionData, folder: Path
) -> None:
    """In the types that the original's draft has, and then any boxes that `detection` finds."""
    layout, before, model = samples.layout, original.draft, original.draft.summary()
    tensors, scored = data.seen(model).outputs, data.scored_outputs(model)
    outputs = by_inference(create_tensors(folder, "output", tensors, *layout.shape()))
    with refusing(f"{original.name} fails on the data set", "check the model and the data"):
        infer = original.start()
        for place, inputs in enumerate(samples):
            if model.stateful and layout.starts_clip(place):
                infer = original.start()
            given = [
                real_values(x, new) if old.is_float and x.dtype.kind != "f" else np.array(x)
                for x, old, new in zip(inputs, before.inputs, made.inputs, strict=True)
            ]
            own = infer(given)
            boxes = scored([*map(real_values, own, before.outputs)])[len(own) :]
            for output, result in zip(outputs, [*own, *boxes], strict=True):
                output[place] = result
