"""What lies beyond each side of an axis: a wall, or the neighbouring cells."""

from __future__ import annotations

import enum

from .axes import Axis

LOW, HIGH = 0, 1
SIDES = (LOW, HIGH)
SIDE_NAMES = ("low", "high")


class Topology(enum.Enum):
    """What a side of the grid is."""

    WALL = enum.auto()
    """The grid ends here, and a boundary condition gives the ghosts."""
    PERIODIC = enum.auto()
    """The ghosts are the cells at the axis's other end."""
    FOLD = enum.auto()
    """The ghosts are the cells along this same side, in the other half of x."""


def topology(axis: Axis, side: int) -> Topology:
    """What lies beyond one side."""
    if axis.periodic:
        return Topology.PERIODIC
    return Topology.FOLD if axis.fold and side == HIGH else Topology.WALL


def is_wall(axis: Axis, side: int) -> bool:
    return topology(axis, side) is Topology.WALL


def is_end(axis: Axis, side: int) -> bool:
    """Whether the indices stop at this side, which then has a face of its own: a wall or a fold."""
    return topology(axis, side) is not Topology.PERIODIC


def wall_sides(axis: Axis) -> list[int]:
    """The sides of an axis that are walls."""
    return [side for side in SIDES if is_wall(axis, side)]


def outwards(side: int) -> int:
    """The step in index that leads out of the grid through this side."""
    return 1 if side == HIGH else -1
