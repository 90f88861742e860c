"""The tune stage: time each distinct layer's kernels on the board, and fit a plan to its limits.

It drives the stages from build to run, and the build then reads its record. One firmware tries a
kernel for every layer at once, so the trials do not grow with the model.
"""

from collections import defaultdict
from pathlib import Path

from pydantic import ValidationError

from microforge.compiler.build import Estimate, kernel_estimates
from microforge.formats.board import Board
from microforge.formats.build import BuildOptions
from microforge.formats.runner import NativeRunner
from microforge.formats.status import CaseError, Status
from microforge.formats.tuning import Timings, TuningRecord
from microforge.workflow.tuning.fit import fastest_fit
from microforge.workflow.tuning.trials import Trials, unless_too_big

_MOST_TRIALS = 8
# The estimates are rough, but not so rough that a kernel further behind than this could win.
_WORTH_TRYING = 1.5


def tune_kernels(
    imported: Path, options: BuildOptions, board: Board, earlier: Path | None = None
) -> TuningRecord:
    """Only `tuned` has its kernels timed, and not for the layers that the record `earlier` has."""
    if not options.traits.times_kernels:
        return _only_fitted(Trials(imported, board), options)
    timings = dict(_read_timings(earlier, board)) if earlier else {}
    if isinstance(board.runner, NativeRunner) or not board.toolchain:
        return TuningRecord(board=board.name, timings={})
    trials = Trials(imported, board)
    # Trials have all of the board's memory, so that the record serves any tighter limit.
    roomy = options.model_copy(
        update={"ram_limit": board.ram_bytes, "flash_limit": board.flash_bytes}
    )
    candidates = {
        layer: _worth_trying(estimates)
        for layer, estimates in kernel_estimates(imported, roomy).items()
        if layer not in timings
    }
    timings |= _time_kernels(trials, roomy, candidates)
    # Under a limit, the plan also rests on estimates of what fusing costs, and those can mislead.
    best, is_faster = fastest_fit(trials, options, {}), False
    with unless_too_big():
        if (tuned := fastest_fit(trials, options, timings)).latency_ms < best.latency_ms:
            best, is_faster = tuned, True
    return TuningRecord(board=board.name, timings=timings, is_faster=is_faster, aim=best.aim)


def _only_fitted(trials: Trials, options: BuildOptions) -> TuningRecord:
    aim = None
    try:
        aim = fastest_fit(trials, options, {}).aim
    except CaseError as error:
        # The build can go by its estimates: a trial's random input may not suit the model, and
        # any other fault is reported by the stage that has it.
        if error.status is Status.TOO_BIG:
            raise
    return TuningRecord(board=trials.board.name, timings={}, aim=aim)


def _worth_trying(estimates: dict[str, Estimate]) -> list[str]:
    """Against the best that costs no extra flash, since that may be all that a build can afford."""
    ranked = sorted(estimates, key=estimates.__getitem__)[:_MOST_TRIALS]
    ordinary = next((each for each in ranked if not estimates[each].extra_flash_bytes), ranked[0])
    most = _WORTH_TRYING * estimates[ordinary].cycles
    return [name for name in ranked if estimates[name].cycles <= most]


def _time_kernels(
    trials: Trials, options: BuildOptions, candidates: dict[str, list[str]]
) -> Timings:
    """Where several layers have one signature, a kernel's time is the mean over them."""
    times: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for trial in range(max(map(len, candidates.values()), default=0)):
        # A build takes the only kernel that has a timing.
        forced = {layer: {names[trial]: 1} for layer, names in candidates.items() if names[trial:]}
        with unless_too_big():
            report, counts = trials.by_layer(options, forced)
            costs = counts.cycles or counts.instructions or ()
            for layer, time in zip(report.layers, costs, strict=True):
                # A branch that the sample did not take has no time.
                is_timed = time > 0 and layer.band_rows is None
                if is_timed and layer.kernel in forced.get(layer.signature, ()):
                    times[layer.signature][layer.kernel].append(time)
    return {
        layer: {kernel: sum(found) // len(found) for kernel, found in kernels.items()}
        for layer, kernels in times.items()
    }


def _read_timings(path: Path, board: Board) -> Timings:
    advice = "give the tuning.json of an earlier run on this board, or leave `tuning` out"
    try:
        record = TuningRecord.read(path)
    except (OSError, ValidationError) as error:
        raise CaseError(Status.FAILED, f"{path} is not a tuning record; {advice}.") from error
    if record.board != board.name:
        cause = f"{path} was measured on {record.board}, not on {board.name}"
        raise CaseError(Status.FAILED, f"{cause}; {advice}.")
    return record.timings
