"""Hands a firmware to GDB, and feeds it samples in the background."""

import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from microforge.firmware.archive import Archive, read_archive
from microforge.formats.board import LONGEST_SECONDS, Board
from microforge.formats.samples import (
    DATASET_FILE,
    DatasetSummary,
    SampleLayout,
    by_inference,
    open_tensors,
)
from microforge.formats.status import CaseError, Status
from microforge.run.link import Link
from microforge.run.process import die_with_parent
from microforge.run.runners import halted
from microforge.run.runners.gdb import gdb_command
from microforge.run.session import DeviceSession

_FAULT_HANDLERS = {"cortex_m": "fault", "riscv": "trap"}
_POLL_SECONDS = 0.05


def debug_firmware(
    firmware: Path,
    archive: Path,
    board: Board,
    project: Path,
    dataset: Path,
    sample: int = 0,
    gdb_arguments: Sequence[str] = (),
) -> int:
    """GDB gets the terminal, stopped at the model's entry for `sample`. Returns its exit status."""
    model = read_archive(archive)
    summary = DatasetSummary.read(dataset / DATASET_FILE)
    if not 0 <= sample < summary.samples:
        raise CaseError(
            Status.FAILED,
            f"The data set has no sample {sample}; choose one from 0 to {summary.samples - 1}.",
        )
    layout = SampleLayout.open(dataset)
    lead_up = layout.leading_to(int(layout.starts[sample]), model.metadata.build.state_bytes > 0)
    inferences = range(lead_up.start, layout.inferences().stop)
    gdb_command(board, firmware, ())  # Before a board is flashed in vain.
    with (
        tempfile.TemporaryDirectory(prefix="microforge-") as scratch,
        halted(firmware, board, Path(scratch)) as target,
    ):
        is_ready = Path(scratch) / "ready"
        handler = _FAULT_HANDLERS.get(board.architecture)
        commands = [
            *target.attach,
            *([f"break {handler}"] if handler else []),
            f"break *tvmgen_{model.metadata.c_name}_run",
            f"ignore $bpnum {len(lead_up) - 1}",
            f"shell touch {shlex.quote(str(is_ready))}",
            "continue",
        ]
        command = [*gdb_command(board, firmware, commands), f"--directory={project.absolute()}"]
        has_ended = threading.Event()
        feeder = threading.Thread(
            target=_feed,
            args=(target.link, firmware, model, board, dataset, inferences, has_ended),
            daemon=True,
        )
        # Ctrl-C is GDB's, to interrupt the firmware with.
        on_interrupt = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            prepare = die_with_parent(target.prepare)
            with subprocess.Popen([*command, *gdb_arguments], preexec_fn=prepare) as gdb:
                while gdb.poll() is None and not is_ready.exists():
                    with suppress(subprocess.TimeoutExpired):
                        gdb.wait(_POLL_SECONDS)
                if is_ready.exists():
                    feeder.start()
                return gdb.wait()
        finally:
            has_ended.set()
            signal.signal(signal.SIGINT, on_interrupt)


def _feed(
    link: Link,
    firmware: Path,
    model: Archive,
    board: Board,
    dataset: Path,
    inferences: range,
    has_ended: threading.Event,
) -> None:
    forever = dict.fromkeys(("start", "inference"), LONGEST_SECONDS)
    board = board.model_copy(update={"timeouts": board.timeouts.model_copy(update=forever)})
    try:
        inputs = open_tensors(dataset, "input", len(model.metadata.build.model.inputs))
        layout = SampleLayout.open(dataset)
        session = DeviceSession(link, firmware, model, board, is_debugged=True)
        for inference in inferences:
            if layout.starts_clip(inference):
                session.reset()
            session.write_inputs([tensor[inference] for tensor in by_inference(inputs)])
            session.run()
        news = "That was the last sample."
    except (CaseError, OSError, ValueError) as error:
        news = str(error)
    # Once GDB has gone, the link is closed under this thread.
    if not has_ended.is_set():
        print(f"\n{news} Ctrl-C returns to GDB.", file=sys.stderr, flush=True)
