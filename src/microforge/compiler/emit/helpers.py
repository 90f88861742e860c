"""Paste in the hand-written headers that generated code uses, so that it stands alone.

A line that starts with `///` is a note for readers of the source, and is left out.
"""

import re
from functools import cache
from pathlib import Path

_COMPILER = Path(__file__).resolve().parents[1]
_BASE = _COMPILER / "operators" / "c" / "base.h"
_STRICT_FLOATS = Path(__file__).with_name("strict_floats.h")

_USE = re.compile(r"\b(?:mf|MF)_\w+")
_DEFINITION = re.compile(r"^(?:#define |MF_(?:INLINE|SHARED) [^(]*?)\b((?:mf|MF)_\w+)\(", re.M)
_NOTE = re.compile(r"^///.*\n", re.M)
_COMMENT = re.compile(r"/\*.*?\*/", re.S)
_FLOATING_POINT = re.compile(r"\b(?:float|double|mf_\w*float\w*)\b")
_INCLUDE = re.compile(r'^#include "(.+)"\n', re.M)


def helpers_for(code: str) -> list[str]:
    """The text of each header that defines an `mf_` name in `code`, after those it includes.

    Code that computes in floating point first gets the lines that keep its arithmetic as written.
    """
    pasted: dict[Path, str] = {}

    def paste(header: Path) -> None:
        if header not in pasted:
            text = _NOTE.sub("", header.read_text(encoding="utf-8"))
            for included in _INCLUDE.findall(text):
                paste((header.parent / included).resolve())
            pasted[header] = _INCLUDE.sub("", text).replace("\n\n\n", "\n\n").strip()

    paste(_BASE)
    for name in sorted(set(_USE.findall(code)) & _definitions().keys()):
        paste(_definitions()[name])
    base, *others = pasted.values()
    # Other models compile with any flags.
    if _FLOATING_POINT.search(_COMMENT.sub("", "\n".join([code, *others]))):
        return [_STRICT_FLOATS.read_text(encoding="utf-8").strip(), base, *others]
    return [base, *others]


@cache
def _definitions() -> dict[str, Path]:
    return {
        name: header
        for header in sorted(_COMPILER.rglob("*.h"))
        for name in _DEFINITION.findall(header.read_text(encoding="utf-8"))
    }
