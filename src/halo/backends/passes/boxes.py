"""The part of a pass's region that this block computes."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
from jax import Array


class Box(NamedTuple):
    ranges: Array
    """For each axis, the first index and the end."""
    clipped: frozenset[int]
    """The axes along which that can be less than the region."""

    def mask(self, axis: int, start: int, size: int) -> Array:
        """Which of these indices along an axis lie inside, shaped to broadcast."""
        index = start + jnp.arange(size, dtype=jnp.int32)
        inside = (index >= self.ranges[axis, 0]) & (index < self.ranges[axis, 1])
        return jnp.expand_dims(inside, [a for a in range(len(self.ranges)) if a != axis])
