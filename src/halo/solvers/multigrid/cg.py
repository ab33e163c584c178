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

_BACKWARD_ERROR = 4  # in roundings, which counts as converged

# Rounding gives the residual a mean, which no iteration removes. The cycle takes it for the longest
# wave, so it outweighs a rough residual that is larger by the number of cells across the grid.
_MARGIN_OVER_MEANS = 64
_LEAST_CELLS_ACROSS = 1000  # since contrasts in the coefficients have the effect of more cells


class _Estimate(NamedTuple):
    solution: Array
    norm: Array
    """That of the last true residual."""
    iterations: Array
    has_reached_goal: Array
    """Whether the solution comes of a run that did."""
    converged: Array
    has_ended: Array


class _Search(NamedTuple):
    """The state of one run of conjugate gradients."""

    iterate: Iterate
    direction: Array
    alignment: Array
    """The dot product of the residual and its correction."""
    norm: Array
    peak: Array
    """The largest norm since the means were removed."""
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
        self._inverse_volumes = 1 / matrix.volumes[0]
        self._weights = self._cycle.symmetric.profile(self._inverse_volumes)
        self._row_sizes = sum(map(jnp.abs, matrix.coefficients.values()))
        self._eps = float(np.finfo(matrix.dtype).eps)

    def without_means(self, vector: Vector) -> Vector:
        return self._regions.without_means(vector)

    def solve(self, right: Vector, guess: Vector, adjoint: bool) -> tuple[Vector, Progress]:
        (wanted,) = self.without_means(right)
        (size,) = self._norms(wanted)
        no = jnp.bool_(False)
        last = lax.while_loop(
            lambda estimate: ~estimate.has_ended,
            lambda estimate: self._checked_and_improved(estimate, wanted, size),
            _Estimate(guess[0], size, jnp.int32(0), no, no, no),
        )
        relative = last.norm / jnp.where(size == 0, 1, size)
        return (last.solution,), Progress(last.iterations, relative, last.converged)

    def _checked_and_improved(self, old: _Estimate, right: Array, size: Array) -> _Estimate:
        system, is_guess = self.matrix.system, old.iterations == 0
        (solution,) = self.without_means((old.solution,))
        (residual,) = self.without_means((right - self.matrix.multiply((solution,))[0],))
        norm, terms = self._norms(residual, self._row_sizes * solution)

        goal, is_finite = system.tolerance * size, jnp.isfinite(norm)
        is_rounding = old.has_reached_goal & (norm <= _BACKWARD_ERROR * self._eps * terms)
        is_tried = ~is_guess | (norm == 0)
        converged = is_finite & is_tried & ((norm <= goal) | is_rounding)
        has_ended = converged | ~is_finite | (old.iterations >= system.max_iterations)
        # A guess that is worse than none would only bury the solution in its rounding errors.
        is_dropped = is_guess & is_finite & (norm > 2 * size) & ~converged

        def improve() -> tuple[Array, Array, Array]:
            aim = jnp.where(is_guess, jnp.minimum(goal, system.least_fall * norm), goal)
            change, iterations, last_norm = self._run(residual, norm, aim, old.iterations)
            # A residual of mere rounding may derail the run, and spoil a good guess.
            is_derailed = (norm <= goal) & ~(last_norm < norm)
            return solution + jnp.where(is_derailed, 0, change), iterations, last_norm <= aim

        def keep() -> tuple[Array, Array, Array]:
            return jnp.where(is_dropped, 0, solution), old.iterations, jnp.bool_(False)

        solution, iterations, is_reached = lax.cond(has_ended | is_dropped, keep, improve)
        # A breakdown reports the last residual, since one that is not finite means bad data.
        norm = jnp.where(is_finite | is_guess, norm, old.norm)
        return _Estimate(solution, norm, iterations, is_reached, converged, has_ended)

    def _run(
        self, residual: Array, norm: Array, goal: Array, iterations: Array
    ) -> tuple[Array, Array, Array]:
        """The change that removes a residual, the new count, and the norm that is left."""
        # In this unit the residual starts near 1, well within the range of the cycle's precision.
        unit = power_of_two(norm)
        norm, goal = norm / unit, goal / unit

        def is_unfinished(search: _Search) -> Array:
            return (search.norm > goal) & (search.iterations < self.matrix.system.max_iterations)

        residual, rounded = self._as_windows(residual * (1 / unit))
        iterate, direction = (
            Iterate(jnp.zeros_like(residual), residual, rounded),
            jnp.zeros_like(rounded),
        )
        first = _Search(iterate, direction, jnp.full_like(norm, jnp.inf), norm, norm, iterations)
        last = lax.while_loop(is_unfinished, self._next, first)
        symmetric = self._cycle.symmetric
        change = symmetric.vector(last.iterate.solution) * (unit * symmetric.scale)
        return change, last.iterations, last.norm * unit

    def _next(self, old: _Search) -> _Search:
        cycle, kernels, box = self._cycle, self._cycle.kernels, self._cycle.symmetric.box
        if self.matrix.system.floating:
            old = self._without_harmful_means(old)
        rounded, correction = cycle.on_window(old.iterate.rounded)
        correction = cycle.with_ghosts(correction)
        alignment = kernels.dot(rounded, correction, box)
        direction, product, curvature = kernels.turn(
            cycle.stencil, old.direction, alignment / old.alignment, correction, box
        )
        iterate, step = old.iterate._replace(rounded=rounded), alignment / curvature
        iterate, norm = kernels.advance(iterate, step, direction, product, self._weights, box)
        peak = jnp.maximum(old.peak, norm)
        return _Search(iterate, direction, alignment, norm, peak, old.iterations + 1)

    def _without_harmful_means(self, search: _Search) -> _Search:
        """Remove the residual's means, if it has fallen so far that they could matter."""
        cells = max(_LEAST_CELLS_ACROSS, *(axis.cells for axis in self.matrix.system.grid.axes))
        fall = min(_MARGIN_OVER_MEANS * cells * self._eps, 1)

        def remove(state: tuple[Array, ...]) -> tuple[Array, ...]:
            residual = self._cycle.symmetric.vector(state[1]) * self._inverse_volumes
            return search.norm, *self._as_windows(*self.without_means((residual,)))

        # This loop turns once at most. A conditional would copy the windows even to leave them.
        start: tuple[Array, ...] = (search.peak, search.iterate.residual, search.iterate.rounded)
        peak, *windows = lax.while_loop(lambda state: search.norm < fall * state[0], remove, start)
        return search._replace(iterate=Iterate(search.iterate.solution, *windows), peak=peak)

    def _as_windows(self, residual: Array) -> tuple[Array, Array]:
        """A residual as that of the symmetric matrix, in both precisions."""
        window = self._cycle.symmetric.window(self.matrix.volumes[0] * residual)
        return window, window.astype(self._cycle.dtype)

    def _norms(self, *arrays: Array) -> list[Array]:
        pairs = [((each,), (each,)) for each in arrays]
        return dot_products(self.matrix.blocks, self.backend, pairs, self.matrix.volumes, True)
