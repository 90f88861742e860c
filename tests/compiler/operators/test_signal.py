"""TFLite Micro's signal operators equal its own, on extremes and over several inferences."""

import itertools
import subprocess

import numpy as np
import pytest
from support.exactness import QUICK, assert_exact, build_for, import_bytes
from support.models import options
from support.signals import INFERENCES, SignalModel, flex

from microforge.compiler.operators.table import OPERATORS
from microforge.formats.status import CaseError, Status

HOST = [("host", "plain")]
TYPES = ("int16", "int32", "float32")


def check(m, tmp_path, targets=QUICK, **build_options):
    reports = assert_exact(m.finish(), tmp_path, targets, m.inputs, **build_options)
    for report in reports.values():
        # Floats too are then compared to the bit.
        assert (report.model.reference, report.model.float_arithmetic) == ("tflite-micro", False)
    return reports


def every_operator():
    m = SignalModel()
    m.window(), m.window((3, 11), shift=1), m.window((5,), shift=0)
    m.window((23,), shift=1, weights=(0, 2)), m.window((6,), shift=1, weights=(3, 3))
    m.auto_scale(), m.auto_scale(70), m.energy()
    # After -32768 the reference forgets the peak so far.
    tails = m.values((6,), "int16")
    tails[4:, 2] = -32768
    m.auto_scale(x=m.given(tails))
    # Between them, each radix comes first and later.
    m.rfft(64, samples=37, rows=(2,)), m.rfft(120), m.irfft(24)
    m.rfft(60, "int32", samples=8), m.irfft(16, "int32")
    m.rfft(16, "float32", samples=11), m.irfft(60, "float32", rows=(2,))
    m.filter_bank(), m.filter_bank(least_weight=-32768), m.square_root(), m.logarithm()
    m.filter_bank(bins=31, top=4096)
    m.subtraction(), m.subtraction(clamping=True), m.pcan()
    m.framer(), m.framer(7, 2, frames=3, prefill=True, rows=(2,)), m.framer(3, 4, frames=2)
    m.delay(), m.delay(11, (2, 4)), m.stacker(), m.stacker(left=0, right=0, step=1)
    m.overlap_add(rows=(2,)), m.overlap_add(5, 4, dtype="float32")
    return m


def test_every_operator(tmp_path):
    reports = check(every_operator(), tmp_path)
    layers = reports["mps2_an386", "fast"].layers
    assert {name for name in OPERATORS if name.startswith("Signal")} <= {x.operator for x in layers}
    tuned = {"dsp window", "dsp scale", "dsp fft", "dsp energy", "dsp filter bank", "root by float"}
    assert tuned <= {x.kernel for x in layers}


@pytest.mark.full
def test_every_operator_on_the_other_cores(tmp_path):
    targets = [
        (board, "fast") for board in ("mps3_an547", "rpi_pico", "qemu_riscv32", "qemu_xtensa")
    ]
    reports = check(every_operator(), tmp_path, targets).values()
    tuned = {"mve window", "mve scale", "mve fft", "filter bank in halves", "root by bits"}
    assert tuned <= {layer.kernel for report in reports for layer in report.layers}


@pytest.mark.full
def test_vector_transforms_and_the_c_beside_them(tmp_path):
    m = SignalModel(4)
    m.rfft(32), m.rfft(128, samples=3), m.rfft(256, samples=201), m.rfft(2048, samples=1200)
    m.window((3, 11)), m.auto_scale()
    check(m, tmp_path, [("mps3_an547", "fast"), ("host", "fast")], instruction_set="mve")


def test_quick_roots_where_they_round(tmp_path):
    m, one = SignalModel(5), np.uint64(1)
    roots = np.uint64(2 ** m.rng.uniform(0, 22, (INFERENCES, 200)))
    roots[:3] = np.add.outer([100, 2**16, 2**21], np.arange(-100, 100))
    squares = np.hstack([roots**2 - one, roots**2, roots**2 + roots, roots**2 + roots + one])
    m.square_root(m.given(squares), m.writer.constant(np.int32(0)))
    check(m, tmp_path, [("mps2_an386", "fast"), ("rpi_pico", "fast")])


