"""A preconditioned Krylov method, for any matrix."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import Array, lax

from .matrix import Vector
from .solver import Progress, Solver

KEPT = 30


class Krylov(Solver):
    """Restarted GMRES, in the form that keeps the residual itself, scaled by the diagonal."""

    def _dot(self, a: Vector, b: Vector) -> Array:
        local = sum(jnp.sum(x * y * v) for x, y, v in zip(a, b, self.matrix.volumes, strict=True))
        return self.matrix.blocks.transport.allreduce(local, "sum")

    def _norm(self, vector: Vector) -> Array:
        return jnp.sqrt(self._dot(vector, vector))

    def without_means(self, vector: Vector) -> Vector:
        for group in self.matrix.system.floating:
            one = tuple(
                (active & (index in group)).astype(self.matrix.dtype)
                for index, active in enumerate(self.matrix.active)
            )
            is_free = self._norm(self.matrix.multiply(one)) == 0
            mean = jnp.where(is_free, self._dot(one, vector) / self._dot(one, one), 0)
            vector = _plus(vector, -mean, one)
        return vector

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

        def iterate(state: tuple) -> tuple:
            count, x, r, _, zs, ws = state
            slot = count % KEPT
            last = tuple(w[slot - 1] for w in ws)
            z = self._precondition(_plus(_times(slot > 0, last), slot == 0, r))

            def orthogonalise(index: Array, pair: tuple) -> tuple:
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


def _times(factor: Array, vector: Vector) -> Vector:
    return jax.tree.map(lambda x: factor * x, vector)


def _plus(vector: Vector, factor: Array, other: Vector) -> Vector:
    return jax.tree.map(lambda x, y: x + factor * y, vector, other)
