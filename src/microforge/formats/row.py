"""`row.json`: one line of a results table. docs/results.md describes the columns."""

from typing import Literal

from pydantic import ConfigDict, Field

from microforge.formats.record import Record
from microforge.formats.status import Status

ROW_FILE = "row.json"
SATURATED_NOTE = "A quarter or more of the compared values are clipped, which can hide errors."


class CaseColumns(Record):
    """What tells one case from another."""

    benchmark: str
    model: str
    board: str
    variant: str

    project_type: str | None = None
    baud_rate: int | None = None
    c_name: str | None = None
    weights_section: str | None = None
    workspace_section: str | None = None
    caller_owns_memory: bool | None = None
    ram_limit: int | None = None
    flash_limit: int | None = None
    remove_dead_filters: bool | None = None
    tuning: str | None = None
    runs_per_sample: int | None = None
    toolchain: str | None = None
    cflags: str | None = None
    custom_ops: str | None = None
    cmsis_nn: str | None = None
    relay_python: str | None = None
    template: str | None = None
    overwrite_inputs: bool | None = None
    quantize: str | None = None
    max_score_drop: float | None = None
    signature: str | None = None
    front_end: str | None = None
    decision: str | None = None
    detection: str | None = None


class ResultColumns(Record):
    """What became of a case. None is a cell that does not apply, or was never learnt."""

    runner: str | None = None
    status: Status
    reason: str = ""

    dataset: str | None = None
    samples: int | None = None
    metric: str | None = None
    score: float | None = None
    reference: str | None = None
    reference_score: float | None = None
    float_score: float | None = None
    float_max_abs_error: float | None = None
    tolerance: int | float | None = None
    relative_tolerance: int | float | None = None
    mismatches: int | None = None
    max_abs_error: int | float | None = None
    saturated: bool | None = None
    target: float | None = None
    meets_target: bool | None = None
    miss_rate: float | None = None
    false_accepts_per_hour: float | None = None

    instructions: int | None = None
    cycles: int | None = None
    packets: int | None = None
    latency_ms: float | None = None
    latency_ms_min: float | None = None
    latency_ms_max: float | None = None
    latency_ms_mean: float | None = None
    latency_ms_stddev: float | None = None
    latency_source: str | None = None
    latency_error: float | None = None
    predicted_latency_ms: float | None = None
    front_end_instructions: int | None = None
    busy_share: float | None = None

    flash_bytes: int | None = None
    ram_bytes: int | None = None
    workspace_bytes: int | None = None
    stack_bytes: int | None = None
    ram_share: float | None = None
    flash_share: float | None = None
    ram_excess_bytes: int | None = None
    flash_excess_bytes: int | None = None
    host_ops: int | None = None
    npu_partitions: int | None = None
    macs_offloaded: float | None = None
    meets_budgets: bool | None = None
    meets_expectations: bool | None = None
    template_steps: str | None = None

    model_sha256: str | None = None
    firmware_sha256: str | None = None
    artifact_sha256: str | None = None
    artifacts: str | None = None


class Row(CaseColumns, ResultColumns):
    # An error can be NaN or infinite.
    model_config = ConfigDict(ser_json_inf_nan="constants")

    format_version: Literal[1] = 1
    # A sweep's own columns: what names the point, and what only a point has.
    parameters: dict[str, bool | int | float | str] = Field(default_factory=dict)
    figures: dict[str, bool | int | float | str | None] = Field(default_factory=dict)
    # For the console, not the table.
    notes: tuple[str, ...] = ()
    # A sentence for each budget or expectation that is not met.
    misses: tuple[str, ...] = ()
    # It is too big, and the variant small is worth a try.
    small_may_fit: bool = False


KEY_COLUMNS = ("benchmark", "model", "board", "variant")
# These come last, so that each released column keeps its place.
_LATER_COLUMNS = (
    *("latency_error", "ram_share", "flash_share"),
    *("ram_excess_bytes", "flash_excess_bytes", "overwrite_inputs"),
    *("float_max_abs_error", "quantize", "max_score_drop", "signature"),
    *("front_end", "decision", "front_end_instructions", "busy_share"),
    *("miss_rate", "false_accepts_per_hour", "detection"),
    "predicted_latency_ms",
)
_ALL = dict.fromkeys((*KEY_COLUMNS, *ResultColumns.model_fields, *CaseColumns.model_fields))
COLUMNS = (*(name for name in _ALL if name not in _LATER_COLUMNS), *_LATER_COLUMNS)
