"""SignalOverlapAdd, which joins overlapping frames into a stream again."""

import math
from itertools import pairwise

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import clamp
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.flex_options import FlexOptions
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.signal.operands import advance_state, check_held, typed_samples


class OverlapAdd(Operation):
    """Operand 1 and output 1 are each row's tail: the sums that later frames still add to."""

    is_exact = True

    step: int

    def plain(self, k: KernelBuilder) -> None:
        *_, frames, size = k.layer.inputs[0].shape
        source, held = k.input().reshape(-1, frames, size), size - self.step
        output = k.output().reshape(-1, frames, self.step)
        if held:
            before, tail = k.input(1, "last_tail"), k.output(1, "tail")
            k.may_overlap(output=1, input=1, distance=None)
            size_bytes = k.layer.inputs[1].size_bytes
            k.run("mf_copy_unless_there", tail.address(), before.address(), size_bytes)
        for row, f in k.grid(row=source.shape[0], f=frames):
            for first, end in pairwise(sorted({0, self.step, held, size})):
                for i in k.loop("i", end - first, first):
                    total = source[row, f, i] + tail[row, i] if first < held else source[row, f, i]
                    if source.dtype == "int16":
                        total = clamp(total, -32768, 32767)
                    if first < self.step:
                        output[row, f, i] = total
                    else:
                        tail[row, i - self.step] = total


def convert(node: Node) -> None:
    options = FlexOptions.of(node, ["T", "frame_step"])
    source, output = typed_samples(node, options, ["int16", "float32"])
    node.check(len(source.shape) >= 2, "its input has no axis of frames")
    *outer, frames, size = source.shape
    step = options.integer("frame_step", 1, size)
    node.check_shape(output, (*outer, frames * step))
    if step == size:
        node.emit(OverlapAdd(step=step), [source])
        return
    shape = math.prod(outer), size - step
    check_held(node, math.prod(shape), "state")
    before, after = advance_state(node, "tail", np.zeros(shape, source.dtype))
    node.emit(OverlapAdd(step=step), [source, before], [output, after])
