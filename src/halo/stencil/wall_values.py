"""The expressions of a field's boundary conditions, checked and lowered."""

from __future__ import annotations

from ..declare.boundary import SIDE_NAMES, SIDES, Robin, rule_values
from ..declare.field import Placement
from ..errors import InputError, under
from ..kernel.graph import Node, constant
from .scope import Scope


def lower_wall(scope: Scope, placement: Placement, axis: int, side: int) -> dict[str, Node]:
    rule, location = placement.walls[axis][side], placement.location
    with under("boundary", scope.grid.names[axis], SIDE_NAMES[side]):
        values = {
            role: scope.lower_on_wall(text, location, axis, side)
            for role, text in rule_values(rule).items()
        }
        zero = constant(0)
        if (
            isinstance(rule, Robin)
            and values["b"] is zero
            and (location[axis] or values["a"] is zero)
        ):
            raise InputError("with b = 0, this robin condition divides by zero", "Use dirichlet.")
    return values


def lower_walls(scope: Scope, placement: Placement) -> list[Node]:
    """Every expression on every wall of a field."""
    sides = [(axis, side) for axis in range(len(scope.grid)) for side in SIDES]
    return [node for wall in sides for node in lower_wall(scope, placement, *wall).values()]
