"""What the names in an expression mean, and the pass that checks and lowers it."""

from __future__ import annotations

import graphlib
import math
from collections.abc import Collection, Mapping

from ..declare.boundary import SIDE_NAMES
from ..declare.grid import Grid, Location, describe_location
from ..errors import InputError, suggest, under
from ..kernel.graph import Node, constant, in_order, read, reads, substitute
from . import names
from .functions import FUNCTIONS, OPERATORS, Call
from .operand import Operand, moving_average
from .syntax import Term, parse, too_deep


class Scope:
    def __init__(
        self,
        grid: Grid,
        fields: Mapping[str, Location],
        parameters: Collection[str],
        definitions: Mapping[str, str],
    ) -> None:
        self.grid, self._fields = grid, fields
        anywhere = {
            "t": read(names.TIME),
            "dt": read(names.TIME_STEP),
            "pi": constant(math.pi),
            **{f"d{name}": constant(axis.spacing) for name, axis in grid.items()},
            **{name: read(name) for name in parameters},
        }
        self._operands = {name: _fixed(None, node) for name, node in anywhere.items()}
        for axis, name in enumerate(grid):
            self._operands[name] = _coordinate(axis)
        for name, location in fields.items():
            self._operands[name] = _fixed(location, read(name, range(len(grid))))
        self._names = [*self._operands, *definitions]
        for name in _definition_order(definitions):
            with under("define", name):
                self._operands[name] = self.operand(definitions[name])

    def operand(self, text: str) -> Operand:
        try:
            return self.check(parse(text))
        except RecursionError:
            raise too_deep() from None

    def lower(self, text: str, location: Location, what: str) -> Node:
        """The expression as a graph. It must sit at `location`, the place of `what`."""
        operand = self.operand(text)
        if operand.location and operand.location != location:
            term = parse(text)
            raise term.error(
                f"this is at {describe_location(self.grid, operand.location)}, "
                f"but {what} is at {describe_location(self.grid, location)}",
                f"Write {moving_average(self.grid, term.text, operand.location, location)}.",
            )
        try:
            return operand.at(location)
        except RecursionError:
            raise too_deep() from None

    def lower_on_wall(self, text: str, location: Location, axis: int, side: int) -> Node:
        """A boundary value, beside the points of a field at `location`."""
        operand = self.operand(text)
        if operand.location:
            field = next(n for n in reads([operand.at(operand.location)]) if n in self._fields)
            raise parse(text).error(
                f"a boundary value cannot read the field {field}",
                "Use the coordinates, t and the parameters.",
            )
        node = self.lower(text, location, f"the {SIDE_NAMES[side]} wall")
        wall = constant(self.grid.axes[axis].extent[side])
        if _has_stencil(node):
            raise parse(text).error(
                "a boundary value is taken on the wall, so it cannot hold a stencil",
                "Write out the derivative or the average.",
            )
        return substitute(node, {names.coordinate_name(axis, location[axis]): wall})

    def check(self, term: Term) -> Operand:
        if term.number is not None:
            return _fixed(None, constant(term.number))
        if term.is_name:
            return self._named(term)
        function = FUNCTIONS.get(term.name) or OPERATORS.get(term.name)
        if function is None:
            remedy = suggest(term.name, FUNCTIONS)
            if term.name in self._names:
                remedy = f"To multiply, write {term.name} * (...)."
            raise term.error(f"unknown function '{term.name}'", remedy)
        usage, lower_call = function
        return lower_call(Call(self, term, usage))

    def _named(self, term: Term) -> Operand:
        if term.name in self._operands:
            return self._operands[term.name]
        remedy = suggest(term.name, self._names)
        if term.name in FUNCTIONS:
            remedy = f"It is a function: write {term.name}({FUNCTIONS[term.name][0]})."
        raise term.error(f"unknown name '{term.name}'", remedy)


def _has_stencil(node: Node) -> bool:
    return any(each.kind == "shift" for each in in_order([node]))


def _fixed(location: Location | None, node: Node) -> Operand:
    return Operand(location, lambda _: node)


def _coordinate(axis: int) -> Operand:
    return Operand(None, lambda location: names.coordinate(axis, location[axis]))


def _definition_order(definitions: Mapping[str, str]) -> list[str]:
    uses = {}
    for name, text in definitions.items():
        with under("define", name):
            uses[name] = [t.name for t in parse(text).walk() if t.is_name and t.name in definitions]
    try:
        return list(graphlib.TopologicalSorter(uses).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1][::-1]
        raise InputError(
            f"these definitions form a cycle: {' -> '.join(cycle)}",
            "Rewrite one of them without the next.",
            path=("define", cycle[0]),
        ) from None
