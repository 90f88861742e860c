"""The frames of the host-device protocol (docs/protocol.md). `harness/frame.c` is the other end."""

import struct
import zlib
from collections import deque
from dataclasses import dataclass
from enum import IntEnum

from microforge.formats.status import CaseError, Status
from microforge.run.link import Link, LinkError

VERSION = 1
_MAGIC = b"MF"
_HEADER = struct.Struct("<2sBBHHI")
_CHECKSUM_BYTES = 4
PAYLOAD_START = _HEADER.size + _CHECKSUM_BYTES
_KEPT_NOISE_BYTES = 256


class Kind(IntEnum):
    HELLO = 1
    RESET = 2
    WRITE = 3
    READ = 4
    RUN = 5
    DONE = 128
    REFUSED = 129
    FAULT = 130
    TRACE = 131
    MORE = 132
    ABOUT = 133


@dataclass(frozen=True)
class Frame:
    kind: int
    sequence: int
    argument: int = 0
    payload: bytes = b""

    def encode(self) -> bytes:
        header = _HEADER.pack(
            _MAGIC, VERSION, self.kind, self.sequence, self.argument, len(self.payload)
        )
        return header + _checksum(header) + self.payload + _checksum(self.payload)


class FrameReader:
    """Finds frames in a link's bytes, skipping whatever lies between them."""

    def __init__(self, link: Link) -> None:
        self._link = link
        self._pending = bytearray()
        self.skipped_bytes = 0
        self._skipped: deque[int] = deque(maxlen=_KEPT_NOISE_BYTES)

    @property
    def noise(self) -> bytes:
        """The last bytes that were not a whole frame."""
        return bytes(self._skipped) + self._pending[:_KEPT_NOISE_BYTES]

    def read(self, deadline: float) -> Frame:
        """After a TimeoutError, the next call carries on with the same frame."""
        while not self._at_header(deadline):
            self._skipped.append(self._pending.pop(0))
            self.skipped_bytes += 1
        _, version, kind, sequence, argument, size = _HEADER.unpack_from(self._pending)
        if version != VERSION:
            raise CaseError(
                Status.FAILED,
                f"The firmware speaks protocol version {version}, not {VERSION}; build it again.",
            )
        end = PAYLOAD_START + size
        self._fill(end + _CHECKSUM_BYTES, deadline)
        payload = bytes(self._pending[PAYLOAD_START:end])
        is_intact = self._pending.startswith(_checksum(payload), end)
        del self._pending[: end + _CHECKSUM_BYTES]
        if not is_intact:
            raise LinkError(
                Status.FAILED,
                "A reply from the device arrived damaged by noise; check the connection.",
            )
        return Frame(kind, sequence, argument, payload)

    def _at_header(self, deadline: float) -> bool:
        self._fill(PAYLOAD_START, deadline)
        header = bytes(self._pending[: _HEADER.size])
        return header.startswith(_MAGIC) and self._pending.startswith(header + _checksum(header))

    def _fill(self, size: int, deadline: float) -> None:
        while len(self._pending) < size:
            self._pending += self._link.read(deadline)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(_CHECKSUM_BYTES, "little")
