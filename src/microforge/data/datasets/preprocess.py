"""A user's Python function, which stands in for our own decoding."""

import runpy
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

import microforge
from microforge.data.datasets.sample import DataError, Reading, Sample, Values, located


def load_function(file: Path, name: str, key: str = "preprocess") -> Callable[..., Any]:
    """`key` is the setting that names it."""
    with users_code(file, key):
        function = runpy.run_path(str(file)).get(name)
    if not callable(function):
        raise DataError(f"{file} defines no function {name}; correct `{key}`")
    return function  # type: ignore[no-any-return]


def call(function: Callable[..., Any], *arguments: Any) -> Values:
    with users_code():
        return _as_values(function(*arguments))


def preprocessed(sample: Sample, reading: Reading) -> Sample:
    """Passes stored arrays through the function, if there is one."""
    if reading.preprocess is None:
        return sample
    with located(f"sample {sample.name}"):
        # Copies, because a function may well change its argument in place.
        values = call(reading.preprocess, *(np.array(array) for array in sample.values))
    return Sample(sample.name, values, sample.label, may_have_slices=True)


def read_generated(function: Callable[..., Any], path: Path) -> Iterator[Sample]:
    """A file in a format that only the user knows: the function yields (values, label)."""
    with users_code():
        for index, item in enumerate(function(path)):
            if not isinstance(item, tuple) or len(item) != 2:
                raise DataError("for this kind of file, `preprocess` must yield (values, label)")
            label = None if item[1] is None else np.asarray(item[1])
            yield Sample(str(index), _as_values(item[0]), label, may_have_slices=True)


def _as_values(result: Any) -> Values:
    if result is None:
        raise DataError("the `preprocess` function returned None; return an array")
    return tuple(map(np.asarray, result if isinstance(result, tuple) else (result,)))


@contextmanager
def users_code(file: Path | None = None, key: str = "preprocess") -> Iterator[None]:
    # While it loads, the file may import its neighbours, as a script could.
    folders = [str(file.parent)] if file else []
    sys.path[:0] = folders
    try:
        yield
    except DataError:
        raise
    except (Exception, SystemExit) as error:
        ours = (str(Path(microforge.__file__).parent), "<frozen", runpy.__file__)
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [frame for frame in frames if not frame.filename.startswith(ours)]
        place = f" at {theirs[0].filename}:{theirs[0].lineno}" if theirs else ""
        raise DataError(
            f"`{key}` raised {type(error).__name__}{place} ({error}); correct the function"
        ) from None
    finally:
        for folder in folders:
            sys.path.remove(folder)
