"""The tuned kernels. Each instruction set has a folder; the modules here are what they share."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

from microforge.compiler.ir.graph import Layer
from microforge.compiler.kernels import (
    add,
    banded,
    compact,
    curves,
    elementwise,
    expanded,
    floats,
    fused,
    gathered,
    hybrid_lstm,
    projection,
    recurrent,
    roots,
    svdf_memory,
    wide_depthwise,
)
from microforge.compiler.kernels.armv6m import gemm as armv6m_gemm
from microforge.compiler.kernels.dsp import depthwise as dsp_depthwise
from microforge.compiler.kernels.dsp import depthwise_direct as dsp_depthwise_direct
from microforge.compiler.kernels.dsp import dot as dsp_dot
from microforge.compiler.kernels.dsp import fft as dsp_fft
from microforge.compiler.kernels.dsp import filter_bank as dsp_filter_bank
from microforge.compiler.kernels.dsp import gathered as dsp_gathered
from microforge.compiler.kernels.dsp import gemm as dsp_gemm
from microforge.compiler.kernels.dsp import matmul as dsp_matmul
from microforge.compiler.kernels.dsp import matrix as dsp_matrix
from microforge.compiler.kernels.dsp import pool as dsp_pool
from microforge.compiler.kernels.dsp import samples as dsp_samples
from microforge.compiler.kernels.dsp import svdf_memory as dsp_svdf_memory
from microforge.compiler.kernels.dsp.projection import DspProjector
from microforge.compiler.kernels.dsp.winograd import DspWinograd
from microforge.compiler.kernels.fpu import fft as fpu_fft
from microforge.compiler.kernels.fpu import gemm as fpu_gemm
from microforge.compiler.kernels.matrix import MatVec
from microforge.compiler.kernels.mve import add as mve_add
from microforge.compiler.kernels.mve import curves as mve_curves
from microforge.compiler.kernels.mve import depthwise as mve_depthwise
from microforge.compiler.kernels.mve import fft as mve_fft
from microforge.compiler.kernels.mve import float_depthwise as mve_float_depthwise
from microforge.compiler.kernels.mve import floats as mve_floats
from microforge.compiler.kernels.mve import gathered as mve_gathered
from microforge.compiler.kernels.mve import gemm as mve_gemm
from microforge.compiler.kernels.mve import matrix as mve_matrix
from microforge.compiler.kernels.mve import pool as mve_pool
from microforge.compiler.kernels.mve import samples as mve_samples
from microforge.compiler.kernels.mve import svdf_memory as mve_svdf_memory
from microforge.compiler.kernels.mve import wide_arithmetic as mve_wide_arithmetic
from microforge.compiler.kernels.mve import wide_depthwise as mve_wide_depthwise
from microforge.compiler.kernels.mve.projection import MveProjector
from microforge.compiler.kernels.scalar import (
    depthwise,
    filter_bank,
    float_fft,
    gemm,
    matrix,
    packed_gemm,
    pool,
)
from microforge.compiler.kernels.scalar.projection import ScalarProjector
from microforge.compiler.kernels.scalar.winograd import ScalarWinograd
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.kernels.xtensa import depthwise as xtensa_depthwise
from microforge.compiler.kernels.xtensa import gemm as xtensa_gemm
from microforge.formats.build import BuildOptions, InstructionSet
from microforge.formats.processor import Processor

Finder = Callable[[Layer], Iterable[Strategy]]


def _with(methods: Sequence[MatVec]) -> list[Finder]:
    return [partial(module.find, methods=methods) for module in (gathered, recurrent)]


def _scalar(processor: Processor, registers: int) -> list[Finder]:
    others = [module.find for module in (elementwise, floats, svdf_memory, wide_depthwise)]
    return [
        partial(gemm.find, processor=processor, registers=registers),
        partial(depthwise.find, registers=registers),
        *_with(matrix.METHODS),
        *others,
        partial(banded.find, has_fpu=processor.has_fpu),
        partial(fused.find, processor=processor),
        pool.find,
        add.find,
    ]


def _portable(processor: Processor, registers: int = 14) -> list[Finder]:
    packed = partial(packed_gemm.find, processor=processor, registers=registers)
    projected = partial(projection.find, projector=ScalarProjector(registers))
    return [*_scalar(processor, registers), packed, projected]


def _rv32(processor: Processor) -> list[Finder]:
    winograd = partial(ScalarWinograd.find, processor=processor)
    return [*_portable(processor, registers=27), winograd, filter_bank.find, float_fft.find]


def _armv6m(processor: Processor) -> list[Finder]:
    return [
        partial(armv6m_gemm.find, processor=processor),
        *_scalar(processor, 12),
        filter_bank.find,
        float_fft.find,
        partial(roots.find, has_fpu=False, can_divide=False),
    ]


def _xtensa(processor: Processor) -> list[Finder]:
    return [
        partial(xtensa_gemm.find, processor=processor),
        xtensa_depthwise.find,
        *_scalar(processor, 12),
        filter_bank.find,
    ]


def _dsp(processor: Processor) -> list[Finder]:
    return [
        *(partial(m.find, processor=processor) for m in (dsp_gemm, dsp_dot, DspWinograd, fpu_gemm)),
        partial(compact.find, processor=processor),
        partial(hybrid_lstm.find, methods=dsp_matrix.METHODS),
        dsp_depthwise.find,
        dsp_depthwise_direct.find,
        dsp_pool.find,
        dsp_matmul.find,
        dsp_svdf_memory.find,
        dsp_gathered.find,
        dsp_fft.find,
        partial(fpu_fft.find, processor=processor),
        dsp_samples.find,
        dsp_filter_bank.find,
        partial(roots.find, has_fpu=processor.has_fpu),
        curves.find,
        partial(projection.find, projector=DspProjector()),
        *_with(dsp_matrix.METHODS),
        *_scalar(processor, 14),
    ]


def _mve(processor: Processor) -> list[Finder]:
    # The compiler vectorises the portable float kernel, which then beats the FPU's.
    others = _dsp(processor.model_copy(update={"has_fpu": False}))
    return [
        *(m.find for m in (mve_gemm, mve_depthwise, mve_pool, mve_add)),
        *(m.find for m in (mve_gathered, mve_wide_depthwise, mve_wide_arithmetic, mve_curves)),
        *(m.find for m in (mve_floats, mve_float_depthwise, mve_svdf_memory)),
        partial(fpu_fft.find, processor=processor),
        partial(banded.find, has_fpu=processor.has_fpu),
        partial(projection.find, projector=MveProjector()),
        *_with(mve_matrix.METHODS),
        *(m.find for m in (mve_fft, mve_samples)),
        partial(roots.find, has_fpu=processor.has_fpu),
        *others,
    ]


FINDERS: dict[InstructionSet, Callable[[Processor], list[Finder]]] = {
    "portable": _portable,
    "rv32": _rv32,
    "armv6m": _armv6m,
    "xtensa": _xtensa,
    "dsp": _dsp,
    "mve": _mve,
}


def strategies(layer: Layer, options: BuildOptions) -> list[Strategy]:
    """Every tuned way to compute the layer."""
    finders = FINDERS[options.instruction_set](options.processor)

    def found(layer: Layer) -> list[Strategy]:
        return [strategy for find in finders for strategy in find(layer)]

    return [*found(layer), *expanded.find(layer, found, math.isinf(options.traits.spare_flash))]
