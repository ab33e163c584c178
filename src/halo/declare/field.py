"""Fields as declared, and as placed on a grid."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import PlainValidator

from ..boundary.parsing import Boundary
from ..boundary.placement import Placement, resolve_boundary
from ..errors import under
from ..grid.axes import Grid, parse_location
from ..validation import Declaration, Name, Text, declaration, validate
from .data import Data, as_data, is_array
from .expression import Expression, Unnamed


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


def place(grid: Grid, field: Field) -> Placement:
    """Resolve a field's `at` and `boundary` against a grid."""
    with under("at"):
        location = parse_location(grid, field.at)
    with under("boundary"):
        return resolve_boundary(grid, location, field.boundary)
