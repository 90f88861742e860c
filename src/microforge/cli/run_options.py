"""From the words after `microforge run` to a plan, and to Snakemake's arguments."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

import yaml

from microforge import workflow_root
from microforge.cli.configuration import add_configuration_options, configured_plan
from microforge.cli.errors import CommandError
from microforge.cli.model_files import is_model, name_models
from microforge.config.errors import missing_file
from microforge.config.plan import ALL, Plan
from microforge.formats.conversion import Quantize
from microforge.formats.dataset import load_builtin_datasets

# Whoever gives Snakemake one of these wants its own log.
_ABOUT_THE_LOG = ("--logger", "--verbose", "--quiet", "-q", "--printshellcmds", "-p", "--debug")


@dataclass(frozen=True)
class Request:
    directory: Path
    arguments: list[str]
    plan: Plan
    # The tables that it asks for, by name.
    tables: list[str]


def read_request(parser: argparse.ArgumentParser, words: Sequence[str]) -> Request:
    _add_options(parser)
    options, models, others = parse_models(parser, words)
    settings = {"boards": options.board, "variants": options.variant, "samples": options.samples}
    settings["runner"] = options.runner or (options.port and "serial")
    # As a quoted text, whatever YAML would make of it.
    settings["port"] = options.port and json.dumps(os.path.abspath(options.port))  # noqa: PTH100
    if models:
        settings["benchmarks"] = benchmarks = _benchmarks(models, options)
        others[:0] = [f"results/{name}.csv" for name in benchmarks]
    elif options.dataset or options.name:
        raise CommandError("--dataset and --name are for model files; give one.")
    elif given := conversion_settings(options):
        key = next(iter(given))
        flag = key.replace("_", "-")
        raise CommandError(
            f"--{flag} is for model files; give one, or set `{key}` in the configuration."
        )
    options.config += [f"{key}={_yaml(value)}" for key, value in settings.items() if value]
    try:
        return make_request(options, others)
    except CommandError as error:
        # Without model files the configuration is Snakemake's business, and so is the status.
        raise error if models else SystemExit(str(error)) from None


def parse_models(
    parser: argparse.ArgumentParser, words: Sequence[str]
) -> tuple[argparse.Namespace, list[Path], list[str]]:
    """The options, the model files, and the words that are Snakemake's."""
    options, others = parser.parse_known_args(words)
    # Snakemake would take what follows these for more of their values.
    others[:0] = _take_strays(options.configfile) + _take_strays(options.config)
    options.directory.mkdir(parents=True, exist_ok=True)
    models = [Path(word) for word in others if is_model(word)]
    return options, models, [word for word in others if not is_model(word)]


def make_request(options: argparse.Namespace, others: list[str]) -> Request:
    plan = configured_plan(options)
    if not (options.show_log or any(word.startswith(_ABOUT_THE_LOG) for word in others)):
        others.append("--logger=microforge")
    targets = (Path(word) for word in others if Path(word).parent == Path("results"))
    tables = [ALL if each.suffix == ".html" else each.name.removesuffix(".csv") for each in targets]
    arguments = [*_passed_on(options), *others]
    return Request(options.directory, arguments, plan, tables or list(plan.default_benchmarks))


