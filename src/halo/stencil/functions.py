"""The functions of the language: what arguments each takes, and where its result sits."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from ..declare.grid import Grid, Location
from ..errors import suggest
from ..kernel.graph import Node, apply
from . import stencils
from .operand import Operand, common_location, flipped
from .syntax import Term

_MAX_ORDER = 16
_MAX_SHIFT = 1000


class Context(Protocol):
    grid: Grid

    def check(self, term: Term) -> Operand: ...


@dataclass(frozen=True)
class Call:
    """A call's arguments, each read as what the function needs it to be."""

    context: Context
    term: Term
    usage: str

    @property
    def grid(self) -> Grid:
        return self.context.grid

    def bind(self, *names: str, optional: str = "") -> dict[str, Term]:
        """The arguments by name. A last name of "..." repeats the one before it."""
        given, required = self.term.arguments or (), [name for name in names if name != "..."]
        if "..." in names:
            names = (*required, *(f"...{n}" for n in range(len(given) - len(required))))
        elif optional:
            names = (*names, optional)
        bound = dict(zip(names, given, strict=False))
        for name, value in self.term.keywords:
            if name not in (*required, optional) or name in bound:
                raise value.error(f"{self.term.name} cannot take {name}= here", self._remedy)
            bound[name] = value
        if len(given) > len(names) or not all(name in bound for name in required):
            raise self.term.error(f"{self.term.name} has the wrong arguments", self._remedy)
        return {name: bound[name] for name in (*names, optional) if name in bound}

    @property
    def _remedy(self) -> str:
        return f"Write {self.term.name}({self.usage})."

    def axis(self, term: Term) -> int:
        if not term.is_name or term.name not in self.grid:
            hint = suggest(term.text, self.grid)
            raise term.error(f"{term.text} is not an axis", f"{hint} {self._remedy}")
        return self.grid.names.index(term.name)

    def integer(self, term: Term, allowed: range, remedy: str) -> int:
        negative = term.name == "negative" and term.arguments is not None
        number = term.arguments[0].number if negative and term.arguments else term.number
        if (
            number is None
            or not number.is_integer()
            or int(number) * (-1) ** negative not in allowed
        ):
            raise term.error(f"{self.term.name} cannot take {term.text} here", remedy)
        return -int(number) if negative else int(number)

    def even_order(self, term: Term | None) -> int:
        remedy = f"The order is an even number from 2 to {_MAX_ORDER}."
        return 2 if term is None else self.integer(term, range(2, _MAX_ORDER + 1, 2), remedy)


def _pointwise(kind: str, call: Call) -> Operand:
    names = call.usage.split(", ")
    terms = list(call.bind(*names).values())
    operands = [call.context.check(term) for term in terms]

    def build(location: Location) -> Node:
        nodes = [operand.at(location) for operand in operands]
        if "..." in names:
            return functools.reduce(functools.partial(apply, kind), nodes)
        return apply(kind, *nodes)

    return Operand(common_location(call.grid, call.term, terms, operands), build)


Staggered = Callable[[Grid, Node, int, bool, int], Node]


def _staggered(stencil: Staggered, grid: Grid, operand: Operand, axis: int, order: int) -> Operand:
    return Operand(
        operand.location and flipped(operand.location, axis),
        lambda to: stencil(grid, operand.at(flipped(to, axis)), axis, to[axis], order),
    )


def _diff(call: Call) -> Operand:
    bound = call.bind("a", "axis", optional="order")
    axis, order = call.axis(bound["axis"]), call.even_order(bound.get("order"))
    return _staggered(stencils.derivative, call.grid, call.context.check(bound["a"]), axis, order)


def _avg(call: Call) -> Operand:
    bound = call.bind("a", "axis", "...", optional="order")
    operand, order = call.context.check(bound.pop("a")), call.even_order(bound.pop("order", None))
    axes = [call.axis(term) for term in bound.values()]
    if len(set(axes)) < len(axes):
        raise call.term.error("avg names an axis twice", "To average twice, nest two calls.")
    for axis in axes:
        operand = _staggered(stencils.average, call.grid, operand, axis, order)
    return operand


def _laplacian(call: Call) -> Operand:
    bound = call.bind("a", optional="order")
    operand, order = call.context.check(bound["a"]), call.even_order(bound.get("order"))
    return Operand(
        operand.location, lambda at: stencils.laplacian(call.grid, operand.at(at), order)
    )


def _shift(call: Call) -> Operand:
    bound = call.bind("a", "axis", "n")
    operand, axis = call.context.check(bound["a"]), call.axis(bound["axis"])
    remedy = f"A shift is a whole number from -{_MAX_SHIFT} to {_MAX_SHIFT}."
    steps = call.integer(bound["n"], range(-_MAX_SHIFT, _MAX_SHIFT + 1), remedy)
    return Operand(
        operand.location, lambda at: stencils.shift_along(call.grid, operand.at(at), axis, steps)
    )


Function = tuple[str, Callable[[Call], Operand]]
"""How its arguments are written, and what checks and lowers a call."""


def _pointwise_functions(usage: str, kinds: dict[str, str]) -> dict[str, Function]:
    return {name: (usage, functools.partial(_pointwise, kind)) for name, kind in kinds.items()}


_UNARY = ("abs", "sign", "sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "erf")
_BINARY = {
    "+": "add", "-": "subtract", "*": "multiply", "/": "divide", "**": "power",
    "<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal",
    "==": "equal", "!=": "not_equal",
}  # fmt: skip

OPERATORS = {
    **_pointwise_functions("a", {"negative": "negative", "not": "logical_not"}),
    **_pointwise_functions("a, b", _BINARY),
    **_pointwise_functions("a, b, ...", {"and": "logical_and", "or": "logical_or"}),
}
FUNCTIONS: dict[str, Function] = {
    **_pointwise_functions("a", {name: name for name in _UNARY}),
    **_pointwise_functions("a, b, ...", {"min": "minimum", "max": "maximum"}),
    **_pointwise_functions("condition, a, b", {"where": "where"}),
    "diff": ("a, axis, order=2", _diff),
    "avg": ("a, axis, ..., order=2", _avg),
    "laplacian": ("a, order=2", _laplacian),
    "shift": ("a, axis, n", _shift),
}
