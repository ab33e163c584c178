"""Fields as declared, and as placed on a grid."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PlainValidator

from ..boundary.condition import Condition
from ..boundary.parsing import Boundary
from ..boundary.placement import Placement, resolve_boundary
from ..boundary.slip import FreeSlip, NoSlip
from ..errors import InputError, under
from ..files.data import Data, DataInFile, as_data, is_array
from ..grid.fold import fold_axes, fold_sign
from ..grid.grid import NAMED_LOCATIONS, Grid, Location, axis_index, parse_location, place_on
from ..syntax.expression import Expression, Unnamed
from ..syntax.signature import is_signature, read_signature
from ..validation import Declaration, Label, Name, Text, declaration, in_schema, validate


def _parse_at(at: Any) -> str | tuple[str, ...]:
    return validate(Text if isinstance(at, str | Expression) else tuple[Name, ...], at)


def _parse_initial(initial: Any) -> str | Data:
    if isinstance(initial, Data | Mapping) or is_array(initial):
        return as_data(initial)
    return validate(Text, initial)


def _keyword_of(coast: Any) -> Any:
    return coast.keyword if isinstance(coast, Condition) else coast


_At = Annotated[
    str | tuple[str, ...],
    PlainValidator(_parse_at, json_schema_input_type=str | list[str]),
    in_schema(examples=list(NAMED_LOCATIONS)),
]
_Coast = Annotated[Literal["free_slip", "no_slip"], BeforeValidator(_keyword_of)]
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
    _: dataclasses.KW_ONLY
    axes: tuple[Name, ...] | None = None
    """The axes along which it is stored, if not all. It is broadcast along the others."""
    coast: _Coast | None = None
    """With a mask: land is a wall with this condition, where otherwise it reads as zero."""
    scalar: bool = False
    """Whether a field at u or v keeps its sign across a fold. If not, it is part of a vector."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.coast and self.mask is None:
            cause = "a coast is the edge of a mask, and the field has none"
            raise InputError(cause, "Add a `mask` that is false on land.", path=("coast",))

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


def _parse_key(key: Any) -> str:
    if isinstance(key, str) and is_signature(key):
        read_signature(validate(Text, key))
        return key
    return validate(Name, key)


DefinedKey = Annotated[str, PlainValidator(_parse_key, json_schema_input_type=str)]
"""A name, or a function's name and arguments."""
Defined = Annotated[
    str | Definition,
    PlainValidator(_parse_definition, json_schema_input_type=Text | Definition),
]


def coast_condition(field: Field) -> Condition | None:
    """The condition that land imposes on a field, if it has a coast."""
    return {"free_slip": FreeSlip(), "no_slip": NoSlip(), None: None}[field.coast]


def place(grid: Grid, field: Field) -> Placement:
    """Resolve a field's `at`, `axes` and `boundary` against a grid."""
    with under("at"):
        location = parse_location(grid, field.at)
    with under("axes"):
        axes = _stored_axes(grid, location, grid.names if field.axes is None else field.axes)
    with under("boundary"):
        placement = resolve_boundary(grid, place_on(location, axes), field.boundary)
    return dataclasses.replace(placement, fold_sign=fold_sign(grid, location, field.scalar))


def _stored_axes(grid: Grid, location: Location, names: Sequence[str]) -> set[int]:
    axes = {axis_index(grid, name) for name in names}
    if len(axes) < len(names):
        raise InputError("this names an axis twice", "Name each once.")
    for axis, name in enumerate(grid):
        if location[axis] and axis not in axes:
            raise InputError(
                f"the field sits on faces in {name}, and lacks that axis",
                f"Add {name} to `axes`, or choose an `at` without faces in {name}.",
            )
    if (fold := fold_axes(grid)) and (fold.x in axes) != (fold.y in axes):
        raise InputError(
            "a fold joins x and y, so a field has both of them or neither",
            "List both, or write a mean along one of them under `define`.",
        )
    return axes
