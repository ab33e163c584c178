"""Conjugate gradients, preconditioned by a multigrid cycle."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...backends.backend import Backend
from ...parallel.sums import dot_products
from ..matrix import Matrix, Vector
from ..regions import Regions
from ..solver import Progress, Solver
from .cycle import Cycle
from .kernels import Iterate
from .symmetric import power_of_two

# In roundings. The first is the backward error that counts as converged. The second is how far one
# run reduces its residual at most: below that lie means that no iteration can remove.
_BACKWARD_ERROR = 4
_DEEPEST_REDUCTION = 16


class _Estimate(NamedTuple):
    """A solution with its true residual."""

    solution: Array
    residual: Array
    norm: Array
    iterations: Array
    converged: Array
    has_broken_down: Array


class _Search(NamedTuple):
    """The state of one run of conjugate gradients."""

    iterate: Iterate
    direction: Array
    alignment: Array
    """The dot product of the residual and its correction."""
    norm: Array
    iterations: Array


class MultigridCG(Solver):
    """Runs until the residual that it updates is small, and again if the true one is not.

    Even the exact solution has a residual once it is rounded, which on a large grid in float32 is
    far above the tolerance. So a run whose true residual is of that size has converged too.
    """

    def __init__(self, matrix: Matrix, backend: Backend) -> None:
        super().__init__(matrix, backend)
        self._regions = Regions(matrix, backend)
        self._cycle = Cycle(matrix, backend, np.float32)
        self._inverse_volumes = self._cycle.symmetric.profile(1 / matrix.volumes[0])
        self._row_sizes = sum(map(jnp.abs, matrix.coefficients.values()))
        self._eps = float(np.finfo(matrix.dtype).eps)

    def without_means(self, vector: Vector) -> Vector:
        return self._regions.without_means(vector)

    def solve(self, right: Vector, guess: Vector, adjoint: bool) -> tuple[Vector, Progress]:
        system, (wanted,) = self.matrix.system, self.without_means(right)
        (start,) = self.without_means(guess)
        residual = wanted - self.matrix.multiply((start,))[0]
        size, norm = self._norms(wanted, residual)
        goal = system.tolerance * size

        # A guess that is worse than none would only bury the solution in its rounding errors.
        is_worse = jnp.isfinite(norm) & (norm >= size)
        start = jnp.where(is_worse, 0, start)
        (residual,) = self.without_means((jnp.where(is_worse, wanted, residual),))
        (norm,) = self._norms(residual)
        is_finite = jnp.isfinite(norm)
        converged = is_finite & (norm <= goal)
        first = _Estimate(start, residual, norm, jnp.int32(0), converged, ~is_finite)

        def is_unfinished(estimate: _Estimate) -> Array:
            has_ended = estimate.converged | estimate.has_broken_down
            return ~has_ended & (estimate.iterations < system.max_iterations)

        last = lax.while_loop(is_unfinished, lambda old: self._improved(old, wanted, goal), first)
        relative = last.norm / jnp.where(size == 0, 1, size)
        return (last.solution,), Progress(last.iterations, relative, last.converged)

    def _improved(self, old: _Estimate, right: Array, goal: Array) -> _Estimate:
        target = jnp.maximum(goal, _DEEPEST_REDUCTION * self._eps * old.norm)
        change, iterations, is_reached = self._run(old, target)
        (solution,) = self.without_means((old.solution + change,))
        (residual,) = self.without_means((right - self.matrix.multiply((solution,))[0],))
        norm, terms = self._norms(residual, self._row_sizes * solution)
        is_rounding = is_reached & (norm <= _BACKWARD_ERROR * self._eps * terms)
        is_finite = jnp.isfinite(norm)
        converged = is_finite & ((norm <= goal) | is_rounding)
        # A breakdown reports the last residual, since one that is not finite means bad data.
        norm = jnp.where(is_finite, norm, old.norm)
        return _Estimate(solution, residual, norm, iterations, converged, ~is_finite)

    def _run(self, start: _Estimate, target: Array) -> tuple[Array, Array, Array]:
        """The change that removes a residual, the new count, and whether the target was reached."""
        cycle, kernels, symmetric = self._cycle, self._cycle.kernels, self._cycle.symmetric
        # In this unit the residual starts near 1, well within the range of the cycle's precision.
        unit, box = power_of_two(start.norm), symmetric.box
        target = target / unit

        def is_unfinished(search: _Search) -> Array:
            return (search.norm > target) & (search.iterations < self.matrix.system.max_iterations)

        def iterate_once(old: _Search) -> _Search:
            rounded, correction = cycle.on_window(old.iterate.rounded)
            correction = cycle.with_ghosts(correction)
            alignment = kernels.dot(rounded, correction, box)
            direction, product, curvature = kernels.turn(
                cycle.stencil, old.direction, alignment / old.alignment, correction, box
            )
            iterate, norm = kernels.advance(
                old.iterate._replace(rounded=rounded),
                alignment / curvature,
                direction,
                product,
                self._inverse_volumes,
                box,
            )
            return _Search(iterate, direction, alignment, norm, old.iterations + 1)

        residual = symmetric.window(self.matrix.volumes[0] * (start.residual * (1 / unit)))
        iterate = Iterate(jnp.zeros_like(residual), residual, residual.astype(cycle.dtype))
        infinity = jnp.full_like(target, jnp.inf)
        first = _Search(
            iterate, jnp.zeros_like(iterate.rounded), infinity, infinity, start.iterations
        )
        last = lax.while_loop(is_unfinished, iterate_once, first)
        change = symmetric.vector(last.iterate.solution) * (unit * symmetric.scale)
        return change, last.iterations, last.norm <= target

    def _norms(self, *arrays: Array) -> list[Array]:
        pairs = [((each,), (each,)) for each in arrays]
        return dot_products(self.matrix.blocks, self.backend, pairs, self.matrix.volumes, True)
