"""Finds which results of a traced function may differ from block to block.

Where it does not know a construct of JAX's, it errs towards "the same", and refuses nothing.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from jax.extend.core import Literal, jaxprs_in_params

VARIES, SHARED = "halo_varies", "halo_shared"
_SHARING = {SHARED, "psum", "psum_invariant", "pmin", "pmax", "all_gather"}


def varying_results(jaxpr: Any, given: Sequence[bool]) -> list[bool]:
    """Whether each result can differ between blocks, given whether each argument can."""
    jaxpr = getattr(jaxpr, "jaxpr", jaxpr)
    known = dict(zip(jaxpr.invars, given, strict=True))

    def look_up(atoms: Sequence[Any]) -> list[bool]:
        return [not isinstance(atom, Literal) and known.get(atom, False) for atom in atoms]

    for equation in jaxpr.eqns:
        results = _through(equation, look_up(equation.invars))
        if isinstance(results, bool):
            results = [results] * len(equation.outvars)
        known.update(zip(equation.outvars, results, strict=True))
    return look_up(jaxpr.outvars)


def _through(equation: Any, given: list[bool]) -> bool | list[bool]:
    """As `varying_results`, for one equation. A single answer holds for all of its results."""
    name, settings = equation.primitive.name, equation.params
    inner = list(jaxprs_in_params(settings))
    if name == VARIES or name in _SHARING:
        return name == VARIES
    if not inner or name.startswith(("scatter", "reduce")):
        return given if name == "optimization_barrier" else any(given)
    if name == "cond":
        branches = [varying_results(branch, given[1:]) for branch in inner]
        return given[0] or [any(each) for each in zip(*branches, strict=True)]
    if name == "while":
        body, first = settings["body_jaxpr"], settings["body_nconsts"]
        return _loop(body, given[settings["cond_nconsts"] :], first, len(equation.outvars))
    if name == "scan":
        counts = [settings.get("num_consts", 0), settings.get("num_carry", 0)]
        if "ft_in" in settings:  # as in JAX 0.12
            counts = [len(group) for group in settings["ft_in"].unpack()[:2]]
        return _loop(inner[0], given, *counts)
    signatures = [(len(each.invars), len(each.outvars)) for each in inner]
    is_call = signatures == [(len(given), len(equation.outvars))]
    return is_call and varying_results(inner[0], given)


def _loop(body: Any, given: list[bool], first: int, carried: int) -> list[bool]:
    """Repeats a loop's body until no further part of its carry turns out to vary."""
    while True:
        results, carry = varying_results(body, given), given[first : first + carried]
        merged = [old or new for old, new in zip(carry, results, strict=False)]
        if merged == carry:
            return carry + results[carried:]
        given = given[:first] + merged + given[first + carried :]
