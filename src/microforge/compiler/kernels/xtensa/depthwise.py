"""The scalar depthwise convolution, with its plane and its weights widened to halfwords."""

from collections.abc import Callable, Iterator

from microforge.compiler.ir.builder import KernelBuilder, View
from microforge.compiler.ir.expr import Expr
from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels.planes import as_planes, tile_sizes
from microforge.compiler.kernels.scalar.depthwise import ScalarDepthwise
from microforge.compiler.kernels.strategy import Strategy

_LARGEST_TILE = 6


class HalfwordDepthwise(ScalarDepthwise):
    family = "xtensa depthwise"
    plane_type = "int16"

    def round_cycles(self, outputs: int) -> float:
        return 0.8 * super().round_cycles(outputs)

    def load_taps(self, k: KernelBuilder) -> Callable[[Expr], View]:
        stored = super().load_taps(k)
        widened = k.scratch("widened", "int16", self.planes.weights.shape[1:])

        def widen(f: Expr) -> View:
            taps = stored(f)
            for i in k.loop("i", widened.size):
                widened.flat[i] = taps.flat[i]
            return widened

        return widen


def find(layer: Layer) -> Iterator[Strategy]:
    for planes in as_planes(layer):
        for tile in tile_sizes(planes, _LARGEST_TILE):
            yield HalfwordDepthwise(planes, tile)
