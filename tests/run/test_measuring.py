import functools
import re
import shutil
import subprocess

import numpy as np
import pytest
from support.device import (
    EMULATED,
    build_device,
    count_build,
    run_build,
    run_samples,
    trace_build,
    write_dataset,
)
from support.handmade import ACCUMULATE, handmade_build, tensor

from microforge.formats.archive import ExportOptions
from microforge.formats.build import TracePoint
from microforge.formats.measurement import Measurement
from microforge.formats.status import CaseError
from microforge.run import open_session
from microforge.run.session import Tracing
from microforge.run.simulator import timing
from microforge.run.simulator.cpus import CPUS

M4, RV32 = "mps2_an386", "qemu_riscv32"
BOTH = pytest.mark.parametrize("board", ["host", M4])
SAMPLES = np.arange(12, dtype=np.int8).reshape(3, 1, 4)


def spin(turns):
    """Exactly two instructions a turn."""
    return f"""{{ uint32_t n = {turns};
#if defined(__riscv) || defined(__XTENSA__)
      __asm__ volatile("1: addi %0, %0, -1\\n bnez %0, 1b" : "+r"(n) : : "memory");
#else
      __asm__ volatile("1: subs %0, #1\\n bne 1b" : "+r"(n) : : "cc", "memory");
#endif
    }}"""


def instructions_in(device, function):
    listing = subprocess.check_output(
        [
            f"{device.board.target}-objdump",
            f"--disassemble={function}",
            "--no-show-raw-insn",
            device.firmware,
        ],
        text=True,
    )
    return len(re.findall(r"^ *[0-9a-f]+:\t(?!\.word|nop)", listing, re.MULTILINE))


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    """A board's firmware that spins as its input says; with the instructions outside the loop."""
    folder = tmp_path_factory.mktemp("loop")
    build = handmade_build(folder, spin("*(uint32_t *)in0"), inputs=[tensor("n", (1,), "uint32")])

    @functools.cache
    def loop(board):
        device = build_device(build, board, folder)
        # Both functions are straight lines, but for the loop.
        functions = ("tvmgen_default_run", "tvmgen_default_layers")
        return build, device, sum(instructions_in(device, name) for name in functions) - 2

    return loop


@pytest.mark.parametrize("board", EMULATED)
def test_a_loop_of_known_length_is_counted_exactly(loops, board):
    _, device, outside = loops(board)
    with open_session(device.firmware, device.archive, device.board) as session:
        for count in [*range(1, 40), 12_345, 3_000_001]:
            session.write_inputs([np.array([count], np.uint32)])
            assert session.run().instructions == outside + 2 * count


@pytest.mark.parametrize(
    ("board", "turns"),
    # The Arm boards' timer wraps at 1.34e9 instructions, and half of RISC-V's at 4.29e9.
    [(M4, 700_000_003), pytest.param(RV32, 2_200_000_001, marks=pytest.mark.full)],
)
def test_counting_goes_on_past_the_timers_wrap(loops, board, turns):
    _, device, outside = loops(board)
    with open_session(device.firmware, device.archive, device.board, 0) as session:
        for count in (turns, 7):
            session.write_inputs([np.array([count], np.uint32)])
            assert session.run().instructions == outside + 2 * count


def test_statistics_are_over_all_inferences(loops, tmp_path):
    build, device, outside = loops("mps3_an547")
    dataset = write_dataset(build, [np.array([9000, 1000, 2000], np.uint32)], tmp_path)
    result = run_samples(device.firmware, device.archive, device.board, dataset, tmp_path)
    assert result == Measurement.read(tmp_path / "measurement.json")
    assert (result.runner, result.latency_source) == ("qemu", "instructions")
    assert (result.inferences, result.instructions, result.cycles) == (3, outside + 4000, None)
    milliseconds = 1000 * (outside + np.array([18000, 2000, 4000])) / device.board.clock_hz
    assert result.latency_ms == pytest.approx(milliseconds[2])
    assert result.latency_ms_min == pytest.approx(milliseconds[1])
    assert result.latency_ms_max == pytest.approx(milliseconds[0])
    assert result.latency_ms_mean == pytest.approx(milliseconds.mean())
    assert result.latency_ms_stddev == pytest.approx(milliseconds.std())


