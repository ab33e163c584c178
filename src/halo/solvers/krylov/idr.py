"""Induced dimension reduction, IDR(s), in the form of van Gijzen and Sonneveld.

It needs few more iterations than GMRES that is never restarted, and keeps only 3 s vectors.
Restarted GMRES stalls on indefinite matrices, and on a gyre.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...backends.backend import Backend
from ...jax_support.identity import rounded
from ...parallel.sums import Pair, dot_products
from ..matrix import Matrix, Vector
from .vectors import chosen, plus, times, zeros_like

SHADOWS = 8
_LEAST_COSINE = 0.7  # of Sleijpen and van der Vorst: a shorter step would lose accuracy
# Near its own rounding errors the iteration stalls, and its residual drifts from the true one.
_ROUNDINGS_IN_THE_NOISE = 8
_LEAST_REDUCTION = 1e-2  # of the residual, before noise may end a pass


class Maps(NamedTuple):
    """What the iteration knows of a matrix."""

    multiply: Callable[[Vector], Vector]
    precondition: Callable[[Vector], Vector]
    rounding: Callable[[Vector], Vector]
    """About how much rounding a vector changes its product."""


class _Direction(NamedTuple):
    """A vector and its product with the matrix, or a stack of each."""

    vector: Vector
    product: Vector


class _State(NamedTuple):
    steps: Array
    correction: Vector
    residual: Vector
    norm: Array
    noise: Array
    """The norm of the largest rounding error so far."""
    projections: Array
    """Of the residual, on the shadows."""
    basis: _Direction
    triangle: Array
    """Row n holds the projections of the basis's product n, of which the first n are zero."""
    omega: Array
    is_sound: Array


class Pass(NamedTuple):
    """What one run of the iteration found. The correction is finite even after a breakdown."""

    correction: Vector
    iterations: Array
    has_reached_goal: Array
    is_stuck: Array


class Idr:
    """Each round makes the residual orthogonal to the shadows one by one, and then shortens it."""

    def __init__(self, matrix: Matrix, backend: Backend) -> None:
        self._matrix, self._backend = matrix, backend
        self._shadows = tuple(_shadows(matrix, n) for n in range(len(matrix.active)))

    def run(self, maps: Maps, right: Vector, goal: Array, limit: Array) -> Pass:
        """From zero, until the residual's norm is at the goal or near its rounding errors.

        That norm must not be far above 1, since its square is taken.
        """
        dtype = self._matrix.dtype
        projections, square = self._dots((self._shadows, right), (right, right))
        norm = jnp.sqrt(square)

        def goes_on(state: _State) -> Array:
            floor = jnp.minimum(_ROUNDINGS_IN_THE_NOISE * state.noise, _LEAST_REDUCTION * norm)
            return (state.norm > jnp.maximum(goal, floor)) & state.is_sound & (state.steps < limit)

        stack = zeros_like(self._shadows)
        start = _State(
            steps=jnp.int32(0),
            correction=zeros_like(right),
            residual=right,
            norm=norm,
            noise=jnp.zeros((), dtype),
            projections=projections,
            basis=_Direction(stack, stack),
            triangle=jnp.eye(SHADOWS, dtype=dtype),
            omega=jnp.ones((), dtype),
            is_sound=jnp.bool_(True),
        )
        end = lax.while_loop(goes_on, lambda old: self._step(maps, old), start)
        sound_steps = end.steps - jnp.where(end.is_sound, 0, 1)
        return Pass(end.correction, end.steps, end.norm <= goal, sound_steps == 0)

    def _step(self, maps: Maps, state: _State) -> _State:
        # Both kinds of step take one path, so that the preconditioner is compiled once.
        slot, residual = state.steps % (SHADOWS + 1), state.residual
        shortens = slot == SHADOWS

        start = _Direction(zeros_like(residual), residual)
        _, rest = _eliminated(state, slot, SHADOWS, state.projections, start)
        vector = times(jnp.where(shortens, 1, state.omega), maps.precondition(rest.product))
        vector = jax.tree.map(jnp.subtract, vector, rest.vector)
        product = maps.multiply(vector)

        pairs = (self._shadows, product), (product, residual), (product, product)
        row, overlap, square = self._dots(*pairs)
        row, new = _eliminated(state, 0, slot % SHADOWS, row, _Direction(vector, product))

        least = _LEAST_COSINE * state.norm / rounded(jnp.sqrt(square))
        omega = jnp.copysign(jnp.maximum(abs(overlap) / square, least), overlap)
        pivot = slot % SHADOWS
        length = jnp.where(shortens, omega, state.projections[pivot] / row[pivot])
        residual = plus(residual, -length, new.product)
        correction = plus(state.correction, length, new.vector)
        errors = maps.rounding(correction)
        norm, noise = map(jnp.sqrt, self._dots((residual, residual), (errors, errors)))
        noise = jnp.maximum(noise, np.finfo(norm.dtype).eps * norm)
        is_sound = jnp.isfinite(norm)

        basis, triangle = jax.tree.map(
            lambda stack, layer: stack.at[slot].set(layer, mode="drop"),
            (state.basis, state.triangle),
            (new, row),
        )
        return _State(
            steps=state.steps + 1,
            correction=chosen(is_sound, correction, state.correction),
            residual=residual,
            norm=norm,
            noise=jnp.maximum(state.noise, noise),
            projections=plus(state.projections, -length, row),
            basis=basis,
            triangle=triangle,
            omega=jnp.where(shortens, omega, state.omega),
            is_sound=is_sound,
        )

    def _dots(self, *pairs: Pair) -> list[Array]:
        return dot_products(self._matrix.blocks, self._backend, pairs, self._matrix.volumes)


def _eliminated(
    state: _State, first: Array | int, end: Array | int, projections: Array, direction: _Direction
) -> tuple[Array, _Direction]:
    """A direction less the multiples of some of the basis that cancel its projections on them."""

    def eliminate(n: Array, both: tuple[Array, _Direction]) -> tuple[Array, _Direction]:
        row, known = jax.tree.map(lambda stack: stack[n], (state.triangle, state.basis))
        return plus(both, -both[0][n] / row[n], (row, known))

    return lax.fori_loop(jnp.int32(first), jnp.int32(end), eliminate, (projections, direction))


def _shadows(matrix: Matrix, unknown: int) -> Array:
    """A stack of random arrays, which depend only on a point's global index."""
    storage = matrix.blocks.storage
    seeds = np.arange(SHADOWS, dtype=np.uint32) + np.uint32(1 + unknown * SHADOWS)
    bits = _mixed(jnp.expand_dims(seeds, range(1, 1 + len(storage.grid))))
    for axis, offsets in enumerate(storage.decomposition.offsets):
        indices = offsets[:, None] + np.arange(storage.capacity[axis])
        bits = _mixed(bits + matrix.blocks.profile(axis, indices.astype(np.uint32)))
    return (bits >> 8).astype(matrix.dtype) * 2.0**-23 - 1


def _mixed(bits: Array) -> Array:
    """The last step of MurmurHash3."""
    bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
    bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return bits ^ bits >> 16
