"""Runs a front end on this computer, as the C that a chip gets."""

import ctypes
import tempfile
from functools import lru_cache
from pathlib import Path

import numpy as np

from microforge.compiler.build import build_model
from microforge.compiler.importer import import_model
from microforge.data.datasets.sample import Array
from microforge.data.draft import Draft
from microforge.data.draft.writer import write_draft
from microforge.firmware.host import load_own_library, pointers
from microforge.formats.build import BuildOptions, BuildReport
from microforge.formats.model import TFLITE_FILE
from microforge.formats.status import CaseError, Status

_FLAGS = ("-O2", "-fno-fast-math", "-ffp-contract=off")


class HostFrontEnd:
    def __init__(self, draft: Draft) -> None:
        self._library, self._build = _compiled(write_draft(draft))

    def __call__(self, windows: Array) -> Array:
        """The features of one window after another, from the initial state."""
        build, (output,) = self._build, self._build.model.outputs
        features = np.empty((len(windows), *output.shape), output.dtype)
        pools = [np.zeros(n // 8 + 1, np.int64) for n in (build.workspace_bytes, build.state_bytes)]
        workspace, state = pointers(*pools)
        self._library.tvmgen_default_reset_state(state)
        for window, frame in zip(windows, features, strict=True):
            tensors = pointers(np.ascontiguousarray(window), frame)
            if status := self._library.tvmgen_default_layers(*tensors, workspace, state):
                raise CaseError(Status.FAILED, f"The front end returned {status}; check its file.")
        return features


@lru_cache(maxsize=16)
def _compiled(content: bytes) -> tuple[ctypes.CDLL, BuildReport]:
    with tempfile.TemporaryDirectory(prefix="microforge-") as scratch:
        folder = Path(scratch)
        (folder / TFLITE_FILE).write_bytes(content)
        import_model(folder / TFLITE_FILE, folder, name="The front end")
        build = build_model(folder, folder / "build", BuildOptions())
        sources = {name: (folder / "build" / name).read_bytes() for name in build.sources}
    return load_own_library(sources, _FLAGS, "the front end"), build