def test_cycles_are_those_of_the_first_inferences(loops, tmp_path):
    build, device, outside = loops(M4)
    turns = np.array([*range(1000, 16_000, 1000), *[50_000] * 20], np.uint32)
    dataset = write_dataset(build, [turns], tmp_path)
    result = run_samples(device.firmware, device.archive, device.board, dataset, tmp_path)
    assert (result.instructions, result.latency_source) == (outside + 100_000, "cycle_model")
    assert 4 * 8000 < result.cycles < 4 * 8000 + 30
    assert result.latency_ms == pytest.approx(result.cycles / 25_000)
    assert result.latency_ms_max == pytest.approx((result.cycles + 4 * 7000) / 25_000)


@pytest.mark.parametrize(
    ("obstacle", "cause"),
    [
        ("no compiler", "needs cc"),
        ("no symbols", "lacks the symbol"),
        ("a fault", "faults"),
    ],
)
def test_without_its_twin_qemu_still_counts_instructions(
    loops, obstacle, cause, tmp_path, monkeypatch
):
    build, device, outside = loops(M4)
    firmware = shutil.copy(device.firmware, tmp_path / "firmware.elf")
    if obstacle == "no symbols":
        subprocess.run(["arm-none-eabi-strip", firmware], check=True)
    elif obstacle == "no compiler":
        monkeypatch.setattr("microforge.firmware.host.host_compilers", list)
        monkeypatch.setattr(timing, "load_timing", timing.load_timing.__wrapped__)
    else:
        # That core lacks most of the firmware's instructions.
        monkeypatch.setitem(CPUS, "cortex-m4", CPUS["cortex-m0plus"])
    dataset = write_dataset(build, [np.array([5], np.uint32)], tmp_path)
    result = run_samples(firmware, device.archive, device.board, dataset, tmp_path)
    assert (result.instructions, result.cycles) == (outside + 10, None)
    assert result.latency_source == "instructions"
    assert cause in result.notes[0]


def test_the_host_reports_real_time(tmp_path):
    build = handmade_build(tmp_path, "usleep(5000);", preamble="#include <unistd.h>")
    result = run_build(build, "host", [SAMPLES], tmp_path).measurement
    assert (result.runner, result.latency_source, result.instructions) == ("native", "timer", None)
    assert 5 <= result.latency_ms_min < 5000


@pytest.mark.parametrize("board", [*EMULATED, "host"])
def test_the_stack_is_measured_from_the_call(board, tmp_path):
    # With so large a frame, even a leaf saves its return address on Xtensa.
    slack = {"host": 160, "qemu_xtensa": 16}.get(board, 0)
    body = 'int32_t frame[500]; frame[0] = 1; __asm__ volatile("" : : "r"(frame) : "memory");'
    build = handmade_build(tmp_path, body)
    stack = run_build(build, board, [SAMPLES], tmp_path).measurement.stack_bytes
    assert abs(stack - 2000) <= slack


@BOTH
@pytest.mark.parametrize("caller_owns_memory", [False, True])
def test_timing_repeats_do_not_advance_the_state(board, caller_owns_memory, tmp_path):
    build = handmade_build(tmp_path, **ACCUMULATE)
    options = ExportOptions(caller_owns_memory=caller_owns_memory)
    result = run_build(build, board, [SAMPLES], tmp_path, options=options, runs=5)
    np.testing.assert_array_equal(result.outputs[0], 10 + SAMPLES.cumsum(axis=0))


@BOTH
def test_large_tensors_of_several_types_arrive_intact(board, tmp_path):
    tensors = [tensor("a", (250_001,)), tensor("b", (3, 5), "float32")]
    build = handmade_build(
        tmp_path,
        "memcpy(out0, in1, 60); memcpy(out1, in0, 250001);",
        preamble="#include <string.h>",
        inputs=tensors,
        outputs=tensors[::-1],
        workspace=0,
    )
    rng = np.random.default_rng(0)
    inputs = [rng.integers(-128, 128, (2, 250_001), np.int8), rng.random((2, 3, 5), np.float32)]
    outputs = run_build(build, board, inputs, tmp_path).outputs
    np.testing.assert_array_equal(outputs[0], inputs[1])
    np.testing.assert_array_equal(outputs[1], inputs[0])


