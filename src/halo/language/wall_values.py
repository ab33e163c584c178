"""The expressions of a boundary condition, checked and lowered."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Protocol

from ..boundary.condition import expressions_of
from ..boundary.placement import Placement
from ..boundary.robin import Robin
from ..errors import InputError, under
from ..grid.axes import Grid, Location
from ..grid.topology import SIDE_NAMES, SIDES
from ..kernel.graph import Node, constant


class WallScope(Protocol):
    grid: Grid

    def lower_on_wall(self, text: str, location: Location, axis: int, side: int) -> Node: ...


def lower_wall(scope: WallScope, placement: Placement, axis: int, side: int) -> dict[str, Node]:
    rule, location = placement.rules[axis][side], placement.location
    with under("boundary", scope.grid.names[axis], SIDE_NAMES[side]):
        values = {
            role: scope.lower_on_wall(text, location, axis, side)
            for role, text in expressions_of(rule).items()
        }
        zero = constant(0)
        if (
            isinstance(rule, Robin)
            and values["b"] is zero
            and (location[axis] or values["a"] is zero)
        ):
            raise InputError("with b = 0, this robin condition divides by zero", "Use dirichlet.")
    return values


def walls_of(placement: Placement) -> Iterator[tuple[int, int]]:
    """The axis and side of each wall that has a rule, in the order in which they are filled."""
    for axis, rules in enumerate(placement.rules):
        yield from ((axis, side) for side in SIDES if rules[side])


def lower_walls(scope: WallScope, placement: Placement) -> list[Node]:
    """Every expression on every wall of a field."""
    walls = walls_of(placement)
    return [node for wall in walls for node in lower_wall(scope, placement, *wall).values()]
