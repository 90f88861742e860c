"""Makes integer layers of the float ones that a model has put between DEQUANTIZE and QUANTIZE."""

from microforge.data.convert.quantize import roles
from microforge.data.convert.quantize.rewriting import Precisions, Rewriting
from microforge.data.convert.quantize.scales import given_weight_quantization
from microforge.data.draft import Draft, DraftOperator, DraftTensor, Quantization
from microforge.data.draft.folding import WEIGHTED


def with_given_scales(draft: Draft) -> tuple[Draft, list[str]]:
    """Also returns remarks for the user."""
    known, wanted = dict[DraftTensor, Quantization](), _wanted(draft)
    bits: dict[DraftOperator, int] = {}
    for operator in draft.operators:
        if operator.name == "DEQUANTIZE" and (given := operator.input().quantization):
            known[operator.output] = given.signed()
        elif quantization := _output_quantization(operator, known, wanted):
            bits[operator] = 8 if quantization.dtype == "int8" else 16
            known |= dict.fromkeys(roles.real_outputs(operator), quantization)
    precisions = Precisions(bits, lambda tensor, _: known[tensor])
    rewriting = Rewriting(draft, precisions, [None] * len(draft.inputs))
    rescaled = sum(
        given_weight_quantization(op.input(WEIGHTED[op.name][1]), WEIGHTED[op.name][3]) is None
        for op in bits
        if op.name in WEIGHTED
    )
    in_float = sum(op.name in WEIGHTED and op not in bits for op in draft.all_operators())
    remarks = {
        f"The weights of {rescaled} layer(s) have a zero point, which TFLite's lack, and were "
        "rounded again; quantise with symmetric int8 weights to keep them as they are.": rescaled,
        f"{in_float} layer(s) with weights compute in float, because the file gives no scales "
        "around them; give the float model to have all of it quantised.": in_float,
    }
    return rewriting.finish([None] * len(draft.outputs)), [*filter(remarks.get, remarks)]


def _wanted(draft: Draft) -> dict[DraftTensor, Quantization]:
    """The tensors that are only ever used after one rounding."""
    wanted: dict[DraftTensor, Quantization] = {}
    readers, outputs = draft.readers(), set(draft.outputs)

    def asked_by(reader: DraftOperator) -> Quantization | None:
        if reader.name == "QUANTIZE":
            return reader.output.quantization
        passes_on = roles.only_moves(reader) or reader.name == "CONCATENATION"
        return wanted.get(reader.output) if passes_on and len(reader.outputs) == 1 else None

    for operator in reversed(draft.operators):
        for tensor in roles.real_outputs(operator):
            asked = set(map(asked_by, readers[tensor]))
            if len(asked) == 1 and tensor not in outputs and (only := asked.pop()):
                wanted[tensor] = only
    return wanted


def _output_quantization(
    operator: DraftOperator,
    known: dict[DraftTensor, Quantization],
    wanted: dict[DraftTensor, Quantization],
) -> Quantization | None:
    """None if the operator stays in float."""
    inputs = [known.get(tensor) for tensor in roles.real_inputs(operator)]
    if operator.bodies or not inputs or None in inputs or not (first := inputs[0]):
        return None
    if roles.only_moves(operator):
        is_alike = len(set(inputs)) == 1 and operator.name != "PADV2"
        output = first if is_alike or operator.outputs[0] in wanted else None
    else:
        output = wanted.get(operator.output)
    if output is None or any(each and each.dtype != output.dtype for each in inputs):
        return None
    if operator.name in WEIGHTED and not operator.input(WEIGHTED[operator.name][1]).given_scales:
        return None
    if not roles.has_integer_form(operator.name, 8 if output.dtype == "int8" else 16):
        return None
    return output
