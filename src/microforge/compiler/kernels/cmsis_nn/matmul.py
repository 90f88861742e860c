"""BATCH_MATMUL. The library wants both operands with the summed axis last."""

from dataclasses import dataclass

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr
from microforge.compiler.ir.graph import GraphValue, Layer
from microforge.compiler.kernels.cmsis_nn.call import (
    SUFFIXES,
    Fields,
    LibraryCall,
    bounds,
    four_axes,
)
from microforge.compiler.operators.matrix_product import MatrixProduct
from microforge.formats.build import InstructionSet


@dataclass(frozen=True)
class MatmulCall(LibraryCall):
    # For each operand: whether its last two axes must change places first.
    turns: tuple[bool, ...] = ()

    def operands(self, k: KernelBuilder) -> list[Expr]:
        inputs = [
            _turned(k, i) if turn else k.input(i).address() for i, turn in enumerate(self.turns)
        ]
        return [*inputs, k.output().address()]


def _turned(k: KernelBuilder, position: int) -> Expr:
    """As in TFLite Micro, a constant is transposed once, and anything else in every run."""
    value = k.layer.inputs[position]
    if value.data is not None:
        return k.constant("turned", value.data.swapaxes(-1, -2).copy()).address()
    source = k.input(position).reshape(-1, *value.shape[-2:])
    count, rows, columns = source.shape
    turned = k.scratch("turned", value.dtype, (count, columns, rows))
    for matrix, column, row in k.grid(matrix=count, column=columns, row=rows):
        turned[matrix, column, row] = source[matrix, row, column]
    return turned.address()


def find(layer: Layer, instruction_set: InstructionSet) -> LibraryCall | None:
    operation, output = layer.operation, layer.outputs[0]
    if not isinstance(operation, MatrixProduct) or len(output.shape) > 4 or not layer.macs:
        return None
    assert operation.result is not None
    left, right = layer.inputs
    zeros = operation.left_zero, operation.right_zero, operation.result.zero
    if output.dtype == "int16" and any(zeros):
        return None
    turns = operation.is_left_transposed, not operation.is_right_transposed
    fields: Fields = {
        "left": _axes(left, turns[0]),
        "right": _axes(right, turns[1]),
        "output": four_axes(output.shape),
        "left_offset": -zeros[0],
        "right_offset": -zeros[1],
        "output_offset": zeros[2],
        "scale": operation.result.multiplier,
        "activation": bounds(operation.result.clamp),
    }
    # With Helium the library first sums each row of the right operand.
    sums = 4 * output.shape[-1] * (instruction_set == "mve")
    size = sums if output.dtype == "int8" else None
    function = f"batch_matmul_{SUFFIXES[output.dtype]}"
    return MatmulCall(function, "matmul", fields, scratch_bytes=size, turns=turns)


def _axes(value: GraphValue, is_turned: bool) -> tuple[int, ...]:
    return four_axes((*value.shape[:-2], *value.shape[-2:][:: -1 if is_turned else 1]))
