"""The arrays that a checkpoint holds, and how they get back onto blocks."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from jax import Array
from numpy.typing import DTypeLike, NDArray

from ..grid.grid import Place, axes_at
from ..output.shares import Region
from ..parallel.blocks import Blocks
from ..parallel.collective import together

Reader = Callable[[str, Region, NDArray[Any]], None]
"""Fills its last argument with a region of the saved array of this name."""


def saved_blocks(
    blocks: Blocks,
    read: Reader,
    name: str,
    place: Place,
    dtype: DTypeLike,
    convert: Callable[[NDArray[Any]], NDArray[Any]] = np.asarray,
) -> Array:
    """A saved array as blocks, whose ghosts and slack repeat real values."""
    storage, transport, loaded = blocks.storage, blocks.transport, []

    def block_of(rank: int) -> NDArray[Any]:
        block = np.empty(storage.shape_along(axes_at(place)), dtype)
        stored, whole = storage.owned(rank, place)
        read(name, whole, block[(..., *stored)])
        return convert(_with_edges_repeated(block, stored))

    together(transport, lambda: loaded.append(transport.place(block_of)), "read the checkpoint")
    return loaded[0]


def saved_whole(blocks: Blocks, read: Reader, name: str, like: Array) -> NDArray[Any]:
    """A saved array that every process holds whole."""
    values = np.empty(like.shape, like.dtype)
    region = tuple(slice(0, length) for length in like.shape)
    together(blocks.transport, lambda: read(name, region, values), "read the checkpoint")
    return values


def _with_edges_repeated(block: NDArray[Any], stored: tuple[slice | int, ...]) -> NDArray[Any]:
    for axis, span in enumerate(stored):
        if isinstance(span, slice):
            layers = np.moveaxis(block, axis, 0)
            layers[: span.start], layers[span.stop :] = layers[span.start], layers[span.stop - 1]
    return block
