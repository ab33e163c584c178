"""The kinds of quantity that a model's expressions read, other than the grid's own profiles.

A name that halo makes up holds a space or an @, so that it cannot clash with one of the user's.
"""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import NamedTuple

from ..grid.grid import Location, Place, axes_at, location_of, place_on
from ..kernel.graph import Node, Quantity, Read, read

TIME = Quantity("the time since the start")
"""Stands for the time in an expression, until lowering puts in the time of a stage."""
STEP = Quantity("the step's number", typical=1000)
"""Its typical value is one by which every scheme has finished starting up."""
TIME_STEP = Quantity("the time step")
STAGE_WEIGHT = Quantity("the weight of the last stage", typical=1)
"""`stage_dt` over `dt`, until lowering puts in the number for a stage."""


@dataclass(frozen=True)
class Precise(Quantity):
    """A value of the state that float32 is too coarse for.

    It is held as words along a first dimension, which add up to it. The first is it, rounded.
    """


ELAPSED = Precise("the time at which the step began")
"""Since the start. Like the earlier lengths, it is read only if the step follows the state."""
EARLIER_STEPS = (Quantity("the last step's length"), Quantity("the length of the one before"))
CLOCK = (STEP, ELAPSED, *EARLIER_STEPS)


def time_step(dt: float | None) -> Read:
    """The length of a step, with the value that the model declares for it, if it is fixed."""
    return read(Quantity(TIME_STEP.name, typical=dt))


def is_adaptive(dt: Read) -> bool:
    """Whether the length that `time_step` has given follows the state."""
    return dt.quantity.typical is None


@dataclass(frozen=True)
class WallTime(Quantity):
    """Stands for the time in a field's coupled walls, which a step may have moved on already."""


def wall_time(field: str) -> WallTime:
    return WallTime(f"the time on the walls of {field}")


@dataclass(frozen=True)
class Parameter(Quantity):
    """A number that the user can change, and differentiate by, without a new compilation."""

    @property
    def rounding(self) -> Quantity:
        """In float32, a pair: the value as it was given, and what rounding then took off it."""
        return Quantity(f"the rounding of {self.name}")


class Reports(NamedTuple):
    """The numbers that a state keeps of the last solve for a field."""

    iterations: Quantity
    residual: Quantity
    failure: Quantity
    """The number of the step that a solve first failed to get past, or -1."""


def reports_of(field: str) -> Reports:
    return Reports(*(Quantity(f"the {each} of {field}") for each in Reports._fields))


@dataclass(frozen=True, eq=False, repr=False)
class Old(Node):
    """Its operand as it was before a solve. Lowering the solve removes it."""


class Role(enum.Enum):
    """What an array on the grid is for."""

    FIELD = enum.auto()
    ESTIMATE = enum.auto()
    """A field's provisional value, between two stages of a scheme."""
    TENDENCY = enum.auto()
    """A field's rate of change, kept by a scheme. The field's conditions do not apply to it."""
    DIAGNOSTIC = enum.auto()
    """A definition that is written to the output."""
    MASK = enum.auto()
    """1 where some fields are wet, and 0 on land. It is mirrored beyond a wall."""


@dataclass(frozen=True, kw_only=True)
class GridArray(Quantity):
    """An array of which each block holds a part, with ghosts around it."""

    role: Role
    location: Location
    field: str
    """The name of the field or the definition that it belongs to."""

    @property
    def place(self) -> Place:
        return place_on(self.location, self.axes)


def grid_array(name: str, place: Place, role: Role = Role.FIELD) -> GridArray:
    """The array of a field or a diagnostic."""
    return GridArray(name, axes_at(place), role=role, location=location_of(place), field=name)
