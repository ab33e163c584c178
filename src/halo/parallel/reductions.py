"""Sums and extremes over the points that the blocks own, with their derivatives."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array, lax

from ..backends.backend import Backend
from ..errors import InputError
from .tables import sum_in_tables
from .transport import Reduction, Transport


def reduce_owned(
    transport: Transport, array: Array, owned: Array, reduction: Reduction, backend: Backend
) -> Array:
    """As `jnp.sum`, `jnp.min` or `jnp.max` of the whole, over the dimensions of the mask.

    On `native`, the result has the same bits on any split.
    """
    array = jnp.asarray(array)
    if reduction != "sum" and jnp.iscomplexobj(array):
        raise InputError(f"complex numbers have no {reduction}", "Take abs or real first.")
    if jnp.issubdtype(array.dtype, jnp.floating) and array.dtype.itemsize < 4:
        wide = reduce_owned(transport, array.astype(jnp.float32), owned, reduction, backend)
        return wide.astype(array.dtype)
    if _needs_tables(array, reduction, backend):
        return sum_in_tables(jnp.where(owned, array, 0), owned.ndim, transport)
    if reduction == "sum":
        return transport.allreduce(_local_sum(array, owned), "sum")
    if array.dtype == bool:
        numbers = array.astype(jnp.uint8)
        return reduce_owned(transport, numbers, owned, reduction, backend).astype(bool)
    if jnp.issubdtype(array.dtype, jnp.integer):
        limits = jnp.iinfo(array.dtype)
        neutral = array.dtype.type(limits.max if reduction == "min" else limits.min)
        local = getattr(jnp, reduction)(jnp.where(owned, array, neutral), _dimensions(owned))
        return transport.allreduce(local, reduction)
    if reduction == "min":
        return -_largest(transport, -array, owned)
    return _largest(transport, array, owned)


def sum_of_only_block(transport: Transport, array: Array, owned: Array, backend: Backend) -> Array:
    """As `reduce_owned`, and to the bit, but quicker on small arrays."""
    array = jnp.asarray(array)
    if _needs_tables(array, "sum", backend) and array.dtype.itemsize >= 4:
        return transport.allreduce(sum_in_tables(jnp.where(owned, array, 0), owned.ndim), "sum")
    return reduce_owned(transport, array, owned, "sum", backend)


def reduce_shared(values: Array, reduction: Reduction, backend: Backend) -> Array:
    """Reduce a row of values that every block holds."""
    if _needs_tables(values, reduction, backend):
        return sum_in_tables(values, 1)
    return getattr(jnp, reduction)(values)


def _needs_tables(array: Array, reduction: Reduction, backend: Backend) -> bool:
    """Whether the order of the terms would matter, and the back end has the C to prevent that."""
    is_rounded = reduction == "sum" and jnp.issubdtype(array.dtype, jnp.inexact)
    return is_rounded and backend.name == "native"


def _dimensions(owned: Array) -> tuple[int, ...]:
    return tuple(range(-owned.ndim, 0))


def _local_sum(array: Array, counted: Array, ndim: int | None = None) -> Array:
    masked = jnp.where(counted, array, jnp.zeros((), array.dtype))
    return jnp.sum(masked, tuple(range(-(ndim or counted.ndim), 0)))


def _largest(transport: Transport, array: Array, owned: Array) -> Array:
    fixed, dimensions = lax.stop_gradient(array), _dimensions(owned)
    local = jnp.max(jnp.where(owned, fixed, -jnp.inf), dimensions)
    # MPI and XLA both drop NaN from a maximum, so a flag travels with it.
    flag = jnp.any(owned & jnp.isnan(fixed), dimensions).astype(local.dtype)
    largest, any_nan = transport.allreduce(jnp.stack([local, flag]), "max")

    # A zero that carries the derivative. Ties share it equally, as in jnp.max.
    ties = owned & (fixed == jnp.expand_dims(largest, dimensions)) & jnp.isfinite(fixed)
    count = transport.allreduce(jnp.sum(ties, dimensions, array.dtype), "sum")
    zero = transport.allreduce(_local_sum(array - fixed, ties, owned.ndim), "sum")
    return jnp.where(any_nan > 0, jnp.nan, largest + zero / jnp.maximum(count, 1))
