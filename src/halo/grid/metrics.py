"""The grid's lengths and volumes, as graphs. Operators and conditions take them only from here.

All cells are equal, so each length is a constant, which a kernel merges with its other factors.
"""

from __future__ import annotations

import functools
import operator
from typing import NamedTuple

from ..kernel.graph import Node, constant
from .axes import Grid, Location, point_count
from .profiles import is_at
from .topology import HIGH, wall_sides


def length(grid: Grid, axis: int, on_faces: bool) -> Node:
    """A point's own length: between two centres for a face, between two faces for a centre."""
    return constant(grid.axes[axis].spacing)


def edge_index(grid: Grid, axis: int, side: int, on_faces: bool) -> int:
    """The global index of the outermost point: the wall's face, or the centre beside the wall."""
    return point_count(grid.axes[axis], on_faces) - 1 if side == HIGH else 0


def steps_to_mirror(layer: int, on_faces: bool) -> int:
    """How many indices lie between a ghost and its mirror image. The first ghost is layer 1."""
    return 2 * layer if on_faces else 2 * layer - 1


def mirror_distance(grid: Grid, axis: int, side: int, on_faces: bool, layer: int) -> Node:
    """The length between a ghost and its mirror image in the wall."""
    return length(grid, axis, on_faces) * steps_to_mirror(layer, on_faces)


class Volume(NamedTuple):
    """A point's volume, as the product of two parts. A sum over the grid needs only the first."""

    varying: Node
    uniform: Node


def volume(grid: Grid, location: Location) -> Volume:
    """The volume that belongs to each point. Half of a wall face's cell lies beyond the wall."""
    share: Node = constant(1)
    for axis, line in enumerate(grid.axes):
        if location[axis] and (sides := wall_sides(line)):
            on_wall = (is_at(axis, edge_index(grid, axis, side, True)) for side in sides)
            share = share * (1 - functools.reduce(operator.add, on_wall) * 0.5)
    lengths = (length(grid, axis, on_faces) for axis, on_faces in enumerate(location))
    return Volume(share, functools.reduce(operator.mul, lengths))
