"""Finds the part of an equation that keeps it from being solved, and says how to mend it."""

from __future__ import annotations

from collections.abc import Collection

from ..errors import InputError
from ..grid.grid import shape_at
from ..kernel.graph import Node, substitute
from ..language.opaque import Along, Opaque
from ..language.operand import abridged, centres
from ..language.walled import without_walls
from ..syntax.parser import Term
from .equations import Equations
from .linear import NotLinear, linear_form, unknown_value, with_unknowns


def explain_not_linear(
    equations: Equations, equation: Term, field: str, names: Collection[str]
) -> InputError:
    """The error for the innermost term of a field's equation that is not linear, or not local."""
    grid, scope = equations.grid, equations.scope
    unknowns = {name: unknown_value(equations.arrays[name]) for name in names}

    def fault(term: Term, readings: Collection[str] = ()) -> Node | None:
        try:
            operand = scope.check(term)
            location = operand.nearest(centres(grid))
            node = substitute(operand.at(location), {n: equations.readings[n] for n in readings})
            node = without_walls(grid, node, [count - 1 for count in shape_at(grid, location)])
            linear_form(with_unknowns(node, unknowns), len(grid))
        except NotLinear as error:
            return error.node
        except InputError:  # an axis or a set of points, which has no value
            pass
        return None

    term, node, definition = equation, None, ""
    while inner := next(filter(fault, scope.parts(term)), None):
        definition = f", in the definition {term.name}" if term.is_name else definition
        term, node = inner, fault(inner)
    if term is equation or term.is_name:
        owners = (n for n in equations.readings if any(fault(s, [n]) for s in scope.parts(term)))
        owner = term.name if term.is_name else next(owners, field)
        return term.error(
            f"a solve must be linear in {' and '.join(names)}, and read it only through stencils, "
            f"and the boundary values of {owner} do not",
            f"Write old({field}) in them where the value from before the item will do, "
            f"as in abs(old({field})) * {field}.",
        )
    read_here = {each.name for each in scope.within(term) if each.is_name}
    used = [name for name in names if name in read_here] or [field]
    if isinstance(node, Opaque):
        remedy = (
            f"Write old({used[0]}) in it. A free constant needs no such term: its mean is zero."
        )
        if isinstance(node, Along) and node.axis not in equations.arrays[used[0]].axes:
            axis = grid.names[node.axis]
            remedy = (
                f"{used[0]} has no {axis}, so take it out of the {term.name} as a factor, "
                f"as in integral(1, {axis}) * {used[0]}."
            )
        return term.error(
            f"a solve reads its unknown only through stencils, and {abridged(term.text)} reads "
            f"all of {' and '.join(used)}{definition}",
            remedy,
        )
    return term.error(
        f"a solve must be linear in {' and '.join(used)}, "
        f"and {abridged(term.text)} is not{definition}",
        f"Write old({used[0]}) where the value from before the item will do, as in "
        f"old({used[0]}) * {used[0]}. To iterate on that, put the item in a repeat.",
    )
