"""The kernels as JAX operations, for any device."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.linalg import solve_triangular

from .kernels import Indices, Iterate, Kernels, Smoother
from .levels import NONE


class KernelsInJax(Kernels):
    def take(self, array: Array, axis: int, layers: Indices) -> Array:
        taken = jnp.take(array, layers, axis - self.ndim, mode="clip")
        return jnp.where(self._along(axis, layers != NONE), taken, 0)

    def put(self, array: Array, axis: int, parcels: Sequence[tuple[Indices, Array]]) -> Array:
        layers = jnp.concatenate([each for each, _ in parcels])
        values = jnp.concatenate([each for _, each in parcels], axis - self.ndim)
        index = (..., layers, *[slice(None)] * (self.ndim - 1 - axis))
        return array.at[index].set(values, mode="drop", wrap_negative_indices=False)

    def coarsen(self, stencil: Array, axis: int, children: Indices, exits: Indices) -> Array:
        own = 1 + self.axes.index(axis)
        first, second = (self.take(stencil, axis, each) for each in children)
        between, within_next = (self.take(stencil[own], axis, each) for each in exits)
        within = jnp.where(self._along(axis, children[1] != NONE), first[own], 0)

        joined = list(first + second)
        joined[own] = _in_series(between, _resistance(within) + _resistance(within_next))
        wall = jnp.abs(first[0] - second[0])
        joined[0] = 2 * jnp.minimum(first[0], second[0]) + _in_series(wall, _resistance(within))
        return jnp.stack(joined)

    def inverse_diagonal(self, stencil: Array) -> Array:
        diagonal = stencil[0]
        for axis, links in zip(self.axes, stencil[1:], strict=True):
            diagonal += links + _shifted(links, axis, -1)
        return _inverse(diagonal)

    def shortened(self, coefficients: Array) -> Array:
        # XLA may skip a conversion that is undone later, but never the rounding that is asked for.
        return lax.reduce_precision(coefficients.astype(jnp.float32), 8, 7).astype(jnp.bfloat16)

    def factorise(self, links: Array, row_sums: Array) -> Array:
        """The factors are multiplied out, so that a cycle only has a product to make."""
        cells = jnp.arange(len(row_sums))

        def eliminate(cell: Array, state: tuple[Array, ...]) -> tuple[Array, ...]:
            links, row_sums, shares, inverse_pivots = state
            row = jnp.where(cells > cell, links[cell], 0)
            inverse_pivot = _inverse(row_sums[cell] + row.sum())
            share = row * inverse_pivot
            return (
                links + jnp.outer(share, row),
                row_sums + share * row_sums[cell],
                shares.at[cell].set(share),
                inverse_pivots.at[cell].set(inverse_pivot),
            )

        start = (links, row_sums, jnp.zeros_like(links), jnp.zeros_like(row_sums))
        _, _, shares, inverse_pivots = lax.fori_loop(0, len(cells), eliminate, start)
        identity = jnp.eye(len(cells), dtype=links.dtype)
        back = solve_triangular(identity - shares, identity, unit_diagonal=True)
        return jnp.matmul(back * inverse_pivots, back.T, precision="highest")

    def descend(
        self, smoother: Smoother, right: Array, children: Sequence[Indices]
    ) -> tuple[Array, Array]:
        x = smoother.weights[0] * (smoother.inverse_diagonal * right)
        x = self._smoothed(smoother, right, x, smoother.weights[1:])
        residual = right - self._product(smoother.stencil, x)
        for axis, pairs in enumerate(children):
            residual = self.take(residual, axis, pairs[0]) + self.take(residual, axis, pairs[1])
        return x, residual

    def substitute(self, factors: Array, right: Array) -> Array:
        return jnp.matmul(factors, right, precision="highest")

    def ascend(
        self, smoother: Smoother, right: Array, x: Array, coarse: Array, parents: Sequence[Indices]
    ) -> Array:
        for axis, layers in enumerate(parents):
            coarse = jnp.take(coarse, layers, axis, mode="clip")
        return self._smoothed(smoother, right, x + coarse, smoother.weights[::-1])

    def dot(self, a: Array, b: Array, box: Indices) -> Array:
        return self._total(a.astype(self.dtype) * b, box)

    def turn(
        self, stencil: Array, direction: Array, kept: Array, correction: Array, box: Indices
    ) -> tuple[Array, Array, Array]:
        direction = correction + kept.astype(self.cycle_dtype) * direction
        wide = direction.astype(self.dtype)
        product = jnp.where(self._inside(box, wide.shape), self._product(stencil, wide), 0)
        return direction, product, self._total(wide * product, box)

    def advance(
        self,
        iterate: Iterate,
        step: Array,
        direction: Array,
        product: Array,
        weights: Array,
        box: Indices,
    ) -> tuple[Iterate, Array]:
        solution, residual = iterate.solution + step * direction, iterate.residual - step * product
        norm = jnp.sqrt(self._total(residual * residual * weights, box))
        return Iterate(solution, residual, residual.astype(self.cycle_dtype)), norm

    def _product(self, stencil: Array, x: Array) -> Array:
        product = stencil[0] * x
        for axis, links in zip(self.axes, stencil[1:], strict=True):
            product += links * (x - _shifted(x, axis, 1))
            product += _shifted(links, axis, -1) * (x - _shifted(x, axis, -1))
        return product

    def _smoothed(self, smoother: Smoother, right: Array, x: Array, weights: Any) -> Array:
        def sweep(x: Array, weight: Array) -> tuple[Array, None]:
            residual = right - self._product(smoother.stencil, x)
            return x + weight * (smoother.inverse_diagonal * residual), None

        return lax.scan(sweep, x, weights)[0]

    def _along(self, axis: int, values: Indices) -> Array:
        """A value for each layer along an axis, shaped to broadcast against a window."""
        return jnp.reshape(values, (-1, *[1] * (self.ndim - 1 - axis)))

    def _inside(self, box: Indices, shape: tuple[int, ...]) -> Array:
        layers = (self._along(axis, jnp.arange(length)) for axis, length in enumerate(shape))
        masks = ((start <= n) & (n < end) for n, (start, end) in zip(layers, box, strict=True))
        return functools.reduce(jnp.logical_and, masks)

    def _total(self, terms: Array, box: Indices) -> Array:
        own = jnp.sum(terms, where=self._inside(box, terms.shape))
        return self.blocks.transport.allreduce(own, "sum")


def _shifted(array: Array, axis: int, step: int) -> Array:
    """In each cell, the value of the cell `step` further on, or zero beyond the window."""
    widths = [(-step, step, 0) if each == axis else (0, 0, 0) for each in range(array.ndim)]
    return lax.pad(array, jnp.zeros((), array.dtype), widths)


def _inverse(values: Array) -> Array:
    return jnp.where(values > 0, 1 / values, 0)


def _resistance(within: Array) -> Array:
    """That from a cell to the centre of its pair. A cell with no link to another is the centre."""
    return _inverse(2 * within)


def _in_series(link: Array, resistance: Array) -> Array:
    return link / jnp.minimum(1 + link * resistance, 2)