@pytest.mark.parametrize(("slices", "shape"), [(1, (6, 1, 4)), (3, (2, 3, 1, 4))])
def test_outputs_npz_has_a_slice_axis_only_for_sliced_samples(slices, shape, tmp_path):
    build = handmade_build(tmp_path)
    device = build_device(build, "host", tmp_path)
    inputs = np.arange(24, dtype=np.int8).reshape(shape)
    dataset = write_dataset(build, [inputs], tmp_path, slices)
    run_samples(device.firmware, device.archive, device.board, dataset, tmp_path / "out")
    with np.load(tmp_path / "out" / "outputs.npz") as stored:
        np.testing.assert_array_equal(stored["output_0"], inputs + 1, strict=True)
        assert stored.zip.getinfo("output_0.npy").date_time == (1980, 1, 1, 0, 0, 0)


POINTS = [TracePoint(layer=i, tensor=i, shape=(1, 4), dtype="int8") for i in range(2)]


@BOTH
def test_a_trace_replays_the_state_and_joins_parts(board, tmp_path):
    calls = "TRACE(1, out0 + 1, 1, 3); TRACE(0, in0, 0, 4); TRACE(1, out0, 0, 1);"
    fields = ACCUMULATE | {"body": ACCUMULATE["body"] + calls}
    build = handmade_build(tmp_path, **fields, trace_points=POINTS)
    trace = trace_build(build, board, [SAMPLES], tmp_path, inference=2)
    np.testing.assert_array_equal(trace.tensors, [SAMPLES[2], 10 + SAMPLES.sum(axis=0)])
    np.testing.assert_array_equal(trace.outputs[0], trace.tensors[1])
    assert (trace.layer_instructions is None) == (board == "host")


@pytest.mark.parametrize("board", [M4, "mps3_an547", RV32])
def test_a_trace_sums_each_layers_turns_without_the_hook(board, tmp_path):
    body = f"""{spin(200)} TRACE(0, in0, 0, 1); {spin(3000)} TRACE(1, in0, 0, 2);
        {spin(300)} TRACE(0, in0 + 1, 1, 3); {spin(1000)} TRACE(1, in0, 2, 2);"""
    build = handmade_build(tmp_path, body, trace_points=POINTS)
    counts = count_build(build, board, [SAMPLES], tmp_path)
    assert counts.instructions == pytest.approx((1000, 8000), abs=20)
    assert counts.cycles == (pytest.approx((2000, 16000), abs=35) if board == M4 else None)
    trace = trace_build(build, board, [SAMPLES], tmp_path)
    assert (trace.layer_instructions, trace.layer_cycles) == (counts.instructions, counts.cycles)


def test_counts_come_without_the_tensors(tmp_path):
    build = handmade_build(tmp_path, "TRACE(0, in0, 0, 4);", trace_points=POINTS[:1])
    device = build_device(build, "host", tmp_path, trace=True)
    with open_session(device.firmware, device.archive, device.board) as session:
        sizes = [[len(part.data) for part in session.run(tracing).trace] for tracing in Tracing]
    assert sizes == [[], [4], [0]]


def test_an_incomplete_trace_is_refused(tmp_path):
    build = handmade_build(tmp_path, "TRACE(0, in0, 0, 3);", trace_points=POINTS[:1])
    with pytest.raises(CaseError, match="only 3 of its 4 bytes"):
        trace_build(build, "host", [SAMPLES], tmp_path)


def test_only_a_trace_firmware_traces(loops):
    _, device, _ = loops(M4)
    with (
        open_session(device.firmware, device.archive, device.board) as session,
        pytest.raises(CaseError, match="not a trace firmware"),
    ):
        session.run(Tracing.TENSORS)
