"""A solve whose derivatives are those of its equation, and not of its iterations."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from ..backends.backend import Backend
from ..parallel.sums import dot_products
from .matrix import Matrix, Vector
from .methods import SOLVERS
from .solver import Progress


class Inverse:
    """The inverse of a matrix. A tangent or an adjoint costs one more solve, from zero."""

    def __init__(self, matrix: Matrix, backend: Backend) -> None:
        self.matrix, self._length = matrix, matrix.blocks.storage.capacity[0]
        values, volumes = lax.stop_gradient((dict(matrix.coefficients), matrix.volumes))
        fixed = replace(matrix, coefficients=values, volumes=volumes)
        self.solver = SOLVERS[matrix.system.method](fixed, backend)
        # Under jit, all the stages of a step and their transposes share one trace of the method.
        self._checked = jax.jit(self._solve_or_nan, static_argnames="adjoint")

    def __call__(self, right: Vector, guess: Vector) -> tuple[Vector, Progress | None]:
        """The solution, which is NaN unless it converged."""
        # The guess goes through as part of the right side. It has no tangent, so neither of the
        # derivatives starts from it, as both would if the solve closed over it.
        both, progress = lax.custom_linear_solve(
            self._multiply,
            _joined(right, lax.stop_gradient(guess)),
            self._solve,
            self._solve_transposed,
            has_aux=True,
        )
        return self._halves(both)[0], lax.stop_gradient(progress)

    def residual(self, right: Vector, solution: Vector) -> Array:
        """What `Progress.residual` is, for a method that does not measure it."""
        solver, matrix = self.solver, self.solver.matrix
        right = solver.without_means(right)
        left = tuple(map(jnp.subtract, right, matrix.multiply(solution)))
        pairs = [(left, left), (right, right)]
        error, size = dot_products(matrix.blocks, solver.backend, pairs, matrix.volumes, True)
        return error / jnp.where(size > 0, size, 1)

    def _halves(self, both: Array) -> tuple[Vector, Vector]:
        count = len(self.matrix.active)
        parts = tuple(
            lax.slice_in_dim(both, start, start + self._length)
            for start in range(0, len(both), self._length)
        )
        return parts[:count], parts[count:]

    def _multiply(self, both: Array) -> Array:
        vector, guess = self._halves(both)
        return _joined(self.matrix.multiply(vector), guess)

    def _solve(self, _: Any, both: Array) -> tuple[Array, Progress | None]:
        right, guess = self._halves(both)
        solution, progress = self._checked(right, guess, adjoint=False)
        return _joined(solution, guess), progress

    def _solve_transposed(self, _: Any, both: Array) -> tuple[Array, Progress | None]:
        (seeds, passed_on), matrix = self._halves(both), self.solver.matrix
        along = zip(matrix.active, seeds, matrix.volumes, strict=True)
        right = tuple(jnp.where(active, seed / volume, 0) for active, seed, volume in along)
        zeros = tuple(map(jnp.zeros_like, right))
        solution, progress = self._checked(right, zeros, adjoint=not matrix.system.is_self_adjoint)
        return _joined(tuple(map(jnp.multiply, solution, matrix.volumes)), passed_on), progress

    def _solve_or_nan(
        self, right: Vector, guess: Vector, adjoint: bool
    ) -> tuple[Vector, Progress | None]:
        solution, progress = self.solver.solve(right, guess, adjoint)
        if progress is not None:
            solution = tuple(jnp.where(progress.converged, each, jnp.nan) for each in solution)
        return solution, progress


def _joined(first: Vector, second: Vector) -> Array:
    """One array, since JAX cannot transpose a solve in which only some arrays have tangents.

    XLA cancels this against the slices that follow, so nothing is copied.
    """
    return jnp.concatenate([*first, *second])
