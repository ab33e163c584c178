"""A self-adjoint matrix as the symmetric stencil of the finest level."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ...kernel.graph import offset_along
from ..matrix import Matrix
from ..system import Coupling
from .ghosts import own_row
from .levels import Level


def power_of_two(size: Array) -> Array:
    """One near a size, by which numbers are scaled with no rounding. For 0 or NaN it is 1."""
    bits, info = lax.bitcast_convert_type(size, f"int{8 * size.itemsize}"), np.finfo(size.dtype)
    rounded = lax.bitcast_convert_type(bits >> info.nmant << info.nmant, size.dtype)
    return jnp.where((size >= info.tiny) & (size <= 1 / info.tiny), rounded, 1)


class Symmetric:
    """The matrix times `scale` and each row's volume. Its largest entry is positive and near 1."""

    def __init__(self, matrix: Matrix, level: Level) -> None:
        self._matrix, self._level = matrix, level
        ndim, (volume,), (active,) = len(level.axes), matrix.volumes, matrix.active

        def weighed(axis: int, step: int) -> Array:
            coupling = Coupling(0, 0, offset_along(axis, step, ndim))
            return jnp.where(active, volume * matrix.coefficients.get(coupling, 0), 0)

        parts = [weighed(0, 0)]
        for axis, line in enumerate(level.axes):
            if line.is_linked:
                parts.append(-weighed(axis, 1))
        extremes = jnp.stack([jnp.stack([each.max(), -each.min()]) for each in parts]).max(0)
        highest, lowest = matrix.blocks.transport.allreduce(extremes, "max")
        sign = jnp.where(highest >= lowest, 1, -1)
        self.scale = sign / power_of_two(jnp.maximum(highest, lowest))
        self.stencil = jnp.stack([self.window(self.scale * each) for each in parts])
        """It lacks its ghosts."""

        ends = [line.extent[:, :2] for line in level.axes]
        self.box = jnp.stack([own_row(matrix.blocks, *along) for along in enumerate(ends)])

    def window(self, array: Array) -> Array:
        """An array of the block's capacity, as a window."""
        capacity = self._matrix.blocks.storage.capacity
        return self._padded(jnp.broadcast_to(array, capacity), range(len(capacity)), 0)

    def profile(self, array: Array) -> Array:
        """As `window`, but an array that does not vary along an axis keeps its length of 1."""
        return self._padded(array, [a for a, length in enumerate(array.shape) if length > 1], 1)

    def vector(self, window: Array) -> Array:
        """The active points of a window, in an array of the block's capacity."""
        widths = [(-low, -high, 0) for low, high in self._widths]
        return jnp.where(self._matrix.active[0], lax.pad(window, window.dtype.type(0), widths), 0)

    @property
    def _widths(self) -> list[tuple[int, int]]:
        along = zip(self._level.axes, self._matrix.blocks.storage.capacity, strict=True)
        return [(line.depth, line.length - line.depth - capacity) for line, capacity in along]

    def _padded(self, array: Array, axes: Sequence[int], fill: float) -> Array:
        widths = [(*pair, 0) if a in axes else (0, 0, 0) for a, pair in enumerate(self._widths)]
        return lax.pad(array, array.dtype.type(fill), widths)
