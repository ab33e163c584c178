"""A tridiagonal matrix on each line along one axis, with its free constants and its adjoint."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...jax_support.identity import rounded
from ...parallel.pencils import Pencils
from ..singular import rounding_of
from .sweeps import Sweeps


class Bands(NamedTuple):
    """A row is lower * (x[i - 1] - x[i]) + upper * (x[i + 1] - x[i]) + sums * x[i]."""

    lower: Array
    upper: Array
    sums: Array


class _Segments(NamedTuple):
    """The runs of points that are linked to each other."""

    links: Array
    """Whether the next point is in the same segment. An unbroken ring is cut at its seam."""
    is_free: Array
    """Whether all the row sums of the point's segment are zero."""


class Lines:
    """Takes and gives a block's arrays. Outside the `span`, results are of no use.

    A `shift` is added to the row sums, and is trusted not to work against the links.
    """

    def __init__(
        self,
        pencils: Pencils,
        span: tuple[int, int],
        bands: Bands,
        volumes: Array,
        *,
        may_float: bool,
        is_self_adjoint: bool,
        shift: Array | None = None,
    ) -> None:
        self._pencils, self._may_float, self._is_self_adjoint = pencils, may_float, is_self_adjoint
        self._rows = pencils.rows(*span)
        is_periodic = pencils.blocks.storage.grid.axes[pencils.axis].periodic
        if len(self._rows) == 1:
            is_periodic, zero = False, jnp.zeros((1,) * len(pencils.shape), bands.sums.dtype)
            bands = Bands(zero, zero, bands.sums)
        self._sweeps = Sweeps(self._rows, is_periodic, pencils.backend.name == "native")
        # XLA would simplify around constants, and what is a constant depends on the split.
        self._bands = Bands(*lax.optimization_barrier([pencils.gather(each) for each in bands]))
        self._doubts = jnp.where(self._is_among(self._rows), _doubts(self._bands), 0)
        if shift is not None:
            sums = _shifted(self._bands.sums, lax.optimization_barrier(pencils.gather(shift)))
            self._bands = self._bands._replace(sums=sums)
        if may_float or not is_self_adjoint:
            self._volumes = lax.optimization_barrier(pencils.gather(volumes))
        if may_float:
            self._has_zero_sums = jnp.any(self._is_among(self._rows) & (self._bands.sums == 0))

    def means(self, array: Array) -> Array:
        """The volume mean of each segment that has a free constant, and zero in the others."""
        return self._pencils.scatter(self._means(self._segments(), self._pencils.gather(array)))

    def solve(self, right: Array, adjoint: bool = False) -> Array:
        """As `Solver.solve`."""

        def regular(right: Array) -> Array:
            return self._solve(self._bands, right, adjoint)

        def floating(right: Array) -> Array:
            return self._solve_floating(right, adjoint)

        right = self._pencils.gather(right)
        if self._may_float:
            # Blocks may choose differently: neither way sends a message, and the bits agree.
            solution = lax.cond(self._has_zero_sums, floating, regular, right)
        else:
            solution = regular(right)
        return self._pencils.scatter(jnp.where(self._is_lost(right, solution), jnp.nan, solution))

    def _is_lost(self, right: Array, solution: Array) -> Array:
        """On which lines the rounding of the row sums weighs as much as the right side."""

        def measure() -> Array:
            rows = self._is_among(self._rows)
            size = jnp.max(abs(right), 1, keepdims=True, where=rows, initial=0)
            return ~jnp.all(self._doubts * abs(solution) <= size, 1, keepdims=True, where=rows)

        none = jnp.zeros((right.shape[0], 1, right.shape[2]), bool)
        return lax.cond(jnp.any(self._doubts != 0), measure, lambda: none)

    def _solve(self, bands: Bands, right: Array, adjoint: bool) -> Array:
        if not adjoint:
            return self._sweeps.solve(*bands, right)
        lower, upper, sums = (rounded(each * self._volumes) for each in bands)
        skew = upper - self._at(1, lower)
        sums += self._at(-1, skew) - skew
        return self._sweeps.solve(
            self._at(-1, upper), self._at(1, lower), sums, right * self._volumes
        )

    def _solve_floating(self, right: Array, adjoint: bool) -> Array:
        """Makes the matrix regular by a row sum at one point of each free segment, its anchor."""
        segments = self._segments()
        lower, upper, sums = self._bands
        anchors = self._anchors(segments)
        diagonal = jnp.where(lower + upper != 0, -(lower + upper), jnp.where(upper != 0, upper, 1))
        bands = Bands(lower, upper, jnp.where(anchors, diagonal, sums))
        x = self._solve(bands, right - self._means(segments, right), adjoint)
        if self._is_self_adjoint:
            return x - self._means(segments, x)

        def totals(values: Array) -> Array:
            return self._totals(segments.links, values)

        # The adjoint's null vector is not constant, and the matrix's range does not have mean zero.
        # A second solution mends either: it takes out the mean, or what the anchor has soaked up.
        source, weights = (anchors, self._volumes) if adjoint else (segments.is_free, anchors)
        other = self._solve(bands, jnp.broadcast_to(source, x.shape).astype(x.dtype), adjoint)
        amount = totals(weights * x) / totals(weights * other)
        amount = jnp.where(totals(anchors) == 1, amount, jnp.nan)  # else a constant is not all
        x -= jnp.where(segments.is_free, rounded(amount * other), 0)
        return x - self._means(segments, x)

    def _segments(self) -> _Segments:
        lower, upper, sums = self._bands
        links = self._cut_rings((upper != 0) | (self._at(1, lower) != 0))
        return _Segments(links, self._totals(links, sums != 0) == 0)

    def _anchors(self, segments: _Segments) -> Array:
        """The end of each free segment, or with one-way links, of the part that all others read."""
        ends = segments.is_free & ~segments.links
        if self._is_self_adjoint:
            return ends
        reads_lower, reads_upper = self._bands.lower != 0, self._bands.upper != 0
        is_mutual = reads_upper & self._at(1, reads_lower)
        reads_outside = (reads_upper & ~is_mutual) | (reads_lower & ~self._at(-1, is_mutual))
        links = self._cut_rings(is_mutual)
        anchors = segments.is_free & ~links & (self._totals(links, reads_outside) == 0)
        return jnp.where(self._totals(segments.links, anchors) == 0, ends, anchors)

    def _means(self, segments: _Segments, array: Array) -> Array:
        volume = self._totals(segments.links, self._volumes)
        means = self._totals(segments.links, array * self._volumes) * (1 / volume)
        return jnp.where(segments.is_free, rounded(means), 0)

    def _totals(self, links: Array, values: Array) -> Array:
        shape = jnp.broadcast_shapes(links.shape, values.shape)
        return self._sweeps.totals(
            links, jnp.broadcast_to(values, shape).astype(self._volumes.dtype)
        )

    def _cut_rings(self, links: Array) -> Array:
        is_unbroken = jnp.all(links | ~self._is_among(self._rows), 1, keepdims=True)
        return links & ~(is_unbroken & self._is_among(self._rows[-1:]))

    def _is_among(self, rows: np.ndarray) -> Array:
        return jnp.asarray(np.isin(np.arange(self._pencils.length), rows)[None, :, None])

    def _at(self, step: int, array: Array) -> Array:
        """The value at the next point or the one before. The ends of a line wrap around."""
        sources = np.arange(self._pencils.length, dtype=np.int32)
        sources[self._rows] = np.roll(self._rows, -step)
        return jnp.take(array, sources, 1, mode="clip")


def _doubts(bands: Bands) -> Array:
    """The rounding of each row sum that works against its links, and so may make a line singular.

    It is NaN in a row that is not finite.
    """
    lower, upper, sums = bands
    is_opposed = (jnp.sign(sums) * lower > 0) | (jnp.sign(sums) * upper > 0)
    is_finite = jnp.isfinite(lower) & jnp.isfinite(upper) & jnp.isfinite(sums)
    return jnp.where(is_finite, jnp.where(is_opposed, rounding_of(sums), 0), jnp.nan)


def _shifted(sums: Array, shift: Array) -> Array:
    """Two parts that cancel are left one rounding apart, or they would pass for a free constant."""
    return jnp.where(sums == -shift, jnp.finfo(sums.dtype).eps * sums, sums + shift)
