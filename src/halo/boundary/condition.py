"""What a boundary condition must define."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import BeforeValidator

from ..errors import InputError
from ..kernel.graph import Node
from ..validation import Declaration, Text, declaration


def _refuse_data(value: Any) -> Any:
    if isinstance(value, complex) or (hasattr(value, "shape") and not isinstance(value, Real)):
        raise InputError(
            "a boundary value is a real number or an expression",
            'Write a name here, such as "g", and give the data as an input or a parameter.',
        )
    return value


WallText = Annotated[Text, BeforeValidator(_refuse_data)]
"""The type of each of a condition's expressions."""

WallValues = Mapping[str, Node]
"""A condition's expressions as graphs on the wall, under the names of its attributes."""


class GhostSite(NamedTuple):
    """What a condition knows about one ghost."""

    mirror: Node
    """The value at the ghost's mirror image in the wall."""
    distance: Node
    """The length from the mirror image to the ghost."""
    wall_face: Node | None
    """The value on the wall itself. None if the field sits on cell centres."""


class Condition(Declaration):
    """Anything that a model may declare on a wall."""

    keyword: ClassVar[str]
    """Its name in a model file."""

    def formula(self, on_faces: bool) -> Formula:
        """What this condition means for a field on faces, or on centres, across the wall."""
        raise NotImplementedError


class Formula(Condition):
    """A condition that computes its ghosts. Each of its attributes is a `WallText`."""

    pinned_to: ClassVar[str | None] = None
    """The attribute at which a point on the wall is held. None if such a point evolves."""

    def formula(self, on_faces: bool) -> Formula:
        return self

    def ghost(self, values: WallValues, site: GhostSite) -> Node:
        """The value of one ghost. Runs, definitions and `Domain` all use this one graph."""
        raise NotImplementedError

    def check(self, values: WallValues, on_faces: bool) -> None:
        """Raise InputError if no ghost can be computed from these values."""


@declaration
class Keep(Declaration):
    """The ghosts beyond this wall are left to the user."""


Rule = Formula | Keep | Callable[..., Any]
"""What fills the ghosts on one side. Only a `Domain` accepts the last two."""


def expressions_of(condition: Condition | Rule | None) -> dict[str, str]:
    """The expressions that a condition evaluates on the wall, by the name of each attribute."""
    if isinstance(condition, Condition) and dataclasses.is_dataclass(condition):
        return dataclasses.asdict(condition)
    return {}
