"""Resource variables. No kernel runs: a read names the state's value, an assignment replaces it."""

from collections.abc import Hashable

import numpy as np
from ai_edge_litert.schema_py_generated import CallOnceOptionsT, VarHandleOptionsT

from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.node import FIX_SHAPES, VALUE_TYPES, Conversion, Node
from microforge.compiler.operators.reshape import Reshape


def convert_handle(node: Node) -> None:
    options = node.options(VarHandleOptionsT)
    node.check(node.output not in node.conversion.handles, "its handle is written twice")
    node.conversion.handles[node.output] = options.container or b"", options.sharedName


def convert_read(node: Node) -> None:
    output = node.output
    value = node.conversion.states[_variable(node, output)].after
    node.define(output, shaped(node, value, output.shape))


def convert_assign(node: Node) -> None:
    source, conversion = node.input(1), node.conversion
    key = _variable(node, source)
    shape = conversion.states[key].before.shape
    conversion.update_state(key, shaped(node, conversion.value(source), shape))


def convert_call_once(node: Node) -> None:
    """Carry out the initialiser now. What it assigns is what a reset restores."""
    outer, number = node.conversion, node.options(CallOnceOptionsT).initSubgraphIndex
    node.check(0 < number < len(outer.subgraphs), f"it calls subgraph {number}, which is missing")
    advice = "give every variable a constant initial value, and convert the model again"
    node.require(outer.may_initialise, "it is not the only initialiser", advice)
    outer.may_initialise = False
    inner = Conversion(outer.subgraphs, {}, outer.convert, may_initialise=False)
    for operator in outer.subgraphs[number].operators:
        inner.convert(Node(operator, inner))
    for key, state in inner.states.items():
        node.require(key not in outer.states, "it comes after a variable's first use", advice)
        if state.after is not state.before:
            node.require(state.after.data is not None, "it computes an initial value", advice)
            outer.add_state(key, state.after.array)


def _variable(node: Node, contents: FileTensor) -> Hashable:
    """The key of the state that the first operand refers to, which must suit `contents`."""
    conversion = node.conversion
    node.check(node.input() in conversion.handles, "its first operand is no variable's handle")
    key = conversion.handles[node.input()]
    node.common_type([contents], VALUE_TYPES)
    node.require(contents.size, "its variable is empty", FIX_SHAPES)
    if key not in conversion.states:
        conversion.add_state(key, np.full(contents.shape, contents.zero_point, contents.dtype))
    held = conversion.states[key].before
    node.check(held.dtype == contents.dtype, "its variable changes its type")
    node.require(held.size == contents.size, "its variable changes its size", FIX_SHAPES)
    return key


def shaped(node: Node, value: GraphValue, shape: tuple[int, ...]) -> GraphValue:
    if value.shape == shape:
        return value
    if value.data is not None:
        return GraphValue.constant(value.data.reshape(shape))
    view = GraphValue(shape, value.dtype)
    node.emit(Reshape(), [value], [view])
    return view
