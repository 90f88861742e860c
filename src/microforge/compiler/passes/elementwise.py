"""Join neighbouring float32 elementwise layers, so that their values stay in registers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from microforge.compiler.ir.graph import Graph, GraphValue, Layer
from microforge.compiler.operators.add import Add
from microforge.compiler.operators.arithmetic.compare import Extremum
from microforge.compiler.operators.arithmetic.divide import Divide
from microforge.compiler.operators.arithmetic.multiply import Multiply, SquaredDifference
from microforge.compiler.operators.functions.cast import Cast
from microforge.compiler.operators.functions.real import ExactFunction, RealFunction
from microforge.compiler.operators.functions.rectify import Clip
from microforge.compiler.operators.fused import FusedElementwise, FusedStep, StridedInput
from microforge.compiler.operators.movement.rearrange import Rearrange
from microforge.compiler.operators.quantize import Dequantize, Quantize

_ARITHMETIC = Add, Multiply, Divide, SquaredDifference, Extremum, Clip, ExactFunction
# Of the other functions. Beside a call of libm, the loop around it costs little.
_QUICK_FUNCTIONS = "SQRT", "RSQRT", "SQUARE"
# The code of a longer chain would not fit a small cache.
_MOST_LAYERS = 32
# To spare fewer stores in an inference does not repay code that no other layer shares.
_FEWEST_STORES = 100


def fuse_elementwise(graph: Graph) -> Graph:
    """A chain takes the index and the operator of its last layer."""
    readers, results = graph.readers(), set(graph.results)
    pending = list(graph.layers)
    layers: list[Layer] = []
    while pending:
        chain = [pending.pop()]
        while pending and _is_step(chain[-1]) and _can_lead(pending[-1], chain, readers, results):
            chain.insert(0, pending.pop())
        spared = sum(layer.outputs[0].size * layer.runs for layer in chain[:-1])
        layers += [_fused(chain)] if spared >= _FEWEST_STORES else reversed(chain)
    return replace(graph, layers=tuple(reversed(layers)))


def _is_step(layer: Layer) -> bool:
    match layer.operation:
        case Quantize():
            return True
        case RealFunction(name=name) if name in _QUICK_FUNCTIONS:
            return True
    is_listed = isinstance(layer.operation, (*_ARITHMETIC, Cast, Dequantize))
    return is_listed and layer.outputs[0].dtype == "float32"


def _can_lead(
    layer: Layer,
    chain: Sequence[Layer],
    readers: Mapping[GraphValue, list[Layer]],
    results: set[GraphValue],
) -> bool:
    is_slice = isinstance(layer.operation, Rearrange) and len(layer.operation.shape) == 1
    if not (is_slice or _is_step(layer)) or len(chain) == _MOST_LAYERS:
        return False
    (value,) = layer.outputs
    is_inner = value not in results and all(r in chain and _is_step(r) for r in readers[value])
    return is_inner and value.dtype == "float32" and value.shape == chain[-1].outputs[0].shape


def _fused(chain: Sequence[Layer]) -> Layer:
    steps = [layer for layer in chain if _is_step(layer)]
    made = [layer.outputs[0] for layer in steps]
    # A slice's result stands for its source, which is then read with its stride.
    given = list(dict.fromkeys(v for layer in steps for v in layer.inputs if v not in made))
    inputs, strided = list(given), []
    for layer in chain:
        if isinstance(slicing := layer.operation, Rearrange):
            position, (stride,) = given.index(layer.outputs[0]), slicing.strides
            inputs[position] = layer.inputs[0]
            strided.append(StridedInput(position=position, offset=slicing.offset, stride=stride))
    operation = FusedElementwise(
        steps=tuple(
            FusedStep(
                name=layer.operation.relax_name(),
                fields=layer.operation.model_dump_json(),
                operands=tuple(map([*given, *made].index, layer.inputs)),
            )
            for layer in steps
        ),
        strided=tuple(strided),
    )
    return replace(chain[-1], operation=operation, inputs=tuple(inputs))
