"""Every block on one device. With several blocks, it tries out a split with nothing to launch."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from halo.parallel.transport import BlockFunction, Reduction

from .serial_stack import AXIS, Across, Combine, Permute, Rank

T = TypeVar("T")


def _own_copy(shared: Any) -> Any:
    """Copy a shared value to each block, so that each has its own part of the cotangent."""
    varies = isinstance(shared, jax.core.Tracer) and jnp.issubdtype(shared.dtype, jnp.inexact)
    return Across()(shared) if varies else shared


class SerialTransport:
    process = 0

    def __init__(self, blocks: Mapping[str, int]) -> None:
        self._counts = tuple(blocks.values())
        self._size = math.prod(self._counts)

    @classmethod
    def offered_blocks(cls) -> range:
        return range(1, 2)

    def rank(self) -> Array:
        return Rank()(jnp.int32(0)) if self._size > 1 else jnp.int32(0)

    def permute(self, buffer: Array, sources: NDArray[Any]) -> Array:
        if self._size > 1:
            return Permute(sources)(buffer)
        return buffer if sources[0] == 0 else jnp.zeros_like(buffer)

    def allreduce(self, value: Array, reduction: Reduction) -> Array:
        value = value if reduction == "sum" else lax.stop_gradient(value)
        return Combine(reduction)(value) if self._size > 1 else value

    def map(self, function: BlockFunction) -> BlockFunction:
        if self._size == 1:
            return function

        def on_block(per_block: Any, shared: Any) -> tuple[Any, Any]:
            return function(per_block, jax.tree.map(_own_copy, shared))

        batched = jax.vmap(on_block, (0, None), axis_name=AXIS, axis_size=self._size)

        def mapped(per_block: Any, shared: Any) -> tuple[Any, Any]:
            per_block, shared = batched(jax.tree.map(self._stack, per_block), shared)
            return jax.tree.map(self._tile, per_block), jax.tree.map(lambda x: x[0], shared)

        return mapped

    def place(self, block_of: Callable[[int], NDArray[Any]]) -> Array:
        return jnp.asarray(self._tile(np.stack([block_of(rank) for rank in range(self._size)])))

    def fetch(self, array: Array) -> dict[int, NDArray[Any]]:
        return dict(enumerate(self._stack(np.asarray(array))))

    def allgather(self, value: T) -> list[T]:
        return [value]

    def _stack(self, tiled: Any) -> Any:
        """Cut an array whose blocks lie side by side into a stack of blocks, by rank."""
        leading = tiled.shape[: -len(self._counts)]
        block = [
            n // count for n, count in zip(tiled.shape[len(leading) :], self._counts, strict=True)
        ]
        split = tiled.reshape(*leading, *np.ravel([self._counts, block], "F").tolist())
        return split.transpose(self._blocks_first(len(leading))).reshape(
            self._size, *leading, *block
        )

    def _tile(self, stacked: Any) -> Any:
        """The inverse of `_stack`."""
        leading, block = stacked.shape[1 : -len(self._counts)], stacked.shape[-len(self._counts) :]
        split = stacked.reshape(*self._counts, *leading, *block)
        split = split.transpose(np.argsort(self._blocks_first(len(leading))).tolist())
        return split.reshape(*leading, *np.multiply(self._counts, block).tolist())

    def _blocks_first(self, leading: int) -> list[int]:
        end = leading + 2 * len(self._counts)
        return [*range(leading, end, 2), *range(leading), *range(leading + 1, end, 2)]
