from pathlib import Path

from microforge.formats.archive import ARCHIVE_FILE
from microforge.formats.board import Board
from microforge.formats.measurement import FIRMWARE_FILE, MEASUREMENT_FILE
from microforge.run.samples import predict_latency
from microforge.run.simulator.timing import load_timing


def main(destination: Path, firmware: Path, archive: Path, dataset: Path, *, board: Board) -> None:
    predicted = predict_latency(firmware / FIRMWARE_FILE, archive / ARCHIVE_FILE, board, dataset)
    predicted.write(destination / MEASUREMENT_FILE)


def warm_up() -> None:
    load_timing()
