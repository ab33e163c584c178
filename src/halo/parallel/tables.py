"""Sums as tables of small integers, which add up exactly in any order. sums.c defines them."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike
from numpy.typing import DTypeLike

from ..backends.native.library import c_source, call_c
from ..jax_support.linear import linear_map
from .transport import Transport

TABLE = 355
"""The length of a table, which is SUM_WORDS in C."""

_DIGIT = 128  # float32 adds digits below this exactly, from up to 131,072 blocks


def sum_in_tables(array: Array, ndim: int, transport: Transport | None = None) -> Array:
    """The sum over the last dimensions, and over a transport's blocks. It has all derivatives."""
    if jnp.iscomplexobj(array):
        return lax.complex(*sum_in_tables(jnp.stack([array.real, array.imag]), ndim, transport))
    leading, dtype = array.shape[:-ndim], array.dtype
    rows = array.reshape(*leading, math.prod(array.shape[-ndim:]))
    rows_shape, digits = rows.shape, jax.ShapeDtypeStruct((*leading, 2, TABLE), dtype)
    total = jax.ShapeDtypeStruct(leading, dtype)

    def add_up(_: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        return [_call("total_rows", dtype, given, leading, dtype)]

    def spread(_: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        return [jnp.broadcast_to(given[0][..., None], rows_shape)]

    if transport is None:  # no table needs to travel, so one call will do
        return linear_map(add_up, spread, [], [rows], [total])[0]

    # Tables travel as floats, so that JAX sees three linear steps and the transport transposes
    # its own. On the way back, the first word of a table stands for its sum.
    def write(_: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        tables = _call("sum_rows", dtype, given, (*leading, TABLE), np.int32)
        return [jnp.stack([tables // _DIGIT, tables % _DIGIT], -2).astype(dtype)]

    def write_transposed(_: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        return [jnp.broadcast_to(given[0][..., 0, :1], rows_shape)]

    def read(_: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        high, low = jnp.unstack(given[0].astype(np.int32), axis=-2)
        return [read_tables(high * _DIGIT + low, dtype)]

    def read_transposed(_: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        widths = [(0, 0)] * len(leading) + [(0, 1), (0, TABLE - 1)]
        return [jnp.pad(given[0][..., None, None], widths)]

    (tables,) = linear_map(write, write_transposed, [], [rows], [digits])
    tables = transport.allreduce(tables, "sum")
    return linear_map(read, read_transposed, [], [tables], [total])[0]


def tables_of_products(a: Array, b: Array, weights: Array, ndim: int) -> Array:
    """The sums of products over the last `ndim` dimensions. The factors broadcast."""
    shape = jnp.broadcast_shapes(a.shape, b.shape, weights.shape)
    a, b, weights = (jnp.array(each, a.dtype, ndmin=len(shape)) for each in (a, b, weights))
    a, b = (jnp.broadcast_to(each, (*each.shape[:-1], shape[-1])) for each in (a, b))
    return _call("sum_products", a.dtype, [a, b, weights], (*shape[:-ndim], TABLE), np.int32)


def read_tables(tables: Array, dtype: DTypeLike, roots: ArrayLike = False) -> Array:
    """The sum that each table holds, or its square root where `roots` is true."""
    shape = tables.shape[:-1]
    rooted = jnp.zeros_like(tables, bool, shape) | jnp.asarray(roots, bool)
    return _call("read_tables", dtype, [tables, rooted], shape, dtype)


def _call(
    function: str,
    real: DTypeLike,
    arguments: Sequence[ArrayLike],
    shape: tuple[int, ...],
    dtype: DTypeLike,
) -> Array:
    result = jax.ShapeDtypeStruct(shape, dtype)
    return call_c(_source(np.dtype(real).name), function, arguments, [result])[0]


@functools.cache
def _source(dtype: str) -> str:
    real = {"float32": "float", "float64": "double"}[dtype]
    check = f'_Static_assert(SUM_WORDS == {TABLE}, "the length of a table");\n'
    return f"#define REAL {real}\n{c_source(__package__, 'sums.c', 'tables.c')}{check}"
