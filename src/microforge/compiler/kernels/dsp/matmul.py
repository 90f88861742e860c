"""int8 BATCH_MATMUL of two computed matrices: four columns are packed as `dot.h`'s weights.

The products are raw, since sum((a - za) * (b - zb)) = sum(a * b) - zb * sum(a) - za * sum(b - zb).
"""

from collections.abc import Iterator
from dataclasses import dataclass

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.dsp.dot import dot_kernel
from microforge.compiler.kernels.dsp.matrix import DspMatVec
from microforge.compiler.kernels.matrix import LANES
from microforge.compiler.kernels.rescaling import with_quick_rounding
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.operators.elementwise import broadcast
from microforge.compiler.operators.matrix_product import MatrixProduct

# Past this, the sums could overflow.
_DEEPEST = 2**14
# With fewer, packing the columns costs more than it saves.
_FEWEST_ROWS, _SHALLOWEST = 3, 8


@dataclass(frozen=True)
class DspMatmul(Strategy):
    layer: Layer
    operation: MatrixProduct
    unroll: int

    @property
    def name(self) -> str:
        return f"dsp matmul unroll {self.unroll}"

    def cycles(self) -> float:
        output, depth = self.layer.outputs[0], self.layer.inputs[0].shape[-1]
        rows, columns = output.shape[-2:]
        products = DspMatVec(self.unroll).cycles(depth, LANES) / LANES
        return output.size * (products + 16 + depth * (7 / rows + 4 / columns))

    def write(self, k: KernelBuilder, band: int | None) -> None:
        operation = with_quick_rounding(self.operation)
        assert operation.result is not None
        lefts, rights, output = k.input(0, "lefts"), k.input(1, "rights"), k.output()
        (*batches, rows, columns), depth = output.shape, lefts.shape[-1]
        words = k.scratch("words", "int32", (-(-depth // 4) * LANES,))
        sums = k.scratch("sums", "int32", (LANES,))
        row_terms = k.scratch("row_terms", "int32", (rows,)) if operation.right_zero else None
        for batch in k.indices(batches, "b"):
            left, right = _matrix(k, lefts, batch), _matrix(k, rights, batch)
            if row_terms is not None:
                for row in k.loop("row", rows):
                    total = k.variable("sum", 0)
                    for i in k.unrolled("i", depth, 4):
                        total.value += left[row, i]
                    row_terms[row] = total.value * -operation.right_zero
            for first, lanes in k.chunks("block", columns, LANES):
                packed = k.pointer("packed", words.address(), "int8", (-(-depth // 4), lanes, 4))
                terms = self._pack(k, right, first, packed)
                kernel = dot_kernel(k, lanes, depth // 4, self.unroll)
                for row in k.loop("row", rows):
                    k.run(kernel, left.address(row), words.address(), sums.address())
                    shared = k.let("row_term", 0 if row_terms is None else row_terms[row])
                    for lane in range(lanes):
                        result = sums[lane] + terms[lane] + shared
                        for i in range(depth & -4, depth):
                            result += left[row, i] * packed[i // 4, lane, i % 4]
                        output[*batch, row, first + lane] = operation.result.apply(result)

    def _pack(self, k: KernelBuilder, right: View, first: Expr, packed: View) -> list[Expr]:
        """Returns what the left zero point adds to each column's sums."""
        operation, depth = self.operation, self.layer.inputs[0].shape[-1]
        totals = [k.variable("sum", -depth * operation.right_zero) for _ in range(packed.shape[1])]
        for start, count in k.chunks("quad", depth, 4):
            for tap in range(count):
                for lane, total in enumerate(totals):
                    place = start + tap, first + lane
                    value = k.let(
                        "value", right[place[:: -1 if operation.is_right_transposed else 1]]
                    )
                    packed[start // 4, lane, tap] = value
                    total.value += value
        return [k.let("column_term", total.value * -operation.left_zero) for total in totals]


def _matrix(k: KernelBuilder, stack: View, batch: tuple[Expr, ...]) -> View:
    start = stack.address(*broadcast(batch, stack.shape[:-2]))
    return k.pointer("matrix", start, "int8", stack.shape[-2:])


def find(layer: Layer) -> Iterator[Strategy]:
    operation = layer.operation
    if isinstance(operation, MatrixProduct) and not operation.is_left_transposed:
        rows, depth = layer.inputs[0].shape[-2:]
        is_worthwhile = rows >= _FEWEST_ROWS and _SHALLOWEST <= depth <= _DEEPEST
        if layer.outputs[0].dtype == "int8" and layer.outputs[0].size and is_worthwhile:
            yield from (DspMatmul(layer, operation, unroll) for unroll in (8, 2))
