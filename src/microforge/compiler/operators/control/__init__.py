"""WHILE and IF, which run other subgraphs of the file."""

from microforge.compiler.operators.node import Node, OperatorError

NOTES = {"IF": "Refused.", "WHILE": "Refused."}


def convert(node: Node) -> None:
    raise OperatorError(
        "it is control flow",
        "unroll loops (unroll=True for a Keras RNN) and convert again with a batch size of 1",
    )
