"""The kinds of front end that `front_end:` chooses from."""

from pathlib import Path
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field

from microforge.formats.front_end import FileFrontEnd, FrontEndSettings
from microforge.formats.mel_features import LogMel, Mfcc
from microforge.formats.micro_features import MicroFeatures

_AnyKind = MicroFeatures | Mfcc | LogMel | FileFrontEnd
KINDS: dict[str, type[FrontEndSettings]] = {
    get_args(each.model_fields["kind"].annotation)[0]: each for each in get_args(_AnyKind)
}


def _spell_out(value: Any) -> Any:
    """A word alone is a kind, or else a path."""
    if isinstance(value, str | Path):
        value = {"kind": value} if value in KINDS or "." not in str(value) else {"path": value}
    if not isinstance(value, dict):
        return value
    kind = str(value.get("kind", "file" if "path" in value else "")).lower().replace("-", "_")
    if kind not in KINDS:
        given = f"unknown kind {value['kind']!r}: " if "kind" in value else ""
        named = ", ".join(each for each in KINDS if each != "file")
        raise ValueError(f"{given}give the `path` of a .tflite file, or one `kind` of {named}")
    return value | {"kind": kind}


FrontEnd = Annotated[_AnyKind, Field(discriminator="kind"), BeforeValidator(_spell_out)]


def front_end_file(front_end: FrontEnd | None) -> Path | None:
    return front_end.path if isinstance(front_end, FileFrontEnd) else None


def front_end_name(front_end: FrontEnd | None) -> str | None:
    """What the table shows."""
    return str(front_end_file(front_end) or front_end.kind) if front_end else None
