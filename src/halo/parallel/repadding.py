"""Moves a block's own points between arrays with different layers around them."""

from __future__ import annotations

from collections.abc import Collection

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..grid.grid import Place, axes_at, shape_at
from .blocks import Blocks
from .storage import Storage


def capacity_of(array: Array, storage: Storage, axes: Collection[int]) -> Array:
    """A stored array along these axes, without its padding."""
    for axis in axes:
        start = storage.start[axis]
        array = lax.slice_in_dim(array, start, start + storage.capacity[axis], axis=axis)
    return array


def repadded(array: Array, axes: Collection[int], old: Storage, new: Storage) -> Array:
    """A block in another storage. Its new ghosts repeat its outermost values."""
    if new is old:
        return array
    widths = [pair if axis in axes else (0, 0) for axis, pair in enumerate(new.padding)]
    return jnp.pad(capacity_of(array, old, axes), widths, mode="edge")


def widened(array: Array, axes: Collection[int], old: Storage, new: Storage) -> Array:
    """As `repadded`, for a storage that is no narrower. The block keeps the ghosts that it has."""
    if not axes:
        return array
    more = np.subtract(new.padding, old.padding).tolist()
    return jnp.pad(array, [pair if a in axes else (0, 0) for a, pair in enumerate(more)], "edge")


def narrowed(array: Array, axes: Collection[int], old: Storage, new: Storage) -> Array:
    """Undoes `widened`."""
    for axis in axes:
        start = old.start[axis] - new.start[axis]
        array = lax.slice_in_dim(array, start, start + new.shape[axis], axis=axis)
    return array


def whole(blocks: Blocks, array: Array, place: Place) -> Array:
    """The whole array on every block, as a sum in which all but one term is zero."""
    storage, axes = blocks.storage, sorted(axes_at(place))
    own = capacity_of(jnp.where(blocks.owned(place), array, 0), storage, axes)
    own, offsets = own.reshape([own.shape[axis] for axis in axes]), storage.decomposition.offsets
    room = [int(offsets[axis][-1]) + storage.capacity[axis] for axis in axes]
    corner = [jnp.int32(blocks.look_up(axis, offsets[axis])) for axis in axes]
    placed = lax.dynamic_update_slice(jnp.zeros(room, own.dtype), own, corner)
    shape = shape_at(storage.grid, place)
    return blocks.transport.allreduce(lax.slice(placed, (0,) * len(shape), shape), "sum")
