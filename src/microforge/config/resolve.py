"""Resolves a model's options, boards and data from the levels at which they may stand."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from microforge.config.errors import ConfigError, missing_file, unknown
from microforge.config.schema import ArchiveSettings, ModelSettings, Options, ScoredOptions
from microforge.config.serial import check_serial, is_on_port
from microforge.config.stand_ins import with_stand_ins
from microforge.formats.board import Board, Timeouts
from microforge.formats.budgets import Budgets, Expectations
from microforge.formats.cmsis_nn import CmsisNn
from microforge.formats.dataset import DatasetSpec, metric_file
from microforge.formats.front_end_kinds import front_end_file
from microforge.formats.original import ARCHIVE_SUFFIXES
from microforge.formats.status import CaseError

TIMEOUT_KEYS = {name: f"{name}_timeout" for name in Timeouts.model_fields}


def _on_a_serial_line(where: str, board: Board, baud_rate: int) -> Board:
    try:
        return board.through_uart(baud_rate)
    except CaseError as error:
        raise ConfigError(f"{where}.baud_rate", error.reason.removesuffix(".")) from error


def resolve_boards(
    where: str,
    options: Options,
    boards: Mapping[str, Board],
    stand_in_for: Collection[str] | None = None,
) -> list[Board]:
    timeouts = {name: getattr(options, key) for name, key in TIMEOUT_KEYS.items()}
    given = {name: seconds for name, seconds in timeouts.items() if seconds}
    resolved = []
    for name in dict.fromkeys(options.boards):
        board = boards[name].overridden(options.toolchain, options.cflags)
        if is_on_port(options, board):
            # The other stages must not touch the chip, and they predict its time.
            board = board.run_by("simulated") if board.chip else board
        elif options.runner and options.runner in board.runners:
            board = board.run_by(options.runner)
        elif options.runner == "simulated" and board.runner.kind == "hardware":
            # Whoever asks for a simulation does not expect a chip's flash to be overwritten.
            raise ConfigError(
                where, f"{name} cannot be simulated: give its file a `chip` (docs/boards.md)"
            )
        if options.serial_number:
            board = board.among(options.serial_number)
        if given:
            board = board.model_copy(update={"timeouts": board.timeouts.model_copy(update=given)})
        resolved.append(board)
    if options.runner == "serial":
        check_serial(where, options, resolved)
    elif "runner" not in options.model_fields_set and (options.port or options.flash_command):
        raise ConfigError(where, "`port` and `flash_command` need `runner: serial`: add that")
    elif options.runner and all(board.runner.kind != options.runner for board in resolved):
        raise ConfigError(
            where,
            f"none of its boards ({', '.join(options.boards)}) has the runner {options.runner}: "
            "choose another board (`microforge boards`), or leave `runner` out",
        )
    if options.baud_rate and options.runner != "serial":
        resolved = [_on_a_serial_line(where, board, options.baud_rate) for board in resolved]
    # The simulator has no serial line for MLPerf Tiny's protocol.
    is_terminal = options.project_type == "mlperftiny"
    return [
        with_stand_ins(
            board,
            stand_in_for,
            keep_toolchain=bool(options.toolchain),
            keep_runner=is_terminal or options.runner == board.runner.kind,
        )
        for board in resolved
    ]


def resolve_options(levels: Mapping[str, Options], boards: Mapping[str, Board]) -> Options:
    """`levels` runs from the outermost to the innermost, under their places in the file."""
    given: dict[str, Any] = {}
    budgets: dict[str, Any] = {}
    expect: dict[str, Any] = {}
    for where, level in levels.items():
        budgets |= level.budgets.model_dump(exclude_unset=True)
        expect |= level.expect.model_dump(exclude_unset=True)
        given |= {key: getattr(level, key) for key in level.model_fields_set}
        for key in ("boards", "board_variants"):
            for name in (name for name in getattr(level, key) if name not in boards):
                raise ConfigError(f"{where}{key}", unknown("board", name, boards))
        check_exists(f"{where}tuning", level.tuning)
        check_exists(f"{where}front_end", front_end_file(level.front_end))
        if level.cmsis_nn:
            _check_cmsis_nn(f"{where}cmsis_nn", level.cmsis_nn, boards)
        if level.template:
            check_exists(f"{where}template", level.template.path)
            check_exists(f"{where}template.crt", level.template.crt)
        for name, path in level.custom_ops.items():
            check_exists(f"{where}custom_ops.{name}", path)
    given |= {"budgets": Budgets(**budgets), "expect": Expectations(**expect)}
    return Options(**{key: value for key, value in given.items() if key in Options.model_fields})


def _check_cmsis_nn(where: str, given: CmsisNn, boards: Mapping[str, Board]) -> None:
    check_exists(f"{where}.include", given.include)
    for library in given.libraries:
        check_exists(f"{where}.library", library)
    for name in given.library if isinstance(given.library, dict) else ():
        if name not in boards:
            raise ConfigError(f"{where}.library", unknown("board", name, boards))


def resolve_archive(where: str, entry: ModelSettings) -> ArchiveSettings | None:
    given = entry.model_dump(include=set(ArchiveSettings.model_fields), exclude_none=True)
    if not entry.file_name.lower().endswith(ARCHIVE_SUFFIXES):
        for key in given:
            raise ConfigError(f"{where}.{key}", "only an archive (.tar) takes this key: remove it")
        return None
    check_exists(f"{where}.reference", entry.reference)
    if entry.reference and len(given) > 1:
        raise ConfigError(where, "`reference` gives the tensors: remove `inputs` and `outputs`")
    return ArchiveSettings(**given)


def check_surroundings(where: str, options: Options, is_archive: bool) -> None:
    for key in (key for key in ("front_end", "decision", "detection") if getattr(options, key)):
        if is_archive:
            raise ConfigError(where, f"an archive is compiled already: set `{key}: null` for it")
        if options.project_type == "mlperftiny":
            cause = f"MLPerf Tiny's firmware runs the model alone: remove `{key}` or `project_type`"
            raise ConfigError(where, cause)
    if options.detection and (options.front_end or options.decision):
        cause = "`detection` is for images, and `front_end` and `decision` are for streams"
        raise ConfigError(where, f"{cause}: remove one")
    if options.front_end and options.decision and options.decision.step_ms:
        raise ConfigError(where, "the front end sets the pace: remove `step_ms` from `decision`")


def resolve_dataset(
    levels: Mapping[str, ScoredOptions], builtins: Mapping[str, DatasetSpec]
) -> tuple[DatasetSpec | None, str | None]:
    dataset, metric = None, None
    for where, level in levels.items():
        metric = level.metric or metric
        check_exists(f"{where}metric", metric_file(level.metric))
        if "dataset" in level.model_fields_set:
            dataset = level.dataset
            if dataset is None:
                continue
            metric = level.metric or dataset.metric or metric
            dataset = _resolved(f"{where}dataset", dataset, builtins)
    return dataset, metric


def resolve_calibration(
    levels: Mapping[str, ScoredOptions], builtins: Mapping[str, DatasetSpec]
) -> DatasetSpec | None:
    calibration = None
    for where, level in levels.items():
        if "calibration" in level.model_fields_set:
            given = level.calibration
            calibration = given and _resolved(f"{where}calibration", given, builtins)
    return calibration


def _resolved(where: str, spec: DatasetSpec, builtins: Mapping[str, DatasetSpec]) -> DatasetSpec:
    try:
        spec = spec.resolve(builtins)
    except ValidationError as error:
        raise ConfigError(where, error.errors()[0]["msg"]) from error
    except ValueError as error:
        raise ConfigError(where, str(error)) from error
    check_exists(f"{where}.metric", metric_file(spec.metric))
    for source in spec.sources().values():
        check_exists(where, source.path)
    return spec


def check_exists(where: str, path: Path | None) -> None:
    try:
        if path is not None and not path.exists():
            raise ConfigError(where, missing_file(path))
    except OSError as error:
        raise ConfigError(where, f"{path} cannot be read: {error.strerror}") from error
