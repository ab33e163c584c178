"""Values along one axis that are known beforehand, as functions of the global index."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernel.graph import Node, Quantity, read
from .axes import Axis, Grid, coordinates_at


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
class Coordinate(Profile):
    line: Axis
    on_faces: bool

    def values(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        return coordinates_at(self.line, self.on_faces, indices)


@dataclass(frozen=True, kw_only=True)
class IndexMask(Profile):
    index: int

    def values(self, indices: NDArray[np.int64]) -> NDArray[Any]:
        return indices == self.index


def coordinate(grid: Grid, axis: int, on_faces: bool) -> Node:
    """The coordinate along an axis, at its faces or at its cell centres."""
    name = f"{grid.names[axis]} at {'faces' if on_faces else 'centres'}"
    return read(Coordinate(name, frozenset({axis}), line=grid.axes[axis], on_faces=on_faces))


def is_at(axis: int, index: int) -> Node:
    """1 at this index of a bounded axis, which may lie beyond a wall, and 0 elsewhere."""
    return read(IndexMask(f"index {index} of axis {axis}", frozenset({axis}), index=index))
