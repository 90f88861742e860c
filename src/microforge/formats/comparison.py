"""`comparison.json`: how the device's outputs stand against the reference's and the labels."""

from typing import Literal

from pydantic import ConfigDict

from microforge.formats.record import Record

COMPARISON_FILE = "comparison.json"


class Comparison(Record):
    """Names are those of the table's columns."""

    # An error can be NaN or infinite.
    model_config = ConfigDict(ser_json_inf_nan="constants")

    format_version: Literal[1] = 1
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
    # The counts behind those two rates, in words.
    decided: str = ""
    # Why the reference is not the one that the model calls for.
    reference_note: str = ""
    # Why there is no score, or why it may mislead.
    why_unscored: str = ""
    # Where the outputs first differ.
    difference: str = ""
    # Why there is no score, although the data set should give one.
    scoring_failure: str = ""
