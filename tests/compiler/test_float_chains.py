"""Fused float32 elementwise layers, banded weights and the FPU's FFT keep the reference's bits."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from support.device import run_build
from support.exactness import build_for, import_bytes, reference_outputs
from support.signals import SignalModel

from microforge.compiler import kernels as kernels_package
from microforge.data.draft import Draft, DraftTensor, Quantization
from microforge.data.draft.writer import write_draft
from microforge.data.front_ends.float_math import FloatMath

M4 = "mps2_an386"


def kernels_with_same_bits(content, inputs, count, tmp_path, board=M4, runs_on=None):
    imported, _ = import_bytes(content, tmp_path)
    folder, report = build_for(imported, board, "fast")
    outputs = run_build(folder, runs_on or board, inputs, tmp_path, sanitize=True).outputs
    for found, wanted in zip(outputs, reference_outputs(content, inputs, count), strict=True):
        np.testing.assert_array_equal(found, wanted.reshape(found.shape))
        is_number = ~np.isnan(found)
        assert found[is_number].tobytes() == wanted.reshape(found.shape)[is_number].tobytes()
    return [layer.kernel for layer in report.layers]


def random_values(graph, seed=0):
    rng = np.random.default_rng(seed)
    return [(rng.normal(size=(4, *x.shape)) * 30).astype(x.dtype) for x in graph.inputs]


@pytest.mark.parametrize("board", [M4, pytest.param("host", marks=pytest.mark.full)])
def test_chains_of_elementwise_layers(board, tmp_path):
    shapes = (3, 103), (3, 1), (1, 103), (1, 1), (1, 300)
    graph = Draft([*map(DraftTensor, shapes), DraftTensor((3, 103), "int16")])
    x, column, row, scalar, long, integers = graph.inputs
    floats = FloatMath(graph)
    apply = floats.binary
    # Every kind of broadcast, and then a result that is not float.
    mixed = apply("DIV", apply("SUB", apply("MUL", floats.cast(integers), column), row), scalar)
    stored = mixed.stored_as(Quantization("int8", (0.7,), 3))
    graph.outputs.append(graph.add("QUANTIZE", [mixed], stored))
    # An output, and a value that a later layer reads, each end a chain.
    first = apply("MUL", apply("ADD", x, 0.5), x)
    second = graph.add("SQRT", [graph.add("ABS", [first])])
    third = apply("MAXIMUM", apply("MUL", second, -0.0), -1)
    graph.outputs += [first, floats.largest(third), apply("ADD", second, 2), third]
    # Slices of a tensor in the workspace, which the result may overwrite.
    scaled = apply("MUL", long, 3)
    parts = [floats.columns(scaled, each) for each in (range(7, 290, 2), range(142))]
    graph.outputs.append(floats.product(apply("SUB", *parts), np.ones((2, 142))))
    inputs = random_values(graph)
    kernels = kernels_with_same_bits(write_draft(graph), inputs, 6, tmp_path, board)
    steps = [int(name.split()[1]) for name in kernels if name.startswith("fused")]
    assert steps == [5, 2, 2, 2, 1]


def banded_weights(rng, units, depth, widest):
    weights = np.zeros((units, depth))
    for row in weights[1:-1]:
        start = rng.integers(3, depth)
        band = row[start : start + rng.integers(1, widest + 1)]
        band[:] = rng.normal(size=band.size) * (rng.random(band.size) < 0.9)
    weights[-1, -1] = 1
    return weights


@pytest.mark.parametrize("board", [M4, pytest.param("host", marks=pytest.mark.full)])
def test_banded_weights_even_with_inputs_that_are_not_finite(board, tmp_path):
    rng, graph = np.random.default_rng(1), Draft([DraftTensor((2, 61))])
    for widest in 1, 4, 24:
        weights = banded_weights(rng, 30, 61, widest)
        graph.outputs.append(FloatMath(graph).product(graph.inputs[0], weights))
    layer = graph.operators[1]
    layer.inputs.append(DraftTensor.constant(np.float32(rng.normal(size=30))))
    layer.options.fusedActivationFunction = schema.ActivationFunctionType.RELU6
    (x,) = random_values(graph)
    # No unit weighs input 0. TFLite Micro would clamp a sum that is infinite.
    x[1, 0, 0], x[2, 1, 40], x[3, 0, 0] = np.inf, np.nan, np.nan
    kernels = kernels_with_same_bits(write_draft(graph), [x], 3, tmp_path, board)
    assert all(name.startswith("float bands") for name in kernels)
    assert len(set(kernels)) == (3 if board == M4 else 1)


@pytest.mark.parametrize("runs_on", [M4, pytest.param("host", marks=pytest.mark.full)])
def test_the_fpus_fft(runs_on, tmp_path):
    """The host runs the C that stands beside the assembly."""
    m = SignalModel()
    # The samples end in each leg of the first stage, and each radix comes first.
    for length, samples in (128, 128), (128, 100), (128, 64), (128, 6), (64, 64), (200, 200):
        m.rfft(length, "float32", samples, rows=(2,) * (samples == 100))
    for values in m.inputs:
        values[0], values[1], values[2] = 0.0, -0.0, 1
    m.rfft(128, "float32", 77), m.rfft(96, "float32")
    kernels = kernels_with_same_bits(m.finish(), m.inputs, len(m.outputs), tmp_path, M4, runs_on)
    assert set(kernels) == {"fpu fft"}


SOFT_FLOAT_FILTER = """
#include <stdio.h>
#include "scalar/soft_float.h"
int main(void) {
  for (float x[2]; fread(x, 4, 2, stdin) == 2;) {
    const float results[] = {mf_soft_sum(x[0], x[1]), mf_soft_product(x[0], x[1])};
    fwrite(results, 4, 2, stdout);
  }
}
"""


def test_soft_sums_and_products_round_as_the_hardware_does(tmp_path):
    rng, count = np.random.default_rng(0), 2_000_000
    # Runs of equal bits at both ends of a significand make ties, carries and cancellation.
    cuts = rng.integers(0, 24, (2, count, 2))
    fractions = rng.integers(0, 2**23, (count, 2)) >> cuts[0] << cuts[1]
    fractions = (fractions ^ -rng.integers(0, 2, (count, 2))) % 2**23
    exponents = (rng.integers(0, 256, (count, 1)) + rng.integers(0, 30, (count, 2))) % 256
    exponents[::4] = rng.integers(0, 256, (count // 4, 2))
    bits = rng.integers(0, 2, (count, 2)) << 31 | exponents << 23 | fractions
    pairs, program = bits.astype(np.uint32).view(np.float32), tmp_path / "soft_float"
    headers = Path(kernels_package.__file__).parent
    command = ["gcc", "-O1", "-fsanitize=undefined", f"-I{headers}", "-xc", "-", "-o", program]
    subprocess.run(command, input=SOFT_FLOAT_FILTER, text=True, check=True)
    run = subprocess.run([program], input=pairs.tobytes(), capture_output=True, check=True)
    assert not run.stderr
    with np.errstate(all="ignore"):
        wanted = np.stack([np.add(*pairs.T), np.multiply(*pairs.T)], axis=1).ravel()
    found, is_number = np.frombuffer(run.stdout, np.float32), ~np.isnan(wanted)
    assert np.isnan(found[~is_number]).all()
    np.testing.assert_array_equal(found[is_number].view(np.int32), wanted[is_number].view(np.int32))
