"""Runs the iteration until the true residual is small, and deals with free constants."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from ...backends.backend import Backend
from ...parallel.sums import dot_products
from ..matrix import Matrix, Vector
from ..regions import Regions
from ..solver import Progress, Solver
from .coupled import preconditioner_of
from .idr import Idr, Maps
from .magnitudes import Magnitudes
from .operators import Coefficients, Operator, Values, diagonal
from .vectors import chosen, multiply, plus, scaled, zeros_like

_ROUNDINGS_IN_A_RESIDUAL = 2


class _State(NamedTuple):
    solution: Vector
    residual: Vector
    """With each equation over its size."""
    norm: Array
    progress: Progress
    is_stuck: Array


class Krylov(Solver):
    """IDR(s), started again from the true residual if its own has drifted from that.

    Where a constant is free, the left null vector need not be the volumes. Solving P A x = P b
    then leaves out the one constant in b that no x can match, which need not be its mean.
    """

    def __init__(self, matrix: Matrix, backend: Backend) -> None:
        super().__init__(matrix, backend)
        # XLA would divide by a constant in another way, and what is constant depends on the split.
        coefficients, active, volumes = lax.optimization_barrier(
            (dict(matrix.coefficients), matrix.active, matrix.volumes)
        )
        operator = Operator.of(
            replace(matrix, coefficients=coefficients, active=active, volumes=volumes)
        )
        self._factors = factors = _factors_of_equations(operator)
        if len(factors) > 1:
            rule = functools.partial(_equilibrated, factors)
            operator = operator.derived(rule, range(len(factors)))
        self._equilibrated = operator.matrix
        self._regions = Regions(matrix, backend)
        self._magnitudes = Magnitudes(operator, backend)
        self._preconditioner = preconditioner_of(operator, backend)
        self._idr = Idr(matrix, backend)

    def without_means(self, vector: Vector) -> Vector:
        return self._regions.without_means(vector)

    def solve(self, right: Vector, guess: Vector, adjoint: bool) -> tuple[Vector, Progress]:
        factors = np.array(self._factors, self.matrix.dtype)
        if not adjoint:
            return self._iterate(scaled(factors, right), guess, False, 1 / abs(factors))
        solution, progress = self._iterate(right, scaled(1 / factors, guess), True, factors**0)
        return scaled(factors, solution), progress

    def _norms(self, *vectors: Vector) -> list[Array]:
        matrix, pairs = self.matrix, [(each, each) for each in vectors]
        return dot_products(matrix.blocks, self.backend, pairs, matrix.volumes, roots=True)

    def _iterate(
        self, right: Vector, guess: Vector, adjoint: bool, units: NDArray[np.floating]
    ) -> tuple[Vector, Progress]:
        """Solve the equilibrated system. Times its `units`, each equation is as it was written."""
        matrix, without_means = self._equilibrated, self.without_means
        system, eps = matrix.system, float(np.finfo(matrix.dtype).eps)
        # What rounding leaves of a large mean may be all that is left.
        right = without_means(without_means(right))
        (right_norm,) = self._norms(scaled(units, right))
        is_zero = right_norm == 0
        right_norm = jnp.where(is_zero, 1, right_norm)
        sizes = self._magnitudes.sizes_of_equations(right, adjoint)
        weights = 1 / sizes
        # The residual is then also within the tolerance if the equations are not weighed.
        share = jnp.minimum(right_norm / (units * sizes).max(), 1)
        goal = jnp.maximum(system.tolerance * share, eps)

        def product(vector: Vector) -> Vector:
            return scaled(weights, without_means(multiply(matrix, vector, adjoint)))

        def precondition(vector: Vector) -> Vector:
            return without_means(self._preconditioner(scaled(sizes, vector), adjoint))

        def rounding_of(vector: Vector) -> Vector:
            return scaled(eps * weights, self._magnitudes.of_terms(vector, adjoint))

        def residual_of(solution: Vector) -> Vector:
            return without_means(plus(right, -1, multiply(matrix, solution, adjoint)))

        def refine(state: _State) -> _State:
            count = state.progress.iterations
            limit = system.max_iterations - count
            aim = jnp.where(count == 0, jnp.minimum(goal, system.least_fall * state.norm), goal)
            maps = Maps(product, precondition, rounding_of)
            found = self._idr.run(maps, state.residual, aim, limit)
            solution = plus(state.solution, 1, found.correction)
            residual = residual_of(solution)
            weighed = scaled(weights, residual)
            plain, norm, rounding, change, length = self._norms(
                scaled(units, residual), weighed, rounding_of(solution), found.correction, solution
            )
            # Rounding the solution leaves a residual that may be far above the goal. But so does
            # an enormous solution of a singular system, and that changes with each pass.
            is_rounding = found.has_reached_goal & (norm <= _ROUNDINGS_IN_A_RESIDUAL * rounding)
            is_settled = (norm <= eps**0.25) | (change <= eps**0.25 * length)
            is_finite = jnp.isfinite(norm)
            progress = Progress(
                count + found.iterations,
                jnp.where(is_finite, plain / right_norm, state.progress.residual),
                is_finite & ((norm <= goal) | (is_rounding & is_settled)),
            )
            return _State(solution, weighed, norm, progress, found.is_stuck | ~is_finite)

        def goes_on(state: _State) -> Array:
            has_time = state.progress.iterations < system.max_iterations
            return has_time & ~state.progress.converged & ~state.is_stuck

        guess = chosen(is_zero, zeros_like(guess), without_means(guess))
        residual = residual_of(guess)
        from_guess, from_zero = self._norms(scaled(weights, residual), scaled(weights, right))
        is_worse_than_none = from_guess > from_zero
        guess, residual = chosen(is_worse_than_none, (zeros_like(guess), right), (guess, residual))
        weighed = scaled(weights, residual)
        plain, norm = self._norms(scaled(units, residual), weighed)
        progress = Progress(jnp.int32(0), plain / right_norm, norm == 0)
        end = lax.while_loop(
            goes_on, refine, _State(guess, weighed, norm, progress, ~jnp.isfinite(norm))
        )
        # An iteration may make a residual worse, and so spoil a guess that would have done.
        keeps_guess = (norm <= goal) & ~end.progress.converged
        return chosen(keeps_guess, guess, end.solution), Progress(
            end.progress.iterations,
            jnp.where(keeps_guess, progress.residual, end.progress.residual),
            keeps_guess | end.progress.converged,
        )


def _factors_of_equations(operator: Operator) -> list[float]:
    """Powers of two that bring the coefficients of coupled equations near 1.

    Equations that may share a constant get the same factor, but for its sign. Were they written
    with opposite signs, a solution could match a constant that is added to both.
    """
    typical, rows = operator.typical, range(len(operator.system.unknowns))
    if len(rows) == 1:
        return [1.0]
    largest = [max((abs(c) for key, c in typical.items() if key.row == n), default=0) for n in rows]
    factors = [math.ldexp(1, -math.frexp(each)[1]) for each in largest]
    for first, *others in operator.system.floating:
        for member in others:
            is_opposed = diagonal(typical, first) * diagonal(typical, member) < 0
            factors[member] = -factors[first] if is_opposed else factors[first]
    return factors


def _equilibrated(factors: Sequence[float], values: Values) -> Coefficients:
    return {key: factors[key.row] * each for key, each in values.coefficients.items()}
