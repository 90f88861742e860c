"""Says which tools the configured boards lack, and how to get them. It installs nothing.

The exit status is 0 if those boards have all their tools, and 1 if not, even where a stand-in lets
them run. Whether a real board is plugged in is not checked.
"""

import argparse
import contextlib
import importlib.metadata
import platform
import subprocess
from collections.abc import Iterable, Sequence

from tabulate import tabulate

from microforge import __version__, workflow_root
from microforge.cli.boards import known_boards
from microforge.cli.configuration import add_configuration_options, configured_plan
from microforge.cli.needs import needed_programs
from microforge.config.stand_ins import split_stand_ins, with_stand_ins
from microforge.data.reference.interpreters import why_no_tflite_micro
from microforge.formats.board import Board
from microforge.formats.conversion import ModelFormat, missing_extras, model_format
from microforge.formats.program import find_program, host_compilers

_ANSWER_SECONDS = 20

_FRAMEWORKS: dict[ModelFormat, tuple[str, str]] = {
    "keras": ("TensorFlow", "Keras"),
    "onnx": ("ONNX", ".onnx"),
    "pytorch": ("PyTorch", ".pt2"),
}


def main(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    parser.add_argument("--board", action="append", help="check this one instead; may be repeated")
    parser.add_argument("--all", action="store_true", help="show every other board too")
    add_configuration_options(parser)
    options = parser.parse_args(words)
    if options.board:
        options.config.append(f"boards={options.board}")
    plan = configured_plan(options)
    cases = [case for name in plan.default_benchmarks for case in plan.benchmarks[name]]
    known = {name: with_stand_ins(each) for name, each in known_boards(options.directory).items()}
    boards = {(case.board.name, *needed_programs(case.board)): case.board for case in cases}
    configured = [board for board in boards.values() if board.name in (options.board or known)]
    names = {board.name for board in configured}
    configured += [known[name] for name in dict.fromkeys(options.board or ()) if name not in names]
    others = [known[name] for name in sorted(known.keys() - {board.name for board in configured})]

    _show_python()
    with contextlib.chdir(options.directory):
        is_ready = _show_boards("configured board", configured)
        if options.all and others:
            _show_boards("other board", others)
        formats = {model_format(case.model.source) for case in cases}
    for kind in (each for each in _FRAMEWORKS if each in formats and missing_extras(each)):
        framework, models = _FRAMEWORKS[kind]
        print(f"\nA configured model is in the {models} format, which needs {framework}.")
        is_ready = False
    return 0 if is_ready else 1


def _show_python() -> None:
    version = importlib.metadata.version
    if cause := why_no_tflite_micro():
        reference = f"LiteRT {version('ai-edge-litert')}, with a wider tolerance, because {cause}"
    else:
        reference = f"tflite-micro {version('tflite-micro')}"
    rows = [
        ["microforge", f"{__version__}, with its workflow in {workflow_root()}"],
        ["Python", f"{platform.python_version()} on {platform.system()} {platform.machine()}"],
        ["reference", reference],
    ]
    for kind, (framework, models) in _FRAMEWORKS.items():
        missing = ",".join(missing_extras(kind))
        install = f"not installed; for {models} models, install microforge's extra `{missing}`"
        rows.append([framework, install if missing else "installed"])
    print(tabulate(rows, tablefmt="plain"))


def _show_boards(title: str, boards: Iterable[Board]) -> bool:
    rows, packages, unpackaged = [], set[str](), set[str]()
    lacks_vela, is_ready = False, True
    for board in boards:
        faults = {name: _fault(name, board) for name in needed_programs(board)}
        lacking = {name: fault for name, fault in faults.items() if fault}
        named = list(lacking.values())
        if board.runner.kind == "vela" and importlib.util.find_spec("ethosu") is None:
            named.append("Vela")
            lacks_vela = True
        remedy = "" if named else _stand_ins(board)
        named += board.stand_in_for
        is_ready &= not named
        rows.append([board.name, f"lacks {', '.join(named)}{remedy}" if named else "ready"])
        packages.update(*board.stand_in_for.values())
        packages.update(*(board.programs.get(name, ()) for name in lacking))
        unpackaged |= {name for name in lacking if not board.programs.get(name)}
    print(f"\n{tabulate(rows, [title, 'tools'], disable_numparse=True)}")
    if packages:
        print(f"\nOn Debian or Ubuntu: sudo apt-get install {' '.join(sorted(packages))}")
        print("Elsewhere, put those programs on PATH.")
    if unpackaged:
        print(f"\nNo Debian package is known for: {', '.join(sorted(unpackaged))}")
        print("Put them on PATH (for Renode, see docs/hardware.md), or correct `toolchain`.")
    if lacks_vela:
        print("\nFor Vela, install microforge's extra `npu`, as ./run does.")
    return is_ready


def _stand_ins(board: Board) -> str:
    builders, emulators = split_stand_ins(board)
    used = [name for name, gone in (("Zig", builders), ("the simulator", emulators)) if gone]
    return f", but runs with {' and '.join(used)}"


def _fault(program: str, board: Board) -> str | None:
    if program == "cc" and host_compilers():
        return None
    if find_program(program) is None:
        return program
    if program.endswith("gcc") and not _has_c_library(program, board):
        return f"the C library of {program}"
    return None


def _has_c_library(compiler: str, board: Board) -> bool:
    """Debian's compilers can be installed without one."""
    flags = board.libc_flags if compiler != "gcc" else ()
    try:
        subprocess.run(
            [compiler, *flags, "-E", "-x", "c", "-"],
            input=b"#include <string.h>\n",
            capture_output=True,
            timeout=_ANSWER_SECONDS,
            check=True,
        )
    except (OSError, subprocess.SubprocessError):
        return False
    return True
