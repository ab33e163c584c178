"""A call's arguments, each read as what the function needs it to be."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Protocol

from ..errors import suggest
from ..grid.grid import Grid, describe_axes
from ..grid.profiles import coordinate
from ..kernel.graph import Node, Shift
from ..syntax.parser import Term
from .coasts import Coasts
from .opaque import outermost, replaced
from .operand import Operand, centres
from .points import PointSet

EVEN_ORDERS = range(2, 17, 2)


class Context(Protocol):
    grid: Grid
    coasts: Coasts
    points: Mapping[str, PointSet]
    solved: Collection[str]

    def check(self, term: Term) -> Operand: ...


@dataclass(frozen=True)
class Call:
    context: Context
    term: Term
    usage: str
    operands: list[Operand] = field(default_factory=list)
    """The arguments that have been checked so far."""

    @property
    def grid(self) -> Grid:
        return self.context.grid

    @property
    def coasts(self) -> Coasts:
        return self.context.coasts

    def bind(self, *roles: str, optional: str = "") -> dict[str, Term]:
        """The arguments by name. A last name of "..." repeats the one before it."""
        given, required = self.term.arguments or (), [name for name in roles if name != "..."]
        if "..." in roles:
            roles = (*required, *(f"...{n}" for n in range(len(given) - len(required))))
        elif optional:
            roles = (*roles, optional)
        bound = dict(zip(roles, given, strict=False))
        for name, value in self.term.keywords:
            if name not in (*required, optional) or name in bound:
                raise value.error(f"{self.term.name} cannot take {name}= here", self._remedy)
            bound[name] = value
        if len(given) > len(roles) or not all(name in bound for name in required):
            raise self.term.error(f"{self.term.name} has the wrong arguments", self._remedy)
        return {name: bound[name] for name in (*roles, optional) if name in bound}

    @property
    def _remedy(self) -> str:
        return f"Write {self.term.name}({self.usage})."

    def axis(self, term: Term) -> int:
        if not term.is_name or term.name not in self.grid:
            hint = suggest(term.text, self.grid)
            raise term.error(f"{term.text} is not an axis", f"{hint} {self._remedy}")
        return self.grid.names.index(term.name)

    def integer(self, term: Term, allowed: range, remedy: str) -> int:
        """A whole number that is written out, perhaps with a minus sign."""
        sign, number = 1, term.number
        if term.name == "negative" and term.arguments:
            sign, number = -1, term.arguments[0].number
        if number is None or not number.is_integer() or sign * int(number) not in allowed:
            raise term.error(f"{self.term.name} cannot take {term.text} here", remedy)
        return sign * int(number)

    def even_order(self, term: Term | None) -> int:
        remedy = f"The order is an even number from 2 to {EVEN_ORDERS[-1]}."
        return 2 if term is None else self.integer(term, EVEN_ORDERS, remedy)

    def check(self, term: Term) -> Operand:
        self.operands.append(operand := self.context.check(term))
        return operand

    def on_grid(self, term: Term) -> Operand:
        operand = self.check(term)
        if operand.points:
            raise term.error(
                f"{self.term.name} works on the grid, and this has its values at {operand.points}",
                f"Put them on the grid with inject({operand.points}, ...).",
            )
        return operand

    def point_set(self, term: Term) -> PointSet:
        if not term.is_name or term.name not in self.context.points:
            hint = suggest(term.text, self.context.points)
            raise term.error(f"{term.text} is not a set of points", f"{hint} {self._remedy}")
        return self.context.points[term.name]

    def at_points(self, term: Term, operand: Operand, points: str) -> Node:
        """One value for each point, or one for all. Coordinates are those of the points."""
        if operand.points not in (None, points):
            raise term.error(
                f"this has its values at {operand.points}, and they are needed at {points}",
                "Use one set of points, or reduce one of them with sum or mean.",
            )
        node = operand.at_own_location(self.grid)
        if not operand.place and not _has_stencil(node):
            at_points = self.context.points[points]
            node = with_own_coordinates(node, at_points)
            if lacking := node.axes - at_points.axes:
                names = describe_axes(self.grid, lacking)
                raise term.error(
                    f"this varies along {names}, and the points {points} have no {names}",
                    f"Give {points} a coordinate along {names}.",
                )
        if node.axes:
            raise term.error(
                f"this has its values on the grid, and they are needed at {points}",
                f"Write sample({term.text}, {points}).",
            )
        return node


def with_own_coordinates(formula: Node, points: PointSet) -> Node:
    """A formula at the centres, with the points' coordinates in place of the grid's."""
    if _has_stencil(formula):
        return formula
    grid = points.grid
    own = {coordinate(grid, axis, centres(grid)): points.coordinate(axis) for axis in points.axes}
    return replaced([formula], own)[0]


def _has_stencil(node: Node) -> bool:
    return any(isinstance(each, Shift) for each in outermost([node]))
