"""PAD and PADV2."""

import math

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.movement.runs import can_fold, check_moved, copy_run
from microforge.compiler.operators.node import Node


class Pad(Operation):
    is_exact = True

    before: tuple[int, ...]
    after: tuple[int, ...]
    fill: int | float

    def plain(self, k: KernelBuilder) -> None:
        source, output = k.input(), k.output()
        # The kernel works from front to back, so it is never ahead by more than the padding.
        k.may_overlap(distance=k.layer.outputs[0].size_bytes - k.layer.inputs[0].size_bytes)

        def pad(axis: int, start: Expr, at: Expr) -> None:
            if source.shape[axis:] == output.shape[axis:]:
                copy_run(k, output, at, source, start, math.prod(source.shape[axis:]))
                return
            step, padded_step = (math.prod(view.shape[axis + 1 :]) for view in (source, output))
            front, extent = self.before[axis] * padded_step, source.shape[axis]
            self._fill(k, output, at, front)
            for i in k.loop(f"i{axis}", extent) if step != padded_step else ():
                pad(axis + 1, start + i * step, at + front + i * padded_step)
            if step == padded_step:
                copy_run(k, output, at + front, source, start, extent * step)
            back = self.after[axis] * padded_step
            self._fill(k, output, at + front + extent * padded_step, back)

        pad(0, 0, 0)

    def _fill(self, k: KernelBuilder, output: View, at: Expr, count: int) -> None:
        pattern = np.array(self.fill, output.dtype).tobytes()
        if count > 1 and len(set(pattern)) == 1:
            k.run("memset", output.flat.address(at), pattern[0], count * len(pattern))
        else:
            for i in k.loop("i", count):
                output.flat[at + i] = self.fill


def read_margins(node: Node, position: int, role: str, axes: int) -> list[tuple[int, int]]:
    """An operand that says what to add, or take away, in front of and behind each axis."""
    margins = node.integers(position, role, 2 * axes, is_lenient=node.operator.name == "MIRROR_PAD")
    node.check(min(margins, default=0) >= 0, f"its {role} is negative")
    return list(zip(margins[::2], margins[1::2], strict=True))


def padding(margins: list[tuple[int, int]], fill: float) -> Pad:
    before, after = (tuple(margin[side] for margin in margins) for side in (0, 1))
    return Pad(before=before, after=after, fill=fill)


def convert(node: Node) -> None:
    source, output = node.input(), node.output
    check_moved(node, source, output)
    node.check(source.shape, "its input has no axis")
    margins = read_margins(node, 1, "padding", len(source.shape))
    node.check_shape(output, [n + sum(m) for n, m in zip(source.shape, margins, strict=True)])
    fill = output.zero_point
    if (given := node.optional_input(2)) is not None:
        node.require(
            given.dtype == source.dtype,
            f"it pads {source.dtype} with a {given.dtype} value, which no interpreter runs",
            "pad with zeros, which is a PAD, or join the padding on with a concatenation",
        )
        node.check(given.size == 1, "it has several values to pad with")
        fill = node.constant(given, "value to pad with").item()
    if can_fold(node, [source], output):
        node.fold(output, np.pad(node.constant(source, "input"), margins, constant_values=fill))
    else:
        node.emit(padding(margins, fill), [source])
