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


def topology(axis: Axis, side: int) -> Topology:
    """What lies beyond one side. Today an axis declares both of its sides at once."""
    return Topology.PERIODIC if axis.periodic else Topology.WALL


def is_wall(axis: Axis, side: int) -> bool:
    return topology(axis, side) is Topology.WALL


def wall_sides(axis: Axis) -> list[int]:
    """The sides of an axis that are walls."""
    return [side for side in SIDES if is_wall(axis, side)]


def outwards(side: int) -> int:
    """The step in index that leads out of the grid through this side."""
    return 1 if side == HIGH else -1
