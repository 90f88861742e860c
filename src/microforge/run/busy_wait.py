"""Waiting for a board that another job holds."""

import sys
import time

from microforge.formats.status import CaseError, Status

_POLL_SECONDS = 0.05


class BusyWait:
    """Lasts `seconds` from now."""

    def __init__(self, seconds: float) -> None:
        self._seconds, self._deadline = seconds, time.monotonic() + seconds
        self._has_waited = False

    def pause(self, held: str) -> None:
        """Before the next try. It says once what it waits for."""
        if time.monotonic() > self._deadline:
            raise CaseError(
                Status.UNAVAILABLE,
                f"Another job has held {held} for {self._seconds:g} s; "
                "end that job, or raise busy_timeout.",
            )
        if not self._has_waited:
            print(f"Waiting for {held}: another job holds it.", file=sys.stderr)
        self._has_waited = True
        time.sleep(_POLL_SECONDS)
