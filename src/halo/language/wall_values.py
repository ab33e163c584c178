"""The expressions of a boundary condition, checked and turned into graphs."""

from __future__ import annotations

from typing import Protocol

from ..boundary.condition import Formula, WallValues, expressions_of
from ..boundary.placement import Placement
from ..errors import under
from ..grid.grid import Grid, Location
from ..grid.topology import SIDE_NAMES
from ..kernel.graph import Node

ValuesByWall = dict[tuple[int, int], WallValues]
"""For each axis and side that has a formula, the graphs of its expressions."""


class WallScope(Protocol):
    grid: Grid

    def lower_on_wall(self, text: str, location: Location, axis: int, side: int) -> Node: ...


def lower_walls(scope: WallScope, placement: Placement) -> ValuesByWall:
    """The values on all the walls of one field or definition."""
    walls: ValuesByWall = {}
    location = placement.location
    for axis, side in placement.walls():
        if isinstance(formula := placement.rules[axis][side], Formula):
            with under("boundary", scope.grid.names[axis], SIDE_NAMES[side]):
                values = {
                    role: scope.lower_on_wall(text, location, axis, side)
                    for role, text in expressions_of(formula).items()
                }
                formula.check(values, location[axis])
            walls[axis, side] = values
    return walls


def every_value(walls: ValuesByWall) -> list[Node]:
    return [node for values in walls.values() for node in values.values()]
