"""A checked expression, and the rule that two locations never combine silently."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from ..errors import InputError
from ..grid.grid import Grid, Location, Place, describe_location
from ..kernel.graph import Node
from ..syntax.parser import Term


class LocationError(InputError):
    """A term is at the wrong location. Its remedy is an `avg`, unless a caller knows better."""

    def __init__(self, cause: str, remedy: str = "", *, term: Term | None = None) -> None:
        super().__init__(cause, remedy, excerpt=term.underlined if term else "")
        self.term = term


@dataclass
class Operand:
    """An expression that can be built as a graph for a location.

    Without fields or inputs it has no `place`, and takes whichever location is asked of it.
    """

    place: Place | None
    build: Callable[[Location], Node]
    points: str | None = None
    """If set, there is a value for each point of this set, and none on the grid."""
    axes: frozenset[int] | None = None
    """The axes that its fields, sources and functions along axes give it. A formula has None."""
    _built: dict[Location, Node] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # Built at once, while its operands are fresh, so that building needs no deep recursion.
        if self.place is not None:
            self.at(tuple(map(bool, self.place)))

    def at(self, location: Location) -> Node:
        if location not in self._built:
            self._built[location] = self.build(location)
        return self._built[location]

    def nearest(self, location: Location) -> Location:
        """The operand's own location, completed by this one along the axes where it has none."""
        return nearest(self.place, location)

    def at_own_location(self, grid: Grid) -> Node:
        """Its graph where it lies, and at the centres of the axes along which it may choose."""
        return self.at(self.nearest(centres(grid)))

    def is_on_grid(self, grid: Grid) -> bool:
        """If not, it is one number, or one for each point of a set."""
        return bool(self.place or self.axes or self.at(centres(grid)).axes)

    def spanned_axes(self, grid: Grid) -> frozenset[int]:
        """The axes along which it lies on the grid. A formula or an input fills the grid."""
        if self.axes is None:
            return frozenset(range(len(grid)))
        return self.axes | self.at_own_location(grid).axes

    def along(self, axes: frozenset[int]) -> Operand:
        """The same, with these axes. With none it is one number, which acts as a parameter does."""
        return replace(self, axes=axes or None)


def fixed(place: Place | None, node: Node, points: str | None = None) -> Operand:
    """An operand whose graph is the same at every location."""
    return Operand(place, lambda _: node, points)


def centres(grid: Grid) -> Location:
    return (False,) * len(grid)


def nearest(place: Place | None, location: Location) -> Location:
    pairs = zip(place or location, location, strict=True)
    return tuple(asked if own is None else own for own, asked in pairs)


def flipped_place(place: Place | None, axis: int) -> Place | None:
    if place is None or place[axis] is None:
        return place
    return (*place[:axis], not place[axis], *place[axis + 1 :])


def merged(one: Place | None, other: Place | None) -> Place | None:
    """`one`, and `other` wherever that leaves the choice open."""
    if one is None or other is None:
        return one or other
    return tuple(b if a is None else a for a, b in zip(one, other, strict=True))


def apart(one: Place | None, other: Place | None) -> tuple[Location, Location] | None:
    """The locations of two places that cannot be the same, or None if they can."""
    here, there = (
        tuple(map(bool, each or ())) for each in (merged(one, other), merged(other, one))
    )
    return None if here == there else (here, there)


def abridged(text: str) -> str:
    """An expression as a remedy quotes it."""
    return text if len(text) <= 50 else "..."


def moving_average(grid: Grid, text: str, source: Location, target: Location) -> str:
    """The call that takes `text` from one location to another."""
    axes = [name for name, a, b in zip(grid, source, target, strict=True) if a != b]
    return f"avg({abridged(text)}, {', '.join(axes)})"


def common_place(
    grid: Grid, call: Term, terms: Sequence[Term], operands: Sequence[Operand]
) -> Place | None:
    places = [(term, operand.place) for term, operand in zip(terms, operands, strict=True)]
    for (first, one), (second, other) in itertools.combinations(places, 2):
        if locations := apart(one, other):
            here, there = locations
            raise LocationError(
                f"{first.text} is at {describe_location(grid, here)}, "
                f"but {second.text} is at {describe_location(grid, there)}",
                f"Bring them together with {moving_average(grid, first.text, here, there)} "
                f"or {moving_average(grid, second.text, there, here)}.",
                term=call,
            )
    return functools.reduce(merged, (place for _, place in places))
