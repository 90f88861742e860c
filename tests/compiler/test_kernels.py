"""Every tuned kernel of every instruction set, whole and in bands, against `tflite-micro`."""

import random
import re
from collections import Counter
from functools import partial

import pytest
from ai_edge_litert.schema_py_generated import Padding
from support.device import BOARDS, run_build
from support.exactness import assert_exact, import_bytes, random_inputs, reference_outputs
from support.networks import Network

from microforge.compiler.build import build_model
from microforge.compiler.kernels import FINDERS
from microforge.compiler.kernels.strategy import Strategy
from microforge.compiler.kernels.winograd import Winograd
from microforge.compiler.memory.plan import plan_memory
from microforge.compiler.memory.storage import Storage
from microforge.compiler.plan_step import PlanStep
from microforge.compiler.schedule import Scheduler
from microforge.compiler.schedule.chain import Chain
from microforge.compiler.schedule.choices import Choices
from microforge.formats.build import BuildOptions
from microforge.formats.processor import Processor

BOARD_OF = {
    "portable": "mps2_an385",
    "dsp": "mps2_an386",
    "mve": "mps3_an547",
    "rv32": "qemu_riscv32",
    "armv6m": "rpi_pico",
    "xtensa": "qemu_xtensa",
}
# Slow flash, and a cache for no more than a few filters, call for every way to spare it.
STALLING = Processor(data_cache_bytes=256, stall_per_byte=1)
DUAL_ISSUE = STALLING.model_copy(update={"is_dual_issue": True, "loop_bytes": 4096})


def family(choice):
    return type(choice.strategy)


def plan_at_random(scheduler, generator, used):
    """In place of the search: any kernel, the least used kind first, and any legal chain."""
    graph, choices = scheduler._graph, scheduler._choices
    layers = [layer for layer in graph.layers if not layer.operation.is_view]
    readers = graph.readers()

    def pick(options, in_bands):
        choice = min(options, key=lambda c: (used[family(c), in_bands], generator.random()))
        used[family(choice), in_bands] += 1
        return choice

    def wear(options, in_bands):
        return min(used[family(choice), in_bands] for choice in options)

    def banded(layer):
        return [c for c in choices.of(layer) if c.strategy and c.strategy.row_axis]

    def is_chain(run):
        inner = [layer.outputs[0] for layer in run[:-1]]
        stay = all(v not in graph.results and set(readers[v]) <= set(run) for v in inner)
        return stay and all(map(banded, run))

    steps = []
    while layers:
        runs = [layers[:n] for n in range(1, 6) if is_chain(layers[:n])]
        whole = choices.of(layers[0])[:-1] or choices.of(layers[0])
        if runs and wear(banded(layers[0]), True) <= wear(whole, False):
            run = generator.choice(runs)
            lineup = [pick(banded(layer), True) for layer in run]
            chain = Chain(
                run, [c.strategy.row_axis for c in lineup], generator.choice([1, 1, 2, 3])
            )
            steps.append(chain.step([partial(choices.call, choice) for choice in lineup]))
        else:
            steps.append(PlanStep.of(choices.call(pick(whole, False), None)))
        layers = layers[len(steps[-1].calls) :]
    return plan_memory(Storage(graph, steps, choices.fastest))


def one_of_each(network):
    """Random branches seldom have whole words of channels and no padding, as some kernels need."""
    x, taps = network.image((1, 12, 7, 8)), network.pick((3, 2), (5, 1), (2, 4))
    x = network.depthwise(x, 1, taps, stride=(1, 1), padding=Padding.VALID)
    x = network.conv(x, 8, stride=(1, 1), padding=Padding.SAME)
    taps = network.pick((3, 3), (3, 3), (1, 5), (4, 2))
    x = network.conv(x, 8, taps, 1, stride=(1, 1), padding=Padding.SAME)
    x = network.pool(x, "AVERAGE_POOL_2D", (2, 2), stride=(1, 1))
    return network.add(x, network.conv(x, 8, (1, 1), 1, stride=(1, 1)))


def check_random_plan(instruction_set, seed, tmp_path, monkeypatch, used, boards, branches=10):
    network = Network(seed)
    kinds = [network.branch, partial(one_of_each, network)] * branches
    content = network.finish(*[branch() for branch in kinds[:branches]])
    imported, summary = import_bytes(content, tmp_path)
    plan = partial(plan_at_random, generator=random.Random(seed), used=used)
    monkeypatch.setattr(Scheduler, "plan", lambda scheduler: plan(scheduler))
    processor = (STALLING, DUAL_ISSUE, Processor())[seed % 3]
    # Also the kernels that would not repay their flash.
    monkeypatch.setattr(Choices, "of", lambda choices, layer: choices._ranked(layer))
    options = BuildOptions(instruction_set=instruction_set, processor=processor)
    report = build_model(imported, imported / "c", options)
    inputs = random_inputs(summary.inputs, seed=seed)
    expected = reference_outputs(content, inputs, len(summary.outputs))
    for board in boards:
        outputs = run_build(imported / "c", board, inputs, tmp_path, sanitize=True).outputs
        wrong = [i for i, output in enumerate(outputs) if (output != expected[i]).any()]
        layers = [(layer.index, layer.kernel, layer.band_rows) for layer in report.layers]
        assert not wrong, f"seed {seed}, outputs {wrong} on {board}: {layers}"


