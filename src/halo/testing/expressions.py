"""Boundary values in NumPy, for the oracle. It shares nothing with halo's own parser."""

from __future__ import annotations

import ast
import functools
import math
import operator
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: np.divide,
    ast.Mod: np.mod, ast.Pow: operator.pow, ast.USub: operator.neg, ast.UAdd: operator.pos,
    ast.Not: np.logical_not, ast.And: np.logical_and, ast.Or: np.logical_or,
    ast.Lt: operator.lt, ast.LtE: operator.le, ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.Eq: operator.eq, ast.NotEq: operator.ne,
}  # fmt: skip
_FUNCTIONS: dict[str, Any] = {
    "min": lambda *values: functools.reduce(np.minimum, values),
    "max": lambda *values: functools.reduce(np.maximum, values),
    "erf": np.vectorize(math.erf),
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "tan2")},
}
"""The functions that NumPy does not have under the same name."""
_NAME = re.compile(r"(?<![\w.])(?!(?:and|or|not)\b)(?=[^\W\d])")


def _tree(text: str) -> ast.expr:
    # With an underscore in front, a name such as `lambda` is no keyword.
    plain = re.sub(r"#.*", "", text).replace("\N{MINUS SIGN}", "-").replace("\N{EN DASH}", "-")
    return ast.parse(_NAME.sub("_", " ".join(plain.split())), mode="eval").body


def names_read(text: str) -> set[str]:
    """The names in an expression, those of its functions included."""
    return {node.id[1:] for node in ast.walk(_tree(text)) if isinstance(node, ast.Name)}


def evaluate(text: str, names: Mapping[str, Any]) -> Any:
    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as number):
                return float(number)
            case ast.Name():
                return names[node.id[1:]]
            case ast.UnaryOp():
                return 1.0 * _OPERATORS[type(node.op)](value(node.operand))
            case ast.BinOp():
                return _OPERATORS[type(node.op)](value(node.left), value(node.right))
            case ast.BoolOp():
                return 1.0 * functools.reduce(_OPERATORS[type(node.op)], map(value, node.values))
            case ast.Compare():
                sides = [value(side) for side in (node.left, *node.comparators)]
                tests = zip(node.ops, sides, sides[1:], strict=False)
                return 1.0 * math.prod(_OPERATORS[type(test)](a, b) for test, a, b in tests)
            case ast.Call(func=ast.Name(id=name)):
                function = _FUNCTIONS.get(name[1:]) or getattr(np, name[1:])
                return function(*map(value, node.args))
        raise ValueError(f"the oracle cannot evaluate {text!r}")

    with np.errstate(all="ignore"):  # in the branch that `where` does not take
        return value(_tree(text))
