"""Sets of points, as declared."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from ..errors import InputError, suggest, under
from ..files.data import is_array
from ..grid.axes import Axis, smallest_spacing
from ..grid.fold import fold_axes
from ..grid.grid import Grid
from ..validation import Name, Number, Text, validate


def _coordinates(value: Any) -> tuple[float, ...]:
    listed = isinstance(value, list | tuple | range) or is_array(value)
    if not listed:
        return (validate(Number, value),)
    return validate(tuple[Number, ...], np.asarray(value).tolist() if is_array(value) else value)


_Coordinates = Annotated[
    tuple[float, ...], PlainValidator(_coordinates, json_schema_input_type=float | list[float])
]
VELOCITY = "velocity"


def _points(given: Any) -> dict[str, Any]:
    # An axis may be called velocity, but its coordinates are never a mapping.
    if not (isinstance(given, Mapping) and isinstance(given.get(VELOCITY), Mapping)):
        return validate(dict[Name, _Coordinates], given)
    with under(VELOCITY):
        velocity = validate(dict[Name, Text], given[VELOCITY])
    others = {key: value for key, value in given.items() if key != VELOCITY}
    return validate(dict[Name, _Coordinates], others) | {VELOCITY: velocity}


Points = Annotated[
    dict[str, Any],
    PlainValidator(_points, json_schema_input_type=dict[Name, _Coordinates | dict[Name, Text]]),
]


def velocity_of(points: Points) -> dict[str, str]:
    """For each axis along which the points move, the expression for their velocity."""
    velocity = points.get(VELOCITY)
    return velocity if isinstance(velocity, dict) else {}


def names_of(points: Points) -> tuple[str, ...] | None:
    """Each point's name, if they have names."""
    return None


def place_points(grid: Grid, points: Points) -> dict[str, tuple[float, ...]]:
    """Each point's coordinate along each axis that the set has, in the grid's order."""
    points = {key: each for key, each in points.items() if not isinstance(each, dict)}
    for name in points:
        if name not in grid:
            raise InputError(f"the grid has no axis '{name}'", suggest(name, grid), path=(name,))
    count = max(map(len, points.values()), default=0)
    names = [name for name in grid if name in points] or grid.names
    if (fold := fold_axes(grid)) and (grid.names[fold.x] in names) != (grid.names[fold.y] in names):
        cause = "a fold joins x and y, so points have both of them or neither"
        raise InputError(cause, "Give a coordinate along both.")
    for name in names:
        if not points.get(name):
            raise InputError(f"the points have no {name}", f"Give them a coordinate along {name}.")
        if len(points[name]) not in (1, count):
            raise InputError(
                f"this lists {len(points[name])} coordinates for {count} points",
                "Give one for each point, or one for them all.",
                path=(name,),
            )
        with under(name):
            _require_on_axis(grid[name], points[name])
    return {name: points[name] * (count // len(points[name])) for name in names}


def _require_on_axis(axis: Axis, coordinates: tuple[float, ...]) -> None:
    low, high = axis.extent
    # Points wrap round a periodic axis, from as far away as float64 can count its cells.
    slack = smallest_spacing(axis) * (2**52 if axis.periodic else 1e-9)
    for coordinate in coordinates:
        if not low - slack <= coordinate <= high + slack:
            raise InputError(
                f"{coordinate:.15g} is outside the grid", f"Keep it from {low!r} to {high!r}."
            )
