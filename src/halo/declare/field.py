"""Fields as declared, and as placed on a grid."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import PlainValidator

from ..errors import InputError, under
from .boundary import SIDES, Boundary, Dirichlet, Neumann, Robin, Walls, resolve_walls
from .data import Data, as_data, is_array
from .expression import Expression, Unnamed
from .grid import Grid, Location, parse_location
from .validation import Declaration, Name, Text, declaration, validate


def _parse_at(at: Any) -> str | tuple[str, ...]:
    return validate(Text if isinstance(at, str | Expression) else tuple[Name, ...], at)


def _parse_initial(initial: Any) -> str | Data:
    if isinstance(initial, Data | Mapping) or is_array(initial):
        return as_data(initial)
    return validate(Text, initial)


@declaration
class Field(Unnamed, Declaration):
    """A quantity on the grid: where it sits, how it starts, and what holds on the walls."""

    at: Annotated[str | tuple[str, ...], PlainValidator(_parse_at)] = "h"
    initial: Annotated[str | Data, PlainValidator(_parse_initial)] = "0"
    boundary: Boundary = dataclasses.field(default_factory=dict)
    units: Text | None = None
    mask: Text | None = None

    __eq__, __hash__ = Unnamed.__eq__, Unnamed.__hash__


@declaration
class Definition(Unnamed, Declaration):
    """A named expression. On the sides in `boundary`, those rules replace what it computes."""

    expression: Text
    boundary: Boundary = dataclasses.field(default_factory=dict)

    __eq__, __hash__ = Unnamed.__eq__, Unnamed.__hash__


def _parse_definition(spec: Any) -> str | Definition:
    return validate(Definition if isinstance(spec, Definition | Mapping) else Text, spec)


Defined = Annotated[
    str | Definition,
    PlainValidator(_parse_definition),
]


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


def refuse_own_rules(walls: Walls) -> None:
    for rule in (rule for rules in walls for rule in rules):
        if not isinstance(rule, Dirichlet | Neumann | Robin | None):
            raise InputError(
                f"a model cannot use the condition {rule}",
                "It is for a hand-written step over halo.Domain.",
                path=("boundary",),
            )
