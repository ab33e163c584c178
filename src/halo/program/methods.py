"""Chooses the method that solves a system, and settles its options."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import cast, get_args

import numpy as np

from ..grid.fold import fold_axes
from ..language.solving import SolveCall
from ..solvers.spectral.modes import waves_of
from ..solvers.system import Method, Separation, System
from .stencil import Stencil
from .structure import floating_groups, is_definite, is_self_adjoint, separations

_TOLERANCES = {"float32": 1e-5, "float64": 1e-8}
_ROUNDINGS_IN_THE_LEAST_TOLERANCE = 4
_MAX_ITERATIONS = 1000
# Beyond this, the eigenvectors of an axis with no fast transform cost more than multigrid does.
_LONGEST_DENSE_AXIS = 1024


def system_of(stencil: Stencil, calls: Sequence[SolveCall], dtype: str) -> System:
    """The system of these solves. Where their options differ, the stricter one holds."""
    self_adjoint = is_self_adjoint(stencil)
    obstacles = _obstacles(stencil, self_adjoint)
    ways = () if obstacles["transform"] else _cheapest(tuple(separations(stencil)))
    if not ways and not obstacles["transform"]:
        obstacles["transform"] = "its coefficients do not separate along the axes"
    possible: list[Method] = [each for each in get_args(Method) if not obstacles[each]]
    method = _asked_for(calls, possible, obstacles) or _best(possible[0], stencil, ways)

    tolerances = [call.tolerance for call in calls if call.tolerance] or [_TOLERANCES[dtype]]
    limits = [call.max_iterations for call in calls if call.max_iterations] or [_MAX_ITERATIONS]
    return System(
        stencil.grid,
        stencil.unknowns,
        tuple(stencil.coefficients),
        method,
        max(min(tolerances), _ROUNDINGS_IN_THE_LEAST_TOLERANCE * float(np.finfo(dtype).eps)),
        min(limits),
        self_adjoint,
        floating_groups(stencil),
        stencil.expected,
        ways,
    )


def _asked_for(
    calls: Sequence[SolveCall], possible: Sequence[Method], obstacles: Mapping[str, str]
) -> Method | None:
    """The method that the solves name. Coupled ones can have only one, so they cannot disagree."""
    method = None
    for asked in (call.method for call in calls if call.method):
        if asked.name not in possible:
            raise asked.error(
                f"the method {asked.name} cannot solve this equation: {obstacles[asked.name]}",
                f"Leave out the method, or choose {' or '.join(possible)}.",
            )
        method = cast(Method, asked.name)
    return method


def _best(first_possible: Method, stencil: Stencil, ways: Sequence[Separation]) -> Method:
    if first_possible == "transform" and not _is_cheap(ways[0]) and is_definite(stencil):
        return "multigrid"
    if first_possible == "multigrid" and not is_definite(stencil):
        return "krylov"
    return first_possible


def _obstacles(stencil: Stencil, self_adjoint: bool) -> dict[str, str]:
    """For each method, why it cannot solve a system. That is empty if nothing is known yet."""
    unknown, fold, axes = stencil.unknowns[0], fold_axes(stencil.grid), stencil.coupled_axes
    common = ""
    if len(stencil.unknowns) > 1:
        common = "it couples several fields"
    elif not stencil.is_nearest_neighbour:
        common = "it reads more than the nearest neighbours along the axes"
    elif fold and unknown.location[fold.y] and axes & set(fold):
        common = "it has unknowns on the fold"

    tridiagonal = ""
    if len(axes) > 1:
        tridiagonal = "it couples along several axes"
    elif fold and fold.y in axes:
        tridiagonal = "it couples across the fold"

    multigrid = "" if self_adjoint else "it is not symmetric"
    if not axes:
        multigrid = "it reads no neighbours"
    transform = multigrid
    if unknown.is_masked:
        transform = f"{unknown.name} has a mask"
    elif fold:
        transform = "the grid has a fold"
    own = {"tridiagonal": tridiagonal, "transform": transform, "multigrid": multigrid}
    return {method: common or obstacle for method, obstacle in own.items()} | {"krylov": ""}


def _cheapest(ways: tuple[Separation, ...]) -> tuple[Separation, ...]:
    return tuple(filter(_is_cheap, ways)) or ways


def _is_cheap(separation: Separation) -> bool:
    return all(
        len(each.upper) <= _LONGEST_DENSE_AXIS or waves_of(each) is not None
        for each in separation.operators.values()
    )