@pytest.mark.full
def test_the_c_beside_the_dsp_instructions_is_exact_and_clean(tmp_path):
    m = every_operator()
    check(m, tmp_path, [("host", "fast")], instruction_set="dsp")
    built, report = build_for(import_bytes(m.finish(), tmp_path)[0], "mps2_an386", "fast")
    flags = ["-Wall", "-Wextra", "-std=c99", "-pedantic", "-fsyntax-only"]
    result = subprocess.run(["gcc", *flags, built / report.sources[0]], capture_output=True)
    assert (result.returncode, result.stderr[:3000]) == (0, b"")


@pytest.mark.full
@pytest.mark.parametrize("dtype", TYPES)
def test_transforms_of_many_lengths(dtype, tmp_path):
    m = SignalModel(1)
    for length in 4, 6, 10, 36, 400, 1024:
        m.rfft(length, dtype, samples=int(m.rng.integers(1, length + 1))), m.irfft(length, dtype)
    m.rfft(480, dtype), m.rfft(32, dtype, samples=1), m.rfft(32, dtype, samples=17)
    check(m, tmp_path)


@pytest.mark.full
def test_streams_of_many_shapes(tmp_path):
    m = SignalModel(2)
    for size, step, frames in itertools.product((1, 4, 9), (1, 4), (1, 3)):
        m.framer(size, step, frames, rows=(2,))
        if step <= size:
            m.framer(size, step, frames, prefill=True), m.overlap_add(size, step, frames)
    for left, right in itertools.product((0, 1, 3), (0, 2)):
        for step in {1, left + 1 + right}:
            m.stacker(2, left, right, step)
    for delay in 0, 1, 4, 9:
        m.delay(delay, (2, 4))
    check(m, tmp_path)


@pytest.mark.full
def test_roots_and_logarithms_where_they_round(tmp_path):
    m = SignalModel(3)
    roots = m.values((300,), "uint32").astype(np.uint64)
    roots[3] = np.resize([2**bits + d for bits in range(1, 32) for d in (-1, 0, 1)], 300)
    one = np.uint64(1)
    for square in roots * roots - one, roots * roots, roots * (roots + one), roots**2 + roots + one:
        m.square_root(m.given(square), m.writer.constant(np.int32(0)))
    m.square_root(bits=m.given(np.int32([-1, 16, 31, 32, 33, 2**31 - 1] * 2)))
    # With a scale of 2**16 the product wraps, and so shows the logarithm's last bits.
    every_step = np.uint32(np.arange(INFERENCES * 200).reshape(INFERENCES, -1))
    for shift, scale in (0, 4000), (5, 2**16), (0, 2**31 - 1), (31, 64):
        m.logarithm(shift, scale, m.given(every_step))
    m.logarithm(0, 1400)
    for shift in 0, 20, 63:
        m.pcan(shift=shift)
    m.subtraction(bits=30, smoothing_bits=0), m.subtraction(bits=0, smoothing_bits=31)
    check(m, tmp_path, HOST)


def test_later_layers_read_zeros_where_the_reference_writes_nothing(tmp_path):
    """The first layers leave their values in the arena. The state would keep what they became."""
    m = SignalModel()
    (spectrum,) = m.rfft(32, x=m.window((32,), x=m.window((32,))[0])[0])
    m.outputs = m.subtraction(17, x=m.energy(x=spectrum)[0])
    (report,) = check(m, tmp_path, HOST).values()
    assert report.model.stateful and report.state_bytes == 4 * 17
    assert "COPY" not in {layer.operator for layer in report.layers[:-1]}


@pytest.mark.full
def test_state_moves_only_in_the_branch_that_is_taken(tmp_path):
    m = SignalModel()
    x, flag = m.input((5,)), m.given(m.rng.random((INFERENCES, 1)) < 0.6)
    for delay in 3, 7:
        w = m.writer.subgraph()
        operands = [w.input((5,), "int16")]
        y = w.operator("SignalDelay", operands, w.tensor((5,), "int16"), flex(delay_length=delay))
        w.graph.outputs = [y.index]
    branches = options("If", thenSubgraphIndex=1, elseSubgraphIndex=2)
    m.outputs = [m.writer.operator("IF", [flag, x], m.writer.like(x), branches)]
    check(m, tmp_path, HOST)


@pytest.mark.full
def test_zeros_that_pad_a_band_may_lie_past_the_spectrum(tmp_path):
    m = SignalModel()
    columns = [1, 2, 3, 0], [4, 5, 6, 0], [0, 2], [0, 0], [4, 4]
    operands = [m.input((5,), "uint32"), *(m.writer.constant(np.int16(c)) for c in columns)]
    m.add("FilterBank", operands, [((1,), "uint64")], num_channels=1)
    check(m, tmp_path, HOST)


