"""Convert a subgraph's operators one by one, and gather all that cannot be compiled."""

from collections import defaultdict
from collections.abc import Callable, Iterable

from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.source import FileTensor, Operator
from microforge.compiler.operators.node import Conversion, MalformedError, Node, OperatorError


def convert_all(
    conversion: Conversion, operators: Iterable[Operator], convert: Callable[[Node], None]
) -> tuple[list[str], list[str]]:
    """The causes, each with the layers that have it, and the advice for them."""
    layers: dict[tuple[str, str], list[int]] = defaultdict(list)
    advice: dict[str, None] = {}
    stand_ins: set[FileTensor] = set()
    for operator in operators:
        try:
            convert(Node(operator, conversion))
        except OperatorError as error:
            if not isinstance(error, MalformedError) or stand_ins.isdisjoint(operator.inputs):
                layers[operator.name, error.cause].append(operator.index)
                advice[error.advice] = None
            # Stand-ins let the later operators be judged on their own.
            stand_ins.update(operator.outputs)
            for tensor in operator.outputs:
                conversion.values[tensor] = GraphValue(tensor.shape, tensor.dtype)
    causes = [f"{name} ({_at(indices)}): {cause}" for (name, cause), indices in layers.items()]
    return causes, list(advice)


def _at(indices: list[int]) -> str:
    return ("layer " if len(indices) == 1 else "layers ") + ", ".join(map(str, indices))
