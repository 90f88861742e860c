"""A user's model in any format: its draft, and the way to run it as its own framework does."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft
from microforge.formats.status import CaseError, Status

Infer = Callable[[Sequence[Array]], Sequence[Array]]

_CAUSE_CHARACTERS = 300


@dataclass(frozen=True)
class Original:
    name: str
    draft: Draft
    framework: str
    # Gives a function that runs one inference, starting from the initial state.
    start: Callable[[], Infer]


@contextmanager
def refusing(what: str, advice: str) -> Iterator[None]:
    """The frameworks raise errors of every type, with pages of text for the log."""
    try:
        yield
    except CaseError:
        raise
    except Exception as error:
        print(error)
        raise CaseError(Status.UNSUPPORTED, f"{what} ({cause_of(error)}); {advice}.") from None


def cause_of(error: BaseException) -> str:
    lines = str(error).strip().splitlines() or [type(error).__name__]
    faults = dict.fromkeys(re.findall(r"error: ('.*)", str(error)))
    return ("; ".join(faults) or lines[0])[:_CAUSE_CHARACTERS]