def test_a_kernel_of_the_user_wins(tmp_path):
    m = SignalModel()
    m.filter_bank()
    (kernel := tmp_path / "own.c").write_text("/* microforge_kernel */")
    imported, summary = import_bytes(m.finish(), tmp_path, custom_ops={"SignalFilterBank": kernel})
    built, report = build_for(imported, "host", "plain")
    assert summary.reference is None and len(report.sources) == 2
    subprocess.run(["gcc", "-fsyntax-only", built / report.sources[0]], check=True)


def refusal(m, tmp_path):
    with pytest.raises(CaseError) as caught:
        import_bytes(m.finish(), tmp_path)
    assert caught.value.status == Status.UNSUPPORTED
    return caught.value.reason


@pytest.mark.parametrize(
    ("write", "changed", "words"),
    [
        (SignalModel.window, {"shift": 32}, "shift is 32, and must be a whole number from 0 to 31"),
        (SignalModel.window, {"shift": 1.5}, "shift is 1.5"),
        (SignalModel.window, {"shift": [1]}, "shift is missing, or is not a number"),
        (SignalModel.window, {"a": 1}, "first options should be shift"),
        (SignalModel.window, {f"z{i}": 0 for i in range(64)}, "more than 64 options"),
        (SignalModel.rfft, {"T": 0}, "T does not say int16"),
        (SignalModel.rfft, {"fft_length": 8}, "longer than its fft_length"),
        (SignalModel.rfft, {"fft_length": 32}, "should be [34]"),
        (SignalModel.rfft, {"fft_length": 2**17}, "from 4 to 65,536"),
        (lambda m: m.rfft(28), {}, "no prime factor above 5"),
        (lambda m: m.rfft(2), {}, "fft_length is 2"),
        (lambda m: m.irfft(15), {}, "fft_length is 15"),
        (lambda m: m.rfft(dtype="int8"), {}, "it works on int8"),
        (SignalModel.energy, {"end_index": 18}, "from 0 to 17"),
        (SignalModel.energy, {"start_index": -1}, "from 0 to 15"),
        (lambda m: m.auto_scale(x=m.input((2, 3))), {}, "should have 1 axes"),
        (lambda m: m.logarithm(x=m.input((3,), "int32")), {}, "is int32, and not uint32"),
        (lambda m: m.filter_bank(channels=1, bands=[[0, 28], [0, 0], [4, 4]]), {}, "its input"),
        (lambda m: m.filter_bank(channels=1, bands=[[0, 0], [0, 38], [4, 4]]), {}, "its weights"),
        (lambda m: m.filter_bank(channels=2, bands=[[0, 0], [0, 0], [4, 4]]), {}, "2 bands"),
        (lambda m: m.pcan(gains=124), {}, "124 gains instead of 125"),
        (SignalModel.subtraction, {"num_channels": 10}, "should be [10]"),
        (SignalModel.framer, {"frame_step": 0}, "frame_step is 0"),
        (SignalModel.framer, {"frame_step": 3}, "whole number of steps of 3"),
        (lambda m: m.framer(3, 4, prefill=True), {}, "from 1 to 3"),
        (SignalModel.delay, {"delay_length": 2**40}, "from 0 to 1,048,576"),
        (lambda m: m.delay(2**20, (5, 1)), {}, "the limit is 4,194,304"),
        (SignalModel.stacker, {"stacker_step": 5}, "from 1 to 4"),
        (SignalModel.overlap_add, {"frame_step": 8}, "from 1 to 7"),
    ],
)
def test_absurd_operators_are_refused(write, changed, words, tmp_path):
    write(m := SignalModel(**changed))
    assert words in refusal(m, tmp_path)


def test_damaged_options_are_refused_or_read(tmp_path):
    m = SignalModel()
    m.stacker()
    operator, reasons = m.writer.graph.operators[0], []
    whole = operator.customOptions
    damaged = [whole[:size] for size in range(0, len(whole), 7)]
    for place, byte in itertools.product(range(len(whole) - 18, len(whole)), (0, 9, 39, 255)):
        damaged.append(np.where(np.arange(len(whole)) == place, np.uint8(byte), whole))
    for operator.customOptions in damaged:
        try:
            import_bytes(m.finish(), tmp_path)
        except CaseError as error:
            reasons.append(error.reason)
    assert sum("not a FlexBuffer map; the file seems damaged" in each for each in reasons) > 20
