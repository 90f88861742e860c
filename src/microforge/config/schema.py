"""The keys of the configuration. config/README.md is their manual.

`python -m microforge.config > config/config.schema.json` regenerates the JSON schema.
"""

import json
import os
import shlex
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, StringConstraints

from microforge.formats.archive import SECTION_PATTERN, ExportOptions
from microforge.formats.board import LONGEST_SECONDS
from microforge.formats.budgets import Budgets, Expectations
from microforge.formats.build import BuildOptions
from microforge.formats.cmsis_nn import CmsisNn
from microforge.formats.conversion import DEFAULT_SCORE_DROP, Quantize
from microforge.formats.dataset import DatasetSpec, Metric
from microforge.formats.decision import Decision
from microforge.formats.detection import DetectionSpec
from microforge.formats.front_end_kinds import FrontEnd
from microforge.formats.original import TensorSettings
from microforge.formats.project import ProjectType
from microforge.formats.record import Record
from microforge.formats.source import Source
from microforge.formats.template import Template
from microforge.formats.user_path import UserPath
from microforge.formats.values import Count, as_list, refuse_boolean
from microforge.formats.variant import Variant


def _as_serial_numbers(value: Any) -> Any:
    numbers = value if isinstance(value, list | tuple) else [] if value is None else [value]
    if any(isinstance(number, float | bool) for number in numbers):
        raise ValueError("YAML does not read this as text: put it in quotes")
    return numbers


def _as_grids(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _all_as_none(value: Any) -> Any:
    return None if value == "all" else value


def _auto_as_none(value: Any) -> Any:
    return None if value == "auto" else value


def _in_home(program: str) -> str:
    # As text, since `./python` is not the `python` on PATH.
    return os.path.expanduser(program)  # noqa: PTH111


def _as_port(port: str) -> str:
    if "://" in port or not port.isprintable():
        raise ValueError("give the path of a serial port on this computer, such as /dev/ttyACM0")
    return _in_home(port)


def _split_flags(value: Any) -> Any:
    return shlex.split(value) if isinstance(value, str) else value


def _check_table_name(name: str) -> str:
    if name == "all":
        raise ValueError("the name 'all' is reserved: choose another")
    if not name[:1].isalnum() or not all(c.isalnum() or c in " _.+-" for c in name):
        raise ValueError(
            "a benchmark names a file, so start with a letter or digit, "
            "and go on with those, spaces and _ . + -"
        )
    return name


Seconds = Annotated[float, Field(gt=0, le=LONGEST_SECONDS), BeforeValidator(refuse_boolean)]
Name = Annotated[str, StringConstraints(min_length=1, max_length=100)]
Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, pattern=r"^[^\x00]*$")]
Section = Annotated[str, Field(pattern=SECTION_PATTERN)]
Variants = Annotated[tuple[Variant, ...], Field(min_length=1), BeforeValidator(as_list)]


