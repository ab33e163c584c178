"""Rules that approximate the matrix of one unknown by stars.

A *star* reads only the nearest neighbours along the axes. Here it has no positive coefficient of
a neighbour and no negative row sum, so that a sweep or a cycle of multigrid converges on it.
"""

from __future__ import annotations

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...grid.grid import Grid
from ...kernel.graph import Offset, offset_along
from ..system import Coupling
from .operators import Coefficients, Values, diagonal
from .vectors import added

Links = Mapping[Offset, Any]
"""The negated coefficients of a star's neighbours."""

# Of the lowest wave's eigenvalue, this over pi squared is added to a star, so that it is regular.
_LEAST_SHIFT = 0.05


def links_of(star: Coefficients) -> dict[Offset, Any]:
    return {key.offset: -each for key, each in star.items() if any(key.offset)}


def row_sum_of(coefficients: Coefficients) -> Any:
    return next((each for key, each in coefficients.items() if not any(key.offset)), 0.0)


def sign_of(values: Values) -> Any:
    """That of the diagonal. The stars approximate the matrix with each row times this."""
    own = values.xp.asarray(diagonal(values.coefficients, 0))
    return values.xp.where(own < 0, -1, 1).astype(own.dtype)


def upwinded(values: Values) -> Coefficients:
    """For an equation of second order. Diffusion is added where advection is not resolved."""
    xp, sign = values.xp, sign_of(values)
    forth = {offset: -sign * each for offset, each in _nearest(values).items()}
    back = links_back(values, forth)
    links = {at: forth[at] - xp.minimum(xp.minimum(forth[at], back[at]), 0) for at in forth}
    # A stencil may lean on other points than the nearest. Those are left to the diagonal.
    unlinked = abs(diagonal(values.coefficients, 0)) - 2 * added(links.values())
    return _star(links, xp.maximum(abs(row_sum_of(values.coefficients)), unlinked))


def factor(values: Values, stiffness: float, is_stiff: bool) -> Coefficients:
    """For an equation of fourth order, one of two stars whose product is near its matrix.

    `stiffness` is its part of second order, as a share of a star's links. One star takes that.
    """
    xp, nearest = values.xp, {at: abs(each) for at, each in _nearest(values).items()}
    # The square of a star with links g reads each neighbour with 2 g times the sum of all g.
    largest = added(xp.maximum(each, nearest[_opposite(at)]) for at, each in nearest.items())
    total = values.rounded(xp.sqrt(largest / 2))
    links = {at: xp.where(total > 0, each / total, 0) / 2 for at, each in nearest.items()}
    row_sum = xp.maximum(sign_of(values) * row_sum_of(values.coefficients), 0)
    larger = values.rounded(xp.sqrt(row_sum)) + values.rounded(stiffness * total)
    return _star(links, larger if is_stiff else xp.where(larger > 0, row_sum / larger, 0))


def transposed(values: Values) -> Coefficients:
    """A star with its advection reversed, and the same row sums."""
    star = values.coefficients
    return _star(links_back(values, links_of(star)), row_sum_of(star))


def symmetric(values: Values, grid: Grid) -> Coefficients:
    """The self-adjoint part of a star, made regular."""
    xp, forth = values.xp, links_of(values.coefficients)
    back = links_back(values, forth)
    links = {at: (forth[at] + back[at]) / 2 for at in forth}
    shift = least_shift(values, links, grid)
    row_sum = xp.maximum(row_sum_of(values.coefficients), shift)
    return _star(links, xp.where(row_sum > 0, row_sum, 1))


def least_shift(values: Values, links: Links, grid: Grid) -> Any:
    """A row sum that is small beside the eigenvalue of any wave."""
    xp, shifts = values.xp, []
    for offset, link in links.items():
        cells = grid.axes[np.flatnonzero(offset)[0]].cells
        shifts.append(xp.where(link > 0, link * (_LEAST_SHIFT / cells**2), xp.inf))
    least = functools.reduce(xp.minimum, shifts)
    return xp.where(least < xp.inf, least, 0)


def links_back(values: Values, links: Links) -> dict[Offset, Any]:
    """The links of the transposed star."""
    volumes = values.volumes(0)
    nearby = values.nearby(0, 0, {at: volumes * each for at, each in links.items()})
    return {at: values.rounded(nearby(at)[_opposite(at)] / volumes) for at in links}


def _nearest(values: Values) -> dict[Offset, Any]:
    """The coefficients of both neighbours along each axis that the matrix couples."""
    own = {key.offset: each for key, each in values.coefficients.items()}
    zero, ndim = values.xp.zeros_like(next(iter(own.values()))), len(next(iter(own)))
    axes = sorted({int(axis) for offset in own for axis in np.flatnonzero(offset)})
    offsets = (offset_along(axis, step, ndim) for axis in axes for step in (-1, 1))
    return {offset: own.get(offset, zero) for offset in offsets}


def _star(links: Links, row_sum: Any) -> Coefficients:
    zero = (0,) * len(next(iter(links)))
    return {Coupling(0, 0, zero): row_sum} | {Coupling(0, 0, at): -g for at, g in links.items()}


def _opposite(offset: Offset) -> Offset:
    return tuple(-step for step in offset)
