"""Convert the file's operators one by one, and gather all that cannot be compiled."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from microforge.compiler.importer.limits import check_calls, check_operands, check_work
from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.source import FileTensor, Operator, Subgraph
from microforge.compiler.operators import custom
from microforge.compiler.operators.control.refusals import convert_all
from microforge.compiler.operators.node import (
    FIX_SHAPES,
    STORED_TYPES,
    USE_LISTED,
    Conversion,
    MalformedError,
    Node,
    OperatorError,
)
from microforge.compiler.operators.table import OPERATORS
from microforge.data.reference.interpreters import why_no_tflite_micro

# In place of `FIX_SHAPES`, for a model whose inputs have fixed shapes already.
_SHAPES_INSIDE = "change those layers so that each tensor has one fixed size, and none is empty"


class RefusedError(Exception):
    """Every reason why a model cannot be compiled, and what to do, in one sentence."""


def convert_model(subgraphs: Sequence[Subgraph], custom_ops: Mapping[str, Path]) -> Conversion:
    check_operands(subgraphs)
    try:
        check_calls(subgraphs, {})
    except OperatorError as error:
        raise RefusedError(f"{error.cause}; {error.advice}") from None
    conversion = _convert_main(Conversion(subgraphs, custom_ops, _convert_operator))
    # Again, as dynamic shapes have their sizes now.
    check_operands(subgraphs)
    check_calls(subgraphs, conversion.trips)
    check_work(conversion.layers)
    return conversion


def convert_for_litert(first: Conversion, note: str) -> Conversion:
    """Converts again, so that every dense layer rounds as LiteRT's does."""
    again = Conversion(first.subgraphs, first.custom_ops, _convert_operator, reference="litert")
    again.reference_note = note
    return _convert_main(again)


def _convert_main(conversion: Conversion) -> Conversion:
    main = conversion.subgraphs[0]
    for tensor in main.inputs:
        conversion.values[tensor] = GraphValue(tensor.shape, tensor.dtype)
    causes, advice = convert_all(conversion, main.operators, _convert_operator)
    try:
        _check_interface(conversion)
    except OperatorError as error:
        causes.append(error.cause)
        advice.append(error.advice)
    if not any(tensor.open_axes for tensor in main.inputs):
        advice = [each.replace(FIX_SHAPES, _SHAPES_INSIDE) for each in advice]
    if causes:
        raise RefusedError("; ".join([*causes, *dict.fromkeys(advice)]))
    return conversion


def _convert_operator(node: Node) -> None:
    operator = node.operator
    if operator.is_custom and operator.name in node.conversion.custom_ops:
        custom.convert(node)
        return
    support = OPERATORS.get(operator.name)
    if support is None or support.is_custom != operator.is_custom:
        raise _unknown(operator, node.conversion.custom_ops)
    try:
        with np.errstate(over="raise", divide="raise", invalid="raise"):
            support.convert(node)
    except ArithmeticError as error:
        raise MalformedError("its scales or sizes are out of range") from error
    except MalformedError:
        if any(map(_is_dynamic, (*operator.inputs, *operator.outputs))):
            raise OperatorError("it has a dynamic shape", FIX_SHAPES) from None
        raise
    # Only where tflite-micro cannot be asked: the table then foretells its answer, for the same C.
    if (
        support.subject is not None
        and (dtype := node.input(support.subject).dtype) not in support.types
        and why_no_tflite_micro()
    ):
        node.follow_litert(f"has no {dtype} form" if support.types else "does not exist")


def _is_dynamic(tensor: FileTensor | None) -> bool:
    """Whether an axis holds only the converter's placeholder, 1. An open batch runs as 1."""
    return tensor is not None and any(i > 0 and tensor.shape[i] == 1 for i in tensor.open_axes)


def _unknown(operator: Operator, custom_ops: Mapping[str, Path]) -> OperatorError:
    if operator.is_custom and operator.name.startswith("FlexTensorList"):
        return OperatorError(
            "it is a Flex operator, which the converter writes for a loop with an open size",
            f"{FIX_SHAPES}, and without SELECT_TF_OPS",
        )
    if operator.is_custom and operator.name.startswith("Flex"):
        return OperatorError(
            "it is a Flex operator, which needs all of TensorFlow",
            "replace Flex operators and convert the model again without SELECT_TF_OPS",
        )
    if operator.is_custom:
        others = f", and custom_ops has only {', '.join(custom_ops)}" if custom_ops else ""
        return OperatorError(
            f"it is a custom operator{others}",
            "supply a custom operator's kernel under custom_ops, or convert the model without it",
        )
    return OperatorError("it is not supported", USE_LISTED)


def _check_interface(conversion: Conversion) -> None:
    main = conversion.subgraphs[0]
    if not main.inputs or not main.outputs:
        raise MalformedError("the model has no input or no output")
    if len(set(main.inputs)) < len(main.inputs):
        raise MalformedError("an input is listed twice")
    for tensor in main.inputs:
        if tensor.data is not None or tensor.is_variable:
            raise MalformedError(f"input {tensor.name!r} is a constant or a variable")
        if _is_dynamic(tensor):
            raise OperatorError(f"input {tensor.name!r} has a dynamic shape", FIX_SHAPES)
    for tensor in main.inputs + main.outputs:
        if tensor.dtype not in STORED_TYPES:
            raise OperatorError(f"the input or output {tensor.name!r} is {tensor.dtype}")
        if tensor.size == 0:
            raise OperatorError(f"the input or output {tensor.name!r} is empty", FIX_SHAPES)
        conversion.value(tensor)
