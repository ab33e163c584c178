"""Where a set of points lies among the grid's, and the multilinear weights between them."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..grid.axes import index_position, point_count, smallest_spacing, spacings_at
from ..grid.fold import fold_axes, opposite_column, opposite_row
from ..grid.grid import Grid, Location
from ..grid.metrics import Wall, edge_index
from ..grid.profiles import Profile
from ..grid.topology import SIDE_NAMES, outwards, wall_sides
from ..kernel.graph import Node, Offset, Quantity, read
from .quantities import Precise

Indices = NDArray[np.int64]
Weights = NDArray[np.float64]
IndexRanges = tuple[tuple[int, int], ...]
"""The first and the last global index along each axis."""

_ROUND_OFF = 1e-9  # cells


class Corners(NamedTuple):
    """The grid points around each point: `indices` by (axis, corner, point), `weights` likewise."""

    indices: Indices
    weights: Weights


class Deltas(NamedTuple):
    """The corners that a set of sources feeds, in an array that has only these `axes`."""

    indices: Indices
    weights: Weights
    axes: frozenset[int]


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
class Position(Precise):
    """One coordinate of each point of a set that the state holds, since it moves or is traced."""

    examples: tuple[float, ...] = field(repr=False)
    """A few of the declared values."""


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
    """A named set of points on a grid. `coordinates` is by axis, and then by point.

    Along an axis that it lacks, it has all its weight on the one layer that an array stores.
    """

    def __init__(self, name: str, grid: Grid, coordinates: Mapping[str, Sequence[float]]) -> None:
        self.name, self.grid = name, grid
        self.coordinates = {
            axis: np.array(coordinates[each], np.float64)
            for axis, each in enumerate(grid)
            if each in coordinates
        }
        self.axes = frozenset(self.coordinates)
        self.count = max(map(len, self.coordinates.values()))
        self._projections = {self.axes: self}

    def __repr__(self) -> str:
        return f"PointSet({self.name!r}, axes={sorted(self.axes)})"

    def along(self, axes: frozenset[int]) -> PointSet:
        """The same points with only these of their axes. Asked again, it gives the same object."""
        if axes not in self._projections:
            fewer = self._projections[axes] = copy.copy(self)
            fewer.coordinates = {axis: self.coordinates[axis] for axis in sorted(axes)}
            fewer.axes = axes
        return self._projections[axes]

    def describe(self, chosen: Indices) -> str:
        """Where the first of some points is, and how many more there are."""
        where = ", ".join(
            f"{self.grid.names[axis]} = {values[chosen[0]]:.12g}"
            for axis, values in self.coordinates.items()
        )
        return f"{where} (and {len(chosen) - 1} more)" if len(chosen) > 1 else where

    def coordinate(self, axis: int) -> Node:
        """The points' own coordinates along an axis, as a graph."""
        name, values = f"axis {axis} of {self.name}", tuple(self.coordinates[axis].tolist())
        return read(PointCoordinate(name, points=self.count, values=values))

    def _neighbours(self, axis: int, on_faces: bool) -> tuple[Indices, Weights]:
        """For each point, the two indices around it and their weights."""
        if axis not in self.axes:
            return np.zeros((self.count, 1), np.int64), np.ones((self.count, 1))
        line = self.grid.axes[axis]
        position = index_position(line, on_faces, self.coordinates[axis])
        if not line.periodic:
            first = 0 if on_faces else -0.5
            position = np.clip(position, first, first + line.cells)
        nearest = np.rint(position)
        # Far from the origin, the coordinates themselves are rounded by more.
        rounding = np.spacing(max(map(abs, line.extent)))
        round_off = max(_ROUND_OFF, 4 * rounding / smallest_spacing(line))
        position = np.where(abs(position - nearest) < round_off, nearest, position)
        # A point on a grid point reads no other.
        around = np.stack([np.floor(position), np.ceil(position)], 1)
        above = position - around[:, 0]
        around = around % line.cells if line.periodic else around
        return around.astype(np.int64), np.stack([1 - above, above], 1)

    def span(self, axis: int, on_faces: bool) -> tuple[int, int]:
        """The first and the last index with any weight, which may lie beyond the walls."""
        indices, _ = self._neighbours(axis, on_faces)
        return int(indices.min()), int(indices.max())

    def _densities(
        self, axis: int, on_faces: bool, open_walls: Collection[Wall]
    ) -> tuple[Indices, Weights]:
        """As `_neighbours`, for a delta of unit integral that spills only over `open_walls`."""
        line, (indices, weights) = self.grid.axes[axis], self._neighbours(axis, on_faces)
        if axis not in self.axes:
            return indices, weights
        for side in wall_sides(line):
            if (axis, side) not in open_walls:
                edge = edge_index(self.grid, axis, side, on_faces)
                indices = np.where((indices - edge) * outwards(side) > 0, edge, indices)
                if on_faces:  # half of a wall face's cell is beyond the wall
                    weights = np.where(indices == edge, weights * 2, weights)
        return indices, weights / spacings_at(line, on_faces, indices)

    def delta(
        self, point: int, axis: int, on_faces: bool, open_walls: Collection[Wall], per_cell: bool
    ) -> Node:
        """One point's delta along one axis, as a graph: per unit length, or else `per_cell`."""
        line = self.grid.axes[axis]
        indices, densities = self._densities(axis, on_faces, open_walls)
        where = "faces" if on_faces else "centres"
        name = f"delta of {self.name}[{point}] on the {where} of {axis}"
        if open_sides := [SIDE_NAMES[side] for along, side in open_walls if along == axis]:
            name += f", open at {' and '.join(open_sides)}"
        if per_cell:
            name, densities = f"{name}, per cell", densities * smallest_spacing(line)
        profile = Delta(
            name,
            frozenset({axis}),
            indices=tuple(indices[point].tolist()),
            densities=tuple(densities[point].tolist()),
            period=line.cells if line.periodic else None,
        )
        return read(profile)

    def deltas(self, location: Location, open_walls: Collection[Wall], fold_sign: int) -> Corners:
        """Where `inject` puts each point's delta, and with what density per unit of each axis."""
        own = _corners([self._densities(*along, open_walls) for along in enumerate(location)])
        if not (fold := fold_axes(self.grid)) or fold.y not in self.axes:
            return own
        # Each corner has an image across the fold, and at least one of the two is in the grid.
        images = own.indices.copy()
        images[fold.x] = opposite_column(self.grid, location[fold.x], images[fold.x])
        images[fold.y] = opposite_row(self.grid, location[fold.y], images[fold.y])
        return Corners(
            np.concatenate([own.indices, images], axis=1),
            np.concatenate([own.weights, own.weights * fold_sign]),
        )

    def readings(self, location: Location) -> Readings:
        """Where `sample` reads for each point, and with what weight."""
        indices, weights = _corners([self._neighbours(*along) for along in enumerate(location)])
        counts = np.array(list(map(point_count, self.grid.axes, location)))
        inside = np.clip(indices, 0, counts[:, None, None] - 1)
        offsets = np.moveaxis(indices - inside, 0, -1)
        distinct = np.unique(offsets.reshape(-1, len(location)), axis=0).tolist()
        by_offset = {tuple(offset): (offsets == offset).all(-1) for offset in distinct}
        return Readings(Corners(inside, weights), by_offset)

    def offsets(self, node: Node, location: Location) -> tuple[Offset, ...]:
        """The offsets from points of the grid at which `sample` reads a node."""
        return tuple(self.readings(location).by_offset)

    def ranges(self, location: Location, offsets: Sequence[Offset]) -> list[IndexRanges]:
        """For each of those offsets, the indices from which it is taken."""
        corners, by_offset = self.readings(location)
        return [
            tuple((int(i.min()), int(i.max())) for i in corners.indices[:, by_offset[offset]])
            for offset in offsets
        ]


def _corners(along: Sequence[tuple[Indices, Weights]]) -> Corners:
    sides = np.array(list(itertools.product(*(range(each.shape[1]) for each, _ in along)))).T
    pairs = list(zip(along, sides, strict=True))
    return Corners(
        np.array([indices.T[side] for (indices, _), side in pairs]),
        np.prod([weights.T[side] for (_, weights), side in pairs], axis=0),
    )
