"""Gives one range to the tensors that should have one scale, which saves requantising them."""

from collections.abc import Iterator, Mapping

from microforge.data.convert.quantize import roles
from microforge.data.convert.quantize.floats import exact_tensors
from microforge.data.convert.quantize.scales import Span
from microforge.data.draft import Draft, DraftTensor

# To share a scale, a tensor gives up one bit at most.
_MOST_GROWTH = 2


class SharedSpans:
    def __init__(self, draft: Draft, own: Mapping[DraftTensor, Span]) -> None:
        self._spans = dict(own)
        self._needed = {tensor: span.width for tensor, span in own.items()}
        self._leaders: dict[DraftTensor, DraftTensor] = {}
        for first, second in _bound_pairs(draft):
            self._join(first, second)
        for graph in draft.with_bodies():
            sole_readers, exact = graph.sole_readers(), exact_tensors(graph, own)
            joins = (each for each in graph.operators if each.name in roles.JOINS)
            for operator in (each for each in joins if each.output not in exact):
                for tensor in roles.real_inputs(operator):
                    if self._may_join(tensor, operator.output, tensor in sole_readers):
                        self._join(tensor, operator.output)

    def __getitem__(self, tensor: DraftTensor) -> Span:
        return self._spans.get(self._leader(tensor), Span())

    def _leader(self, tensor: DraftTensor) -> DraftTensor:
        while tensor in self._leaders:
            self._leaders[tensor] = self._leaders.get(self._leaders[tensor], self._leaders[tensor])
            tensor = self._leaders[tensor]
        return tensor

    def _own_width(self, tensor: DraftTensor) -> float:
        return self._needed.get(self._leader(tensor), 0)

    def _may_join(self, source: DraftTensor, output: DraftTensor, goes_nowhere_else: bool) -> bool:
        width = (self[source] | self[output]).width
        is_close = goes_nowhere_else or width <= _MOST_GROWTH * self._own_width(source)
        return is_close and width <= _MOST_GROWTH * self._own_width(output)

    def _join(self, first: DraftTensor, second: DraftTensor) -> None:
        first, second = self._leader(first), self._leader(second)
        if first is not second:
            self._needed[first] = max(self._own_width(first), self._own_width(second))
            self._spans[first] = self[first] | self[second]
            self._leaders[second] = first


def _bound_pairs(draft: Draft) -> Iterator[tuple[DraftTensor, DraftTensor]]:
    """Those that have no choice."""
    names: dict[DraftTensor, object] = {}
    variables: dict[object, DraftTensor] = {}
    for operator in draft.all_operators():
        if operator.name in roles.KEEPS_SCALE:
            source = operator.input(roles.KEEPS_SCALE[operator.name])
            if source.data is None:
                yield from ((source, output) for output in roles.real_outputs(operator))
        elif operator.name == "WHILE":
            body = operator.bodies[1]
            yield from zip(body.inputs * 2, body.outputs + operator.outputs, strict=True)
        elif operator.name == "VAR_HANDLE":
            names[operator.output] = (operator.options.container, operator.options.sharedName)
        elif operator.name in roles.VARIABLES:
            value = (operator.outputs or operator.operands)[-1]
            yield variables.setdefault(names.get(operator.input()), value), value
