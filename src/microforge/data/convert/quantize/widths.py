"""Decides which operators work in 8 bits, which in 16, and which stay in float."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from microforge.data.convert.quantize import roles
from microforge.data.convert.quantize.floats import before_divisions, exact_tensors
from microforge.data.convert.quantize.scales import Span
from microforge.data.draft import Draft, DraftOperator, DraftTensor
from microforge.data.draft.folding import WEIGHTED

# A function of one tensor that takes so many operators stays in float. From 8 bits the compiler
# makes it one table. In 16, only a long polynomial has steps too coarse.
_LONG_CURVE = {8: 3, 16: 6}


def choose_bits(
    graph: Draft, bits: int, wide: Collection[DraftTensor], observed: Mapping[DraftTensor, Span]
) -> dict[DraftOperator, int]:
    """An operator has `bits`, or 16 if it touches a tensor in `wide`. One in float is left out."""
    chosen: dict[DraftOperator, int] = {}
    in_float, curves = set(before_divisions(graph)), _curves(graph)
    exact = exact_tensors(graph, observed)
    for operator in graph.operators:
        tensors = [*roles.real_inputs(operator), *roles.real_outputs(operator)]
        is_wide = operator.name not in roles.VARIABLES and any(each in wide for each in tensors)
        own = 16 if is_wide else bits
        for body in operator.bodies:
            chosen |= choose_bits(body, 16 if operator.name == "WHILE" else own, (), observed)
        is_real = any(tensor.is_float for tensor in (*operator.operands, *operator.outputs))
        # An interpreter skips a loop's unused results. No sample may have reached a branch at all.
        watched = operator.bodies[1].inputs if operator.name == "WHILE" else tensors
        is_calibrated = all(each in observed for each in watched if each.is_float)
        # A layer that only reads such a value, as a softmax does, may round it.
        is_exact = not exact.isdisjoint(operator.outputs) or (
            operator.name in (*roles.ELEMENTWISE, *roles.JOINS) and not exact.isdisjoint(tensors)
        )
        stays = operator in in_float or (is_exact and operator.name not in WEIGHTED)
        if is_real and is_calibrated and not stays and _suits(operator, own, curves):
            chosen[operator] = own
    return chosen


def spread(graph: Draft, tensors: Collection[DraftTensor]) -> set[DraftTensor]:
    """With the tensors that their values are only moved to."""
    reached = set(tensors)
    for operator in graph.operators:
        passes_on = roles.only_moves(operator) or operator.name in roles.JOINS
        if passes_on and not reached.isdisjoint(operator.operands):
            reached.update(roles.real_outputs(operator))
    return reached


def _suits(
    operator: DraftOperator, bits: int, curves: dict[DraftOperator, list[DraftOperator]]
) -> bool:
    name, curve = operator.name, curves.get(operator, ())
    if name in WEIGHTED and (bias := operator.inputs[WEIGHTED[name][2] :]) and bias[0]:
        return bias[0].data is not None
    # C libraries differ in the last bit of these, and their 16-bit kernels do not.
    if bits == 16 and name in ("LOGISTIC", "TANH"):
        return True
    if len(curve) >= _LONG_CURVE[bits] or not all(
        roles.has_integer_form(each.name, bits) for each in curve
    ):
        return False
    return name in roles.KEEPS_SCALE or roles.has_integer_form(name, bits)


def _curves(graph: Draft) -> dict[DraftOperator, list[DraftOperator]]:
    """For each elementwise operator that depends on one tensor, all those that depend on that."""
    roots: dict[DraftTensor, DraftTensor] = {}
    members = defaultdict(list)
    for operator in graph.operators:
        sources = {roots.get(tensor, tensor) for tensor in roles.real_inputs(operator)}
        has_scalars = all(t.size == 1 for t in operator.operands if t.data is not None)
        if operator.name in roles.ELEMENTWISE and len(sources) == 1 and has_scalars:
            roots[operator.output] = root = sources.pop()
            members[root].append(operator)
    return {operator: curve for curve in members.values() for operator in curve}
