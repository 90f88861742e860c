"""One shard of a data set through an `mlperftiny` firmware."""

from array import array
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from microforge.firmware.archive import read_archive
from microforge.formats.board import Board
from microforge.formats.mlperftiny import PERFORMANCE_FILE, Performance
from microforge.formats.samples import create_tensors
from microforge.formats.status import CaseError, Status
from microforge.run.mlperftiny.performance import RUNS, Pacer
from microforge.run.mlperftiny.samples import Samples
from microforge.run.mlperftiny.terminal import Terminal, open_terminal
from microforge.run.readings import Readings
from microforge.run.samples import Progress, Shard, runnable
from microforge.run.timeouts import inference_seconds


def run_benchmark_shard(
    firmware: Path,
    archive: Path,
    board: Board,
    dataset: Path,
    destination: Path,
    shard: Shard,
    progress: Progress = lambda inferences, _: inferences,
) -> None:
    """Writes what `run_shard` does. The first shard also runs performance mode, for all."""
    model = read_archive(archive).metadata.build.model
    samples = Samples(model, dataset)
    total, slices = samples.inputs.shape[:2]
    own = shard.samples(total, is_stateful=False)
    (outputs,) = create_tensors(destination, "output", model.outputs, len(own), slices)
    timeout = inference_seconds(board, model.macs)
    readings = Readings()
    notes: list[str] = []
    costed = RUNS if shard.number == 1 else 0
    with runnable(firmware, board) as elf, open_terminal(elf, archive, board, costed) as terminal:
        if shard.number == 1:
            _measure(terminal, board, samples, readings).write(destination / PERFORMANCE_FILE)
            notes += terminal.session.notes
            if total < RUNS:
                notes.append(f"MLPerf Tiny times {RUNS} different samples, and there are {total}.")
        inferences = range(own.start * slices, own.stop * slices)
        for inference in progress(inferences, len(inferences)):
            index, part = divmod(inference, slices)
            outputs[index - own.start, part] = _infer_once(terminal, samples, index, part, timeout)
    readings.write_shard(destination, board, len(model.outputs), len(own) * slices, notes)


def _measure(terminal: Terminal, board: Board, samples: Samples, readings: Readings) -> Performance:
    """Counts and stack come from one inference of each sample, and a timer's time from its run."""
    session = terminal.session
    chosen = [run % len(samples.inputs) for run in range(RUNS)]
    for index in chosen:
        session.write_inputs([samples.inputs[index, 0]])
        readings.add(session.run())
    # An emulator's clock may run far faster than any chip that has the board's.
    least_each = min(readings.series["instructions"], default=0) / (board.clock_hz or 1)
    pacer = Pacer(terminal, inference_seconds(board, session.build.model.macs), least_each)
    runs = []
    for index in chosen:
        terminal.load(samples.sample(index, 0).tobytes())
        runs.append(pacer.run(index))
    if readings.series["seconds"]:
        readings.series["seconds"] = array("d", (run.seconds / run.inferences for run in runs))
    return Performance(model_id=samples.task.model_id, runs=tuple(runs))


def _infer_once(
    terminal: Terminal, samples: Samples, index: int, part: int, timeout: float
) -> NDArray[Any]:
    """Accuracy mode. Three decimals cannot show a mismatch, so the tensor itself is read too."""
    sample = samples.sample(index, part)
    terminal.load(sample.tobytes())
    results = terminal.infer(1, 0, timeout).results
    (output,) = terminal.session.read_outputs()
    if not samples.agree(results, output, sample):
        raise CaseError(
            Status.FAILED,
            f"For sample {index}, the firmware's results line {list(results)} disagrees with its "
            "output tensor; check cflags, or report it as a bug.",
        )
    return output
