"""Dot products over all blocks, without derivatives. On `native`, any split gives the same bits."""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike
from numpy.typing import DTypeLike

from ..backends.backend import Backend
from .blocks import Blocks
from .tables import TABLE, read_tables, tables_of_products
from .transport import Reduction

__all__ = ["TABLE", "dot_products", "totals"]

Pair = tuple[Sequence[Array], Sequence[Array]]
"""Two vectors, each made of several arrays."""


def totals(blocks: Blocks, tables: Array, dtype: DTypeLike, roots: ArrayLike = False) -> Array:
    """The sums over all blocks, from each one's tables. Where `roots` is true, the square roots."""
    return read_tables(blocks.transport.allreduce(tables, "sum"), dtype, roots)


def dot_products(
    blocks: Blocks,
    backend: Backend,
    pairs: Sequence[Pair],
    weights: Sequence[Array] | None = None,
    roots: bool | Sequence[bool] = False,
) -> list[Array]:
    """Each pair's dot product over all that the blocks store. Leading dimensions remain.

    Where `roots` is true the result is the square root, even if the dtype cannot hold the square.
    """
    ndim, dtype = len(blocks.storage.grid), pairs[0][0][0].dtype
    weights = weights or [jnp.ones((1,) * ndim, dtype)] * len(pairs[0][0])
    rooted = np.broadcast_to(roots, len(pairs))
    if backend.name != "native":
        return _plain_dot_products(blocks, pairs, weights, rooted.tolist())
    tables = [
        _added(tables_of_products(*each, ndim) for each in zip(*pair, weights, strict=True))
        for pair in pairs
    ]
    shapes = [each.shape[:-1] for each in tables]
    joined = jnp.concatenate([each.reshape(-1, TABLE) for each in tables])
    results = totals(blocks, joined, dtype, np.repeat(rooted, [*map(math.prod, shapes)]))
    return _separated(results, shapes)


def _plain_dot_products(
    blocks: Blocks, pairs: Sequence[Pair], weights: Sequence[Array], rooted: Sequence[bool]
) -> list[Array]:
    dimensions = tuple(range(-len(blocks.storage.grid), 0))

    def allreduce(arrays: Sequence[Array], reduction: Reduction) -> list[Array]:
        joined = jnp.concatenate([each.ravel() for each in arrays])
        combined = blocks.transport.allreduce(joined, reduction)
        return _separated(combined, [each.shape for each in arrays])

    def largest(pair: Pair) -> Array:
        each = (jnp.max(jnp.abs(array), dimensions) for vector in pair for array in vector)
        return functools.reduce(jnp.maximum, each)

    # Vectors whose product is to be rooted are scaled to about 1, so that it is in range.
    scales, scaled = {}, list(pairs)
    if chosen := np.flatnonzero(rooted).tolist():
        sizes = allreduce([largest(pairs[n]) for n in chosen], "max")
        for n, size in zip(chosen, sizes, strict=True):
            scales[n] = jnp.where((size > 0) & (size < jnp.inf), size, 1)
            scale = jnp.expand_dims(scales[n], dimensions)
            scaled[n] = [a / scale for a in pairs[n][0]], [b / scale for b in pairs[n][1]]
    local = [
        _added(jnp.sum(a * b * w, dimensions) for a, b, w in zip(*pair, weights, strict=True))
        for pair in scaled
    ]
    sums = enumerate(allreduce(local, "sum"))
    return [jnp.sqrt(total) * scales[n] if n in scales else total for n, total in sums]


def _added(arrays: Iterable[Array]) -> Array:
    return functools.reduce(operator.add, arrays)


def _separated(joined: Array, shapes: Sequence[tuple[int, ...]]) -> list[Array]:
    """The arrays of these shapes that lie one after another in a flat one."""
    parts = jnp.split(joined, np.cumsum([math.prod(shape) for shape in shapes[:-1]], dtype=int))
    return [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
