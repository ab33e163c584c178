"""The operators of the language, and expressions that are computed on the host with NumPy."""

from __future__ import annotations

import functools
import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError, suggest
from ..kernel.primitives import PRIMITIVES
from .parser import Term, parse, shallow

_BINARY = {
    "+": "add", "-": "subtract", "*": "multiply", "/": "divide",
    "%": "remainder", "**": "power",
    "<": "less", "<=": "less_equal", ">": "greater", ">=": "greater_equal",
    "==": "equal", "!=": "not_equal",
}  # fmt: skip

Usages = dict[str, tuple[str, str]]
"""For each symbol or name, its primitive and how its arguments are written."""

OPERATOR_PRIMITIVES: Usages = {
    "negative": ("negative", "a"),
    "not": ("logical_not", "a"),
    **{symbol: (name, "a, b") for symbol, name in _BINARY.items()},
    "and": ("logical_and", "a, b, ..."),
    "or": ("logical_or", "a, b, ..."),
}
FUNCTION_PRIMITIVES: Usages = {
    row.function: (name, row.arguments) for name, row in PRIMITIVES.items() if row.function
}


def names_in(text: str) -> list[str]:
    """The names that an expression reads, other than pi."""
    names = (term.name for term in parse(text).walk() if term.is_name)
    return [name for name in dict.fromkeys(names) if name != "pi"]


def compute(text: str, values: Mapping[str, Any], remedy: str) -> NDArray[np.float64]:
    """A pointwise expression of these values and pi, in float64. `remedy` is for other names."""
    return _computed(parse(text), values, remedy)


def worked_out(term: Term) -> Term:
    """A constant expression as a plain number. Any other term stays as it is."""
    try:
        number = nearly_whole(float(_computed(term, {}, "")))
    except InputError:
        return term
    return replace(term, number=number, name="", arguments=None, keywords=())


def nearly_whole(number: float) -> float:
    """The whole number that this misses only by rounding, as 0.3 / 0.1 misses 3. Else itself."""
    whole = float(np.rint(number))
    return whole if math.isclose(number, whole, rel_tol=1e-14) else number


def _computed(root: Term, values: Mapping[str, Any], remedy: str) -> NDArray[np.float64]:
    known = {"pi": math.pi, **values}

    @functools.cache
    def value(term: Term) -> Any:
        if term.number is not None:
            return term.number
        if term.is_name:
            if term.name not in known:
                raise term.error(f"'{term.name}' cannot be read here", remedy)
            return known[term.name]
        return np.float64(_applied(term, [value(each) for each in term.arguments or ()]))

    with shallow():
        return np.asarray(value(root), np.float64)


def _applied(term: Term, operands: list[Any]) -> Any:
    found = FUNCTION_PRIMITIVES.get(term.name) or OPERATOR_PRIMITIVES.get(term.name)
    if found is None:
        cause = f"{term.name} is not a pointwise function, and only those can stand here"
        raise term.error(cause, suggest(term.name, FUNCTION_PRIMITIVES))
    primitive, usage = PRIMITIVES[found[0]], found[1]
    roles = usage.split(", ")
    if "..." in roles and len(operands) >= 2 and not term.keywords:
        return functools.reduce(primitive.compute, operands)
    if len(operands) != len(roles) or term.keywords:
        raise term.error(f"{term.name} has the wrong arguments", f"Write {term.name}({usage}).")
    return primitive.compute(*operands)
