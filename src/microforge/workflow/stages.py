"""The table of stages. `route.py` says which of them a case takes.

A stage's script is `scripts/<name>.py`. Its `main` gets a fresh folder to fill, and as keywords
the folders of its inputs and its settings. It runs again when anything in its entry changes.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from microforge import workflow_root
from microforge.config.case import Case
from microforge.formats.front_end_kinds import front_end_file
from microforge.workflow import needs


def _nothing(_case: Case) -> tuple[()]:
    return ()


@dataclass(frozen=True)
class Stage:
    name: str
    # Its folder, and the name by which later stages read it.
    makes: str
    # The folders that it reads, of those that the route has.
    inputs: tuple[str, ...] = ()
    settings: Callable[[Case], Mapping[str, Any]] = lambda _case: {}
    # The user's files that it reads, and the programs that it starts.
    files: Callable[[Case], Iterable[Path | None]] = _nothing
    programs: Callable[[Case], Iterable[str]] = _nothing
    # Python files that it runs without importing them.
    code: Callable[[Case], Iterable[Path]] = _nothing
    # One job serves all the cases of a model.
    is_per_model: bool = False
    # It runs even if an input holds a failure.
    despite_failures: bool = False
    # Where several stages share one script.
    script_name: str | None = None

    @property
    def script(self) -> Path:
        return workflow_root() / "scripts" / f"{self.script_name or self.name}.py"


def _data(case: Case) -> dict[str, Any]:
    return {"spec": case.model.dataset, "samples": case.model.options.samples}


def _source(case: Case) -> dict[str, Any]:
    return {"source": case.model.source}


def _conversion(case: Case) -> dict[str, Any]:
    model = case.model
    return {"options": model.conversion, "calibration": model.calibration, "metric": model.metric}


def _kernels(case: Case) -> dict[str, Any]:
    return {"custom_ops": case.model.options.custom_ops}


def _build_options(case: Case) -> dict[str, Any]:
    return {"options": case.build_options}


def _point(case: Case) -> dict[str, Any]:
    return {"point": case.model.point and case.model.point.parameters}


# A model's .tflite file is the user's own, or lies in one of these.
_MODEL_FILE = ("download", "converted", "point")

DOWNLOAD_MODEL = Stage("download", "download")
DOWNLOAD_DATA = Stage("download", "data_downloads")

WRITE_POINT = Stage(
    "write_point",
    "point",
    settings=lambda c: {**_point(c), "board": c.board.name, "samples": c.model.options.samples},
    is_per_model=True,
)
CONVERT = Stage(
    "convert_model",
    "converted",
    inputs=("download", "data_downloads"),
    settings=lambda c: _source(c) | _data(c) | _conversion(c),
    files=lambda c: [
        *needs.original_files(c.model),
        front_end_file(c.model.options.front_end),
        *needs.data_files(c.model),
        *needs.metric_files(c.model),
    ],
    is_per_model=True,
)
IMPORT = Stage(
    "import_model",
    "imported",
    inputs=_MODEL_FILE,
    settings=lambda c: _source(c) | _kernels(c),
    files=lambda c: needs.model_files(c.model),
    is_per_model=True,
)
IMPORT_ARCHIVE = replace(
    IMPORT,
    name="import_archive",
    settings=lambda c: _source(c) | _kernels(c) | dict(c.model.archive or ()),
)
DATASET = Stage(
    "prepare_dataset",
    "dataset",
    inputs=("imported", "data_downloads", "point"),
    settings=_data,
    files=lambda c: needs.data_files(c.model),
    is_per_model=True,
)
REFERENCE = Stage("run_reference", "reference", inputs=("imported", "dataset"), is_per_model=True)

RELAY = Stage(
    "build_with_relay",
    "relay",
    inputs=("imported",),
    settings=lambda c: {"python": c.model.options.relay_python, "cpu": c.board.cpu},
    programs=lambda c: filter(None, [c.model.options.relay_python]),
)
BUILD = Stage("build_model", "build", inputs=("imported", "tuning"), settings=_build_options)
ADAPT = Stage("adapt_archive", "build", inputs=("imported", "relay"), settings=_build_options)

EXPORT = Stage(
    "export_archive", "archive", inputs=("build",), settings=lambda c: {"options": c.export_options}
)
PROJECT = Stage(
    "generate_project",
    "project",
    inputs=("archive",),
    settings=lambda c: {
        "board": c.board,
        "project_type": c.options.project_type,
        "cmsis_nn": c.cmsis_nn,
    },
    files=lambda c: [c.cmsis_nn.include, *c.cmsis_nn.libraries] if c.cmsis_nn else [],
)
FIRMWARE = Stage(
    "build_firmware",
    "firmware",
    inputs=("project",),
    files=needs.compiler_files,
    programs=lambda c: c.board.build_programs,
)
TO_FIRMWARE = (EXPORT, PROJECT, FIRMWARE)
TEMPLATE = Stage(
    "drive_template",
    "template",
    inputs=("archive",),
    settings=lambda c: {"template": c.model.options.template, "board": c.board},
    files=lambda c: [t.path, t.crt] if (t := c.model.options.template) else [],
)

RUN = Stage(
    "run_samples",
    "shards",
    inputs=("firmware", "archive", "dataset"),
    settings=lambda c: {
        "board": c.board,
        "project_type": c.options.project_type,
        "runs_per_sample": c.model.options.runs_per_sample,
        "title": c.title,
    },
    programs=lambda c: needs.emulators(c.board),
)
RUN_ON_PORT = Stage(
    "run_samples",
    "shards",
    inputs=("archive", "dataset"),
    settings=lambda c: {
        "board": c.serial_board,
        "runs_per_sample": c.model.options.runs_per_sample,
        "title": c.title,
    },
    script_name="run_on_port",
)
PREDICT = Stage(
    "predict_latency",
    "prediction",
    inputs=RUN.inputs,
    settings=lambda c: {"board": c.board},
    programs=RUN.programs,
)
JOIN = Stage("join_shards", "run", inputs=("shards",))
PROFILE = Stage(
    "profile_layers",
    "profile",
    inputs=("project", "dataset"),
    files=needs.compiler_files,
    programs=lambda c: [*c.board.build_programs, *needs.emulators(c.board)],
)
COMPARE = Stage(
    "compare_outputs",
    "comparison",
    inputs=("imported", "archive", "project", "dataset", "run", "reference", "converted"),
    settings=lambda c: {"metric": c.model.metric},
    files=lambda c: needs.metric_files(c.model),
    despite_failures=True,
)

# A trace of our own firmware would not show what the user's SDK has computed.
COMPARE_UNTRACED = replace(COMPARE, inputs=tuple(n for n in COMPARE.inputs if n != "project"))

TUNE = Stage(
    "tune_kernels",
    "tuning",
    inputs=("imported",),
    settings=lambda c: {**_build_options(c), "board": c.board, "earlier": c.model.options.tuning},
    files=lambda c: [c.model.options.tuning, *needs.compiler_files(c)],
    programs=PROFILE.programs,
    code=lambda c: [each.script for each in (DATASET, BUILD, *TO_FIRMWARE, RUN, JOIN, PROFILE)],
)

VELA = Stage(
    "compile_with_vela",
    "npu",
    inputs=("imported",),
    settings=lambda c: {"npu": c.board.runner, **_build_options(c)},
)
ETHOS_N = Stage(
    "partition_for_ethos_n",
    "npu",
    inputs=("imported",),
    settings=lambda c: {"board": c.board, **_build_options(c), **_kernels(c)},
    files=needs.compiler_files,
    programs=lambda c: [c.board.toolchain],
)

ROW = Stage(
    "collect_row",
    "row",
    inputs=(
        *_MODEL_FILE,
        *("imported", "build", "archive", "project", "firmware", "dataset", "run", "reference"),
        *("comparison", "profile", "prediction", "template", "npu", "measured"),
    ),
    settings=lambda c: {
        "case": c.columns,
        "limits": c.build_options,
        "gates": c.gates,
        "chips": c.chips,
        "parameters": c.model.point and c.model.point.parameters,
        **_source(c),
        # These two reach the manifest through the job's outcome.
        "board": c.board,
        "configuration": c.model.configuration,
    },
    despite_failures=True,
)


def backend_stages(case: Case) -> dict[str, Stage]:
    """Those that the back end of a sweep's point has in place of ours: see config/backends.py."""
    assert case.backend
    module = find_spec(case.backend.module)
    assert module and module.origin
    shared = {**_point(case), "board": case.board, "variant": case.variant, "backend": case.backend}
    source = Path(module.origin)

    def stage(folder: str, function: str) -> Stage:
        return Stage(
            function,
            folder,
            inputs={"dataset": ("build",), "comparison": ("run",)}.get(folder, ()),
            settings=lambda c: {**shared, "function": function},
            programs=lambda c: [c.board.toolchain, *c.board.programs],
            code=lambda c: [source],
            script_name="run_backend",
        )

    return {folder: stage(folder, name) for folder, name in case.backend.functions.items()}