def _add_options(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [MODEL | TARGET]... [options] [Snakemake's options]"
    add = parser.add_argument
    add("--board", action="append", help="see `microforge boards`; may be repeated")
    add("--variant", action="append", help="such as fast, small or plain; may be repeated")
    add("--runner", help="simulated, to time a real board that is not attached; or serial")
    add("--port", help="of the board that holds an export's measure application")
    add("--samples", metavar="N", help="at most this many for each model")
    add("--dataset", help="for the models: a file, a folder or a built-in set; default: random")
    add("--name", help="put the models in one table, results/NAME.csv")
    add_conversion_options(parser)
    add_running_options(parser)


def add_conversion_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--quantize", choices=get_args(Quantize), help="default: int8, but none for a .tflite file")
    add(
        "--calibration", metavar="DATASET", help="what quantising calibrates on; default: --dataset"
    )
    add("--signature", metavar="NAME", help="the one to compile, of a file that has several")
    add(
        "--front-end", metavar="KIND", help="micro_features, a .tflite file, or '{kind: mfcc, ...}'"
    )
    add("--decision", metavar="KEYS", help="such as '{threshold: 0.97, average_over: 5}'")
    add("--detection", metavar="KEYS", help="such as '{kind: yolo, coordinates: pixels}'")


def conversion_settings(options: argparse.Namespace) -> dict[str, Any]:
    """Those that were given, for the models on the command line."""
    calibration = options.calibration and dataset_setting(options.calibration, options.directory)
    given = {
        "quantize": options.quantize,
        "signature": options.signature,
        "calibration": calibration,
        "front_end": options.front_end and _front_end(options.front_end, options.directory),
        "decision": options.decision
        and _mapping("--decision", options.decision, options.directory),
        "detection": options.detection
        and _mapping("--detection", options.detection, options.directory),
    }
    return {key: value for key, value in given.items() if value}


def _front_end(word: str, directory: Path) -> dict[str, Any]:
    if not word.startswith("{"):
        return {"path": locate(Path(word), directory)} if is_model(word) else {"kind": word}
    return _mapping("--front-end", word, directory)


def _mapping(flag: str, text: str, directory: Path) -> dict[str, Any]:
    with suppress(yaml.YAMLError):
        if isinstance(keys := yaml.safe_load(text), dict):
            path = {"path": locate(Path(str(keys["path"])), directory)} if "path" in keys else {}
            return keys | path
    raise CommandError(f"{flag} is {text!r}; write its keys in quotes, as '{{key: value, ...}}'.")


def add_running_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--profile", action="append", default=[], help="slurm, cluster, or a profile of your own")
    add("--show-log", action="store_true", help="show Snakemake's log, not a progress bar")
    add_configuration_options(parser)


def _take_strays(values: list[str]) -> list[str]:
    strays = [word for word in values if is_model(word) or Path(word).parts[:1] == ("results",)]
    values[:] = [word for word in values if word not in strays]
    return strays


def _benchmarks(models: Sequence[Path], options: argparse.Namespace) -> dict[str, Any]:
    taken = [*configured_plan(options).benchmarks, ALL]
    if options.name in taken:
        raise CommandError(f"The name {options.name!r} is taken; give another --name.")
    benchmarks: dict[str, Any] = {}
    for title, named in name_models(models, taken, options.name).items():
        entries = {name: {"path": locate(file, options.directory)} for name, file in named.items()}
        benchmarks[title] = {"models": entries, **conversion_settings(options)}
        if options.dataset:
            benchmarks[title]["dataset"] = dataset_setting(options.dataset, options.directory)
    return benchmarks


def dataset_setting(word: str, directory: Path) -> dict[str, Any]:
    if word.startswith("{") and ": " in word:
        return _mapping("A data set", word, directory)
    if not Path(word).exists() and word in load_builtin_datasets(workflow_root()):
        return {"builtin": word}
    return {"path": locate(Path(word), directory)}


def locate(path: Path, directory: Path) -> str:
    """A path from the command line, as the configuration of `directory` would have it."""
    if not path.exists():
        raise CommandError(missing_file(path))
    whole, base = path.absolute(), directory.absolute()
    if not str(whole).isprintable():
        raise CommandError(f"{str(whole)!r} has a character that is not text; rename it.")
    inside = str(whole.relative_to(base) if whole.is_relative_to(base) else whole)
    return str(whole) if inside.startswith("~") else inside


def _yaml(value: Any) -> str:
    if isinstance(value, str):
        return value
    return yaml.safe_dump(value, default_flow_style=True, width=sys.maxsize).strip()


def _passed_on(options: argparse.Namespace) -> list[str]:
    words = ["--configfile", *options.configfile] if options.configfile else []
    words += ["--config", *options.config] if options.config else []
    words += [f"--profile={_find_profile(name)}" for name in options.profile]
    # Last, as it ends the lists above.
    return [*words, f"--directory={options.directory}"]


def _find_profile(name: str) -> str:
    """The user's own comes before the workflow's."""
    from snakemake.cli import get_profile_dir

    places = (name, Path("profiles", name), workflow_root() / "profiles" / name)
    candidates = map(str, (*places, workflow_root() / name))
    return next((place for place in candidates if get_profile_dir(place)), name)
