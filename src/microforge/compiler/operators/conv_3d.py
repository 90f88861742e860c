"""CONV_3D in float32, which only LiteRT has. Weights are [kz, ky, kx, channel, filter]."""

import math

from ai_edge_litert.schema_py_generated import Conv3DOptionsT

from microforge.compiler.ir.builder import KernelBuilder
from microforge.compiler.ir.expr import all_of
from microforge.compiler.ir.graph import Layer
from microforge.compiler.ir.operation import Operation
from microforge.compiler.operators.lanes import lanes_for
from microforge.compiler.operators.node import Node
from microforge.compiler.operators.weighted import WEIGHTS, Accumulation, Sums, read_weighted
from microforge.compiler.operators.window import Axis, check_steps, padded, read_axes


class VolumeConv(Operation):
    axes: tuple[Axis, ...]
    accumulation: Accumulation

    def macs(self, layer: Layer) -> int:
        return layer.outputs[0].size * math.prod(layer.inputs[WEIGHTS].shape[:4])

    def plain(self, k: KernelBuilder) -> None:
        source, output, weights = k.input(), k.output(), k.input(WEIGHTS, "weights")
        sums, lanes = Sums(k, self.accumulation), lanes_for(output.shape[4])
        for n, *voxel, group in k.indices((*output.shape[:4], output.shape[4] // lanes)):
            totals = [(group * lanes + lane, sums.start()) for lane in range(lanes)]
            for taps in k.indices(weights.shape[:3], "k"):
                place = [
                    k.let("place", axis.start(position) + tap * axis.dilation)
                    for axis, position, tap in zip(self.axes, voxel, taps, strict=True)
                ]
                extents = source.shape[1:4], output.shape[1:4]
                with k.when(all_of(*map(Axis.inside, self.axes, place, *extents))):
                    for c in k.loop("c", source.shape[4]):
                        element = k.let("element", source[n, *place, c])
                        for f, total in totals:
                            sums.add(total, element, weights[*taps, c, f])
            for f, total in totals:
                output[n, *voxel, f] = sums.finish(total, f)


def convert(node: Node) -> None:
    options, source, weights = node.options(Conv3DOptionsT), node.input(), node.input(WEIGHTS)
    node.common_type([source, node.output], ["float32"])
    for tensor in source, weights:
        node.check_rank(tensor, 5)
    node.check_shape(source, (*source.shape[:4], weights.shape[3]))
    accumulation, operands = read_weighted(node, options.fusedActivationFunction, channel_axis=4)
    z = Axis(taps=weights.shape[0], stride=options.strideD, dilation=options.dilationDFactor)
    check_steps(node, z)
    unpadded = z, *read_axes(node, options, (weights.shape[1], weights.shape[2]))
    axes, extents = zip(
        *map(padded, unpadded, source.shape[1:4], [options.padding] * 3), strict=True
    )
    node.check_shape(node.output, (source.shape[0], *extents, weights.shape[4]))
    node.emit(VolumeConv(axes=axes, accumulation=accumulation), operands)
