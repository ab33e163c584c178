"""Preconditioners for the matrix of one unknown, made of cycles of multigrid on stars."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import replace

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...backends.backend import Backend
from ...jax_support.identity import rounded
from ...parallel.sums import dot_products
from ..matrix import Matrix
from ..multigrid.cycle import Cycle
from ..system import Coupling
from . import stars
from .operators import Operator, TracedValues, diagonal
from .vectors import added, plus, times

ScalarInverse = Callable[[Array, bool], Array]
"""(residual, whether of the adjoint) -> correction"""

_SWEEPS = 16
_DAMPING = 0.9
_SKEW_WORTH_SWEEPS = 0.05
# An error of a cycle in one factor is magnified by the other, so a single cycle will not do.
_CYCLES_FOR_A_FACTOR = 2
# A Laplacian of any accuracy has a shortest wave that is within this of its long waves' trend.
_MOST_FOR_SECOND_ORDER = 4


def scalar_inverse(operator: Operator, backend: Backend) -> ScalarInverse:
    if not operator.system.coupled_axes:
        inverse = reciprocal(diagonal(operator.matrix.coefficients, 0))
        return lambda residual, _: times(inverse, residual)
    stiffness = _stiffness(operator)
    if stiffness is None:
        return _SecondOrder(operator, backend)
    return _FourthOrder(operator, backend, stiffness)


def reciprocal(array: Array) -> Array:
    """1 where the array is zero."""
    return rounded(1 / jnp.where(array == 0, 1, array))


def _stiffness(operator: Operator) -> float | None:
    """None for an equation of second order. Otherwise, what `stars.factor` means by it."""
    offsets = np.array([each.offset for each in operator.typical])
    coefficients = np.array([*operator.typical.values()])
    shortest = abs(coefficients @ (offsets % 2)).sum() / 2
    diffusion = abs(coefficients @ offsets**2).sum() / 2
    advection = abs(coefficients @ offsets).sum() / 2
    if shortest <= _MOST_FOR_SECOND_ORDER * (diffusion + advection):
        return None
    return float(diffusion / abs(coefficients[abs(offsets).sum(1) == 1].sum() / 4 or np.inf))


class _SecondOrder:
    """A cycle for diffusion. Where advection matters, Jacobi's sweeps then carry it downstream."""

    def __init__(self, operator: Operator, backend: Backend) -> None:
        self._sign = stars.sign_of(TracedValues(operator.matrix))
        star, self._sweeps = operator.derived(stars.upwinded), None
        if not operator.system.is_self_adjoint:
            self._sweeps = _Sweeps(star, backend)
            star = _with_shift(star, self._sweeps.shift)
        self._cycle = _StarCycle(star, backend)

    def __call__(self, residual: Array, adjoint: bool) -> Array:
        if not adjoint:
            residual = self._sign * residual
        correction = self._cycle(residual)
        if self._sweeps:
            correction = self._sweeps.improved(correction, residual, adjoint)
        return self._sign * correction if adjoint else correction


class _Sweeps:
    def __init__(self, star: Operator, backend: Backend) -> None:
        self._star, self._transposed = star.matrix, star.derived(stars.transposed).matrix
        forth, back = (stars.links_of(m.coefficients) for m in (self._star, self._transposed))
        own, others = (diagonal(m.coefficients, 0) for m in (self._star, self._transposed))
        self._step = times(_DAMPING, reciprocal(jnp.maximum(own, others)))

        # The skew is advection's share of the diagonal. It is 1 where a cell's Peclet number is 2.
        advection = added(abs(forth[at] - back[at]) for at in forth) / 2
        skew = jnp.minimum(times(advection, reciprocal(own)), 1)
        ones = jnp.broadcast_to(self._star.active[0], star.matrix.blocks.storage.capacity)
        ones = ones.astype(skew.dtype)
        pairs = [([skew], [ones]), ([ones], [ones])]
        total, points = dot_products(self._star.blocks, backend, pairs)
        is_worth_it = total > _SKEW_WORTH_SWEEPS * points

        self._count = jnp.where(is_worth_it, jnp.int32(_SWEEPS), 0)
        self._trust = jnp.where(is_worth_it, (1 - skew) ** 2, 1)
        self.shift = times(advection, skew / (4 * jnp.maximum(self._count, 1).astype(skew.dtype)))
        """For the cycle. It damps the long waves, which advection rules and diffusion does not."""

    def improved(self, correction: Array, residual: Array, adjoint: bool) -> Array:
        star = self._transposed if adjoint else self._star

        def sweep(_: Array, x: Array) -> Array:
            return plus(x, self._step, residual - star.multiply((x,))[0])

        return lax.fori_loop(jnp.int32(0), self._count, sweep, times(self._trust, correction))


def _with_shift(star: Operator, shift: Array) -> Operator:
    coefficients = dict(star.matrix.coefficients)
    coefficients[Coupling(0, 0, (0,) * len(star.system.grid))] += shift
    return replace(star, matrix=replace(star.matrix, coefficients=coefficients))


class _FourthOrder:
    """The inverses of two stars, one after the other."""

    def __init__(self, operator: Operator, backend: Backend, stiffness: float) -> None:
        self._sign = stars.sign_of(TracedValues(operator.matrix))
        # Unless it rivals the fourth order in the longest wave, one star serves twice.
        is_felt = stiffness * max(axis.cells for axis in operator.system.grid.axes) ** 2 > 10
        rule = functools.partial(stars.factor, stiffness=stiffness if is_felt else 0.0)
        self._cycles = [
            _StarCycle(operator.derived(functools.partial(rule, is_stiff=is_stiff)), backend)
            for is_stiff in ([True, False] if is_felt else [True])
        ]

    def __call__(self, residual: Array, adjoint: bool) -> Array:
        x = residual if adjoint else self._sign * residual
        for cycle in self._cycles[:: -1 if adjoint else 1]:
            x = lax.fori_loop(0, 2 // len(self._cycles), cycle.solve, x)
        return self._sign * x if adjoint else x


class _StarCycle:
    """A cycle of multigrid on the self-adjoint part of a star."""

    def __init__(self, star: Operator, backend: Backend) -> None:
        matrix = star.derived(functools.partial(stars.symmetric, grid=star.system.grid)).matrix
        system = replace(matrix.system, method="multigrid", is_self_adjoint=True)
        self._matrix: Matrix = replace(matrix, system=system)
        self._cycle = Cycle(self._matrix, backend)

    def __call__(self, residual: Array) -> Array:
        return self._cycle((residual,))[0]

    def solve(self, _: Array, right: Array) -> Array:
        def improve(_: Array, x: Array) -> Array:
            return x + self(right - self._matrix.multiply((x,))[0])

        return lax.fori_loop(0, _CYCLES_FOR_A_FACTOR, improve, jnp.zeros_like(right))
