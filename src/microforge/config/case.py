"""A model with its options resolved, and one case of it: a board and a variant."""

import hashlib
import json
import re
import shlex
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from microforge.config.backends import Backend, find_backend
from microforge.config.resolve import TIMEOUT_KEYS
from microforge.config.schema import ArchiveSettings, Options
from microforge.config.serial import is_on_port, on_port
from microforge.config.shards import count_shards
from microforge.formats.archive import ExportOptions
from microforge.formats.board import Board
from microforge.formats.budgets import Expectations, Gates
from microforge.formats.build import BuildOptions
from microforge.formats.cmsis_nn import CmsisNn
from microforge.formats.conversion import ConversionOptions, model_format
from microforge.formats.dataset import DatasetSpec
from microforge.formats.fit import ChipMemory
from microforge.formats.front_end_kinds import front_end_name
from microforge.formats.model import TFLITE_FILE
from microforge.formats.point import Point
from microforge.formats.program import ZIG
from microforge.formats.row import KEY_COLUMNS, CaseColumns
from microforge.formats.runner import HardwareRunner
from microforge.formats.source import Source
from microforge.formats.variant import TRAITS, Traits, Variant

# These options leave a case's artifacts as they are.
_NOT_IDENTITY = {
    "boards",
    "variants",
    "board_variants",
    "samples",
    "shards",
    "budgets",
    "expect",
    "require",
    "serial_number",
    "port",
    "flash_command",
    *TIMEOUT_KEYS.values(),
}
# No other option reaches a sweep's back end, so its row must not show one.
_BACKEND_OPTIONS = ("toolchain", "cflags", "ram_limit", "flash_limit")


@dataclass(frozen=True)
class BenchmarkModel:
    """A model of a benchmark, with every option resolved."""

    benchmark: str
    name: str
    source: Source
    dataset: DatasetSpec | None
    # None: the data set's own.
    metric: str | None
    options: Options
    # None unless the model is an archive.
    archive: ArchiveSettings | None = None
    # None unless it is a point of a sweep, whose job writes the `source`.
    point: Point | None = None
    # None: the `dataset`.
    calibration: DatasetSpec | None = None

    @classmethod
    def of_point(cls, benchmark: str, name: str, point: Point, options: Options) -> Self:
        return cls(
            benchmark, name, Source(path=Path(TFLITE_FILE)), None, None, options, point=point
        )

    def variants_on(self, board: str) -> list[Variant]:
        """An archive is compiled already, so it has one variant, which no other model has."""
        if self.archive:
            return ["archive"]
        chosen = self.options.board_variants.get(board, self.options.variants)
        return [each for each in dict.fromkeys(chosen) if TRAITS[each].compiler != "archive"]

    @cached_property
    def needs_conversion(self) -> bool:
        wanted = self.conversion
        is_changed = wanted.signature or wanted.surrounds or wanted.quantize not in (None, "none")
        is_other = model_format(self.source) != "tflite"
        return not (self.archive or self.point) and bool(is_other or is_changed)

    @property
    def conversion(self) -> ConversionOptions:
        keys = ConversionOptions.model_fields
        return ConversionOptions(**{key: getattr(self.options, key) for key in keys})

    @property
    def dataset_sources(self) -> dict[str, Source]:
        own = self.dataset.sources() if self.dataset else {}
        others = self.calibration.sources() if self.calibration and self.needs_conversion else {}
        return own | {f"calibration_{key}": source for key, source in others.items()}

    @cached_property
    def shards(self) -> int:
        if self.point:
            return 1
        return self.options.shards or count_shards(self.dataset, self.options.samples)

    @cached_property
    def configuration(self) -> dict[str, Any]:
        """What would stand under the model to give it all its settings, but boards and variants."""
        if self.point:
            shared = self.options.model_dump(mode="json", exclude={"boards", "variants", "shards"})
            return shared | {"grid": [{"name": self.name, **self.point.parameters}]}
        dataset, calibration = (
            each and each.model_dump(mode="json", exclude_defaults=True)
            for each in (self.dataset, self.calibration)
        )
        return {
            **self.source.model_dump(mode="json", exclude_defaults=True),
            **(self.archive.model_dump(mode="json", exclude_defaults=True) if self.archive else {}),
            "dataset": dataset,
            "calibration": calibration,
            "metric": self.metric,
            **self.options.model_dump(mode="json", exclude={"boards", "variants"}),
        }

    @cached_property
    def options_suffix(self) -> str:
        """Keeps apart the artifacts of cases that differ in an option. Empty for the defaults."""
        changed = self.options.model_dump(mode="json", exclude_defaults=True, exclude=_NOT_IDENTITY)
        return f"-{_digest(json.dumps(changed, sort_keys=True))}" if changed else ""


