"""Runs the workflow, on model files or on the benchmarks of a configuration.

  microforge run door.tflite --board mps2_an386    makes results/door.csv
  microforge run results/kws.csv                   a built-in benchmark
  microforge run                                   those of config/config.yaml

A model is a .tflite, .onnx, .pt2 or .keras file, or a SavedModel's folder. Every argument that is
not listed here goes to Snakemake, such as --cores 4 or -n. The exit status is Snakemake's.
"""

import argparse
import contextlib
import gc
from collections.abc import Sequence
from pathlib import Path

from microforge.cli.launch import prepare_to_run, run_snakemake


def main(parser: argparse.ArgumentParser, words: Sequence[str]) -> int:
    prepare_to_run(words)
    from microforge.cli.run_options import read_request
    from microforge.workflow.folder import require_writable
    from microforge.workflow.progress import found_nothing_to_do

    request = read_request(parser, words)
    require_writable(request.directory.absolute())
    status = run_snakemake(request.arguments)
    gc.freeze()
    tables = [Path("results", f"{name}.csv") for name in request.tables]
    tables = [table for table in tables if (request.directory / table).is_file()]
    if status == 0 and found_nothing_to_do():
        with contextlib.chdir(request.directory):
            _show_again(tables)
    # The workflow names the tables that it writes, but from within the working directory.
    if status == 0 and (found_nothing_to_do() or request.directory != Path()):
        for table in tables:
            print(f"The table is {request.directory / table}")
    return status


def _show_again(tables: Sequence[Path]) -> None:
    from microforge.formats.manifest import Manifest, manifest_path
    from microforge.results.verdict import read_rows, summary

    # Another target than these tables may have been all that was up to date.
    with contextlib.suppress(OSError, ValueError):
        cases = (case for table in tables for case in Manifest.read(manifest_path(table)).cases)
        if rows := read_rows({Path(case.artifacts) for case in cases}):
            print(f"\n{summary(rows)}\n")
