"""The user's own command that builds an export's `measure` application and flashes it."""

import os
import re
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from microforge.firmware.exports import EXPORTS_FOLDER, write_exports
from microforge.formats.status import CaseError, Status
from microforge.run.process import die_with_parent

_COLOURS = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_LONGEST_QUOTE = 200


def run_flash_command(command: str, archive: Path, port: str, seconds: float) -> None:
    """The shell gets the folder and the port as variables, so neither is ever read as code."""
    # An SDK builds inside the export, and some cannot where the path has a space.
    with (
        tempfile.TemporaryDirectory(prefix="microforge-") as scratch,
        tempfile.TemporaryFile() as log,
    ):
        write_exports(archive, exports := Path(scratch, EXPORTS_FOLDER))
        process = subprocess.Popen(
            ["/bin/sh", "-c", command],
            env=os.environ | {"MICROFORGE_EXPORTS": str(exports), "MICROFORGE_PORT": port},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            preexec_fn=die_with_parent(),
        )
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(seconds)
        finally:
            # A command that has ended may leave something running on purpose, such as an emulator.
            if (status := process.poll()) is None:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            log.seek(0)
            output = _COLOURS.sub("", log.read().decode(errors="replace"))
            print(f"$ {command}\n{output}", file=sys.stderr)
    if status is None:
        problem = f"did not end within {seconds:g} s"
        advice = "raise flash_timeout, and start no serial monitor in it"
    elif status:
        problem, advice = f"exited with status {status}", "correct it"
    else:
        return
    raise CaseError(
        Status.FAILED,
        f"flash_command {problem}{_last_words(output)}; {advice}. "
        "Its output is in the case's shards/1of1.log, under work/.",
    )


def _last_words(output: str) -> str:
    lines = [line.strip() for line in output.splitlines() if line.strip()]
    errors = [line for line in lines if re.search(r"\b(error|fatal)\b", line, re.IGNORECASE)]
    return f", saying {(errors or lines[-1:])[0][:_LONGEST_QUOTE]!r}" if lines else ""
