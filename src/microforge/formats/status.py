"""How a case can end."""

from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from microforge.formats.fit import Shortfall


class Status(StrEnum):
    OK = "ok"
    MISMATCH = "mismatch"
    UNSUPPORTED = "unsupported"
    TOO_BIG = "too_big"
    UNAVAILABLE = "unavailable"
    FAILED = "failed"
    # Only a row has it: the C was written, for a board that builds and runs nothing.
    EXPORTED = "exported"


# A run passes with one of these.
SUCCESSES = (Status.OK, Status.EXPORTED)
# The next run tries these again. The others are verdicts on the model, and would only be repeated.
RETRIED = (Status.MISMATCH, Status.FAILED, Status.UNAVAILABLE)


class CaseError(Exception):
    """Ends one case, never the run. `reason` is one sentence: the cause, and what to do."""

    def __init__(self, status: Status, reason: str, shortfall: "Shortfall | None" = None) -> None:
        super().__init__(status, reason, shortfall)
        self.shortfall = shortfall
        self.status = status
        self.reason = reason

    def __str__(self) -> str:
        return self.reason


def too_big(shortfall: "Shortfall") -> CaseError:
    return CaseError(Status.TOO_BIG, shortfall.reason, shortfall)
