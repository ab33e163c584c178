"""Regrids from longitudes and latitudes onto a grid whose geometry says where its cells lie."""

from __future__ import annotations

import numpy as np

from ..errors import InputError
from ..grid.axes import point_count
from ..grid.grid import Grid, Location, describe_point, flipped, place_on
from ..grid.scales import axes_of, look_up, values_of
from ..grid.topology import HIGH, LOW, is_wall
from ..syntax.pointwise import names_in
from .lines import Floats, Line
from .regridding import Weights, interpolation, weights_of


def names_that_place_cells(grid: Grid) -> set[str]:
    """What the geometry's longitude and latitude read."""
    texts = filter(None, (grid.geometry.longitude, grid.geometry.latitude))
    return {name for text in texts for name in names_in(text)}


def curved_axes(grid: Grid) -> tuple[int, ...]:
    """The axes along which longitude and latitude vary, unless those are axes themselves."""
    longitude, latitude = grid.geometry.longitude, grid.geometry.latitude
    if not longitude or not latitude or (longitude in grid and latitude in grid):
        return ()
    return tuple(sorted(axes_of(grid, longitude) | axes_of(grid, latitude)))


def curvilinear_weights(
    grid: Grid, location: Location, latitude: Line, longitude: Line, method: str | None
) -> Weights:
    """The data's latitude has the role of the first of `curved_axes`, its longitude the other."""
    if method not in ("linear", "nearest"):
        cause = "the data is along longitude and latitude, and the grid is curvilinear"
        if method:
            cause = f"`regrid: {method}` cannot yet go onto a curvilinear grid"
        raise InputError(cause, "Use `regrid: linear` or `regrid: nearest`.")
    axes = curved_axes(grid)
    place = place_on(location, axes)
    shape = tuple(point_count(grid.axes[axis], location[axis]) for axis in axes)
    east, north = (each.ravel() for each in _places(grid, tuple(map(bool, place))))

    def describe(point: int) -> str:
        where = describe_point(grid, place, list(map(int, np.unravel_index(point, shape))))
        return f"longitude {east[point]:.6g} and latitude {north[point]:.6g}, at {where}"

    rows, row_shares = interpolation(latitude, north, method, describe)
    columns, column_shares = interpolation(longitude, east, method, describe)
    data_shape = (len(latitude.positions), len(longitude.positions))
    corners = rows[:, :, None] * data_shape[1] + columns[:, None]
    shares = row_shares[:, :, None] * column_shares[:, None]
    entries = np.arange(len(east)).repeat(4), corners.ravel(), shares.ravel()
    return weights_of(axes, entries, shape, data_shape)


def _places(grid: Grid, location: Location) -> tuple[Floats, ...]:
    """The longitude and the latitude of each point."""
    texts = str(grid.geometry.longitude), str(grid.geometry.latitude)
    if not any(location) or names_that_place_cells(grid).isdisjoint(grid._inputs):
        return tuple(np.broadcast_arrays(*(values_of(grid, text, location) for text in texts)))
    # Longitudes jump, so the centres are averaged as vectors.
    east, north = np.radians(_places(grid, (False,) * len(grid)))
    vector = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    x, y, z = (_onto_faces(grid, each, location) for each in vector)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def _onto_faces(grid: Grid, values: Floats, location: Location) -> Floats:
    own: Location = (False,) * len(grid)
    for axis in np.flatnonzero(location).tolist():
        counts = list(values.shape)
        counts[axis] = point_count(grid.axes[axis], True)
        above = list(np.ix_(*map(np.arange, counts)))
        below = [each - (n == axis) for n, each in enumerate(above)]
        values = (look_up(grid, values, own, below) + look_up(grid, values, own, above)) / 2
        layers, own = np.moveaxis(values, axis, 0), flipped(own, axis)
        for side, end, inner in ((LOW, 0, 1), (HIGH, -1, -2)):
            if is_wall(grid.axes[axis], side):  # so far it has the place of the centre beside it
                layers[end] = 2 * layers[end] - layers[inner]
    return values
