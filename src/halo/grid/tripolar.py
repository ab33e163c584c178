"""Makes a tripolar grid: longitudes and latitudes up to a join, and a bipolar cap north of it.

The cap is drawn on the stereographic plane, scaled so that the join is the unit circle and turned
so that the grid's two poles lie at 1 and -1. With `rho` the radius there of the latitude y, and
t = tan(45 - x/2), the western half of the cap is

    z = (t + i rho) / (1 + i rho t)

Lines of constant y are then arcs from pole to pole, the last of which is the fold, and lines of
constant x cross them at right angles. The eastern half is the mirror image.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, under
from ..validation import Number, validate
from .axes import Axis, coordinates_at, every_face, point_count
from .fold import fold_axes, is_eastern, opposite_column
from .geometry import is_pole
from .grid import Grid

if TYPE_CHECKING:
    import xarray

_Values = NDArray[np.float64]


class _Points(NamedTuple):
    """The points of one location, by y and x."""

    longitude: _Values
    latitude: _Values
    angle: _Values
    """In radians, anticlockwise from east to the x axis."""
    scale_x: _Values
    """The degrees of arc in one degree of x."""
    scale_y: _Values


def tripolar(
    grid: Mapping[str, Axis | Mapping[str, Any]], *, join: float = 65, radius: float = 6371e3
) -> xarray.Dataset:
    """The scale factors, positions and directions of a tripolar grid, to be a model's inputs.

    `grid` has the model's axes, in degrees: x goes once round, and y ends in a fold at 90. Up to
    the face of y nearest to `join`, they are the longitude and the latitude. The grid's two poles
    lie on that face, at the longitude where x starts and opposite it.
    """
    import xarray  # slow to import

    with under("grid"):
        grid = validate(Grid, grid)
        _require_globe(grid)
    with under("radius"):
        if (radius := validate(Number, radius)) <= 0:
            raise InputError(f"the radius is {radius:g}", "Make it positive.")
    with under("join"):
        join = _nearest_inner_face(grid["y"], validate(Number, join))

    variables: dict[str, Any] = {}
    for at, dims in {"": "y x", "_u": "y x_f", "_v": "y_f x", "_q": "y_f x_f"}.items():
        points = _points(grid, join, "x_f" in dims, "y_f" in dims)
        found: dict[str, tuple[_Values, str | None]] = {
            "lon": (points.longitude, "degrees_east"),
            "lat": (points.latitude, "degrees_north"),
        }
        if not at:
            found["scale_x"] = (points.scale_x * math.radians(radius), None)
            found["scale_y"] = (points.scale_y * math.radians(radius), None)
            found["angle"] = (points.angle, "radians")
        elif at != "_q":  # unlike the angle, these cross the fold as the parts of a vector do
            found["cos"] = (np.cos(points.angle), "1")
            found["sin"] = (np.sin(points.angle), "1")
        for name, (values, units) in found.items():
            variables[name + at] = (dims.split(), values, {"units": units} if units else {})
    coordinates = {
        name + suffix: _coordinates(grid[name], bool(suffix))
        for name in "yx"
        for suffix in ("", "_f")
    }
    return xarray.Dataset(variables, coordinates, {"join": join, "radius": radius})


def _require_globe(grid: Grid) -> None:
    if not fold_axes(grid):
        raise InputError(
            "a tripolar grid has a fold",
            "Give it a periodic axis x, and an axis y with `fold: true`.",
        )
    (west, east), (south, north) = grid["x"].extent, grid["y"].extent
    if not math.isclose(east - west, 360):
        cause = f"x spans {east - west:.12g} degrees"
        raise InputError(cause, f"Let it run from {west:g} to {west + 360:g}.", path=("x",))
    if north < 0 or not is_pole(north) or (south < -90 and not is_pole(south)):
        raise InputError(
            f"y runs from {south:.12g} to {north:.12g}",
            "Let it start at a latitude of -90 or more, and end at 90.",
            path=("y",),
        )


def _nearest_inner_face(y: Axis, join: float) -> float:
    """The scale of y jumps at the join, so that must not lie within a cell."""
    faces = every_face(y)[1:-1]
    if not faces.size or not y.extent[0] < join < 90:
        raise InputError(
            f"the latitude {join:g} does not lie between two rows of cells",
            f"Choose one between {y.extent[0]:g} and 90, and give y at least two cells.",
        )
    return float(faces[np.argmin(abs(faces - join))])


def _coordinates(axis: Axis, on_faces: bool) -> _Values:
    return coordinates_at(axis, on_faces, np.arange(point_count(axis, on_faces)))


def _points(grid: Grid, join: float, on_x_faces: bool, on_y_faces: bool) -> _Points:
    x, y = _coordinates(grid["x"], on_x_faces), _coordinates(grid["y"], on_y_faces)[:, None]
    columns, west = np.arange(len(x)), grid["x"].extent[0]
    is_east = is_eastern(grid, on_x_faces, columns)
    western = np.where(is_east, opposite_column(grid, on_x_faces, columns), columns)
    cap = _western_cap(x[western] - west, np.maximum(y, join), join)
    side = np.where(is_east, -1, 1)
    cap = cap._replace(longitude=west + side * cap.longitude % 360, angle=side * cap.angle)
    south: tuple[Any, ...] = (x, y, 0, np.cos(np.radians(y)), 1)
    return _Points(*(np.where(y > join, *pair) for pair in zip(cap, south, strict=True)))


def _western_cap(x: _Values, y: _Values, join: float) -> _Points:
    """x, and the longitude, run from 0 at one of the grid's poles to 180 at the other."""
    join_radius, y_radius = (np.tan(np.radians(90 - each) / 2) for each in (join, y))
    t, rho = np.tan(np.radians(90 - x) / 2), y_radius / join_radius
    denominator = 1 + 1j * rho * t
    w = join_radius * (t + 1j * rho) / denominator
    dw_dx = -join_radius * (1 + rho**2) * (1 + t**2) / (2 * denominator**2)
    dw_dy = -1j * (1 + y_radius**2) * (1 - t**2) / (2 * denominator**2)
    longitude, arc = np.angle(w), 2 / (1 + abs(w) ** 2)
    east = 1j * np.exp(1j * longitude)
    return _Points(
        longitude=np.degrees(longitude),
        latitude=90 - 2 * np.degrees(np.arctan(abs(w))),
        angle=np.angle(dw_dx / east),
        scale_x=arc * abs(dw_dx),
        scale_y=arc * abs(dw_dy),
    )
