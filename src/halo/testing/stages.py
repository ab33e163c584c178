"""Tells one wide stencil from two in a row, which the values of a result cannot.

It only picks the words for a fault that is already known, so a guess does no harm.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax.extend.core import Literal, jaxprs_in_params

from .user_trial import EXCHANGED

# What has been done to the state, in order.
_NOT_STATE, _POINTWISE, _SHIFTED, _STENCIL, _STENCIL_SHIFTED = range(5)
_SHIFTS = {"slice", "dynamic_slice", "gather", "conv_general_dilated"}
_COPIES = {"concatenate", "pad", "squeeze", "reshape", "broadcast_in_dim", "convert_element_type"}


def reads_beside_a_stencil(jaxpr: Any) -> bool:
    """Whether a traced step shifts the result of a stencil, with no exchange between the two."""
    return _STENCIL_SHIFTED in _progress(jaxpr, [_POINTWISE] * len(jaxpr.in_avals))


def _progress(jaxpr: Any, given: Sequence[int]) -> list[int]:
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    known = dict(zip(jaxpr.invars, given, strict=True))

    def look_up(atoms: Sequence[Any]) -> list[int]:
        return [_NOT_STATE if isinstance(a, Literal) else known.get(a, _NOT_STATE) for a in atoms]

    for equation in jaxpr.eqns:
        known.update(zip(equation.outvars, _after(equation, look_up(equation.invars)), strict=True))
    return look_up(jaxpr.outvars)


def _after(equation: Any, given: list[int]) -> list[int]:
    name, furthest = equation.primitive.name, max(given, default=_NOT_STATE)
    inner = list(jaxprs_in_params(equation.params))
    if name == "name" and equation.params["name"] == EXCHANGED:
        return [_POINTWISE]
    if name == "jit":
        return _progress(inner[0], given)
    if inner and not name.startswith(("scatter", "reduce")):
        for body in inner * (2 if name in ("scan", "while") else 1):
            furthest = max([furthest, *_progress(body, [furthest] * len(body.invars))])
    elif name in _SHIFTS and furthest in (_POINTWISE, _STENCIL):
        furthest += 1
    elif name not in _SHIFTS | _COPIES and furthest == _SHIFTED:
        furthest = _STENCIL
    return [furthest] * len(equation.outvars)
