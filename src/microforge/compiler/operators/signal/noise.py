"""SignalFilterBankSpectralSubtraction and SignalPCAN, which take each channel's noise out."""

from itertools import cycle

import numpy as np

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import Expr, as_expr, call, select
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.flex_options import MAX_INTEGER, FlexOptions
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.signal.operands import (
    MAX_SAMPLES,
    read_state,
    typed_operands,
    vector_length,
    write_state,
)

# Those of the gain table that a 32-bit noise estimate can reach.
_GAIN_ENTRIES = 125
_SUBTRACTION_OPTIONS = (
    "alternate_one_minus_smoothing",
    "alternate_smoothing",
    "clamping",
    "min_signal_remaining",
    "num_channels",
    "one_minus_smoothing",
    "smoothing",
    "smoothing_bits",
    "spectral_subtraction_bits",
)


class SpectralSubtraction(Operation):
    """From the signal and its noise so far, a moving average, to their difference and new noise."""

    # The weights of the signal and of the old noise, in even and in odd channels.
    even_weights: tuple[int, int]
    odd_weights: tuple[int, int]
    # The share of the signal that always remains.
    least_share: int
    # The fractional bits of those three, and of the noise.
    weight_bits: int
    noise_bits: int
    # The noise falls at once to a signal that is below it.
    clamps: bool

    def plain(self, k: KernelBuilder) -> None:
        source, before = k.input(), k.input(1, "last_noise")
        output, after = k.output(), k.output(1, "noise")
        k.may_overlap(distance=None)
        k.may_overlap(output=1, input=1, distance=None)
        noise_bits = as_expr(self.noise_bits, "uint32")
        weights = cycle((self.even_weights, self.odd_weights))
        for i in k.unrolled("i", output.size, 2):
            new, old = next(weights)
            signal = k.let("signal", source[i])
            raised = k.let("raised", signal << noise_bits)
            average = _product(raised, new) + _product(before[i], old)
            noise = k.let("estimate", _lowered(average, self.weight_bits))
            removed = k.let("removed", select(noise < raised, noise, raised))
            rest = k.let("rest", (raised - removed) >> noise_bits)
            least = k.let("least", _lowered(_product(signal, self.least_share), self.weight_bits))
            after[i] = removed if self.clamps else noise
            output[i] = select(rest > least, rest, least)


class GainControl(Operation):
    """Per-channel amplitude normalisation, from the signal, its noise and the table of gains."""

    shift: int

    def plain(self, k: KernelBuilder) -> None:
        source, noise, gains = k.input(), k.input(1, "noise"), k.input(2, "gains")
        output = k.output()
        k.may_overlap()
        for i in k.loop("i", output.size):
            gain = call("int32", "mf_gain_for_noise", noise[i], gains.address())
            ratio = _lowered(_product(source[i], gain), self.shift)
            output[i] = call("uint32", "mf_shrink_ratio", ratio)


def _product(a: Expr, b: Expr) -> Expr:
    return call("uint64", "mf_wide_product", a, b)


def _lowered(wide: Expr, bits: int) -> Expr:
    return as_expr(wide >> as_expr(bits, "uint64"), "uint32")


def convert_subtraction(node: Node) -> None:
    source, output, noise = typed_operands(node, ["uint32"], ["uint32", "uint32"])
    options = FlexOptions.of(node, _SUBTRACTION_OPTIONS)
    channels = options.integer("num_channels", 1, MAX_SAMPLES)
    node.check_shape(source, [channels])
    vector_length(node, source, output, noise)

    def weight(name: str) -> int:
        return options.integer(name, 0, MAX_INTEGER)

    operation = SpectralSubtraction(
        even_weights=(weight("smoothing"), weight("one_minus_smoothing")),
        odd_weights=(weight("alternate_smoothing"), weight("alternate_one_minus_smoothing")),
        least_share=weight("min_signal_remaining"),
        weight_bits=options.integer("spectral_subtraction_bits", 0, 63),
        noise_bits=options.integer("smoothing_bits", 0, 31),
        clamps=options.flag("clamping"),
    )
    node.emit(operation, [source, read_state(node, "noise", np.zeros(channels, np.uint32))])
    write_state(node, "noise", node.conversion.value(noise))


def convert_gain_control(node: Node) -> None:
    source, noise, gains, output = typed_operands(node, ["uint32", "uint32", "int16"], ["uint32"])
    shift = FlexOptions.of(node, ["snr_shift"]).integer("snr_shift", 0, 63)
    vector_length(node, source, noise, output)
    is_whole = vector_length(node, gains) >= _GAIN_ENTRIES
    node.check(is_whole, f"its table has {gains.size} gains instead of {_GAIN_ENTRIES}")
    node.emit(GainControl(shift=shift), [source, noise, gains])
