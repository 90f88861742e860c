"""What every reader is given, and what it yields."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from numpy.typing import NDArray

from microforge.formats.dataset import DatasetSpec
from microforge.formats.delimited import CsvError
from microforge.formats.model import ModelSummary

Array = NDArray[Any]
Values = tuple[Array, ...]

# Values that are worked on at once, so that no step needs a wider copy of a whole sample.
BLOCK = 2**16


class DataError(Exception):
    """The cause and what to do. `located` adds the place on the way up."""


@dataclass(frozen=True)
class Sample:
    name: str
    # One array for each of the model's inputs, as stored: not yet converted.
    values: Values
    # A class's number or name, or the real values that the model should give.
    label: Array | int | float | str | None = None
    # Whether an extra first axis means several inferences, or is a mistake.
    may_have_slices: bool = False


@dataclass
class Reading:
    """One pass over a data set. Readers fill in what they learn about the whole set."""

    spec: DatasetSpec
    model: ModelSummary
    preprocess: Callable[..., Any] | None = None
    classes: tuple[str, ...] = ()
    # What a label that is a number means, where the configuration or the format says so.
    labels_are: str | None = None
    notes: list[str] = field(default_factory=list)
    # That of the sound, once it is known.
    sample_rate: int | None = None

    def note_once(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)


@contextmanager
def located(place: object) -> Iterator[None]:
    try:
        yield
    except (DataError, CsvError) as error:
        raise DataError(f"{place}: {error}") from None
    except OSError as error:
        raise DataError(f"{place}: {error.strerror or error}; check the file") from None


def blocks(values: Array) -> Iterator[Array]:
    flat = values.reshape(-1)
    return (flat[start : start + BLOCK] for start in range(0, flat.size, BLOCK))


def listing(names: Any, limit: int = 12) -> str:
    """The first few of many names, for a message."""
    texts = [str(name) for name in islice(names, limit + 1)]
    return ", ".join(texts[:limit]) + (", ..." if len(texts) > limit else "")
