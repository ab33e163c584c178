"""Where a set of points lies among the grid's, and the multilinear weights between them."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..grid.axes import Grid, Location, point_count
from ..grid.profiles import Profile
from ..kernel.graph import Node, Offset, Quantity, read

Indices = NDArray[np.int64]
Weights = NDArray[np.float64]

_ROUND_OFF = 1e-9  # cells


class Corners(NamedTuple):
    """The grid points around each point: `indices` by (axis, corner, point), `weights` likewise."""

    indices: Indices
    weights: Weights


class Readings(NamedTuple):
    """Corners to be read. One beyond a wall is at an offset from the nearest that exists."""

    corners: Corners
    by_offset: dict[Offset, NDArray[np.bool_]]
    """Which corners have each offset."""


@dataclass(frozen=True, kw_only=True)
class PointCoordinate(Quantity):
    """One coordinate of each point of a set."""

    values: tuple[float, ...] = field(repr=False)


@dataclass(frozen=True, kw_only=True)
class Delta(Profile):
    """One point's delta along one axis: its density at the two indices around the point."""

    indices: tuple[int, ...]
    densities: tuple[float, ...]
    period: int | None

    def values(self, indices: Indices) -> NDArray[Any]:
        wrapped = indices % self.period if self.period else indices
        return ((wrapped[..., None] == self.indices) * self.densities).sum(-1)


class PointSet:
    """A named set of points on a grid. `coordinates` is by axis, and then by point."""

    def __init__(self, name: str, grid: Grid, coordinates: Mapping[str, Sequence[float]]) -> None:
        self.name, self._grid = name, grid
        self.coordinates = np.array([coordinates[axis] for axis in grid], np.float64)
        self.count: int = self.coordinates.shape[1]

    def __repr__(self) -> str:
        return f"PointSet({self.name!r})"

    def coordinate(self, axis: int) -> Node:
        """The points' own coordinates along an axis, as a graph."""
        name, values = f"axis {axis} of {self.name}", tuple(self.coordinates[axis].tolist())
        return read(PointCoordinate(name, points=self.count, values=values))

    def _neighbours(self, axis: int, on_faces: bool) -> tuple[Indices, Weights]:
        """For each point, the two indices around it and their weights."""
        line = self._grid.axes[axis]
        position = (self.coordinates[axis] - line.extent[0]) / line.spacing
        if not line.periodic:
            position = np.clip(position, 0, line.cells)
        position = position - (0 if on_faces else 0.5)
        nearest = np.rint(position)
        position = np.where(abs(position - nearest) < _ROUND_OFF, nearest, position)
        # A point on a grid point reads no other.
        around = np.stack([np.floor(position), np.ceil(position)], 1)
        above = position - around[:, 0]
        around = around % line.cells if line.periodic else around
        return around.astype(np.int64), np.stack([1 - above, above], 1)

    def densities(self, axis: int, on_faces: bool) -> tuple[Indices, Weights]:
        """As `_neighbours`, for a delta of unit integral with nothing beyond the walls."""
        line, (indices, weights) = self._grid.axes[axis], self._neighbours(axis, on_faces)
        if on_faces and not line.periodic:  # half of a wall face's cell is beyond the wall
            weights = weights * (1 + (indices % line.cells == 0))
        return np.clip(indices, 0, point_count(line, on_faces) - 1), weights / line.spacing

    def delta(self, point: int, axis: int, on_faces: bool) -> Node:
        """One point's delta along one axis, as a graph."""
        line, (indices, densities) = self._grid.axes[axis], self.densities(axis, on_faces)
        profile = Delta(
            f"delta of {self.name}[{point}] on the {'faces' if on_faces else 'centres'} of {axis}",
            frozenset({axis}),
            indices=tuple(indices[point].tolist()),
            densities=tuple(densities[point].tolist()),
            period=line.cells if line.periodic else None,
        )
        return read(profile)

    def deltas(self, location: Location) -> Corners:
        """Where `inject` puts each point's delta, and with what density."""
        return _corners([self.densities(*along) for along in enumerate(location)])

    def readings(self, location: Location) -> Readings:
        """Where `sample` reads for each point, and with what weight."""
        indices, weights = _corners([self._neighbours(*along) for along in enumerate(location)])
        counts = np.array(list(map(point_count, self._grid.axes, location)))
        inside = np.clip(indices, 0, counts[:, None, None] - 1)
        offsets = np.moveaxis(indices - inside, 0, -1)
        distinct = np.unique(offsets.reshape(-1, len(location)), axis=0).tolist()
        by_offset = {tuple(offset): (offsets == offset).all(-1) for offset in distinct}
        return Readings(Corners(inside, weights), by_offset)


def _corners(along: Sequence[tuple[Indices, Weights]]) -> Corners:
    sides = np.array(list(itertools.product((0, 1), repeat=len(along)))).T
    pairs = list(zip(along, sides, strict=True))
    return Corners(
        np.array([indices.T[side] for (indices, _), side in pairs]),
        np.prod([weights.T[side] for (_, weights), side in pairs], axis=0),
    )
