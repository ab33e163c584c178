"""The pointwise operations, in one table with their costs and their derivatives.

The language, `halo.ops`, both back ends and all derivatives are made from this table. A new
function takes a row here, and either a formula or its C in backends/native/functions.c.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import weno_z

SLOW = 10
"""The cost of a division or of a function such as exp, where an addition costs 1."""


@dataclass(frozen=True, eq=False)
class Primitive:
    """One pointwise operation. Comparisons and logic give 0 or 1."""

    name: str
    """Its name in NumPy and jax.numpy. In C it is `one_NAME` and `many_NAME`."""
    partials: Callable[..., Sequence[Any]] | None = None
    """`partials(f, y, *operands)` gives the derivative of the result y by each operand, as graphs.

    `f(name, ...)` applies a primitive. A tuple stands for a product whose factors meet a change
    one after another, because the product itself could overflow. None if the result is piecewise
    constant.
    """
    function: str | None = None
    """Its name as a function of the language, if it is one."""
    arguments: str = "a"
    """How a call's arguments are written. A last "..." applies it to any number in turn."""
    cost: int = 1
    is_singular: bool = False
    """Whether finite operands can give a result, or JAX a derivative, that is infinite or NaN."""
    is_comparison: bool = False
    has_threshold: bool = False
    """Whether the last bit of an operand can make its result jump, or become NaN."""
    is_piecewise_linear: bool = False
    """Whether its partial derivatives stay finite even where its operands are not."""
    in_numpy: Callable[..., Any] | None = None
    """How to compute it on numbers, if NumPy has no function of its name."""
    in_jax: Callable[..., Any] | None = None
    """`in_jax(jax, *operands)`, if jax.numpy has no function of its name."""
    formula: Callable[..., Any] | None = None
    """`formula(f, *operands)` computes it from other primitives. It then needs no C."""

    def compute(self, *operands: Any) -> Any:
        """The result for numbers or NumPy arrays."""
        with np.errstate(all="ignore"):
            if self.formula:
                return self.formula(lambda name, *args: PRIMITIVES[name].compute(*args), *operands)
            return (self.in_numpy or getattr(np, self.name))(*operands)

    def __repr__(self) -> str:
        return self.name


def _library(name: str, partials: Callable[..., Sequence[Any]] | None, **others: Any) -> Primitive:
    """A function of the maths library. The language has it under C's name: asin for arcsin."""
    return Primitive(name, partials, function=name.replace("arc", "a"), cost=SLOW, **others)


def _linear(name: str, partials: Callable[..., Sequence[Any]], **others: Any) -> Primitive:
    return Primitive(name, partials, is_piecewise_linear=True, **others)


def _comparison(name: str) -> Primitive:
    return Primitive(name, is_comparison=True, has_threshold=True)


def _unless_nan(jax: Any, a: Any, value: Any) -> Any:
    """`value`, in a form that XLA cannot see through. It is NaN wherever `a` is."""
    return jax.numpy.where(a == a, value, math.nan)


def _true_quotient(jax: Any, a: Any, b: Any) -> Any:
    # Left alone, XLA multiplies by a rounded reciprocal, and turns a / b / c into a / (b * c).
    return _unless_nan(jax, a, a) / _unless_nan(jax, a, b)


def _of_quotient(f: Any, y: Any, a: Any, b: Any) -> list[Any]:
    return [f("divide", 1, b), (-y, f("divide", 1, b))]


def _of_power(f: Any, y: Any, a: Any, b: Any) -> list[Any]:
    # With a negative exponent, a**(b - 1) overflows long before a**b does.
    falls = f("less", b, 0)
    by_base = (
        f("where", falls, f("divide", 1, a), 1),
        b * f("where", falls, y, f("power", a, b - 1)),
    )
    return [by_base, y * f("log", a)]


def _share(f: Any, winner: Any, loser: Any) -> Any:
    """How much of a maximum comes from one operand. A tie is shared equally."""
    return f("greater", winner, loser) + f("equal", winner, loser) * 0.5


def _of_clip(f: Any, y: Any, a: Any, low: Any, high: Any) -> list[Any]:
    raised = f("maximum", a, low)
    is_below = _share(f, high, raised)
    return [_share(f, a, low) * is_below, _share(f, low, a) * is_below, _share(f, raised, high)]


def _of_remainder(f: Any, y: Any, a: Any, b: Any) -> list[Any]:
    # The quotient that y itself implies, since a / b may round up to the next whole number.
    return [1, -f("floor", (a - y) / b + 0.5)]


def _of_arcsin(f: Any, a: Any) -> Any:
    return 1 / f("sqrt", (1 - a) * (1 + a))


