"""Totals and partial sums along the middle dimension of an array of three, with derivatives.

On `native` the terms are added one after another in float64, so no split changes a bit.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..backends.backend import Backend
from ..backends.native.library import c_source, call_c, real_typedef
from ..jax_support.linear import linear_map


def totals(lines: Array, rows: range, backend: Backend) -> Array:
    """The sum of some rising rows, as one row."""
    if backend.name != "native":
        return lines[:, rows.start : rows.stop].sum(1, keepdims=True)
    shape = lines.shape
    result = jax.ShapeDtypeStruct((shape[0], 1, shape[2]), lines.dtype)

    def forward(_: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        return [_in_c("totals", given[0], rows, 0, result)]

    def backward(_: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        is_added = np.isin(np.arange(shape[1]), rows)[:, None]
        return [jnp.where(is_added, given[0], 0)]

    return linear_map(forward, backward, [], [lines], [result])[0]


def partial_sums(lines: Array, rows: range, shift: int, backend: Backend) -> Array:
    """The sums so far, over rising or falling rows. Each lies `shift` rows from its last term."""
    if backend.name != "native":
        low, end = min(rows), max(rows) + 1
        sums = lax.cumsum(lines[:, low:end], 1, reverse=rows.step < 0)
        return jnp.pad(sums, [(0, 0), (low + shift, lines.shape[1] - end - shift), (0, 0)])
    result = jax.ShapeDtypeStruct(lines.shape, lines.dtype)
    written = range(rows.start + shift, rows.stop + shift, rows.step)

    def forward(_: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        return [_in_c("partial_sums", given[0], rows, shift, result)]

    def backward(_: Sequence[Array], given: Sequence[Array]) -> list[Array]:
        return [_in_c("partial_sums", given[0], written[::-1], -shift, result)]

    return linear_map(forward, backward, [], [lines], [result])[0]


def _in_c(
    function: str, lines: Array, rows: range, shift: int, result: jax.ShapeDtypeStruct
) -> Array:
    settings = np.array([rows.start, len(rows), rows.step, shift], np.int32)
    return call_c(_source(lines.dtype == np.float32), function, [lines, settings], [result])[0]


@functools.cache
def _source(is_single: bool) -> str:
    return real_typedef(is_single) + c_source(__package__, "line_sums.c")
