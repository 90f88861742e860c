"""What a front end of any kind offers."""

from collections.abc import Callable
from dataclasses import dataclass

from microforge.data.draft import Draft, DraftTensor
from microforge.data.front_ends.frames import Finish
from microforge.formats.front_end import Framing, FrontEndSettings


@dataclass(frozen=True)
class Extractor:
    settings: FrontEndSettings
    framing: Framing
    channels: int
    # Adds the operators from int16 samples `[1, n]` to finished features `[frames, channels]`.
    add: Callable[[Draft, DraftTensor, Finish], DraftTensor]
    # A sentence for the row's reason.
    remark: str = ""
