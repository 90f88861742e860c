"""The product of two batches of matrices, neither of which need be constant."""

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, as_expr
from microforge.compiler.ir.graph import Layer
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.elementwise import broadcast
from microforge.compiler.operators.lanes import accumulate, lanes_for
from microforge.compiler.operators.rescaling import Rescaling

SUMS = {"int8": "int32", "int16": "int64", "float32": "float32"}


class MatrixProduct(Operation):
    is_left_transposed: bool
    is_right_transposed: bool
    left_zero: int
    right_zero: int
    result: Rescaling | None = None

    def macs(self, layer: Layer) -> int:
        return layer.outputs[0].size * self._depth(layer)

    def plain(self, k: KernelBuilder) -> None:
        left, right, output = k.input(0, "left"), k.input(1, "right"), k.output()
        *batches, rows, columns = output.shape
        lanes = lanes_for(columns)
        for batch in k.indices(batches, "b"):
            for row, group in k.grid(row=rows, group=columns // lanes):
                zero = as_expr(0, SUMS[output.dtype])
                totals = [(group * lanes + lane, k.variable("sum", zero)) for lane in range(lanes)]
                for i in k.loop("i", self._depth(k.layer)):
                    element = _at(left, batch, row, i, self.is_left_transposed)
                    a = k.let("a", element - self.left_zero)
                    for column, total in totals:
                        b = _at(right, batch, i, column, self.is_right_transposed)
                        total.value = accumulate(total.value, a * (b - self.right_zero))
                for column, total in totals:
                    result = self.result.apply(total.value) if self.result else total.value
                    output[*batch, row, column] = result

    def _depth(self, layer: Layer) -> int:
        return layer.inputs[0].shape[-2 if self.is_left_transposed else -1]


def _at(view: View, batch: tuple[Expr, ...], row: Expr, column: Expr, is_transposed: bool) -> Expr:
    own = broadcast(batch, view.shape[:-2])
    return view[*own, column, row] if is_transposed else view[*own, row, column]
