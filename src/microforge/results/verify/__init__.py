"""Verify: makes a table again from its manifest, and explains what differs."""

from microforge.results.verify.comparison import (
    RecordedRun,
    differences,
    excused_files,
    first_edit,
    unreached_boards,
)
from microforge.results.verify.rebuild import prepare_rebuild

__all__ = [
    "RecordedRun",
    "differences",
    "excused_files",
    "first_edit",
    "prepare_rebuild",
    "unreached_boards",
]
