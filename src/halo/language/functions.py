"""The functions of the language: what arguments each takes, and what lowers a call."""

from __future__ import annotations

import functools
from collections.abc import Callable

from ..errors import InputError
from ..kernel.graph import Node, apply, combined
from ..syntax.pointwise import FUNCTION_PRIMITIVES, OPERATOR_PRIMITIVES, Usages
from . import operators, reductions, solving, whole_grid
from .call import Call
from .external import external
from .operand import (
    Operand,
    common_place,
    fixed,
)


def _primitive(primitive: str, call: Call) -> Operand:
    names = call.usage.split(", ")

    def combine(nodes: list[Node]) -> Node:
        if "..." in names:
            return combined(primitive, nodes)
        return apply(primitive, *nodes)

    return _pointwise(combine, call)


def _pointwise(combine: Callable[[list[Node]], Node], call: Call) -> Operand:
    terms = list(call.bind(*call.usage.split(", ")).values())
    operands = [call.check(term) for term in terms]
    if points := next((operand.points for operand in operands if operand.points), None):
        nodes = [call.at_points(*each, points) for each in zip(terms, operands, strict=True)]
        return fixed(None, combine(nodes), points)
    return Operand(
        common_place(call.grid, call.term, terms, operands),
        lambda location: combine([operand.at(location) for operand in operands]),
    )


Function = tuple[str, Callable[[Call], Operand]]
"""How its arguments are written, and what checks and lowers a call."""


def external_function(name: str) -> Function:
    """One that Python supplies. It hides a built-in of its name, as a model's own function does."""
    if name in RESERVED:
        cause = f"{name} is a function of the language already"
        raise InputError(cause, "Rename this one.", path=("external",))
    return "a, ...", functools.partial(_pointwise, functools.partial(external, name))


def _pointwise_functions(usages: Usages) -> dict[str, Function]:
    return {
        symbol: (usage, functools.partial(_primitive, primitive))
        for symbol, (primitive, usage) in usages.items()
    }


OPERATORS = _pointwise_functions(OPERATOR_PRIMITIVES)
FUNCTIONS: dict[str, Function] = {
    **_pointwise_functions(FUNCTION_PRIMITIVES),
    "diff": ("a, axis, order=2", operators.diff),
    "avg": ("a, axis, ..., order=2", operators.avg),
    "div": ("x=a, y=b, ...", operators.div),
    "curl": ("x=a, y=b", operators.curl),
    "laplacian": ("a, axis, ..., order=2", operators.laplacian),
    "shift": ("a, axis, n", operators.shift),
    "upwind": ("a, velocity, axis, order=1", operators.upwind),
    "weno": ("a, velocity, axis", operators.weno),
    "wenoz": ("a, velocity, axis", operators.wenoz),
    "noise": ("seed, ...", whole_grid.noise),
    "inject": ("points, amplitude=1", whole_grid.inject),
    "sample": ("a, points", whole_grid.sample),
    **dict.fromkeys(reductions.REDUCTIONS, ("a, axis, ...", reductions.reduction)),
    "cumint": ("a, axis, side", reductions.cumint),
    "edge": ("a, axis, side", reductions.edge),
    "solve": (solving.SOLVE_USAGE, solving.solve),
    "old": ("a", solving.old),
    **dict.fromkeys(solving.REPORTS, ("field", solving.report)),
}
RESERVED = (
    *("abs", "sign", "sqrt", "exp", "log", "sin", "cos", "tan", "tanh", "erf", "min", "max"),
    *("where", "diff", "avg", "laplacian", "shift", "upwind", "weno", "noise", "inject", "sample"),
    *("sum", "mean", "integral", "amin", "amax", "solve"),
)
"""The functions that a model cannot define anew. It may hide any other, so this never grows."""
WITH_AXES_AS_KEYWORDS = ("div", "curl")
WITH_OWN_AXES = (*reductions.ALONG_AXES, "inject", "sample")
"""The functions that say which axes their results have. Any other has those of its arguments."""
