"""What the file itself says about the subgraphs that its operators call."""

from collections.abc import Sequence

from ai_edge_litert.schema_py_generated import IfOptionsT, WhileOptionsT

from microforge.compiler.ir.source import Operator, Subgraph


def called_subgraphs(subgraphs: Sequence[Subgraph], operator: Operator) -> tuple[int, ...]:
    """A WHILE's condition and body, or an IF's branches; nothing if the file lacks either."""
    options = operator.options
    if operator.name == "WHILE" and isinstance(options, WhileOptionsT):
        numbers = options.condSubgraphIndex, options.bodySubgraphIndex
    elif operator.name == "IF" and isinstance(options, IfOptionsT):
        numbers = options.thenSubgraphIndex, options.elseSubgraphIndex
    else:
        return ()
    return numbers if all(0 <= number < len(subgraphs) for number in numbers) else ()


def passed_through(subgraphs: Sequence[Subgraph], number: int) -> dict[int, int]:
    """By an output's position, that of the input which it returns unchanged."""
    subgraph = subgraphs[number]
    sources = {tensor: position for position, tensor in enumerate(subgraph.inputs)}
    for operator in subgraph.operators:
        if not (called := called_subgraphs(subgraphs, operator)):
            continue
        passed = passed_through(subgraphs, called[1])
        if operator.name == "WHILE":
            passed = {output: source for output, source in passed.items() if output == source}
        else:
            in_both = passed.items() & passed_through(subgraphs, called[0]).items()
            passed = {output: source + 1 for output, source in in_both}
        operands = dict(enumerate(operator.inputs))
        for position, output in enumerate(operator.outputs):
            operand = operands.get(passed.get(position, -1))
            if operand and operand in sources and not output.is_variable:
                sources[output] = sources[operand]
    return {i: sources[tensor] for i, tensor in enumerate(subgraph.outputs) if tensor in sources}
