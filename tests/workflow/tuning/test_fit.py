"""`fast` under limits that are closer than the build's estimates can tell."""

import pytest
from ai_edge_litert.schema_py_generated import Padding
from support.device import BOARDS, run_build
from support.exactness import import_bytes, random_inputs
from support.layers import Draw
from support.networks import Network
from support.workflow import MODEL, Workspace

from microforge.compiler.build import build_model
from microforge.formats.build import BuildOptions
from microforge.formats.status import CaseError, Status
from microforge.workflow.tuning import tune_kernels
from microforge.workflow.tuning.trials import Trials

BOARD = BOARDS["mps2_an386"]


def fast(**limits):
    return BuildOptions(instruction_set="dsp", **limits)


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    network, valid = Network(3), {"padding": Padding.VALID, "stride": (1, 1)}
    x = network.conv(network.image((1, 16, 16, 1)), 6, (5, 5), 1, **valid)
    x = network.conv(x, 7, (5, 5), 1, **valid)
    return import_bytes(
        network.finish(network.dense(x, 2, depth=448)), tmp_path_factory.mktemp("fit")
    )[0]


@pytest.fixture(scope="module")
def small(imported):
    return Trials(imported, BOARD).whole(BuildOptions(variant="small", instruction_set="dsp"), {})


@pytest.mark.full
def test_fast_fits_wherever_small_does_and_is_no_slower(imported, small, tmp_path):
    options = fast(ram_limit=small.ram_bytes, flash_limit=small.flash_bytes)
    aim = tune_kernels(imported, options, BOARD).aim
    report = build_model(imported, tmp_path / "build", options, target=aim)
    run = run_build(tmp_path / "build", BOARD, random_inputs(report.model.inputs, 3), tmp_path)
    assert report.options == options
    assert run.footprint.static_ram_bytes + run.measurement.stack_bytes <= small.ram_bytes
    assert run.footprint.flash_bytes <= small.flash_bytes
    by_estimates = Trials(imported, BOARD).whole(options, {})
    assert run.measurement.cycles <= small.measurement.cycles < by_estimates.measurement.cycles


@pytest.mark.full
def test_a_model_whose_code_does_not_fit_says_what_small_measures(imported, small):
    limit = small.report.constant_bytes + 100
    with pytest.raises(CaseError) as caught:
        tune_kernels(imported, fast(flash_limit=limit), BOARD)
    assert caught.value.status is Status.TOO_BIG
    assert f"bytes of flash, and there are {limit}, with the most at layer" in caught.value.reason
    assert f"small would need {small.flash_bytes}. Shrink" in caught.value.reason


def test_a_model_that_refuses_random_input_is_left_to_the_estimates(tmp_path):
    d = Draw(0)
    table = d.input((1, 3), "int8")
    y = d.moved("GATHER", [table, d.input((40,), "int32")], table, (40, 3), "Gather")
    imported, _ = import_bytes(d.writer.finish(y), tmp_path)
    assert tune_kernels(imported, fast(ram_limit=4096), BOARD).aim is None


@pytest.mark.parametrize(("limit", "has_trials"), [({}, False), ({"ram_limit": 4096}, True)])
def test_the_workflow_runs_trials_for_fast_only_under_a_limit(limit, has_trials, tmp_path):
    workspace = Workspace(tmp_path)
    workspace.configure(benchmarks={"door": {"models": {"v1": "model.tflite"}}}, **limit)
    (tmp_path / "model.tflite").write_bytes(MODEL)
    assert ("tune_kernels" in workspace.planned()) == has_trials
