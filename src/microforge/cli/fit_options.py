"""From the words after `microforge fit` to a run of one model on every chip."""

import argparse
import json
import math
import re
from collections.abc import Sequence
from typing import Any

from microforge.cli.boards import known_boards
from microforge.cli.configuration import configured_plan
from microforge.cli.errors import CommandError
from microforge.cli.model_files import name_models
from microforge.cli.run_options import (
    Request,
    add_conversion_options,
    add_running_options,
    conversion_settings,
    dataset_setting,
    locate,
    make_request,
    parse_models,
)
from microforge.config.errors import unknown
from microforge.config.plan import ALL
from microforge.formats.budgets import Expectations
from microforge.workflow.folder import require_writable

# A kernel's time hardly depends on its data, so these are for checking the outputs.
_SAMPLES = 2
# A count is of one core, and a score of a whole data set. The budgets of memory hold on any chip.
_OTHER_BUDGETS = ("instructions", "cycles", "packets", "score")
_TIME = re.compile(r"([\d.e+-]+) *(ms|s|us|µs)?", re.IGNORECASE)
_MILLISECONDS = {"": 1, "ms": 1, "s": 1000, "us": 0.001, "µs": 0.001}


class FitRequest:
    def __init__(self, parser: argparse.ArgumentParser, words: Sequence[str]) -> None:
        parser.usage = "%(prog)s MODEL [options] [Snakemake's options]"
        add = parser.add_argument
        add("--max-latency", type=_milliseconds, metavar="MS", help="the longest inference allowed")
        add("--board", action="append", help="only this chip; may be repeated")
        add("--dataset", help="a file, a folder or a built-in set; default: random")
        add("--samples", metavar="N", default=_SAMPLES, help=f"on each chip; default: {_SAMPLES}")
        add_conversion_options(parser)
        add_running_options(parser)
        options, models, self._others = parse_models(parser, words)
        if len(models) != 1:
            raise CommandError(
                "Give one model: a .tflite, .onnx, .pt2 or .keras file, or a SavedModel."
            )
        require_writable(options.directory.absolute())
        self._options, self._path = options, locate(models[0], options.directory)
        self.max_latency_ms: float | None = options.max_latency

        boards = known_boards(options.directory)
        chips = {name: board for name, board in boards.items() if board.chip}
        for name in (name for name in options.board or () if name not in chips):
            if name in boards and boards[name].exports_only:
                raise CommandError(
                    f"--board: {name} has no model of its time. `microforge run --board {name}` "
                    "shows whether the model fits, and docs/measure.md how to time it."
                )
            raise CommandError(f"--board: {unknown('chip', name, chips)}.")
        self.boards = {name: chips[name] for name in options.board or sorted(chips)}

        benchmarks = configured_plan(options).benchmarks
        sweeps = [name for name, cases in benchmarks.items() if cases[0].model.point]
        ((self.name, named),) = name_models(models, [*sweeps, ALL]).items()
        (self._model,) = named
        self._other_models = {case.model.name for case in benchmarks.get(self.name, ())}

    def request(self, small_on: Sequence[str] = ()) -> Request:
        options = self._options
        model: dict[str, Any] = {
            "path": self._path,
            "dataset": options.dataset and dataset_setting(options.dataset, options.directory),
            **conversion_settings(options),
            "samples": options.samples,
            "boards": list(self.boards),
            "runner": "simulated",
            "variants": "fast",
            "board_variants": dict.fromkeys(small_on, "small"),
            "budgets": dict.fromkeys(_OTHER_BUDGETS) | {"latency_ms": self.max_latency_ms},
            # What the configuration may say for its own boards.
            "expect": dict.fromkeys(Expectations.model_fields),
            **dict.fromkeys(("require", "template", "baud_rate", "tuning")),
            "project_type": "host_driven",
        }
        # The table takes the place of any benchmark's that has its name.
        models = dict.fromkeys(self._other_models) | {self._model: model}
        # In a file, since --config cannot say null.
        file = options.directory / "work" / "fit" / f"{self.name}.json"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps({"benchmarks": {self.name: {"models": models}}}), "utf-8")
        layered = argparse.Namespace(**vars(options))
        layered.configfile = [*options.configfile, str(file)]
        return make_request(layered, [f"results/{self.name}.csv", *self._others])


def _milliseconds(text: str) -> float:
    try:
        found = _TIME.fullmatch(text.strip())
        value = float(found[1]) * _MILLISECONDS[(found[2] or "").lower()] if found else 0
    except (ValueError, KeyError):
        value = 0
    if not 0 < value < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is no time; write 20, 20ms or 0.02s")
    return value
