"""Which of a model's boards is on its `port`, for the runner `serial`."""

from collections.abc import Sequence

from microforge.config.errors import ConfigError
from microforge.config.schema import Options
from microforge.formats.board import Board
from microforge.formats.runner import SerialRunner

_BAUD_RATE = 115200
# Unlike a probe's, this flashing includes an SDK's first build.
_FLASH_SECONDS = 900


def is_on_port(options: Options, board: Board) -> bool:
    """`host` alone stands for any core, in portable C. Beside other boards it is itself."""
    if options.runner != "serial" or board.is_npu or board.runner.kind == "simulator":
        return False
    if board.architecture == "host":
        return len(set(options.boards)) == 1
    return board.architecture != "hexagon"


def on_port(options: Options, board: Board) -> Board:
    """The board as the runner `serial` reaches it. Every other stage has `board` itself."""
    assert options.port
    runner = SerialRunner(
        kind="serial",
        port=options.port,
        flash_command=options.flash_command,
        flash_seconds=options.flash_timeout or _FLASH_SECONDS,
    )
    return board.model_copy(update={"runner": runner, "baud_rate": options.baud_rate or _BAUD_RATE})


def check_serial(where: str, options: Options, boards: Sequence[Board]) -> None:
    attached = [board for board in boards if is_on_port(options, board)]
    if len(attached) != 1:
        raise ConfigError(
            where,
            f"the runner serial measures one microcontroller, and its boards "
            f"({', '.join(options.boards)}) have {len(attached)}: name the one on the port",
        )
    if not options.port:
        raise ConfigError(where, "the runner serial needs `port` (--port), such as /dev/ttyACM0")
    if options.project_type != "host_driven":
        raise ConfigError(where, "the runner serial has its own firmware: remove `project_type`")
    (board,) = attached
    variants = options.board_variants.get(board.name, options.variants)
    if "tuned" in variants and board.runner.kind == "hardware":
        raise ConfigError(
            where,
            f"`tuned` would flash {board.name} with trials, which has no chip model to time them: "
            "choose another variant for the runner serial",
        )
