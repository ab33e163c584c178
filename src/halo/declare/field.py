"""Fields as declared, and as placed on a grid."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import PlainValidator

from ..boundary.parsing import Boundary
from ..boundary.placement import Placement, resolve_boundary
from ..errors import under
from ..grid.axes import NAMED_LOCATIONS, Grid, parse_location
from ..validation import Declaration, Label, Name, Text, declaration, in_schema, validate
from .data import Data, DataInFile, as_data, is_array
from .expression import Expression, Unnamed


def _parse_at(at: Any) -> str | tuple[str, ...]:
    return validate(Text if isinstance(at, str | Expression) else tuple[Name, ...], at)


def _parse_initial(initial: Any) -> str | Data:
    if isinstance(initial, Data | Mapping) or is_array(initial):
        return as_data(initial)
    return validate(Text, initial)


_At = Annotated[
    str | tuple[str, ...],
    PlainValidator(_parse_at, json_schema_input_type=str | list[str]),
    in_schema(examples=list(NAMED_LOCATIONS)),
]
_InitialValue = Annotated[
    str | Data, PlainValidator(_parse_initial, json_schema_input_type=Text | DataInFile)
]


@declaration
class Field(Unnamed, Declaration):
    """A quantity on the grid: where it sits, how it starts, and what holds on the walls."""

    at: _At = "h"
    """A named location, or a list of the axes along which the field sits on faces."""
    initial: _InitialValue = "0"
    """The value at the start: an expression, or data."""
    boundary: Boundary = dataclasses.field(default_factory=dict)
    """A condition for each bounded axis, or for west, east, south, north, bottom or top."""
    units: Label | None = None
    """The field's units, for the output."""
    mask: Text | None = None
    """An expression. Where it is false, the field is held at zero."""

    __eq__, __hash__ = Unnamed.__eq__, Unnamed.__hash__


@declaration
class Definition(Unnamed, Declaration):
    """A named expression with boundary conditions of its own."""

    expression: Text
    """What the name stands for."""
    boundary: Boundary = dataclasses.field(default_factory=dict)
    """Conditions that replace the expression's values on and beyond these walls."""

    __eq__, __hash__ = Unnamed.__eq__, Unnamed.__hash__


def _parse_definition(spec: Any) -> str | Definition:
    return validate(Definition if isinstance(spec, Definition | Mapping) else Text, spec)


Defined = Annotated[
    str | Definition,
    PlainValidator(_parse_definition, json_schema_input_type=Text | Definition),
]


def place(grid: Grid, field: Field) -> Placement:
    """Resolve a field's `at` and `boundary` against a grid."""
    with under("at"):
        location = parse_location(grid, field.at)
    with under("boundary"):
        return resolve_boundary(grid, location, field.boundary)
