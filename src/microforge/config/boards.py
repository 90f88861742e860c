"""Reads the boards' files: the built-in ones, and those of the working directory."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from microforge.config.cores import SIMULATED, defaults_of
from microforge.config.errors import ConfigError, unknown
from microforge.config.inheritance import core_of, extend, merge
from microforge.config.layers import refuse_repeated_keys
from microforge.config.plausibility import check_plausible
from microforge.config.shorthand import spell_out
from microforge.formats.board import Board, MemoryMap

# A board travels to each job on its command line.
_MOST_DRIVER_CHARACTERS = 32768
_NOT_IN_FILES = {"format_version", "name", "own_drivers", "stand_in_for"}


def find_boards(workflow: Path, directory: Path) -> dict[str, Board]:
    """A board of the working `directory` replaces the built-in one of its name."""
    roots = [workflow.resolve()]
    if directory.resolve() not in roots:
        roots.append(directory)
    return load_boards(*(root / "config" / "boards" for root in roots))


def load_boards(*folders: Path) -> dict[str, Board]:
    """Every board in `folders`. A bad file raises ValueError, with its name and the cause.

    A board may extend one of its own folder or of an earlier one, so a later folder never
    changes the boards that it does not replace.
    """
    boards: dict[str, Board] = {}
    for folder in folders:
        boards |= _load_folder(folder, boards)
    return boards


def _load_folder(folder: Path, earlier: Mapping[str, Board]) -> dict[str, Board]:
    paths = {path.stem: path for path in sorted((*folder.glob("*.yml"), *folder.glob("*.yaml")))}
    loaded: dict[str, Board] = {}

    def load(name: str, children: tuple[str, ...] = ()) -> Board:
        if name in children:
            circle = " extends ".join((*children[children.index(name) :], name))
            raise ValueError(f"{paths[name]}: {circle}; let one of them extend another board.")
        if name not in loaded:
            fields = _read_fields(paths[name])
            has_parent = "extends" in fields
            parent = find_parent(name, fields.pop("extends"), children) if has_parent else None
            loaded[name] = _make_board(paths[name], fields, parent)
        return loaded[name]

    def find_parent(name: str, wanted: object, children: tuple[str, ...]) -> Board:
        if not isinstance(wanted, str):
            raise ValueError(f"{paths[name]}: extends takes one board's name, such as rpi_pico.")
        if wanted in paths and not (wanted == name and name in earlier):
            return load(wanted, (*children, name))
        if wanted not in earlier:
            cause = unknown("board", wanted, {*earlier, *paths})
            raise ValueError(f"{paths[name]}: extends: {cause}.")
        return earlier[wanted]

    return {name: load(name) for name in paths}


def _read_fields(path: Path) -> dict[str, Any]:
    try:
        fields = yaml.load(path.read_bytes(), yaml.CSafeLoader)
    except OSError as error:
        raise ValueError(f"{path}: it cannot be read: {error.strerror}.") from error
    except yaml.YAMLError as error:
        raise ValueError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    if not isinstance(fields, dict):
        raise ValueError(f"{path} must hold the keys of a board; see docs/boards.md.")
    if fields.keys() & {"extends", "chip"}:
        try:
            refuse_repeated_keys(path)
        except ConfigError as error:
            raise ValueError(str(error)) from error
    known = {*Board.model_fields, "extends"}
    for key in (key for key in fields if key not in known):
        if key in MemoryMap.model_fields:
            raise ValueError(f"{path}: write `memory: {{{key}: {fields[key]}}}`.")
        raise ValueError(f"{path}: {unknown('key', key, known - _NOT_IN_FILES)}.")
    return fields


def _make_board(path: Path, given: Mapping[str, Any], parent: Board | None) -> Board:
    try:
        fields = spell_out(given) | {"name": path.stem}
        others = fields.get("other_runners")
        for runner in (fields.get("runner"), *(others if isinstance(others, list) else ())):
            if isinstance(runner, dict) and runner.get("kind") == "serial":
                raise ValueError("set `runner: serial` in the configuration, not in a board's file")
        fields = extend(parent, fields) if parent else fields
        board = Board.model_validate(merge(defaults_of(core_of(fields)), fields))
        if board.chip or parent:
            check_plausible(board)
    except ValidationError as error:
        raise ValueError(f"{path}: {_causes(error)}; see docs/boards.md.") from error
    except ValueError as error:
        raise ValueError(f"{path}: {error}; see docs/boards.md.") from error
    if board.runner.kind == SIMULATED:
        board = board.run_by(SIMULATED)
    return board.model_copy(update={"own_drivers": _own_drivers(path, board, "drivers" in given)})


def _causes(error: ValidationError) -> str:
    mistakes = error.errors()
    # A misspelt core makes other keys go missing.
    if causes := [mistake for mistake in mistakes if mistake["type"] != "missing"]:
        mistakes = causes
    return "; ".join(
        f"{'.'.join(map(str, mistake['loc'])) or 'board'}: "
        + mistake["msg"].removeprefix("Value error, ")
        for mistake in mistakes
    )


def _own_drivers(path: Path, board: Board, names_drivers: bool) -> dict[str, str]:
    inherited = {} if names_drivers else board.own_drivers
    own = {
        name: inherited.get(name) or _read_driver(path, name)
        for name in board.drivers
        if name.endswith((".c", ".h"))
    }
    if sum(map(len, own.values())) > _MOST_DRIVER_CHARACTERS:
        raise ValueError(
            f"{path}: its C files exceed {_MOST_DRIVER_CHARACTERS} characters; "
            "reach a vendor's headers with -I in cflags instead."
        )
    return own


def _read_driver(board_file: Path, name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]*", name, re.ASCII):
        raise ValueError(
            f"{board_file}: the driver {name!r} must lie beside this file, "
            "with only letters, digits and _ . - in its name."
        )
    path = board_file.with_name(name)
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ValueError(f"{board_file}: cannot read {path} ({error.strerror}).") from error
    if "\0" in text:
        raise ValueError(f"{path} is not text that a C compiler reads; save it as UTF-8.")
    return text
