"""A preconditioned Krylov method, for any matrix."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from ..backends.backend import Backend
from ..parallel.sums import dot_products
from .matrix import Matrix, Vector
from .regions import Regions
from .solver import Progress, Solver

KEPT = 30


class Krylov(Solver):
    """Restarted GMRES, in the form that keeps the residual itself, scaled by the diagonal."""

    def __init__(self, matrix: Matrix, backend: Backend) -> None:
        super().__init__(matrix, backend)
        self._regions = Regions(matrix, backend)

    def _dot(self, a: Vector, b: Vector, root: bool = False) -> Array:
        matrix = self.matrix
        return dot_products(matrix.blocks, self.backend, [(a, b)], matrix.volumes, root)[0]

    def _norm(self, vector: Vector) -> Array:
        return self._dot(vector, vector, root=True)

    def without_means(self, vector: Vector) -> Vector:
        return self._regions.without_means(vector)

    def _multiply(self, vector: Vector, adjoint: bool) -> Vector:
        if not adjoint:
            return self.without_means(self.matrix.multiply(vector))
        volumes = self.matrix.volumes
        weighed = jax.tree.map(jnp.multiply, vector, volumes)
        (product,) = jax.linear_transpose(self.matrix.multiply, vector)(weighed)
        product = jax.tree.map(
            lambda x, v, active: jnp.where(active, x / v, 0), product, volumes, self.matrix.active
        )
        return self.without_means(product)

    def _precondition(self, vector: Vector) -> Vector:
        diagonal = [jnp.zeros((), self.matrix.dtype) for _ in vector]
        for (row, column, offset), coefficient in self.matrix.coefficients.items():
            if row == column:
                diagonal[row] += -coefficient if any(offset) else coefficient
        scaled = tuple(x / jnp.where(d == 0, 1, d) for x, d in zip(vector, diagonal, strict=True))
        return self.without_means(scaled)

    def solve(self, right: Vector, guess: Vector, adjoint: bool) -> tuple[Vector, Progress]:
        system = self.matrix.system
        right = self.without_means(right)
        size = self._norm(right)
        goal = system.tolerance * size

        def iterate(state: Any) -> Any:
            count, x, r, _, zs, ws = state
            slot = count % KEPT
            last = tuple(w[slot - 1] for w in ws)
            z = self._precondition(_plus(_times(slot > 0, last), slot == 0, r))

            def orthogonalise(index: Array, pair: Any) -> Any:
                old_z, old_w = jax.tree.map(lambda stack: stack[index], (zs, ws))
                return _plus(pair, -self._dot(old_w, pair[1]), (old_z, old_w))

            z, w = lax.fori_loop(0, slot, orthogonalise, (z, self._multiply(z, adjoint)))
            length = self._norm(w)
            z, w = _times(jnp.where(length > 0, 1 / length, 0), (z, w))
            step = self._dot(w, r)
            r = _plus(r, -step, w)
            zs, ws = jax.tree.map(lambda stack, new: stack.at[slot].set(new), (zs, ws), (z, w))
            return count + 1, _plus(x, step, z), r, self._norm(r), zs, ws

        x = _times(size > 0, self.without_means(guess))
        r = _plus(right, -1, self._multiply(x, adjoint))
        stack = tuple(jnp.zeros((KEPT, *each.shape), each.dtype) for each in x)
        count, x, _, left, _, _ = lax.while_loop(
            lambda state: (state[3] > goal) & (state[0] < system.max_iterations),
            iterate,
            (jnp.int32(0), x, r, self._norm(r), stack, stack),
        )
        return x, Progress(count, left / jnp.where(size > 0, size, 1), left <= goal)


def _times(factor: ArrayLike, vector: Any) -> Any:
    return jax.tree.map(lambda x: factor * x, vector)


def _plus(vector: Any, factor: ArrayLike, other: Any) -> Any:
    return jax.tree.map(lambda x, y: x + factor * y, vector, other)
