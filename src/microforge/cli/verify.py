"""Makes a table again in a clean folder, from its manifest, and compares every artifact.

Exits with 1 if one differs, and names the first and why. Times from a timer are not compared.
A table from another version of microforge may have other working files, projects and exports.
"""

import argparse
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from microforge.cli.errors import CommandError
from microforge.cli.launch import run_snakemake
from microforge.formats.manifest import manifest_path
from microforge.formats.status import Status
from microforge.results.verify import (
    RecordedRun,
    differences,
    excused_files,
    first_edit,
    prepare_rebuild,
    unreached_boards,
)
from microforge.results.verify.rebuild import CONFIGURATION_FILE


def main(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    parser.add_argument("table", type=Path, help="such as results/kws.csv")
    parser.add_argument("-c", "--cores", default="all", help="for the rebuild (default: all)")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="rebuild in this new folder")
    options = parser.parse_args(words)
    if not options.table.is_file():
        raise CommandError(f"{options.table} does not exist; name a table in results/.")
    if options.table.suffix == ".json":
        raise CommandError(f"{options.table} is no table; name the .csv file beside it.")
    try:
        table = RecordedRun.read(options.table)
    except ValueError as error:
        raise CommandError(f"{error}.") from error
    if edit := first_edit(table):
        print(edit)
        return 1
    if options.keep:
        options.keep.mkdir(parents=True)
    with tempfile.TemporaryDirectory(prefix="microforge-verify-") as scratch:
        rebuilt = _rebuild(table, (options.keep or Path(scratch)).resolve(), options.cores)
        found = list(differences(table, rebuilt))
        unreached = unreached_boards(table, rebuilt)
    status = _report(table, found, excused_files(table, rebuilt), unreached)
    then, now = table.manifest.software.commit, rebuilt.manifest.software.commit
    if found and then and then != now and "microforge's code" in found[0]:
        print(f"To get the same firmware, check out microforge's commit {then}, which made it.")
    return status


def _rebuild(table: RecordedRun, scratch: Path, cores: str) -> RecordedRun:
    folder = prepare_rebuild(table.manifest, table.folder, scratch)
    benchmarks = list(table.manifest.configuration["benchmarks"])
    # Asking for the manifest's benchmarks by name allows a table that was renamed.
    target = Path("results", f"{benchmarks[0] if len(benchmarks) == 1 else 'all'}.csv")
    print(f"Rebuilding {_cases(table)} in {folder}", file=sys.stderr)
    arguments = [
        str(target),
        f"--cores={cores}",
        f"--configfile={CONFIGURATION_FILE}",
        "--no-hooks",
    ]
    # A profile of the user's could turn on the cache, and then nothing would be rebuilt.
    arguments += ["--profile=none", "--logger=microforge"]
    if run_snakemake(arguments, folder) or not manifest_path(folder / target).exists():
        raise CommandError("The rebuild stopped; see its messages above.")
    return RecordedRun.read(folder / target)


def _cases(table: RecordedRun) -> str:
    count = len(table.manifest.cases)
    return f"{count:,} case{'s' * (count != 1)}"


def _report(
    table: RecordedRun, found: Sequence[str], excused: Sequence[str], unreached: Sequence[str]
) -> int:
    rows = [row for _, row in table.cases()]
    if found:
        print(f"{found[0]}\nCases that differ: {len(found)} of {len(rows)}.")
        return 1
    if unreached:
        print(
            f"{table.path} is reproduced, but for the outputs of the boards that were not reached:",
            *unreached,
            sep="\n",
        )
    elif excused:
        print(
            f"{table.path} is reproduced: the C, firmware, outputs and figures are the same in its "
            f"{_cases(table)}.\nAnother version of microforge made it, and wrote these "
            f"differently: {', '.join(excused)}."
        )
    else:
        print(f"{table.path} is reproduced: no artifact differs in its {_cases(table)}.")
    if partial := sum(row["status"] in (Status.UNAVAILABLE, Status.FAILED) for row in rows):
        print(f"Cases that did not finish then, and are compared as far as they came: {partial}.")
    return 0
