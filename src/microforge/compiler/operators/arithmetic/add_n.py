"""ADD_N, and the way in which it and CUMSUM add up int8 values."""

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr
from microforge.compiler.ir.operation import Attributes
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.advice import ONE_SCALE
from microforge.compiler.operators.elementwise import Elementwise
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.rescaling import Rescaling, plus, to_output

_FRACTION_BITS = 19


class Summation(Attributes):
    """A running total of float32 values or, with a `result`, of int8 ones."""

    zero: int = 0
    result: Rescaling | None = None

    @property
    def start(self) -> Expr:
        # TFLite Micro starts from a stored 0, which is not a real 0 unless the zero point is.
        return 0.0 if self.result is None else -self.zero << _FRACTION_BITS

    def add(self, total: Expr, element: Expr) -> Expr:
        if self.result is None:
            return total + element
        return plus(total, (element - self.zero) * (1 << _FRACTION_BITS))

    def finish(self, total: Expr) -> Expr:
        return total if self.result is None else self.result.apply(total)


class AddMany(Elementwise):
    summation: Summation

    def compute(self, k: KernelBuilder, *elements: Expr) -> Expr:
        total = k.variable("sum", self.summation.start)
        for element in elements:
            total.value = self.summation.add(total.value, element)
        return self.summation.finish(total.value)


def read_summation(node: Node, sources: list[FileTensor]) -> Summation:
    first, output = node.input(), node.output
    dtype = node.common_type([*sources, output], ["int8", "float32"])
    for tensor in *sources, output:
        node.check_shape(tensor, first.shape)
    if dtype == "float32":
        return Summation()
    node.check_quantized(*sources, output)
    is_alike = len({(source.scale, source.zero_point) for source in sources}) == 1
    node.require(is_alike, "its inputs differ in scale or zero point", ONE_SCALE)
    factor = float(first.scale) / (2**_FRACTION_BITS * float(output.scale))
    node.check(factor < 1, "its output scale is far too small")
    return Summation(zero=first.zero_point, result=to_output(node, factor))


def convert(node: Node) -> None:
    node.emit(AddMany(summation=read_summation(node, node.inputs)), node.inputs)
