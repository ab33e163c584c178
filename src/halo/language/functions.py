"""The functions of the language: what arguments each takes, and where its result sits."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ..errors import InputError
from ..grid.grid import Grid, Location, describe_location, flipped
from ..kernel.graph import Node, apply
from ..syntax.parser import Term
from ..syntax.pointwise import FUNCTION_PRIMITIVES, OPERATOR_PRIMITIVES, Usages
from . import advection, stencils, whole_grid
from .call import EVEN_ORDERS, Call
from .operand import (
    LocationError,
    Operand,
    abridged,
    apart,
    common_place,
    fixed,
    flipped_place,
    merged,
    moving_average,
)

_MAX_SHIFT = 1000


def _pointwise(primitive: str, call: Call) -> Operand:
    names = call.usage.split(", ")
    terms = list(call.bind(*names).values())
    operands = [call.context.check(term) for term in terms]

    def combine(nodes: list[Node]) -> Node:
        if "..." in names:
            return functools.reduce(functools.partial(apply, primitive), nodes)
        return apply(primitive, *nodes)

    if points := next((operand.points for operand in operands if operand.points), None):
        nodes = [call.at_points(*each, points) for each in zip(terms, operands, strict=True)]
        return fixed(None, combine(nodes), points)
    return Operand(
        common_place(call.grid, call.term, terms, operands),
        lambda location: combine([operand.at(location) for operand in operands]),
    )


Staggered = Callable[[Grid, Node, int, bool, int], Node]


def _staggered(stencil: Staggered, grid: Grid, operand: Operand, axis: int, order: int) -> Operand:
    return Operand(
        flipped_place(operand.place, axis),
        lambda to: stencil(grid, operand.at(flipped(to, axis)), axis, to[axis], order),
    )


def _diff(call: Call) -> Operand:
    bound = call.bind("a", "axis", optional="order")
    axis = call.axis(bound["axis"])
    try:
        order = call.even_order(bound.get("order"))
    except InputError as error:
        if has_unnamed_order(call.term):
            error.remedy = first_derivative_remedy(call.term)
        raise
    return _staggered(stencils.derivative, call.grid, call.on_grid(bound["a"]), axis, order)


def has_unnamed_order(term: Term) -> bool:
    """Whether this is a call such as diff(c, x, 2), which in SymPy is a second derivative."""
    return term.name == "diff" and len(term.arguments or ()) == 3


def first_derivative_remedy(term: Term) -> str:
    """What to write in place of a `diff` with three arguments, for either of its meanings."""
    a, axis, third = term.arguments or ()
    first, order = f"diff({abridged(a.text)}, {axis.text}", third.text
    if third.number not in EVEN_ORDERS:
        order = "4"
    second_axis = third.name if third.is_name else axis.text
    return (
        f"For a second derivative, write diff({first}), {second_axis}). "
        f"For a first one with a given order of accuracy, write {first}, order={order})."
    )


def _avg(call: Call) -> Operand:
    bound = call.bind("a", "axis", "...", optional="order")
    operand, order = call.on_grid(bound.pop("a")), call.even_order(bound.pop("order", None))
    axes = [call.axis(term) for term in bound.values()]
    if len(set(axes)) < len(axes):
        raise call.term.error("avg names an axis twice", "To average twice, nest two calls.")
    for axis in axes:
        operand = _staggered(stencils.average, call.grid, operand, axis, order)
    return operand


def _laplacian(call: Call) -> Operand:
    bound = call.bind("a", optional="order")
    operand, order = call.on_grid(bound["a"]), call.even_order(bound.get("order"))
    return Operand(
        operand.place, lambda at: stencils.laplacian(call.grid, operand.at(at), at, order)
    )


def _shift(call: Call) -> Operand:
    bound = call.bind("a", "axis", "n")
    operand, axis = call.on_grid(bound["a"]), call.axis(bound["axis"])
    remedy = f"A shift is a whole number from -{_MAX_SHIFT} to {_MAX_SHIFT}."
    steps = call.integer(bound["n"], range(-_MAX_SHIFT, _MAX_SHIFT + 1), remedy)
    return Operand(
        operand.place, lambda at: stencils.shift_along(call.grid, operand.at(at), axis, steps)
    )


def _upstream(
    call: Call, bound: dict[str, Term], reconstruct: advection.Reconstruction, order: int
) -> Operand:
    grid, axis = call.grid, call.axis(bound["axis"])
    a, velocity = call.on_grid(bound["a"]), call.on_grid(bound["velocity"])
    place = flipped_place(a.place, axis)
    if locations := apart(velocity.place, place):
        (here, there), text = locations, bound["velocity"].text
        raise LocationError(
            f"{text} is at {describe_location(grid, here)}, but {call.term.name} takes "
            f"{bound['a'].text} to {describe_location(grid, there)}",
            f"Write {moving_average(grid, text, here, there)}.",
            term=call.term,
        )

    def build(to: Location) -> Node:
        values, flow = a.at(flipped(to, axis)), velocity.at(to)
        if axis not in values.axes:
            return values
        return reconstruct(advection.from_upstream(grid, values, flow, axis, to[axis], order))

    return Operand(merged(place, velocity.place), build)


def _upwind(call: Call) -> Operand:
    bound, order = call.bind("a", "velocity", "axis", optional="order"), 1
    if "order" in bound:
        order = call.integer(bound["order"], range(1, 6, 2), "The order is 1, 3 or 5.")
    return _upstream(call, bound, advection.linear, order)


def _weno(call: Call) -> Operand:
    return _upstream(call, call.bind("a", "velocity", "axis"), advection.weno, 5)


Function = tuple[str, Callable[[Call], Operand]]
"""How its arguments are written, and what checks and lowers a call."""


def _pointwise_functions(usages: Usages) -> dict[str, Function]:
    return {
        symbol: (usage, functools.partial(_pointwise, primitive))
        for symbol, (primitive, usage) in usages.items()
    }


OPERATORS = _pointwise_functions(OPERATOR_PRIMITIVES)
FUNCTIONS: dict[str, Function] = {
    **_pointwise_functions(FUNCTION_PRIMITIVES),
    "diff": ("a, axis, order=2", _diff),
    "avg": ("a, axis, ..., order=2", _avg),
    "laplacian": ("a, order=2", _laplacian),
    "shift": ("a, axis, n", _shift),
    "upwind": ("a, velocity, axis, order=1", _upwind),
    "weno": ("a, velocity, axis", _weno),
    "noise": ("seed", whole_grid.noise),
    "inject": ("points, amplitude=1", whole_grid.inject),
    "sample": ("a, points", whole_grid.sample),
    **dict.fromkeys(("sum", "mean", "integral", "amin", "amax"), ("a", whole_grid.reduction)),
}
