from functools import partial
from pathlib import Path

from microforge.firmware.exports import EXPORTS_FOLDER
from microforge.formats.archive import ARCHIVE_FILE
from microforge.formats.board import Board
from microforge.run.port_session import open_port_session
from microforge.run.samples import Shard, stream_shard
from microforge.workflow.console import open_console, with_progress


def main(
    destination: Path,
    archive: Path,
    dataset: Path,
    *,
    board: Board,
    runs_per_sample: int,
    artifacts: Path,
    title: str,
) -> None:
    tar = archive / ARCHIVE_FILE
    with open_console() as console:
        stream_shard(
            lambda _: open_port_session(tar, board, artifacts / EXPORTS_FOLDER),
            tar,
            board,
            dataset,
            destination,
            runs_per_sample,
            Shard(),
            partial(with_progress, title=title, console=console),
        )
