"""A float model with its ranges, from which integer models of any widths can be made."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property

import numpy as np

from microforge.data.convert.quantize import roles
from microforge.data.convert.quantize.calibration import Inputs
from microforge.data.convert.quantize.effects import Effect, affordable, measure_effects
from microforge.data.convert.quantize.exact import exact_run
from microforge.data.convert.quantize.floats import exact_tensors
from microforge.data.convert.quantize.rewriting import Precisions, Rewriting
from microforge.data.convert.quantize.scales import Span, reach
from microforge.data.convert.quantize.sharing import SharedSpans
from microforge.data.convert.quantize.widths import choose_bits, spread
from microforge.data.draft import Draft, DraftTensor, Quantization
from microforge.data.draft.running import DraftRun, output_error, relative_error
from microforge.formats.conversion import LayerRounding

# TFLite Micro's kernels are about this much slower than LiteRT's.
_EXACT_COST = 20


class Calibrated:
    def __init__(
        self,
        draft: Draft,
        spans: Mapping[DraftTensor, Span],
        inferences: Sequence[Inputs],
        always_wide: Collection[DraftTensor] = (),
    ) -> None:
        self._always_wide = always_wide
        self.draft, self._observed, self._inferences = draft, spans, inferences
        self._spans = SharedSpans(draft, spans)

    def quantized(self, bits: int, widened: Collection[DraftTensor] = ()) -> Rewriting:
        """`widened` have 16 bits, and so have the layers on both sides of them."""
        wide, draft = spread(self.draft, [*widened, *self._always_wide]), self.draft
        chosen = choose_bits(draft, bits, wide, self._observed)
        precisions = Precisions(chosen, lambda tensor, n: self._spans[tensor].quantization(n))

        # A detector's classes and count are whole numbers.
        boxes = {tensor for op in draft.operators if op.is_custom for tensor in op.outputs}

        def at_the_edge(
            tensor: DraftTensor, has: Quantization | None = None
        ) -> Quantization | None:
            own = 16 if tensor in wide or (wide and has and has.dtype == "int16") else bits
            if not tensor.is_float or tensor in boxes or (has and has.dtype == f"int{own}"):
                return has
            return precisions.quantization(tensor, own)

        exact = exact_tensors(draft, self._observed)
        inputs = [None if tensor in exact else at_the_edge(tensor) for tensor in draft.inputs]
        rewriting = Rewriting(draft, precisions, inputs)
        rewriting.finish(
            [at_the_edge(t, rewriting.stored.get(t, t).quantization) for t in draft.outputs]
        )
        return rewriting

    @cached_property
    def effects(self) -> dict[DraftTensor, Effect]:
        """For each tensor of the main graph that an int8 model rounds."""
        narrow, draft = self.quantized(8), self.draft
        readers, used = narrow.draft.readers(), {*draft.readers(), *draft.outputs}
        written = (
            t
            for op in draft.operators
            if not (roles.only_moves(op) or op.is_custom)
            for t in op.outputs
        )
        roundings = {}
        for tensor in (t for t in (*draft.inputs, *written) if t.is_float and t in used):
            new = narrow.stored[tensor]
            # One that is computed in float or in 16 bits may be rounded next.
            forms = (new, *(op.output for op in readers[new] if op.name == "QUANTIZE"))
            if tensor in draft.inputs and new.is_float:
                continue
            if rounding := next((t.quantization for t in forms if t.dtype == "int8"), None):
                roundings[tensor] = rounding
        return measure_effects(draft, roundings, self._inferences)

    def harm(self, quantized: Draft) -> float:
        """The relative error of its outputs."""
        inferences, writers = (
            affordable(self.draft, self._inferences, _EXACT_COST),
            self.draft.writers(),
        )
        # An int8 LOG_SOFTMAX ends at a probability of 1e-7, which is as good as any lower one.
        floors = [
            reach(new.quantization).low
            if new.quantization and old in writers and writers[old].name == "LOG_SOFTMAX"
            else -np.inf
            for old, new in zip(self.draft.outputs, quantized.outputs, strict=True)
        ]
        runs = map(DraftRun(self.draft).infer, inferences)
        wanted = [[*map(np.maximum, outputs, floors)] for outputs in runs]
        return output_error(exact_run(quantized, inferences, quantized.outputs), wanted)

    def explain(self, rewriting: Rewriting) -> list[LayerRounding]:
        """A line for each tensor in `effects`."""
        inferences = affordable(self.draft, self._inferences, _EXACT_COST)
        places = {
            t: (n, op.name) for n, op in enumerate(rewriting.draft.operators) for t in op.outputs
        }
        stored = {old: rewriting.stored[old] for old in self.effects}
        stored = {
            old: new for old, new in stored.items() if new in places or old in self.draft.inputs
        }
        before = DraftRun(self.draft, keeps_all=True)
        wanted = [[*map(before.read, stored)] for inputs in inferences if before.infer(inputs)]
        found = exact_run(rewriting.draft, inferences, list(stored.values())) if stored else []
        lines = []
        for column, (old, new) in enumerate(stored.items()):
            layer, operator = places.get(new, (None, "input"))
            span = reach(new.quantization) if new.quantization else self._spans[old]
            lines.append(
                LayerRounding(
                    layer=layer,
                    operator=operator,
                    name=old.name,
                    dtype=new.dtype,
                    low=span.low,
                    high=span.high,
                    error=relative_error(
                        [row[column] for row in found], [row[column] for row in wanted]
                    ),
                    activation_effect=self.effects[old].of_activation,
                    weights_effect=self.effects[old].of_weights,
                )
            )
        return lines
