"""Values along one axis that are known beforehand, as functions of the global index."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernel.graph import Node, Quantity, apply, read
from .axes import Axis, coordinates_at
from .fold import fold_axes
from .grid import Grid, Location


@dataclass(frozen=True, kw_only=True)
class Profile(Quantity):
    """A quantity that each block tabulates for itself, so that it is never exchanged."""

    @property
    def axis(self) -> int:
        (axis,) = self.axes
        return axis

    def values(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        """Its values at these indices, which may run past a wall or around a periodic axis."""
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class GridProfile(Profile):
    """A coordinate or a length. What depends only on these can be worked out in float64."""


@dataclass(frozen=True, kw_only=True)
class Coordinate(GridProfile):
    line: Axis
    on_faces: bool

    def values(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        return coordinates_at(self.line, self.on_faces, indices)


@dataclass(frozen=True, kw_only=True)
class IndexMask(Profile):
    index: int

    def values(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        return indices == self.index


@dataclass(frozen=True, kw_only=True)
class IndexLimit(Profile):
    index: int
    direction: int

    def values(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        return (indices - self.index) * self.direction < 0


def coordinate(grid: Grid, axis: int, location: Location) -> Node:
    """The coordinate along an axis. Beyond a fold, it is that of the point which lies there."""
    own, fold = _along(grid, axis, location[axis]), fold_axes(grid)
    if not fold or axis not in fold:
        return own
    (low, high), y = grid.axes[axis].extent, _along(grid, fold.y, location[fold.y])
    if axis == fold.y:
        return apply("where", apply("greater", y, high), 2 * high - y, y)
    opposite = apply("where", apply("greater", own, low), low + high - own, own)
    return apply("where", is_beyond_fold(grid, location), opposite, own)


def is_beyond_fold(grid: Grid, location: Location) -> Node:
    y = grid.names.index("y")
    return apply("greater", _along(grid, y, location[y]), grid["y"].extent[1])


def _along(grid: Grid, axis: int, on_faces: bool) -> Node:
    name = f"{grid.names[axis]} at {'faces' if on_faces else 'centres'}"
    return read(Coordinate(name, frozenset({axis}), line=grid.axes[axis], on_faces=on_faces))


def is_at(axis: int, index: int) -> Node:
    """1 at this index of a bounded axis, which may lie beyond a wall, and 0 elsewhere."""
    return read(IndexMask(f"index {index} of axis {axis}", frozenset({axis}), index=index))


def is_short_of(axis: int, index: int, direction: int) -> Node:
    """1 at the indices that come before this one, going up (1) or down (-1), and 0 elsewhere."""
    name = f"short of index {index} of axis {axis}, in direction {direction}"
    return read(IndexLimit(name, frozenset({axis}), index=index, direction=direction))
