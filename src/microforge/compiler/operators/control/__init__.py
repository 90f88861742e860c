"""WHILE and IF, which run other subgraphs of the file. `ir/control.py` has what they become."""

from microforge.compiler.operators.control.branch import convert_if
from microforge.compiler.operators.control.loop import convert_while
from microforge.compiler.operators.node import Node

NOTES = {
    "IF": "Both branches give the same shapes.",
    "WHILE": "A counter must bound its trips. See [loops](compiler.md#loops-and-branches).",
}


def convert(node: Node) -> None:
    (convert_if if node.operator.name == "IF" else convert_while)(node)
