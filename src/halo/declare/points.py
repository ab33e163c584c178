"""Sets of points, as declared."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np
from pydantic import PlainValidator

from ..errors import InputError, suggest, under
from ..files.data import is_array
from ..grid.axes import Axis, smallest_spacing
from ..grid.fold import fold_axes
from ..grid.grid import Grid
from ..validation import Name, Number, validate


def _coordinates(value: Any) -> tuple[float, ...]:
    listed = isinstance(value, list | tuple | range) or is_array(value)
    if not listed:
        return (validate(Number, value),)
    return validate(tuple[Number, ...], np.asarray(value).tolist() if is_array(value) else value)


_Coordinates = Annotated[
    tuple[float, ...], PlainValidator(_coordinates, json_schema_input_type=float | list[float])
]
Points = dict[Name, _Coordinates]


def place_points(grid: Grid, points: Points) -> dict[str, tuple[float, ...]]:
    """Each point's coordinate along each axis that the set has, in the grid's order."""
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
