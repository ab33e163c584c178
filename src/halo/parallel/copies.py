"""Keeps alike the copies of an array that lacks an axis, of which each block along it has one."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from ..grid.topology import LOW
from .blocks import Blocks
from .transport import Reduction


def from_end(blocks: Blocks, value: Array, axis: int, side: int) -> Array:
    """The value of the block at one end of an axis, on all the blocks along it."""
    count = blocks.storage.decomposition.counts[axis]
    distances = np.arange(count) if side == LOW else np.arange(count)[::-1]
    reached = 1
    while reached < count:  # the blocks that have it double in each turn
        receives = (reached <= distances) & (distances < 2 * reached)
        steps = -reached if side == LOW else reached
        received = blocks.transport.permute(value, _sources(blocks, axis, steps, receives))
        value = jnp.where(blocks.look_up(axis, receives), received, value)
        reached *= 2
    return value


def with_even_cotangent(blocks: Blocks, value: Array, absent: Collection[int]) -> Array:
    """The same value. In reverse mode, all its copies get the same share of the cotangent."""
    counts = blocks.storage.decomposition.counts
    split = [axis for axis in absent if counts[axis] > 1]
    if not split:
        return value
    fixed = lax.stop_gradient(value)
    zero = jnp.where(jnp.isfinite(fixed), value - fixed, 0)
    for axis in split:
        total, has_next = zero, np.arange(counts[axis]) < counts[axis] - 1
        for _ in range(counts[axis] - 1):
            total = zero + blocks.transport.permute(total, _sources(blocks, axis, 1, has_next))
        zero = from_end(blocks, total, axis, LOW) / counts[axis]
    return fixed + zero


def _sources(blocks: Blocks, axis: int, steps: int, receives: NDArray[np.bool_]) -> NDArray[Any]:
    """For each rank, the one so many blocks along an axis. `receives` is by block along it."""
    split = blocks.storage.decomposition
    ranks = np.moveaxis(np.arange(split.size).reshape(split.counts), axis, -1)
    sources = np.where(receives, np.roll(ranks, -steps, -1), -1)
    return np.moveaxis(sources, -1, axis).ravel()


@dataclass(frozen=True)
class AmongCopies:
    """The traced part of a transport, as the blocks that share one copy of an array see it.

    All copies must hold the same values, since only the first takes part in a reduction.
    """

    blocks: Blocks
    absent: frozenset[int]

    def rank(self) -> Array:
        return jnp.asarray(np.argsort(self._ranks.ravel()) % self._ranks.shape[1], jnp.int32)[
            self.blocks.transport.rank()
        ]

    def permute(self, buffer: Array, sources: NDArray[Any]) -> Array:
        every = np.empty(self._ranks.size, int)
        every[self._ranks] = np.where(sources >= 0, self._ranks[:, sources], -1)
        return self.blocks.transport.permute(buffer, every)

    def allreduce(self, value: Array, reduction: Reduction) -> Array:
        if reduction == "sum":
            is_first = jnp.isin(self.blocks.transport.rank(), self._ranks[0])
            value = jnp.where(is_first, value, jnp.zeros_like(value))
        return self.blocks.transport.allreduce(value, reduction)

    @property
    def _ranks(self) -> NDArray[np.int64]:
        """The transport's own ranks, by copy and then by the rank within it."""
        split, absent = self.blocks.storage.decomposition, sorted(self.absent)
        ranks = np.arange(split.size).reshape(split.counts)
        copies = int(np.prod([split.counts[axis] for axis in absent]))
        return np.moveaxis(ranks, absent, range(len(absent))).reshape(copies, -1)
