"""A function of an int16 value that is flat below `low` and above `high`. Only a pass makes one."""

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, clamp
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.elementwise import Elementwise, map_elements


class ClampedLine(Elementwise):
    """Between its ends, a straight line that is rounded down."""

    low: int
    high: int
    factor: int
    offset: int
    shift: int

    def compute(self, k: KernelBuilder, element: Expr) -> Expr:
        steps = clamp(element, self.low, self.high) - self.low
        return (k.let("steps", steps) * self.factor + self.offset) >> self.shift


class ClampedLookup(Operation):
    """The second operand holds the results from `low` to `high`."""

    low: int
    high: int

    def plain(self, k: KernelBuilder) -> None:
        table = k.input(1, "table")
        map_elements(k, lambda element: table[clamp(element, self.low, self.high) - self.low])