def _of_arctan2(f: Any, y: Any, a: Any, b: Any) -> list[Any]:
    # The squares of a and b themselves could overflow or vanish.
    size = f("maximum", f("abs", a), f("abs", b))
    a, b = a / size, b / size
    return [(b / (a * a + b * b), 1 / size), (-a / (a * a + b * b), 1 / size)]


def _weno_z(name: str, candidates: Sequence[weno_z.Candidate], cost: int) -> Primitive:
    partials = functools.partial(weno_z.partials, candidates)
    formula = functools.partial(weno_z.correction, candidates)
    return Primitive(name, partials, cost=cost, is_singular=True, formula=formula)


_TABLE = [
    _linear("add", lambda f, y, a, b: [1, 1]),
    _linear("subtract", lambda f, y, a, b: [1, -1]),
    _linear("negative", lambda f, y, a: [-1], cost=0),
    Primitive("multiply", lambda f, y, a, b: [b, a]),
    Primitive("divide", _of_quotient, cost=SLOW, is_singular=True, in_jax=_true_quotient),
    Primitive("power", _of_power, cost=SLOW, is_singular=True, has_threshold=True),
    Primitive("remainder", _of_remainder, cost=SLOW, is_singular=True, has_threshold=True),
    _library("floor", None, has_threshold=True),
    _linear("abs", lambda f, y, a: [f("sign", a)], function="abs"),
    Primitive("sign", function="sign", has_threshold=True),
    _library("sqrt", lambda f, y, a: [f("divide", 0.5, y)], is_singular=True, has_threshold=True),
    _library("exp", lambda f, y, a: [y], is_singular=True),
    _library("log", lambda f, y, a: [f("divide", 1, a)], is_singular=True, has_threshold=True),
    _library("sin", lambda f, y, a: [f("cos", a)]),
    _library("cos", lambda f, y, a: [-f("sin", a)]),
    _library("tan", lambda f, y, a: [y * y + 1], is_singular=True),
    _library("arcsin", lambda f, y, a: [_of_arcsin(f, a)], is_singular=True, has_threshold=True),
    _library("arccos", lambda f, y, a: [-_of_arcsin(f, a)], is_singular=True, has_threshold=True),
    _library("arctan", lambda f, y, a: [1 / (a * a + 1)]),
    _library("arctan2", _of_arctan2, arguments="a, b", is_singular=True, has_threshold=True),
    _library("sinh", lambda f, y, a: [f("cosh", a)], is_singular=True),
    _library("cosh", lambda f, y, a: [f("sinh", a)], is_singular=True),
    _library("tanh", lambda f, y, a: [-(y * y) + 1]),
    _library(
        "erf",
        lambda f, y, a: [f("exp", -(a * a)) * (2 / math.sqrt(math.pi))],
        in_numpy=np.vectorize(math.erf, otypes=[float]),
        in_jax=lambda jax, a: jax.lax.erf(a),
    ),
    _linear(
        "minimum",
        lambda f, y, a, b: [_share(f, b, a), _share(f, a, b)],
        function="min",
        arguments="a, b, ...",
    ),
    _linear(
        "maximum",
        lambda f, y, a, b: [_share(f, a, b), _share(f, b, a)],
        function="max",
        arguments="a, b, ...",
    ),
    _linear(
        "clip",
        _of_clip,
        function="clip",
        arguments="a, low, high",
        cost=2,
        formula=lambda f, a, low, high: f("minimum", f("maximum", a, low), high),
    ),
    _weno_z("weno_z3", weno_z.THIRD_ORDER, cost=2 * SLOW + 25),
    _weno_z("weno_z5", weno_z.FIFTH_ORDER, cost=2 * SLOW + 65),
    # Its derivative selects a change, where all others scale one: see derivatives.py.
    Primitive(
        "where",
        function="where",
        arguments="condition, a, b",
        in_jax=lambda jax, condition, a, b: jax.numpy.where(condition != 0, a, b),
    ),
    *map(_comparison, ("less", "less_equal", "greater", "greater_equal", "equal", "not_equal")),
    *map(Primitive, ("logical_and", "logical_or", "logical_not", "isfinite")),
    # Its operand, as a number that no compiler may merge into the arithmetic that follows.
    _linear(
        "rounded",
        lambda f, y, a: [1],
        cost=0,
        in_numpy=lambda a: a,
        in_jax=lambda jax, a: _unless_nan(jax, a, a),
    ),
    # Only `native` makes this one, after all derivatives have been taken.
    Primitive("fma", in_numpy=lambda a, b, c: a * b + c, in_jax=lambda jax, a, b, c: a * b + c),
]

PRIMITIVES = {primitive.name: primitive for primitive in _TABLE}
