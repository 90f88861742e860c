"""The kernels that each layer may have, with what they cost."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.control import Marker
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels import strategies
from microforge.compiler.kernels.cmsis_nn import library_strategies
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.plan_step import Call
from microforge.compiler.schedule.code_size import code_bytes, flash_of_calls
from microforge.formats.build import PLAIN_KERNEL, BuildOptions
from microforge.formats.tuning import Timings

# Cycles of a plain kernel for each product and each output, and the least that it loses by.
_PLAIN_PRODUCT, _PLAIN_OUTPUT, _PLAIN_SLOWDOWN = 10, 30, 4
# The least cycles that a lean kernel adds to each output.
_LEAN_OUTPUT = 1.5


@dataclass(frozen=True, eq=False)
class Choice:
    layer: Layer
    # None is the plain kernel.
    strategy: Strategy | None
    # In an inference, so for all the trips of a loop.
    cycles: float
    is_lean: bool = False

    @property
    def name(self) -> str:
        return f"{self.strategy.name}{' lean' * self.is_lean}" if self.strategy else PLAIN_KERNEL

    def leaner(self) -> list["Choice"]:
        """Its kernel's forms that give up some speed for flash."""
        forms = self.strategy.leaner() if self.strategy else ()
        runs = self.layer.runs
        least = self.cycles + _LEAN_OUTPUT * self.layer.outputs[0].size * runs
        return [Choice(self.layer, f, max(f.cycles() * runs, least), is_lean=True) for f in forms]

    @property
    def extra_bytes(self) -> int:
        return self.strategy.extra_flash_bytes if self.strategy else 0


class Choices:
    """Writes a kernel only when it is asked for, and then only once."""

    def __init__(self, layers: Sequence[Layer], options: BuildOptions, timings: Timings) -> None:
        self._options = options
        self._timings = timings
        self._ranked = cache(self._rank)
        self.call = cache(self.write)
        self._layers = layers
        self.spend_at_most(math.inf)

    def of(self, layer: Layer) -> list[Choice]:
        """The fastest first."""
        return [c for c in self._ranked(layer) if layer in self._may_spend or not c.extra_bytes]

    def fastest(self, layer: Layer) -> Call:
        return self.call(self.of(layer)[0], None)

    def spend_at_most(self, flash_bytes: float) -> None:
        """Allow the costly kernels where a byte saves the most, within the variant's share."""
        self._may_spend: set[Layer] = set()
        costly = [best for each in self._layers if (best := self._ranked(each)[0]).extra_bytes]
        if not (costly and self._options.traits.spare_flash):
            return
        usual = {each: self.fastest(each) for each in self._layers}
        share = self._options.traits.spare_flash * flash_of_calls(list(usual.values()))
        spare = min(share, flash_bytes)
        for choice in sorted(
            costly, key=lambda c: (c.cycles - usual[c.layer].cycles) / c.extra_bytes
        ):
            if choice.extra_bytes > spare:
                continue
            # Only the written kernel shows how it widens and pads its weights.
            growth = self.call(choice, None).constant_bytes - usual[choice.layer].constant_bytes
            if (cost := max(choice.extra_bytes, growth)) <= spare:
                spare -= cost
                self._may_spend.add(choice.layer)

    def _rank(self, layer: Layer) -> list[Choice]:
        """Where ordinary kernels have been timed, only timed ones count."""
        if isinstance(layer.operation, Marker):
            return [Choice(layer, None, 0)]
        is_plain = self._options.traits.kernels == "none"
        found = [] if is_plain else strategies(layer, self._options)
        if self._options.traits.kernels == "cmsis_nn":
            found = library_strategies(layer, self._options.instruction_set) or found
        timed = self._timings.get(signature(layer), {})
        tuned = [Choice(layer, r, timed[r.name]) for r in found if r.name in timed]
        # The flash may not be there for a costly kernel, so the layer needs an ordinary one too.
        if all(choice.extra_bytes for choice in tuned):
            untimed = (r for r in found if r.name not in timed)
            tuned += [Choice(layer, r, r.cycles() * layer.runs) for r in untimed]
        tuned.sort(key=lambda choice: choice.cycles)
        plain: float = _PLAIN_PRODUCT * layer.macs + _PLAIN_OUTPUT * layer.outputs[0].size
        plain *= layer.runs
        if tuned:
            plain = max(plain, _PLAIN_SLOWDOWN * tuned[0].cycles)
        return [*tuned, Choice(layer, None, plain)]

    def write(self, choice: Choice, band: int | None) -> Call:
        """Like `call`, but the kernel is not kept."""
        k = KernelBuilder(choice.layer)
        if choice.strategy is None:
            choice.layer.operation.plain(k)
        else:
            choice.strategy.write(k, band)
        kernel = k.finish(choice.name)
        size = code_bytes(kernel, self._options.instruction_set)
        return Call(choice.layer, kernel, choice.cycles, size)


def signature(layer: Layer) -> str:
    """Equal for layers that differ in no more than their weights and scales."""
    geometry = getattr(layer.operation, "window", "")
    operands = [(value.dtype, value.shape) for value in (*layer.inputs[:2], *layer.outputs)]
    # A timing covers all the trips of a loop.
    runs = f" x{layer.runs}" if layer.runs > 1 else ""
    digest = hashlib.sha256(f"{geometry!r} {operands}{runs}".encode()).hexdigest()[:12]
    return f"{layer.operation.relax_name().removeprefix('microforge.')}-{digest}"
