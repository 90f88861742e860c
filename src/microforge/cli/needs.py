"""Tells `./run` what its arguments call for: `python -m microforge.cli.needs ...`

Prints a line `apt PACKAGE` for each Debian package of a program that is not on PATH, the line
`tensorflow`, `onnx` or `torch` for a model of that format, `npu` for a board that needs Vela, and
`renode` if that is asked for and missing. `--every-board` asks about all boards instead.
"""

import argparse
import contextlib
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from microforge.cli.boards import known_boards
from microforge.cli.errors import CommandError
from microforge.cli.fit_options import FitRequest
from microforge.cli.run_options import read_request
from microforge.config.plan import ALL
from microforge.formats.board import Board
from microforge.formats.conversion import EXTRAS, model_format
from microforge.formats.program import find_program


def needs(arguments: Sequence[str]) -> list[str]:
    if "--every-board" in arguments:
        return sorted(set(_missing_packages(known_boards(Path()).values())))
    if {"-h", "--help"} & set(arguments):
        return []
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    if arguments and arguments[0] == "fit":
        request = FitRequest(parser, arguments[1:]).request()
    else:
        request = read_request(parser, arguments)
    plan = request.plan
    chosen = {*request.tables, *(plan.joined_benchmarks if ALL in request.tables else ())}
    cases = [case for name in chosen & plan.benchmarks.keys() for case in plan.benchmarks[name]]
    # A SavedModel is known by its files, whose path starts at the working directory.
    with contextlib.chdir(request.directory):
        extras = [extra for case in cases for extra in EXTRAS[model_format(case.model.source)]]
    extras += ["npu" for case in cases if case.board.runner.kind == "vela"]
    return sorted({*_missing_packages(case.board for case in cases), *extras})


def needed_programs(board: Board) -> list[str]:
    if board.is_npu or not board.toolchain:
        return list(board.programs)
    # clang leaves the C library and linking to the board's GCC; any other compiler has its own.
    uses_clang = "clang" in Path(board.toolchain).name
    kept = (program for program in board.programs if uses_clang or not program.endswith("gcc"))
    return list(dict.fromkeys((board.toolchain, *kept)))


def _missing_packages(boards: Iterable[Board]) -> Iterator[str]:
    for board in boards:
        packages = board.programs | board.stand_in_for
        for program in (*needed_programs(board), *board.stand_in_for):
            if find_program(program) is None:
                if program == "renode":
                    yield program
                yield from (f"apt {package}" for package in packages.get(program, ()))


if __name__ == "__main__":
    try:
        print(*needs(sys.argv[1:]), sep="\n")
    except (CommandError, OSError) as error:
        sys.exit(str(error))
