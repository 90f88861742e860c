"""Fills the templates. Whatever is not `Markup` stays text."""

import re
from dataclasses import dataclass

import jinja2
from markupsafe import Markup

from microforge.results.report import wording

_LONGEST_TEXT = 2000
# Control characters, and those that would turn the text after them round.
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    body: Markup


def section(name: str, title: str, /, **context: object) -> Section:
    """A section whose body is `templates/<name>.html.jinja`."""
    return Section(name, title, render(name, **context))


def render(name: str, /, **context: object) -> Markup:
    return Markup(_TEMPLATES.get_template(f"{name}.html.jinja").render(context))


def legible(value: object) -> object:
    if not isinstance(value, str) or isinstance(value, Markup):
        return value
    text = value if len(value) <= _LONGEST_TEXT else f"{value[:_LONGEST_TEXT]}…"
    return _UNSEEN.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("microforge.results.report"),
    autoescape=True,
    finalize=legible,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.globals["MISSING"] = wording.MISSING
_TEMPLATES.filters |= {
    "bytes": wording.size,
    "counted": wording.counted,
    "latency": wording.latency,
    "latency_source": wording.latency_source,
    "number": wording.number,
    "percent": wording.percent,
    "score": wording.score,
    "thousands": "{:,}".format,
}
