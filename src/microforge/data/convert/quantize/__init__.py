"""Post-training quantisation of a float draft: to int8, to int16x8, or to a mixture of the two."""

from collections.abc import Sequence
from functools import cache, reduce
from operator import or_
from typing import Protocol

from microforge.data.convert.quantize.calibrated import Calibrated
from microforge.data.convert.quantize.calibration import Inputs, observe
from microforge.data.convert.quantize.mixed import fewest_that_suffice, without_costly_conversions
from microforge.data.convert.quantize.preparing import prepare
from microforge.data.convert.quantize.spikes import inner_spikes, input_spikes, remark_on
from microforge.data.convert.quantize.widths import spread
from microforge.data.draft import Draft, DraftTensor
from microforge.formats.conversion import QUANTIZATION_FILE, ConversionReport, Quantize

# Spikes stay within the range if clipping them costs more of the score than this.
_CLIPPING_LOSS = 0.01
# Without labels, what is in more of the samples than this may be the very signal.
_RARE_SAMPLES = 0.05
_NOTABLE_HARM = 0.2


class Examiner(Protocol):
    @property
    def has_labels(self) -> bool:
        """Without any, the loss is the outputs' relative error."""
        ...

    def loss(self, quantized: Draft) -> float:
        """How much of the float model's score it loses."""
        ...


def quantize_draft(
    draft: Draft,
    mode: Quantize,
    inferences: Sequence[Inputs],
    examiner: Examiner,
    max_score_drop: float,
    wide_outputs: bool = False,
) -> tuple[Draft, ConversionReport]:
    """With `wide_outputs`, the outputs and the parts that they join have 16 bits in any mode."""
    prepare(draft)
    joins = (op for op in draft.operators if op.name == "CONCATENATION")
    last = (op for op in joins if not spread(draft, op.outputs).isdisjoint(draft.outputs))
    parts = (tensor for op in last for tensor in op.operands if tensor.data is None)
    wide = [*draft.outputs, *parts] if wide_outputs else []
    bits = 16 if mode == "int16x8" else 8
    calibrated, remarks = _calibrate(draft, mode, inferences, examiner, max_score_drop, wide)
    widened: Sequence[DraftTensor] = ()
    if mode == "mixed":
        widened, remark = _widen(calibrated, examiner, max_score_drop)
        remarks.append(remark)
    rewriting = calibrated.quantized(bits, widened)
    layers = tuple(calibrated.explain(rewriting))
    if layers and (harm := calibrated.harm(rewriting.draft)) > _NOTABLE_HARM:
        advice = ", and try `quantize: mixed`" if mode == "int8" else ""
        worst = max(layers, key=lambda layer: layer.effect)
        remarks.append(
            f"Quantising moves the outputs by {harm:.0%} of their size, most through "
            f"{worst.name!r}; see {QUANTIZATION_FILE}{advice}."
        )
    return rewriting.draft, ConversionReport(quantize=mode, remarks=tuple(remarks), layers=layers)


def _calibrate(
    draft: Draft,
    mode: Quantize,
    inferences: Sequence[Inputs],
    examiner: Examiner,
    allowed: float,
    wide: Sequence[DraftTensor],
) -> tuple[Calibrated, list[str]]:
    observed = observe(draft, inferences)
    whole = Calibrated(
        draft, {t: reduce(or_, spans) for t, spans in observed.items()}, inferences, wide
    )
    found = [
        input_spikes(tensor, [inputs[place] for inputs in inferences]) if tensor.is_float else None
        for place, tensor in enumerate(draft.inputs)
    ]
    if spikes := list(filter(None, found)):
        # The later layers will only ever see what the input's range lets through.
        inferences = [
            [
                x.clip(s.usual.low, s.usual.high) if s else x
                for x, s in zip(each, found, strict=True)
            ]
            for each in inferences
        ]
        observed = observe(draft, inferences)
    inner = inner_spikes({t: spans for t, spans in observed.items() if t not in draft.outputs})
    # 16 bits have 8 to spare.
    spare_bits = 8 if mode == "int16x8" else 0
    if not any(each.wasted_bits > spare_bits for each in (*spikes, *inner)):
        return whole, []
    usual = {tensor: reduce(or_, spans) for tensor, spans in observed.items()}
    clipped = Calibrated(
        draft, usual | {each.tensor: each.usual for each in inner}, inferences, wide
    )

    def loss(calibrated: Calibrated, bits: int) -> float:
        """To beat the float model is luck, and no reason to choose."""
        return round(max(examiner.loss(calibrated.quantized(bits).draft), 0), 9)

    bits, why_kept = 8 + spare_bits, None
    if examiner.has_labels:
        harm = loss(clipped, bits)
        if harm > _CLIPPING_LOSS and round(harm - loss(whole, bits), 9) > _CLIPPING_LOSS:
            why_kept = "clipping them lowers the score"
    elif (share := max(each.share for each in (*spikes, *inner))) > _RARE_SAMPLES:
        why_kept = f"{share:.0%} of the samples have them, so they are kept"
    if mode == "mixed" and not why_kept and loss(clipped, 16) > allowed >= loss(whole, 16):
        why_kept = "clipping them would miss max_score_drop"
    return whole if why_kept else clipped, [remark_on(spikes or inner, why_kept)]


def _widen(
    calibrated: Calibrated, examiner: Examiner, allowed: float
) -> tuple[Sequence[DraftTensor], str]:
    effects = calibrated.effects
    ranked = sorted(effects, key=lambda tensor: -effects[tensor].of_activation)

    @cache
    def loss(*widened: DraftTensor) -> float:
        # Scores are sums of fractions, whose last bits must not decide.
        return round(examiner.loss(calibrated.quantized(8, widened).draft), 9)

    least = min(loss(), loss(*ranked)) if loss() > allowed else 0
    goal = max(allowed, least)
    widened = fewest_that_suffice(ranked, lambda some: loss(*some) <= goal)
    if loss(*(quicker := without_costly_conversions(calibrated, widened))) <= goal:
        widened = quicker
    what = (
        "the score drops by"
        if examiner.has_labels
        else "with no labels to score, the outputs err by"
    )
    lost = max(loss(*widened), 0)
    remark = f"{len(widened)} of {len(ranked)} tensors have 16 bits, and {what} {lost:.3g}"
    if least > allowed:
        return widened, f"{remark}; no widening meets max_score_drop, so try `quantize: none`."
    return widened, f"{remark}."
