"""From a benchmark's `grid` to its points."""

import itertools
import math
from collections.abc import Iterator, Mapping
from typing import Any, get_args

from pydantic import ValidationError

from microforge.config.errors import ConfigError, explain, unknown
from microforge.config.schema import BenchmarkSettings
from microforge.formats.point import SHAPES, Operator, Point

MOST_POINTS = 2000
# It becomes a folder's.
_LONGEST_NAME = 200
_ONLY_FOR_MODELS = ("models", "dataset", "calibration", "metric", "template", "shards")
_SIZES = ("height", "width", "channels")


def expand(where: str, benchmark: BenchmarkSettings) -> dict[str, Point]:
    """By name, which is the `model` cell. Grids may overlap."""
    for key in _ONLY_FOR_MODELS:
        if getattr(benchmark, key):
            raise ConfigError(where, f"a sweep has no `{key}`; remove it, or remove `grid`")
    grids = [{key: _values(value) for key, value in grid.items()} for grid in benchmark.grid]
    count = sum(math.prod(map(len, grid.values())) for grid in grids)
    if count > MOST_POINTS:
        raise ConfigError(
            f"{where}.grid",
            f"it has {count:,} points, and the limit is {MOST_POINTS:,}; "
            "give fewer values, or split it into several benchmarks",
        )
    points: dict[str, Point] = {}
    for number, grid in enumerate(grids):
        place = f"{where}.grid" + (f".{number}" if len(grids) > 1 else "")
        common = {"operator": [benchmark.operator]} if benchmark.operator else {}
        for name, point in _named_points(place, common | grid):
            if not 0 < len(name.strip()) <= len(name) <= _LONGEST_NAME:
                raise ConfigError(place, f"give {name!r} a `name` of 1 to {_LONGEST_NAME} letters")
            if points.setdefault(name, point).model_dump() != point.model_dump():
                raise ConfigError(place, f"two different points are named {name!r}; rename one")
    return points


def _values(given: Any) -> list[Any]:
    return list(given) if isinstance(given, list | tuple) else [given]


def _named_points(where: str, grid: dict[str, list[Any]]) -> Iterator[tuple[str, Point]]:
    for key, values in grid.items():
        if key not in (*Point.model_fields, "name"):
            raise ConfigError(where, unknown("parameter", key, [*Point.model_fields, "name"]))
        if not values:
            raise ConfigError(f"{where}.{key}", "give at least one")
    for operator in grid.get("operator", ()):
        if operator not in get_args(Operator):
            raise ConfigError(where, unknown("operator", operator, get_args(Operator)))
    title, *others = grid.pop("name", [None])
    if others:
        raise ConfigError(f"{where}.name", "give one name; the values that vary are added to it")
    varied = [key for key, values in grid.items() if len(values) > 1]
    for chosen in itertools.product(*grid.values()):
        point = _point(where, dict(zip(grid, chosen, strict=True)))
        telling = (f"{key}={getattr(point, key)}" for key in Point.model_fields if key in varied)
        yield _describe(point) if title is None else " ".join((str(title), *telling)), point


def _point(where: str, given: Mapping[str, Any]) -> Point:
    try:
        return Point(**given)
    except ValidationError as error:
        raise explain(error, inside=where) from error


def _describe(point: Point) -> str:
    """The same in every grid, so that tables compare when a grid changes."""
    shape = "x".join(str(getattr(point, name)) for name in _SIZES if name in SHAPES[point.operator])
    others = point.model_dump(exclude={"operator", *_SIZES}, exclude_defaults=True)
    return " ".join((point.operator, shape, *(f"{key}={value}" for key, value in others.items())))
