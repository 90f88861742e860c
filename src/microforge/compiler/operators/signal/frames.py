"""SignalFramer, SignalDelay and SignalStacker, which keep the latest values of a stream."""

import math
from collections.abc import Sequence

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr, clamp, maximum, minimum, select
from microforge.compiler.ir.graph import GraphValue
from microforge.compiler.ir.operation import Operation
from microforge.compiler.ir.source import FileTensor
from microforge.compiler.operators.flex_options import FlexOptions
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.signal.operands import (
    MAX_SAMPLES,
    advance_state,
    check_held,
    last_extent,
    typed_operands,
)

_SAMPLE_BYTES = 2
_STACKER_OPTIONS = ("num_channels", "stacker_left_context", "stacker_right_context", "stacker_step")


class CutFrames(Operation):
    """Joins each row to its history, and cuts a frame of `size` from that every `step` samples.

    Operand 1 and output 1 are the history, if there is one. Operand 2, if there is one, says how
    many frames still come too early, and so are zero.
    """

    is_exact = True

    size: int
    step: int

    def plain(self, k: KernelBuilder) -> None:
        length, operands = k.layer.inputs[0].shape[-1], len(k.layer.inputs)
        source = k.input().reshape(-1, length)
        output = k.output().reshape(-1, length // self.step, self.size)
        rows, frames, _ = output.shape
        if operands == 1:
            for row, f in k.grid(row=rows, f=frames):
                _copy(k, output.at(row, f, 0), source.at(row, f * self.step), self.size)
            return
        before, after = k.input(1, "last_history"), k.output(1, "history")
        k.may_overlap(output=1, input=1, distance=None)
        early = k.let("early", k.input(2, "early_frames")[()]) if operands > 2 else 0
        held = before.shape[1]
        for row in k.loop("row", rows):
            for f in k.loop("f", frames):
                start = f * self.step
                with k.when(operands > 2 and f < early):
                    k.run("memset", output.address(row, f), 0, self.size * _SAMPLE_BYTES)
                with k.otherwise():
                    old = k.let("old", clamp(held - start, 0, self.size))
                    _copy(k, output.at(row, f, 0), before.at(row, minimum(start, held)), old)
                    fresh = source.at(row, maximum(start - held, 0))
                    _copy(k, output.at(row, f, old), fresh, self.size - old)
            kept = max(held - length, 0)
            _copy(k, after.at(row, 0), before.at(row, held - kept), kept, "memmove")
            _copy(k, after.at(row, kept), source.at(row, length - held + kept), held - kept)


class CountEarlyFrames(Operation):
    """From the frames that still come too early, to whether none does, and the next such count."""

    frames: int

    def plain(self, k: KernelBuilder) -> None:
        k.may_overlap(output=1, input=0, distance=None)
        early = k.let("early", k.input(0, "last_early_frames")[()])
        k.output(0, "is_valid")[()] = early == 0
        k.output(1, "early_frames")[()] = maximum(early - self.frames, 0)


class StackFrames(Operation):
    """The latest frames side by side, every `step` runs. The first frame also fills the past.

    From the frame, a countdown and any history, to the stack, whether it is valid, and the next
    countdown and history. The countdown is of runs until a stack is due, and 0 before the first.
    """

    is_exact = True

    # The runs before the first stack.
    delay: int
    step: int

    def plain(self, k: KernelBuilder) -> None:
        source = k.input()
        channels, output = source.size, k.output()
        held = output.size - channels
        k.may_overlap(output=2, input=1, distance=None)
        last = k.let("last", k.input(1, "last_countdown")[()])
        if held:
            before, after = k.input(2, "last_history"), k.output(3, "history")
            k.may_overlap(output=3, input=2, distance=None)
            with k.when(last == 0):
                for frame in k.loop("frame", held // channels):
                    _copy(k, output.at(frame * channels), source, channels)
            with k.otherwise():
                _copy(k, output, before, held)
        _copy(k, output.at(held), source, channels)
        if held:
            _copy(k, after, output.at(channels), held)
        wait = k.let("wait", select(last == 0, self.delay, last - 1))
        with k.when(wait > 0):
            k.run("memset", output.address(), 0, output.size * _SAMPLE_BYTES)
        k.output(1, "is_valid")[()] = wait == 0
        k.output(2, "countdown")[()] = select(wait == 0, self.step, wait)


def _copy(k: KernelBuilder, to: View, source: View, count: Expr, function: str = "memcpy") -> None:
    with k.when(count > 0):
        k.run(function, to.flat.address(), source.flat.address(), count * _SAMPLE_BYTES)


def _history(node: Node, shape: Sequence[int]) -> tuple[list[GraphValue], list[GraphValue]]:
    """As further operands and outputs, of which an empty history has none."""
    check_held(node, math.prod(shape), "state")
    if not math.prod(shape):
        return [], []
    before, after = advance_state(node, "history", np.zeros(shape, np.int16))
    return [before], [after]


def _rows(source: FileTensor) -> int:
    return math.prod(source.shape[:-1])


def convert_framer(node: Node) -> None:
    source, output, is_valid = typed_operands(node, ["int16"], ["int16", "bool"])
    options = FlexOptions.of(node, ["frame_size", "frame_step", "prefill"])
    size, prefills = options.integer("frame_size", 1, MAX_SAMPLES), options.flag("prefill")
    step = options.integer("frame_step", 1, size if prefills else MAX_SAMPLES)
    frames, rest = divmod(last_extent(node, source), step)
    node.check(rest == 0, f"its input is not a whole number of steps of {step}")
    node.check_shape(output, (*source.shape[:-1], frames, size))
    node.check_rank(is_valid, 0)
    # Unless zeros come before it, the first frame starts with the stream, and ends in a later step.
    early = 0 if prefills else (size - 1) // step
    before, after = _history(node, (_rows(source), size - step if prefills else early * step))
    cut = CutFrames(size=size, step=step)
    if not early:
        node.emit(cut, [source, *before], [output, *after])
        node.fold(is_valid, np.array(True))
        return
    count, next_count = advance_state(node, "early frames", np.array(early, np.int32))
    node.emit(cut, [source, *before, count], [output, *after])
    node.emit(CountEarlyFrames(frames=frames), [count], [is_valid, next_count])


def convert_delay(node: Node) -> None:
    source, output = typed_operands(node, ["int16"], ["int16"])
    delay = FlexOptions.of(node, ["delay_length"]).integer("delay_length", 0, MAX_SAMPLES)
    length = last_extent(node, source)
    node.check_shape(output, source.shape)
    before, after = _history(node, (_rows(source), delay))
    node.emit(CutFrames(size=length, step=length), [source, *before], [output, *after])


def convert_stacker(node: Node) -> None:
    source, output, is_valid = typed_operands(node, ["int16"], ["int16", "bool"])
    options = FlexOptions.of(node, _STACKER_OPTIONS)
    channels = options.integer("num_channels", 1, MAX_SAMPLES)
    past = options.integer("stacker_left_context", 0, MAX_SAMPLES)
    future = options.integer("stacker_right_context", 0, MAX_SAMPLES)
    frames = past + 1 + future
    operation = StackFrames(delay=future, step=options.integer("stacker_step", 1, frames))
    node.check_shape(source, [channels])
    node.check_shape(output, [frames * channels])
    node.check_rank(is_valid, 0)
    before, after = _history(node, [(frames - 1) * channels])
    count, next_count = advance_state(node, "countdown", np.array(0, np.int32))
    node.emit(operation, [source, count, *before], [output, is_valid, next_count, *after])
