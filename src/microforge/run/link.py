"""A byte stream to a device."""

import select
import time
from typing import Protocol

from microforge.formats.status import CaseError


class LinkError(CaseError):
    """Noise, a restart or a cable has spoilt a request, which may succeed after a new HELLO."""


class Link(Protocol):
    """Past `deadline` (of `time.monotonic`) a call raises TimeoutError; once broken, CaseError."""

    def write(self, data: bytes, deadline: float) -> None: ...

    def read(self, deadline: float) -> bytes:
        """At least one byte."""

    def close(self) -> None: ...


def wait_for(descriptor: int, event: int, deadline: float) -> None:
    poller = select.poll()
    poller.register(descriptor, event)
    # In steps, because poll cannot wait for more than 2 ** 31 ms.
    while (left := deadline - time.monotonic()) > 0:
        if poller.poll(min(left, 3600) * 1000):
            return
    raise TimeoutError
