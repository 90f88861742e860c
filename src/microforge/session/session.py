"""A board, and the models and tensors that were made for it."""

import os
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

from numpy.typing import ArrayLike, DTypeLike

from microforge import workflow_root
from microforge.config.boards import find_boards
from microforge.config.case import Case
from microforge.config.errors import unknown
from microforge.config.stand_ins import notice, with_stand_ins
from microforge.formats.archive import ARCHIVE_FILE
from microforge.formats.board import Board
from microforge.formats.build import REPORT_FILE, BuildReport
from microforge.formats.measurement import FIRMWARE_FILE
from microforge.formats.model import TFLITE_FILE
from microforge.session.errors import as_session_errors
from microforge.session.model import Model
from microforge.session.place import Firmware, Workplace
from microforge.session.tensor import Tensor, array_of, converted
from microforge.workflow.local import run_route
from microforge.workflow.route import Layout, plan_jobs

_VARIANTS = ("fast", "fastest", "small", "plain")


class Session:
    """`with` holds the board, any number of times and also nested. Only `close` ends a session."""

    def __init__(
        self,
        board: str,
        *,
        runner: str | None = None,
        serial_number: str | None = None,
        toolchain: str | None = None,
        cflags: str | Sequence[str] | None = None,
        port: str | None = None,
    ) -> None:
        if runner == "serial" or port:
            raise ValueError(
                "A session flashes each model that it loads, which the runner serial leaves to "
                "your SDK; use `microforge run MODEL --runner serial --port PORT`."
            )
        chosen = _find_board(board).overridden(toolchain, cflags)
        if runner:
            chosen = chosen.run_by(runner)
        if serial_number:
            chosen = chosen.among([str(serial_number)])
        chosen = with_stand_ins(chosen, keep_toolchain=bool(toolchain), keep_runner=bool(runner))
        if text := notice([chosen]):
            warnings.warn(text, stacklevel=2)
        self._place = Workplace(chosen)

    def __enter__(self) -> Self:
        self._place.hold()
        return self

    def __exit__(self, *_: object) -> None:
        self._place.release()

    def close(self) -> None:
        """Frees the board, and deletes the compiled models. A second call does nothing."""
        self._place.close()

    def tensor(self, values: Tensor | ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
        """A new tensor with a copy of `values`."""
        self._place.require_open()
        array = array_of(values, self._place)
        return Tensor(self._place, array if dtype is None else converted(array, dtype, "dtype"))

    def load(
        self,
        tflite: str | os.PathLike[str] | bytes,
        *,
        variant: Literal["fast", "fastest", "small", "plain"] = "fast",
        custom_ops: Mapping[str, str | os.PathLike[str]] | None = None,
        overwrite_inputs: bool = False,
    ) -> Model:
        """Compiles a `.tflite` file, or its bytes, to a firmware. The board need not be there."""
        self._place.require_open()
        if variant not in _VARIANTS:
            raise ValueError(unknown("variant", variant, _VARIANTS))
        folder = Path(tempfile.mkdtemp(prefix="model-", dir=self._place.folder))
        file, kernels = _as_file(tflite, folder), dict(custom_ops or {})
        case = Case.alone(
            file, self._place.board, variant, custom_ops=kernels, overwrite_inputs=overwrite_inputs
        )
        jobs = plan_jobs(case, Layout.inside(folder))
        with as_session_errors():
            run_route(jobs["firmware"])
        files = jobs["firmware"].output / FIRMWARE_FILE, jobs["archive"].output / ARCHIVE_FILE
        build = BuildReport.read(jobs["build"].output / REPORT_FILE)
        return Model(self._place, Firmware(*files), build)


def _find_board(name: str) -> Board:
    boards = find_boards(workflow_root(), Path.cwd())
    if name not in boards:
        raise ValueError(unknown("board", name, boards))
    if boards[name].is_npu or boards[name].exports_only:
        raise ValueError(f"{name} executes nothing; choose it under `boards` in a configuration.")
    return boards[name]


def _as_file(tflite: str | os.PathLike[str] | bytes, folder: Path) -> Path:
    if isinstance(tflite, bytes):
        (folder / TFLITE_FILE).write_bytes(tflite)
        return folder / TFLITE_FILE
    if not isinstance(tflite, str | os.PathLike):
        raise TypeError(
            f"load takes a path or bytes, such as layers.model's, not {type(tflite).__name__}."
        )
    return Path(tflite).expanduser()
