"""A checked expression, and the rule that two locations never combine silently."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ..declare.grid import Grid, Location, describe_location
from ..kernel.graph import Node
from .syntax import Term


@dataclass
class Operand:
    """Without fields it has no `location`, and takes whichever is asked of it."""

    location: Location | None
    build: Callable[[Location], Node]
    _built: dict[Location, Node] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.location is not None:
            self.at(self.location)

    def at(self, location: Location) -> Node:
        if location not in self._built:
            self._built[location] = self.build(location)
        return self._built[location]


def flipped(location: Location, *axes: int) -> Location:
    return tuple(on_faces != (axis in axes) for axis, on_faces in enumerate(location))


def moving_average(grid: Grid, text: str, source: Location, target: Location) -> str:
    """The call that takes `text` from one location to another."""
    axes = [name for name, a, b in zip(grid, source, target, strict=True) if a != b]
    return f"avg({text if len(text) <= 50 else '...'}, {', '.join(axes)})"


def common_location(
    grid: Grid, call: Term, terms: Sequence[Term], operands: Sequence[Operand]
) -> Location | None:
    located = [(t, o.location) for t, o in zip(terms, operands, strict=True) if o.location]
    if not located:
        return None
    first, here = located[0]
    for other, there in located[1:]:
        if there != here:
            raise call.error(
                f"{first.text} is at {describe_location(grid, here)}, "
                f"but {other.text} is at {describe_location(grid, there)}",
                f"Bring them together with {moving_average(grid, first.text, here, there)} "
                f"or {moving_average(grid, other.text, there, here)}.",
            )
    return here
