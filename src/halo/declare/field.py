"""Fields as declared, and as placed on a grid."""

from __future__ import annotations

import dataclasses
from typing import Annotated, Any

from pydantic import PlainValidator

from ..errors import under
from .boundary import SIDES, Boundary, Dirichlet, Walls, resolve_walls
from .grid import Grid, Location, parse_location
from .validation import Declaration, Name, Text, declaration, validate


def _parse_at(at: Any) -> str | tuple[str, ...]:
    return at if isinstance(at, str) else validate(tuple[Name, ...], at)


@declaration
class Field(Declaration):
    """A quantity on the grid: where it sits, how it starts, and what holds on the walls."""

    at: Annotated[str | tuple[str, ...], PlainValidator(_parse_at)] = "h"
    initial: Text = "0"
    boundary: Boundary = dataclasses.field(default_factory=dict)
    units: Text | None = None


@dataclasses.dataclass(frozen=True)
class Placement:
    """A field's location and wall rules, resolved against a grid."""

    location: Location
    walls: Walls

    def pins_wall_face(self, axis: int, side: int) -> bool:
        """Whether a point lies on this wall, and the condition dictates its value."""
        return self.location[axis] and isinstance(self.walls[axis][side], Dirichlet)

    @property
    def pins_any_wall_face(self) -> bool:
        axes = range(len(self.location))
        return any(self.pins_wall_face(axis, side) for axis in axes for side in SIDES)


def place(grid: Grid, field: Field) -> Placement:
    with under("at"):
        location = parse_location(grid, field.at)
    with under("boundary"):
        return Placement(location, resolve_walls(grid, location, field.boundary))