def concrete_strategies(base=Strategy):
    for strategy in base.__subclasses__():
        if not strategy.__abstractmethods__:
            yield strategy
        yield from concrete_strategies(strategy)


@pytest.mark.parametrize("instruction_set", FINDERS)
def test_each_kind_of_kernel_is_exact_whole_and_in_bands(instruction_set, tmp_path, monkeypatch):
    used = Counter()
    check_random_plan(instruction_set, 0, tmp_path, monkeypatch, used, [BOARD_OF[instruction_set]])
    # On the host, the C beside each micro-kernel lets the sanitizers watch its loop nest.
    if instruction_set != "rv32":
        check_random_plan(instruction_set, 1, tmp_path, monkeypatch, Counter(), ["host"], 2)
    folder = instruction_set if instruction_set in ("dsp", "mve", "armv6m", "xtensa") else "scalar"
    modules = rf"\.{folder}\.(add|depthwise|depthwise_direct|dot|(packed_)?gemm|pool|winograd)$"
    own = {
        strategy for strategy in concrete_strategies() if re.search(modules, strategy.__module__)
    }
    # The Cortex-M3 has too few registers for Winograd.
    own = {s for s in own if instruction_set != "portable" or not issubclass(s, Winograd)}
    assert own
    assert {strategy for strategy in own if not used[strategy, False]} == set()
    assert {each for each in own if not (used[each, True] or issubclass(each, Winograd))} == set()


@pytest.mark.parametrize(
    ("instruction_set", "seed"),
    [
        ("dsp", 0),
        *(
            pytest.param(name, seed, marks=pytest.mark.full)
            for name in ("dsp", "portable", "armv6m", "xtensa")
            for seed in (200, 201, 202)
        ),
    ],
)
def test_lean_forms_are_exact(instruction_set, seed, tmp_path, monkeypatch):
    generator, usual, written = random.Random(seed), Choices.write, set()

    def write_lean(choices, choice, band):
        choice = generator.choice(choice.leaner() or [choice])
        written.add((family(choice).__name__, choice.is_lean))
        return usual(choices, choice, band)

    monkeypatch.setattr(Choices, "write", write_lean)
    boards = [BOARD_OF[instruction_set]]
    check_random_plan(instruction_set, seed, tmp_path, monkeypatch, Counter(), boards)
    depthwise = {"dsp": "DspDepthwise", "xtensa": "HalfwordDepthwise"}
    assert (depthwise.get(instruction_set, "ScalarDepthwise"), True) in written


@pytest.mark.full
@pytest.mark.parametrize("seed", range(100, 112))
@pytest.mark.parametrize("instruction_set", FINDERS)
def test_many_more_networks(instruction_set, seed, tmp_path, monkeypatch):
    boards = [BOARD_OF[instruction_set], *["host"] * (seed % 4 == 0)]
    check_random_plan(instruction_set, seed, tmp_path, monkeypatch, Counter(), boards)


@pytest.mark.parametrize(
    ("instruction_set", "toolchain", "cflags"),
    [
        ("dsp", None, "-O0"),
        pytest.param("dsp", None, "-Os -flto", marks=pytest.mark.full),
        ("dsp", None, "-DMF_PORTABLE"),
        ("dsp", "clang-19", "-O2"),
        ("mve", "arm-none-eabi-gcc", "-O1"),
        pytest.param("rv32", None, "-O3", marks=pytest.mark.full),
        pytest.param("armv6m", None, "-Os", marks=pytest.mark.full),
        ("armv6m", "clang-19", "-O2"),
        pytest.param("xtensa", None, "-Os", marks=pytest.mark.full),
    ],
)
def test_other_compilers_and_flags_give_no_warning_and_the_same_outputs(
    instruction_set, toolchain, cflags, tmp_path, monkeypatch
):
    flags = f"{cflags} -Wall -Wextra -Werror"
    board = BOARDS[BOARD_OF[instruction_set]].overridden(toolchain, flags)
    check_random_plan(instruction_set, 7, tmp_path, monkeypatch, Counter(), [board], branches=4)


def test_strides_past_an_immediate_offset_and_sums_past_24_bits(tmp_path):
    network = Network(0)
    wide = network.conv(
        network.image((1, 2, 3, 4)), filters=1400, taps=(1, 1), groups=1, stride=(1, 1)
    )
    deep = network.conv(
        network.image((1, 4, 2, 1500)), filters=3, taps=(1, 1), groups=1, stride=(1, 1)
    )
    flat = network.dense(network.image((1, 1, 1, 3001)), units=6)
    reports = assert_exact(network.finish(wide, deep, flat), tmp_path, [("mps2_an386", "fast")])
    kernels = [layer.kernel for layer in reports["mps2_an386", "fast"].layers]
    assert all(re.fullmatch(r"dsp (gemm \w+|dot) unroll \d+", name) for name in kernels[1:]), (
        kernels
    )
    assert kernels[0].startswith("dsp gemm")
