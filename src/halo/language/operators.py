"""The calls that are stencils: what arguments each takes, and where its result sits."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace

from ..errors import InputError, suggest
from ..grid.fold import fold_axes
from ..grid.grid import Grid, Location, describe_axes, describe_location, flipped
from ..grid.measures import size
from ..grid.profiles import is_beyond_fold
from ..kernel.graph import Node, Shift, apply, in_order, interned
from ..syntax.parser import Term
from ..syntax.pointwise import worked_out
from . import advection, stencils
from .call import EVEN_ORDERS, Call
from .coasts import Coasts
from .opaque import Injected, leaves, replaced
from .operand import (
    LocationError,
    Operand,
    abridged,
    apart,
    centres,
    flipped_place,
    merged,
    moving_average,
)
from .taps import Taps

_MAX_SHIFT = 1000
_MAX_SHIFT_BESIDE_COAST = 4  # each further point multiplies the choices between values and ghosts

Staggered = Callable[[Coasts, Node, int, Location, int], Node]


def _staggered(stencil: Staggered, call: Call, operand: Operand, axis: int, order: int) -> Operand:
    if order > 2 and axis in size(call.grid, centres(call.grid), [axis]).axes(call.grid):
        raise _needs_equal_cells(call, axis, order)
    return Operand(
        flipped_place(operand.place, axis),
        lambda to: stencil(call.coasts, operand.at(flipped(to, axis)), axis, to, order),
    )


def _needs_equal_cells(call: Call, axis: int, order: int) -> InputError:
    name = call.grid.names[axis]
    return call.term.error(
        f"order {order} needs equal cells, and the cells differ along {name}",
        f"Use order 2 along {name}. The other axes can have a higher order in a separate call.",
    )


def _even_order(call: Call, term: Term | None) -> int:
    return call.even_order(term and worked_out(term))


def diff(call: Call) -> Operand:
    bound = call.bind("a", "axis", optional="order")
    axis = call.axis(bound["axis"])
    try:
        order = _even_order(call, bound.get("order"))
    except InputError as error:
        if has_unnamed_order(call.term):
            error.remedy = first_derivative_remedy(call.term)
        raise
    operand = _with_sources_turned(call.grid, _varying_along(call, bound["a"], [axis]), axis)
    return _staggered(stencils.derivative, call, operand, axis, order)


def _varying_along(call: Call, term: Term, axes: Collection[int]) -> Operand:
    """The operand of a stencil that would do nothing along an axis that its fields lack."""
    grid, operand = call.grid, call.on_grid(term)
    own = operand.spanned_axes(grid)
    if lacking := set(axes) - own:
        names = describe_axes(grid, lacking)
        raise call.term.error(
            f"{call.term.name} works along {names}, and {abridged(term.text)} "
            f"has only {describe_axes(grid, own)}",
            f"Leave {names} out, or put the {call.term.name} inside the integral, mean or edge "
            f"that takes {names} away. A field needs {names} among its `axes`.",
        )
    return operand


def _with_sources_turned(grid: Grid, operand: Operand, axis: int) -> Operand:
    """The operand of a difference. Along x or y, that changes how a source crosses a fold."""
    if axis not in (fold_axes(grid) or ()):
        return operand

    def build(location: Location) -> Node:
        node = operand.at(location)
        sources = (leaf for leaf in leaves([node]) if isinstance(leaf, Injected))
        return replaced(
            [node], {s: interned(replace(s, is_turned=not s.is_turned)) for s in sources}
        )[0]

    return Operand(operand.place, build)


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


def avg(call: Call) -> Operand:
    bound = call.bind("a", "axis", "...", optional="order")
    operand, order = call.on_grid(bound.pop("a")), _even_order(call, bound.pop("order", None))
    axes = [call.axis(term) for term in bound.values()]
    if len(set(axes)) < len(axes):
        raise call.term.error("avg names an axis twice", "To average twice, nest two calls.")
    for axis in axes:
        operand = _staggered(stencils.average, call, operand, axis, order)
    return operand


def laplacian(call: Call) -> Operand:
    given = call.term.arguments or ()
    if len(given) > 1 and given[1].is_name:
        bound = call.bind("a", "axis", "...", optional="order")
    else:
        bound = call.bind("a", optional="order")
    a, order = bound.pop("a"), _even_order(call, bound.pop("order", None))
    named = [call.axis(term) for term in bound.values()]
    operand = _varying_along(call, a, named)
    axes = named or sorted(operand.spanned_axes(call.grid))
    if len(set(axes)) < len(axes):
        raise call.term.error("laplacian names an axis twice", "Name each once.")
    for axis in axes:
        if order > 2 and stencils.cells_differ_along(call.grid, centres(call.grid), axis):
            raise _needs_equal_cells(call, axis, order)
    return Operand(
        operand.place, lambda at: stencils.laplacian(call.coasts, operand.at(at), at, axes, order)
    )


def div(call: Call) -> Operand:
    terms = _components(call)
    return _of_vector(call, stencils.divergence, terms, {axis: axis for axis in terms})


def curl(call: Call) -> Operand:
    terms = _components(call)
    if len(terms) != 2:
        raise call.term.error("curl takes two components", "Write curl(x=a, y=b), with two axes.")
    return _of_vector(call, stencils.curl, terms, dict(zip(terms, reversed(terms), strict=True)))


def _components(call: Call) -> dict[int, Term]:
    """The arguments of `div` or `curl`, by the axis under whose name each is given."""
    return {call.grid.names.index(k): v for k, v in components(call.term, call.grid).items()}


def components(term: Term, axes: Collection[str]) -> dict[str, Term]:
    """The same by name, where these names may be axes."""
    if term.arguments or not term.keywords:
        example = ", ".join(map("{}={}".format, sorted(axes), "ab"))
        cause = f"{term.name} takes each component under the name of its axis"
        raise term.error(cause, f"Write {term.name}({example}).")
    found: dict[str, Term] = {}
    for name, value in term.keywords:
        if name not in axes:
            raise value.error(f"the grid has no axis '{name}'", suggest(name, axes))
        if name in found:
            raise value.error(f"{term.name} names {name} twice", "Add the two components.")
        found[name] = value
    return found


def _of_vector(
    call: Call,
    stencil: Callable[[Coasts, Mapping[int, Node], Location], Node],
    terms: Mapping[int, Term],
    across: Mapping[int, int],
) -> Operand:
    """`across` gives, for each component, the axis along which its difference is taken."""
    grid = call.grid
    operands = {
        axis: _with_sources_turned(grid, call.on_grid(term), across[axis])
        for axis, term in terms.items()
    }
    places = {axis: flipped_place(operands[axis].place, across[axis]) for axis in terms}
    for first, second in itertools.combinations(terms, 2):
        if locations := apart(places[second], places[first]):
            here, there = (flipped(each, across[second]) for each in locations)
            text = terms[second].text
            raise LocationError(
                f"{text} is at {describe_location(grid, here)}, but beside {terms[first].text}, "
                f"{call.term.name} needs it at {describe_location(grid, there)}",
                f"Write {moving_average(grid, text, here, there)}.",
                term=call.term,
            )

    def component(axis: int, location: Location) -> Node:
        node, fold = operands[axis].at(location), fold_axes(grid)
        # Fields and differences turn round at a fold by themselves. A formula does not.
        if fold and axis in fold and across[axis] == fold.y and not location[fold.y]:
            is_stencil = any(isinstance(each, Shift) for each in in_order([node]))
            if not operands[axis].place and not is_stencil:
                return apply("where", is_beyond_fold(grid, location), -node, node)
        return node

    def build(to: Location) -> Node:
        nodes = {axis: component(axis, flipped(to, across[axis])) for axis in terms}
        return stencil(call.coasts, nodes, to)

    return Operand(functools.reduce(merged, places.values()), build)


def shift(call: Call) -> Operand:
    bound = call.bind("a", "axis", "n")
    axis = call.axis(bound["axis"])
    operand = _varying_along(call, bound["a"], [axis])
    most, remedy = _MAX_SHIFT, "A shift"
    location = operand.nearest(centres(call.grid))
    if call.coasts.wet(operand.at(location), location):
        most, remedy = _MAX_SHIFT_BESIDE_COAST, "A shift of a field with a coast"
    remedy += f" is a whole number from -{most} to {most}."
    steps = call.integer(worked_out(bound["n"]), range(-most, most + 1), remedy)
    return Operand(
        operand.place, lambda at: stencils.shifted(call.coasts, operand.at(at), at, axis, steps)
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
        return advection.upstream(Taps(call.coasts, values, axis, to), flow, order, reconstruct)

    return Operand(merged(place, velocity.place), build)


def upwind(call: Call) -> Operand:
    bound, order = call.bind("a", "velocity", "axis", optional="order"), 1
    if "order" in bound:
        order = call.integer(worked_out(bound["order"]), range(1, 6, 2), "The order is 1, 3 or 5.")
    return _upstream(call, bound, advection.linear, order)


def weno(call: Call) -> Operand:
    return _upstream(call, call.bind("a", "velocity", "axis"), advection.weno, 5)


def wenoz(call: Call) -> Operand:
    return _upstream(call, call.bind("a", "velocity", "axis"), advection.wenoz, 5)