class Options(Record):
    """What may stand at the top, under a benchmark or under a model. The innermost wins."""

    # YAML reads a model named 2 as a number.
    model_config = ConfigDict(coerce_numbers_to_str=True)

    boards: Annotated[tuple[str, ...], Field(min_length=1), BeforeValidator(as_list)] = (
        "mps2_an386",
    )
    variants: Variants = ("fast",)
    board_variants: dict[str, Variants] = Field({})
    samples: Annotated[Count | None, BeforeValidator(_all_as_none)] = None
    shards: Annotated[Annotated[Count, Field(le=1000)] | None, BeforeValidator(_auto_as_none)] = (
        None
    )
    budgets: Budgets = Budgets()
    expect: Expectations = Expectations()
    require: Literal["ok"] | None = None

    runner: Literal["native", "qemu", "renode", "hardware", "simulated", "serial"] | None = None
    port: Annotated[Text, AfterValidator(_as_port)] | None = None
    flash_command: Text | None = None
    serial_number: Annotated[tuple[Name, ...], BeforeValidator(_as_serial_numbers)] = ()
    busy_timeout: Seconds | None = None
    flash_timeout: Seconds | None = None
    start_timeout: Seconds | None = None
    inference_timeout: Seconds | None = None

    quantize: Quantize | None = None
    max_score_drop: Annotated[float, Field(ge=0, le=1), BeforeValidator(refuse_boolean)] = (
        DEFAULT_SCORE_DROP
    )
    signature: Annotated[str, Field(min_length=1)] | None = None
    front_end: FrontEnd | None = None
    decision: Decision | None = None
    detection: DetectionSpec | None = None

    project_type: ProjectType = "host_driven"
    baud_rate: Annotated[Count, Field(ge=1200, le=4_000_000)] | None = None
    c_name: Annotated[str, Field(pattern=r"^[A-Za-z0-9_]+$")] = BuildOptions().c_name
    weights_section: Section = BuildOptions().weights_section
    workspace_section: Section = ExportOptions.model_fields["workspace_section"].default
    caller_owns_memory: bool = False
    overwrite_inputs: bool = False
    ram_limit: Count | None = None
    flash_limit: Count | None = None
    remove_dead_filters: bool = True
    tuning: Annotated[Path, AfterValidator(Path.expanduser)] | None = None
    runs_per_sample: Count = 10
    toolchain: str | None = None
    cflags: Annotated[tuple[str, ...] | None, BeforeValidator(_split_flags)] = None
    cmsis_nn: CmsisNn | None = None
    relay_python: Annotated[str, Field(min_length=1), AfterValidator(_in_home)] | None = None
    template: Template | None = None
    custom_ops: dict[str, Annotated[Path, AfterValidator(Path.expanduser)]] = Field({})


class ScoredOptions(Options):
    """What may stand under a benchmark or under a model."""

    dataset: DatasetSpec | None = None
    calibration: DatasetSpec | None = None
    metric: Metric | None = None


class ArchiveSettings(Record):
    """What a model that is an archive may need to be told."""

    reference: UserPath | None = None
    inputs: tuple[TensorSettings, ...] | None = None
    outputs: tuple[TensorSettings, ...] | None = None


class ModelSettings(ScoredOptions, Source, ArchiveSettings):
    pass


class BenchmarkSettings(ScoredOptions):
    models: dict[Name, ModelSettings] = Field({})
    # A sweep has these instead, and config/sweep.py checks what they hold.
    operator: str | None = None
    grid: Annotated[
        tuple[dict[str, Any], ...], Field(min_length=1), BeforeValidator(_as_grids)
    ] = ()


class Settings(Options):
    """The configuration of microforge."""

    mirror: Path | None = None
    offline: bool = False
    inherit: bool = True
    # None: the programs that this computer lacks.
    stand_in_for: tuple[Name, ...] | None = None
    benchmarks: dict[Annotated[Name, AfterValidator(_check_table_name)], BenchmarkSettings] = Field(
        {}
    )


def json_schema() -> str:
    """For editors. It describes one file, so it has the shorthands and requires no key."""
    schema = Settings.model_json_schema()
    definitions = schema["$defs"]
    sweep = definitions["BenchmarkSettings"]["properties"]
    sweep["grid"] = {"anyOf": [sweep["grid"], sweep["grid"]["items"]]}
    for name in ("ModelSettings", "DatasetSpec", "Source", "SampleFile", "Template"):
        definitions[name]["type"] = ["object", "string"]
    definitions["ModelSettings"]["type"].append("null")
    classes = definitions["Decision"]["properties"]
    classes["background"] = {"anyOf": [classes["background"], classes["background"]["items"]]}
    for level in (schema, definitions["BenchmarkSettings"], definitions["ModelSettings"]):
        keys = level["properties"]
        for key in ("boards", "variants", "serial_number"):
            keys[key] = {"anyOf": [keys[key], keys[key]["items"]]}
        keys["board_variants"]["additionalProperties"] = keys["variants"]
        keys["front_end"]["anyOf"].append({"type": "string"})
        keys["cflags"]["anyOf"].append({"type": "string"})
        keys["samples"]["anyOf"].append({"const": "all"})
        keys["shards"]["anyOf"].append({"const": "auto"})
    return json.dumps(schema, indent=2)
