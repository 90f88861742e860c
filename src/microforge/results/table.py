"""Writes rows as `results/<benchmark>.csv`."""

from collections.abc import Sequence
from pathlib import Path

from microforge.formats.row import COLUMNS, Row
from microforge.results.files import cell_text, write_csv
from microforge.results.points import sweep_columns


def write_table(rows: Sequence[Row], path: Path) -> None:
    columns = list(dict.fromkeys((*COLUMNS, *sweep_columns(rows))))
    cells = (row.model_dump() | row.parameters | row.figures for row in rows)
    write_csv(path, [columns, *([cell_text(each.get(name)) for name in columns] for each in cells)])
