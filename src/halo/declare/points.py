"""Sets of points, as declared."""

from __future__ import annotations

import contextlib
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal

import numpy as np
import pydantic
from pydantic import PlainValidator

from ..errors import InputError, suggest, under
from ..files.data import is_array
from ..files.tables import Table, read_table
from ..grid.axes import Axis, smallest_spacing
from ..grid.fold import fold_axes
from ..grid.grid import Grid
from ..validation import Count, Label, Name, Number, PathText, Text, in_schema, validate
from .point_tables import name_column, table_coordinates

# An axis may have one of these names too. Its coordinates are told from the rest by their type.
VELOCITY, FILE, NAME = "velocity", "file", "name"

_RANGE = {"from": Number, "to": Number, "count": Annotated[Count, pydantic.Field(le=10**6)]}


def _coordinates(value: Any) -> tuple[float, ...]:
    if isinstance(value, Mapping):
        return _evenly_spaced(value)
    if not _is_list(value):
        return (validate(Number, value),)
    return validate(tuple[Number, ...], _as_list(value))


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or is_array(value)


def _as_list(value: Any) -> Any:
    return np.asarray(value).tolist() if is_array(value) else value


def _evenly_spaced(given: Mapping[str, Any]) -> tuple[float, ...]:
    if set(given) != set(_RANGE):
        cause = f"got the keys {', '.join(map(str, given)) or 'none'}"
        raise InputError(cause, "Write {from: FIRST, to: LAST, count: N}, or a list.")
    numbers = []
    for key, kind in _RANGE.items():
        with under(key):
            numbers.append(validate(kind, given[key]))
    first, last, count = numbers
    if count == 1 and first != last:
        raise InputError("one point cannot lie at both ends", "Give 2 or more.", path=("count",))
    return tuple(np.linspace(first, last, count).tolist())


def _entry(key: str, value: Any) -> Any:
    if key == VELOCITY and isinstance(value, Mapping) and set(value) != set(_RANGE):
        return validate(dict[Name, Text], value)
    if key == FILE and isinstance(value, Table):
        return value
    if key == NAME:
        listed = _as_list(value) if _is_list(value) else [value]
        if any(isinstance(each, str) for each in listed):
            return validate(tuple[Label, ...], listed)
    if key == FILE and not _is_list(value) and not isinstance(value, Mapping):
        with contextlib.suppress(InputError):
            return _coordinates(value)
        path = validate(PathText, value)
        try:
            return read_table(path)
        except InputError as error:
            error.path = ()  # which may name this key already
            raise
    return _coordinates(value)


def _points(given: Any) -> dict[str, Any]:
    points = {}
    for key, value in validate(dict[Name, Any], given).items():
        with under(key):
            points[key] = _entry(key, value)
    return points


_TEXT = {"type": ["string", "number"]}
_InSchema = Annotated[
    dict[
        Name,
        float
        | list[float]
        | Annotated[dict[Literal["from", "to", "count"], float], in_schema(required=list(_RANGE))],
    ],
    in_schema(
        properties={
            FILE: {"description": "A CSV or NetCDF table of coordinates, and perhaps names."},
            NAME: {"description": "A name for each point.", "items": _TEXT},
            VELOCITY: {
                "description": "Each axis's velocity, if the points move.",
                "additionalProperties": _TEXT,
            },
        }
    ),
]
Points = Annotated[dict[str, Any], PlainValidator(_points, json_schema_input_type=_InSchema)]


def velocity_of(points: Points) -> dict[str, str]:
    """For each axis along which the points move, the expression for their velocity."""
    velocity = points.get(VELOCITY)
    return velocity if isinstance(velocity, dict) else {}


def table_of(points: Points) -> Table | None:
    """The table that the points come from, if any."""
    table = points.get(FILE)
    return table if isinstance(table, Table) else None


def names_of(points: Points) -> tuple[str, ...] | None:
    """Each point's name, if they have names."""
    if _has_listed_names(points):
        return tuple(points[NAME])
    column = name_column(table) if (table := table_of(points)) else None
    return column.cells if column and any(column.cells) else None


def _has_listed_names(points: Points) -> bool:
    return any(isinstance(each, str) for each in points.get(NAME, ()))


def place_points(grid: Grid, points: Points) -> dict[str, tuple[float, ...]]:
    """Each point's coordinate along each axis that the set has, in the grid's order."""
    given, table = _listed_coordinates(grid, points), table_of(points)
    with under(FILE):
        coordinates = given | (table_coordinates(grid, table, given) if table else {})
    count = len(table.places) if table else max(map(len, coordinates.values()), default=0)
    names = [name for name in grid if name in coordinates] or grid.names
    if (fold := fold_axes(grid)) and (grid.names[fold.x] in names) != (grid.names[fold.y] in names):
        cause = "a fold joins x and y, so points have both of them or neither"
        raise InputError(cause, "Give a coordinate along both.")
    for name in names:
        if not coordinates.get(name):
            raise InputError(f"the points have no {name}", f"Give them a coordinate along {name}.")
        if len(coordinates[name]) not in (1, count):
            raise InputError(
                f"this lists {len(coordinates[name])} coordinates for {count} points",
                "Give one for each point, or one for them all.",
                path=(name,),
            )
        if table and name not in given:
            with under(FILE):
                _require_on_axis(grid[name], coordinates[name], table.fault, f"{name} = ")
        else:
            with under(name):
                _require_on_axis(grid[name], coordinates[name], _fault_in_list)
    if NAME not in grid and (labels := names_of(points)):
        in_table = None if _has_listed_names(points) else table
        with under(FILE if in_table else NAME):
            _require_own_names(labels, count, in_table.fault if in_table else _fault_in_list)
    return {name: coordinates[name] * (count // len(coordinates[name])) for name in names}


def _listed_coordinates(grid: Grid, points: Points) -> dict[str, tuple[float, ...]]:
    listed = {}
    for key, value in points.items():
        if isinstance(value, dict | Table):
            continue
        with under(key):
            if key in grid:
                listed[key] = _coordinates(value) if key == NAME else value
            elif key != NAME:
                raise InputError(f"the grid has no axis '{key}'", suggest(key, [*grid, FILE, NAME]))
            elif not _has_listed_names(points):
                raise InputError(
                    "names are text", "Give one for each point, with numbers in quotes."
                )
    return listed


_Fault = Callable[[int, str, str], InputError]
"""Makes the error for one of the points, from its number, a cause and a remedy."""


def _fault_in_list(_: int, cause: str, remedy: str) -> InputError:
    return InputError(cause, remedy)


def _require_own_names(names: Sequence[str], count: int, fault: _Fault) -> None:
    if len(names) != count:
        raise InputError(f"this lists {len(names)} names for {count} points", "Give one for each.")
    seen = set()
    for n, name in enumerate(names):
        if name in seen or not name or "Cc" in map(unicodedata.category, name):
            cause = f"a second point is called {name}" if name in seen else f"{name!r} is no name"
            raise fault(n, cause, "Give each point a name of its own.")
        seen.add(name)


def _require_on_axis(
    axis: Axis, coordinates: tuple[float, ...], fault: _Fault, label: str = ""
) -> None:
    low, high = axis.extent
    # Points wrap round a periodic axis, from as far away as float64 can count its cells.
    slack = smallest_spacing(axis) * (2**52 if axis.periodic else 1e-9)
    for n, coordinate in enumerate(coordinates):
        if not low - slack <= coordinate <= high + slack:
            cause = f"{label}{coordinate:.15g} is outside the grid"
            raise fault(n, cause, f"Keep it from {low!r} to {high!r}.")
