"""Makes the lines along one axis whole, by sharing them out among the blocks along that axis.

Each block cuts its lines into one share for each block, and swaps the shares that are not its own.
With two blocks, whose points are 0 1 2 and 3 4, and with the lines a and b:

    block 0    a0 b0 a1 b1 a2 b2    becomes    a0 a3 a1 a4 a2 --
    block 1    a3 b3 a4 b4 -- --               b0 b3 b1 b4 b2 --

The share that stays is never copied. In return the points are out of order, and `rows` finds them.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from .blocks import Blocks


@dataclass(frozen=True)
class Pencils:
    """Whole lines are the middle dimension of an array of three. The other two count the lines.

    With fewer lines than blocks, the last line is repeated, so that every block has one.
    """

    blocks: Blocks
    axis: int
    shape: tuple[int, ...]
    """Of a block's array, which has no ghosts."""

    @property
    def _count(self) -> int:
        return self.blocks.storage.decomposition.counts[self.axis]

    @property
    def length(self) -> int:
        """Of a whole line, with the slack of every block."""
        return self.shape[self.axis] * self._count

    def rows(self, first: int, last: int) -> NDArray[np.int32]:
        """Where along a whole line the points lie whose global indices are `first` to `last`."""
        offsets = self.blocks.storage.decomposition.offsets[self.axis]
        indices = np.arange(first, last + 1)
        owners = np.searchsorted(offsets, indices, side="right") - 1
        return ((indices - offsets[owners]) * self._count + owners).astype(np.int32)

    def gather(self, array: Array) -> Array:
        """This block's whole lines. Where the array has length 1, so may the result."""
        if array.shape[self.axis] < self.shape[self.axis]:
            return self.share(array)
        if self._count == 1:
            return self._in_three_dimensions(array)
        shares = self._swap(self._cut(array))
        return shares.reshape(1, -1, shares.shape[-1])

    def share(self, array: Array) -> Array:
        """As `gather`, for one value on each line that all the blocks along the axis know."""
        if self._count == 1:
            return self._in_three_dimensions(array)
        return lax.dynamic_index_in_dim(self._cut(array), self.blocks.position(self.axis), 1)

    def scatter(self, lines: Array) -> Array:
        """The block's array again, from whole lines."""
        if self._count == 1:
            return lines.reshape(self.shape)
        points, others = self.shape[self.axis], np.delete(self.shape, self.axis).tolist()
        array = self._swap(lines.reshape(points, self._count, -1)).reshape(points, -1)
        return jnp.moveaxis(array[:, : math.prod(others)].reshape(points, *others), 0, self.axis)

    def _in_three_dimensions(self, array: Array) -> Array:
        def filled(axes: slice) -> tuple[int, ...]:
            return self.shape[axes] if math.prod(array.shape[axes]) > 1 else array.shape[axes]

        before, after = filled(slice(self.axis)), filled(slice(self.axis + 1, None))
        array = jnp.broadcast_to(array, (*before, array.shape[self.axis], *after))
        return array.reshape(math.prod(before), -1, math.prod(after))

    def _cut(self, array: Array) -> Array:
        """The array by point, by share, and by line within the share."""
        points = array.shape[self.axis]
        if array.size > points:
            shape = (*self.shape[: self.axis], points, *self.shape[self.axis + 1 :])
            array = jnp.broadcast_to(array, shape)
        array = jnp.moveaxis(array, self.axis, 0).reshape(points, -1)
        if missing := -array.shape[1] % self._count:
            array = jnp.concatenate([array, jnp.broadcast_to(array[:, -1:], (points, missing))], 1)
        return array.reshape(points, self._count, -1)

    def _swap(self, shares: Array) -> Array:
        """Share q of block p and share p of block q change places."""
        decomposition = self.blocks.storage.decomposition
        ranks = np.arange(decomposition.size).reshape(decomposition.counts)
        positions = np.arange(self._count)
        for turn in range(self._count):
            partners = (turn - positions) % self._count
            if (partners == positions).all():
                continue
            partner = self.blocks.look_up(self.axis, partners.astype(np.int32))
            sent = lax.dynamic_index_in_dim(shares, partner, 1, allow_negative_indices=False)
            received = self.blocks.transport.permute(sent, ranks.take(partners, self.axis).ravel())
            shares = lax.dynamic_update_index_in_dim(
                shares, received, partner, 1, allow_negative_indices=False
            )
        return shares
