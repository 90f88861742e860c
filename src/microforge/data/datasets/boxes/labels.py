"""What the readers of box labels give."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from unicodedata import normalize

import numpy as np

from microforge.data.datasets.sample import Array, DataError

# Every sample is stored with as many rows as the fullest has.
MAX_BOXES_AN_IMAGE = 2000


@dataclass(frozen=True)
class LabelledImage:
    # Its path in the data set's folder.
    name: str
    # Rows in the form of `BOXES_FILE`'s.
    boxes: Array

    @classmethod
    def of(cls, name: str, rows: Sequence[Sequence[float]] | Array) -> "LabelledImage":
        if len(rows) > MAX_BOXES_AN_IMAGE:
            raise DataError(f"{name} has over {MAX_BOXES_AN_IMAGE} boxes; cut it into tiles")
        return cls(name, np.array(rows, np.float64).reshape(-1, 6))


def comparable(name: str | Path) -> str:
    """A path as any system may have written it."""
    return normalize("NFC", str(name)).replace("\\", "/").removeprefix("./").casefold()
