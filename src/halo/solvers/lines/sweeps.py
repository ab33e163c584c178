"""Sweeps along whole lines, in float64: a tridiagonal solve, and the totals of a line's segments.

The elimination carries each row's sum in place of its diagonal. In a diffusion problem it then
never subtracts, so a small row sum keeps its digits beside large links. Where the row in hand
is far from diagonally dominant, it changes places with the next one.

A ring is solved as an open line with its last point held at zero, once for the right side and
once for the row sums. The last equation then gives that point, and with it the mix of the two.
"""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from ...backends.native.library import c_source, call_c, real_typedef
from ...jax_support.double import in_double

TILE = 32
# An indefinite ring may be regular although the open line is all but singular. The mix then
# cancels, and where it loses more than half of its digits the result is NaN.
_MOST_GROWTH = 1e8


@dataclass(frozen=True, eq=False)
class Sweeps:
    """Arrays are laid out by `Pencils`. All but the last argument may have dimensions of 1."""

    rows: NDArray[np.int32]
    """Where the points of a line lie, in order. In other rows, results are zero."""
    is_periodic: bool
    is_native: bool

    def solve(self, lower: Array, upper: Array, sums: Array, right: Array) -> Array:
        """The solution on each line. It is not finite where the matrix is singular."""
        if self.is_native:
            return self._in_c("solve", lower, upper, sums, right)
        return self._in_jax(
            _solve_ring if self.is_periodic else _solve_open, lower, upper, sums, right
        )

    def totals(self, links: Array, values: Array) -> Array:
        """At each point, the sum over its segment. No ring may be unbroken."""
        links = links.astype(values.dtype)
        if self.is_native:
            return self._in_c("totals", links, values)
        return self._in_jax(functools.partial(_totals, laps=1 + self.is_periodic), links, values)

    def _in_c(self, function: str, *arrays: Array) -> Array:
        scratch = jax.ShapeDtypeStruct((4, len(self.rows) + 1, TILE, 8), np.uint8)
        others = np.setdiff1d(np.arange(arrays[-1].shape[1], dtype=np.int32), self.rows)
        arguments: list[Any] = [self.rows, np.int32(self.is_periodic), others, *arrays]
        source = sweeps_source(arrays[-1].dtype == np.float32)
        return call_c(source, function, arguments, [arrays[-1], scratch])[0]

    def _in_jax(self, function: Any, *arrays: Array) -> Array:
        def on_rows(*arrays: Array) -> list[Array]:
            by_point = [jnp.take(each.swapaxes(0, 1), self.rows, 0, mode="clip") for each in arrays]
            result = function(*(each.astype(np.float64) for each in by_point))
            result = result.swapaxes(0, 1).astype(arrays[-1].dtype)
            return [jnp.zeros_like(arrays[-1]).at[:, self.rows].set(result, unique_indices=True)]

        return in_double(on_rows, *arrays)[0]


@functools.cache
def sweeps_source(is_single: bool) -> str:
    sizes = f"#define TILE {TILE}\n#define MOST_GROWTH {_MOST_GROWTH}\n"
    return real_typedef(is_single) + sizes + c_source(__package__, "sweeps.c")


def _solve_open(lower: Array, upper: Array, sums: Array, right: Array) -> Array:
    """The points are the first dimension, and the unknown is zero beyond both ends."""

    def eliminate(held: Any, row: Any) -> Any:
        (held_sum, held_upper, held_right), (lower, upper, total, right) = held, row
        diagonal = held_sum - held_upper
        swap = (2 * abs(diagonal) < abs(held_upper)) & (abs(diagonal) < abs(lower))
        inverse = 1 / jnp.where(swap, lower, diagonal)
        multiple = jnp.where(swap, diagonal, lower) * inverse

        def remaining(held: Array, new: Array) -> Array:
            return jnp.where(swap, held - multiple * new, new - multiple * held)

        pivot_row = (
            jnp.where(swap, total - lower - upper, held_upper) * inverse,
            jnp.where(swap, upper, 0) * inverse,
            jnp.where(swap, right, held_right) * inverse,
        )
        held = remaining(held_sum, total), remaining(0 * upper, upper), remaining(held_right, right)
        return held, pivot_row

    def substitute(known: Any, pivot_row: Any) -> Any:
        x = pivot_row[2] - pivot_row[1] * known[1] - pivot_row[0] * known[0]
        return (x, known[0]), x

    first = (*jnp.broadcast_arrays(sums[0] - lower[0], upper[0]), right[0])
    held, pivot_rows = lax.scan(eliminate, first, (lower[1:], upper[1:], sums[1:], right[1:]))
    last = held[2] / (held[0] - held[1])
    _, others = lax.scan(substitute, (last, jnp.zeros_like(last)), pivot_rows, reverse=True)
    return jnp.concatenate([others, last[None]])


def _solve_ring(lower: Array, upper: Array, sums: Array, right: Array) -> Array:
    sides = jnp.stack(jnp.broadcast_arrays(right, sums), 1)
    both = _solve_open(lower[:-1], upper[:-1], sums[:-1], sides[:-1])
    left_over = sides[-1] - lower[-1] * both[-1] - upper[-1] * both[0]
    on_last = left_over[0] / left_over[1]
    held_at_zero, fall = both.swapaxes(0, 1)
    x = jnp.concatenate([held_at_zero + on_last * (1 - fall), on_last[None]])
    return jnp.where(abs(held_at_zero).sum(0) > _MOST_GROWTH * abs(x).sum(0), jnp.nan, x)


def _totals(links: Array, values: Array, laps: int) -> Array:
    """On a ring, the second lap starts with what the first carried across the seam."""

    def add(carried: Array, point: Any) -> Any:
        running = carried + point[1]
        return jnp.where(point[0], running, 0), running

    def hand_back(carried: Array, point: Any) -> Any:
        total = jnp.where(point[0], carried, point[1])
        return total, total

    points, zero = len(values), jnp.zeros_like(values[0])
    links = jnp.tile(links, (laps, 1, 1))
    running = lax.scan(add, zero, (links, jnp.tile(values, (laps, 1, 1))))[1][-points:]
    return lax.scan(hand_back, zero, (links, jnp.tile(running, (laps, 1, 1))), reverse=True)[1][
        :points
    ]