@dataclass(frozen=True, eq=False)
class Case:
    model: BenchmarkModel
    board: Board
    variant: Variant
    # Set for a trial of the tuner, which builds with these whatever the model's options are.
    trial: BuildOptions | None = None
    # For advice, should the model not fit.
    chips: tuple[ChipMemory, ...] = ()

    @classmethod
    def alone(cls, tflite: Path, board: Board, variant: Variant = "fast", **options: Any) -> Self:
        """A case that is in no configuration. It has random inputs."""
        model = BenchmarkModel("", tflite.stem, Source(path=tflite), None, None, Options(**options))
        return cls(model, board, variant)

    @property
    def traits(self) -> Traits:
        return TRAITS[self.variant]

    @property
    def title(self) -> str:
        return " ".join((self.model.benchmark, self.model.name, self.board.name, self.variant))

    @cached_property
    def wildcards(self) -> dict[str, str]:
        return {
            "benchmark": folder_name(self.model.benchmark),
            "model": folder_name(self.model.name),
            "board": folder_name(self.board.name),
            "variant": self.variant,
            "options": self.model.options_suffix,
        }

    @property
    def backend(self) -> Backend | None:
        return find_backend(self.model.point, self.board.name) if self.model.point else None

    @property
    def options(self) -> Options:
        """Those of the model's options that reach this case's firmware."""
        if self.backend:
            return Options(**self.model.options.model_dump(include=set(_BACKEND_OPTIONS)))
        return self.model.options

    @property
    def serial_board(self) -> Board | None:
        """The board as the runner `serial` reaches it, if that is the case's runner."""
        options = self.model.options
        is_serial = is_on_port(options, self.board) and not self.backend
        return on_port(options, self.board) if is_serial else None

    @property
    def is_attached(self) -> bool:
        """Whether the board is on a cable, so that only this computer reaches it."""
        return isinstance(self.board.runner, HardwareRunner) or self.serial_board is not None

    @property
    def shards(self) -> int:
        if self.serial_board:
            return 1
        # Each shard would flash the board again, and wait for the one before.
        return (self.model.options.shards or 1) if self.is_attached else self.model.shards

    @property
    def needs_trials(self) -> bool:
        """`fast` is fitted to a user's limits where a trial is quick, and needs no device."""
        options, traits = self.model.options, self.traits
        has_limit = bool(options.ram_limit or options.flash_limit)
        is_fitted = has_limit and traits.optimises and not traits.minimises_ram
        is_quick = self.board.runner.kind in ("qemu", "simulated")
        return self.trial is not None or traits.times_kernels or (is_fitted and is_quick)

    @property
    def build_options(self) -> BuildOptions:
        options = self.model.options
        return self.trial or BuildOptions(
            # Variants with equal traits give one archive, under the first of their names.
            variant=next(name for name, traits in TRAITS.items() if traits == self.traits),
            instruction_set=self.board.instruction_set,
            processor=self.board.processor,
            c_name=options.c_name,
            weights_section=options.weights_section,
            ram_limit=_smaller(self.board.ram_bytes, options.ram_limit),
            flash_limit=_smaller(self.board.flash_bytes, options.flash_limit),
            free_ram=self.board.free_ram_bytes,
            remove_dead_filters=options.remove_dead_filters,
            overwrite_inputs=options.overwrite_inputs,
        )

    @property
    def cmsis_nn(self) -> CmsisNn | None:
        """The library that this case links, if it links one and has been given it."""
        given = self.model.options.cmsis_nn if self.traits.may_link_cmsis_nn else None
        library = given.library_for(self.board.name) if given else None
        return CmsisNn(include=given.include, library=library) if given and library else None

    @property
    def export_options(self) -> ExportOptions:
        return ExportOptions(**self.options.model_dump(include=set(ExportOptions.model_fields)))

    @property
    def gates(self) -> Gates:
        options = self.model.options
        # Only an NPU has a partition to hold against an expectation.
        hashes = Expectations(artifact_sha256=options.expect.artifact_sha256)
        expect = options.expect if self.board.is_npu else hashes
        return Gates(budgets=options.budgets, expect=expect, require=options.require)

    @property
    def columns(self) -> CaseColumns:
        options = self.model.options
        kernels = (f"{name}={path}" for name, path in sorted(options.custom_ops.items()))
        left_out = {"cflags", "cmsis_nn", "template", "custom_ops"}
        left_out |= {"front_end", "decision", "detection"}
        if self.traits.compiler != "relay":
            left_out.add("relay_python")
        if not (is_converted := self.model.needs_conversion):
            left_out.update(ConversionOptions.model_fields)
        if options.quantize != "mixed":
            left_out.add("max_score_drop")
        if options.project_type == "mlperftiny":
            left_out.add("runs_per_sample")  # Its run rules decide.
        columns = CaseColumns(
            benchmark=self.model.benchmark,
            model=self.model.name,
            board=self.board.name,
            variant=self.variant,
            cflags=shlex.join(options.cflags or ()),
            custom_ops=shlex.join(kernels),
            cmsis_nn=str(self.cmsis_nn.library) if self.cmsis_nn else None,
            template=str(options.template.path) if options.template else None,
            front_end=front_end_name(options.front_end) if is_converted else None,
            decision=str(options.decision) if is_converted and options.decision else None,
            detection=str(options.detection) if is_converted and options.detection else None,
            **options.model_dump(mode="json", include=set(CaseColumns.model_fields) - left_out),
        )
        # Also where Zig only stands in, so that no table hides what built it.
        if self.board.toolchain == ZIG:
            columns = columns.model_copy(update={"toolchain": ZIG})
        if self.backend:
            return CaseColumns(**columns.model_dump(include={*KEY_COLUMNS, *_BACKEND_OPTIONS}))
        return columns


def folder_name(name: str) -> str:
    """A name as a folder that no other name shares, even where letter case is ignored."""
    if re.fullmatch(r"[a-z0-9_]+", name):
        return name
    readable = re.sub(r"[^a-z0-9_]+", "_", name.lower())
    return f"{readable}-{_digest(name)}"


def _smaller(*limits: int | None) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:8]
