"""The calls that belong to a solve: `solve` itself, `old`, `iterations` and `residual`."""

from __future__ import annotations

from typing import NamedTuple, get_args

from ..errors import suggest
from ..grid.grid import Location
from ..kernel.graph import Node, interned, read, reads
from ..solvers.system import Method
from ..syntax.parser import Term
from ..syntax.pointwise import worked_out
from .call import Call
from .operand import Operand, fixed
from .quantities import GridArray, Old, reports_of

SOLVE_USAGE = "left == right, tolerance=, max_iterations=, method="
REPORTS = ("iterations", "residual")

_METHODS = ("auto", *get_args(Method))


class SolveCall(NamedTuple):
    """A call of `solve`. An option that it does not state is None."""

    term: Term
    equation: Term
    tolerance: float | None
    max_iterations: int | None
    method: Term | None


def is_solve(term: Term) -> bool:
    return term.name == "solve" and not term.is_name


def read_solve(term: Term) -> SolveCall:
    """The equation and the options of a call, once they are checked."""
    arguments, options = term.arguments or (), dict[str, Term]()
    if len(arguments) != 1 or arguments[0].name != "==":
        raise term.error(
            "solve takes one equation",
            "Write solve(left == right), with two equals signs, and any option by its name.",
        )
    for name, value in term.keywords:
        if name not in (known := ("tolerance", "max_iterations", "method")):
            remedy = f"An equation has two equals signs. {suggest(name, known)}"
            raise value.error(f"solve has no option '{name}'", remedy)
        if options.setdefault(name, value) is not value:
            raise value.error(f"solve has {name} twice", "Keep one.")

    tolerance, most, method = map(options.get, ("tolerance", "max_iterations", "method"))
    tolerance, most = tolerance and worked_out(tolerance), most and worked_out(most)
    if tolerance and not 0 < (tolerance.number or 0) < 1:
        remedy = "Write a number between 0 and 1, such as 1e-6."
        raise tolerance.error(f"the tolerance cannot be {tolerance.text}", remedy)
    if most and not (most.number and most.number.is_integer() and 0 < most.number < 2**31):
        remedy = "Write a whole number from 1 up."
        raise most.error(f"max_iterations cannot be {most.text}", remedy)
    if method and method.text not in _METHODS:
        raise method.error(f"unknown method '{method.text}'", suggest(method.text, _METHODS))
    return SolveCall(
        term,
        arguments[0],
        tolerance.number if tolerance else None,
        int(most.number or 0) if most else None,
        method if method and method.text != "auto" else None,
    )


def solve(call: Call) -> Operand:
    """A solve that is a whole value never gets here, since it is no expression."""
    raise call.term.error(
        "a solve must be a field's whole value, in an item of constraints or updates",
        "Give it a field of its own, as in `constraints: [{p: solve(...)}]`, and read that here.",
    )


def old(call: Call) -> Operand:
    operand = call.check(call.bind("a")["a"])

    def build(location: Location) -> Node:
        node = operand.at(location)
        if not any(isinstance(each, GridArray) for each in reads([node]).values()):
            return node
        return interned(Old((node,), node.axes))

    return Operand(operand.place, build, operand.points)


def report(call: Call) -> Operand:
    """`iterations` or `residual`."""
    field, solved = call.bind("field")["field"], call.context.solved
    if not field.is_name or field.name not in solved:
        remedy = suggest(field.text, solved) if solved else "The model has no solve."
        raise field.error(f"{field.text} is not a field that is solved for", remedy)
    return fixed(None, read(getattr(reports_of(field.name), call.term.name)))
