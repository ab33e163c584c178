"""Where a grid's points lie: on the globe, by the geometry's expressions, or around a centre."""

from __future__ import annotations

import functools
import itertools
import math

import numpy as np
from numpy.typing import NDArray

from ..grid.axes import Axis, coordinates_at, point_count
from ..grid.grid import Grid, Location, shape_at
from ..grid.scales import Values, axes_of, look_up, values_of
from ..grid.topology import HIGH, wall_sides
from ..syntax.pointwise import names_in
from .shares import Region


class Places:
    """The longitudes and latitudes of a grid whose geometry gives them."""

    def __init__(self, grid: Grid) -> None:
        self._grid = grid
        self._texts = str(grid.geometry.longitude), str(grid.geometry.latitude)
        self.axes = sorted(axes_of(grid, self._texts[0]) | axes_of(grid, self._texts[1]))
        """Those along which they vary."""
        self._at = functools.cache(self._work_out)

    def of_points(self, which: int, location: Location, region: Region) -> Values:
        """The longitudes if `which` is 0, and the latitudes if it is 1."""
        return self._at(location)[which][region]

    def of_corners(self, which: int, location: Location, region: Region) -> Values:
        """The same for the four corners of each point's cell, in turn around it."""
        turn = [(-1, -1), (-1, 1), (1, 1), (1, -1)]
        if self._grid.names[self.axes[0]] == "x":  # CF wants them anticlockwise
            turn = [steps[::-1] for steps in turn]
        corners = [self._half_a_cell_away(which, location, region, steps) for steps in turn]
        return np.stack(corners, -1)[..., region[-1]]

    def _half_a_cell_away(
        self, which: int, location: Location, region: Region, steps: tuple[int, int]
    ) -> Values:
        # Counted in half cells, faces are even and centres odd. A cell stops where the grid ends.
        halves = []
        for axis, span, step in zip(self.axes, region, steps, strict=False):
            line = self._grid.axes[axis]
            half = 2 * np.arange(span.start, span.stop) + (not location[axis]) + step
            halves.append(
                half % (2 * line.cells) if line.periodic else half.clip(0, 2 * line.cells)
            )
        values = np.empty([len(each) for each in halves])
        for faces in itertools.product((False, True), repeat=2):
            chosen = [half % 2 != on_faces for half, on_faces in zip(halves, faces, strict=True)]
            there = dict(zip(self.axes, faces, strict=True))
            source = self._at(tuple(there.get(axis, False) for axis in range(len(location))))[which]
            indices = (half[each] // 2 for half, each in zip(halves, chosen, strict=True))
            values[np.ix_(*chosen)] = source[np.ix_(*indices)]
        return values

    def _work_out(self, location: Location) -> list[Values]:
        grid, given = self._grid, self._location_of_inputs(location)
        angles = [values_of(grid, text, given) for text in self._texts]
        if given != location:
            angles = _averaged(grid, angles, given, location)
        along = tuple(slice(None) if axis in self.axes else 0 for axis in range(len(grid)))
        return [np.broadcast_to(each, shape_at(grid, location))[along] for each in angles]

    def _location_of_inputs(self, otherwise: Location) -> Location:
        location, inputs = otherwise, self._grid._inputs
        for name in sorted({name for text in self._texts for name in names_in(text)} & set(inputs)):
            pairs = zip(inputs[name].place, location, strict=True)
            location = tuple(other if own is None else own for own, other in pairs)
        return location


def _averaged(grid: Grid, angles: list[Values], given: Location, wanted: Location) -> list[Values]:
    """Places are averaged as directions in space, since 359 and 1 degrees lie around 0."""
    longitude, latitude = np.radians(np.broadcast_arrays(*angles))
    direction = np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude)
    neighbours: list[list[NDArray[np.int64]]] = []
    for indices, own, other in zip(
        np.ix_(*map(np.arange, shape_at(grid, wanted))), given, wanted, strict=True
    ):
        neighbours.append([indices] if own == other else [indices, indices + (1 if own else -1)])
    x, y, z = (
        sum(look_up(grid, each, given, indices) for indices in itertools.product(*neighbours))
        for each in (*direction, np.sin(latitude))
    )
    west = -180 if angles[0].min() < 0 else 0
    angles = [np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))]
    for axis in (axis for axis in range(len(grid)) if wanted[axis] and not given[axis]):
        for each in (each for each in angles if each.shape[axis] > 1):
            _continue_to_walls(grid.axes[axis], np.moveaxis(each, axis, 0))
    return [west + (angles[0] - west) % 360, angles[1].clip(-90, 90)]


def _continue_to_walls(axis: Axis, angles: Values) -> None:
    """On a wall, an average has the place of the centre beside it. Move it on by half a cell."""
    for side in wall_sides(axis):
        wall, inner = (-1, -2) if side == HIGH else (0, 1)
        angles[wall] += (angles[wall] - angles[inner] + 180) % 360 - 180


def polar_radius(grid: Grid, name: str) -> tuple[str, float] | None:
    """If this axis is an angle around a centre: the radius's axis, and the radians in one unit."""
    scale = grid.geometry.scale
    others = axes_of(grid, scale[name]) if name in scale else frozenset()
    if len(others) != 1 or (radius := grid.names[min(others)]) in scale:
        return None
    radii = coordinates_at(grid[radius], False, np.arange(point_count(grid[radius], False)))
    lengths = values_of(grid, scale[name], (False,) * len(grid)).ravel()
    if radii[0] <= 0 or not np.allclose(lengths / radii, lengths[0] / radii[0], 1e-9, 0):
        return None
    radians, (low, high) = float(lengths[0] / radii[0]), grid[name].extent
    return (radius, radians) if radians * (high - low) < 2.01 * math.pi else None
