"""Moves a block's own points between arrays with different layers around them."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..grid.grid import Location, shape_at
from ..parallel.blocks import Blocks
from ..parallel.storage import Storage


def _capacity_of(array: Array, storage: Storage) -> Array:
    return lax.slice(array, storage.start, np.add(storage.start, storage.capacity).tolist())


def repadded(array: Array, old: Storage, new: Storage) -> Array:
    """A block in another storage. Its new ghosts repeat its outermost values."""
    return array if new is old else jnp.pad(_capacity_of(array, old), new.padding, mode="edge")


def whole(blocks: Blocks, array: Array, location: Location) -> Array:
    """The whole array on every block, as a sum in which all but one term is zero."""
    storage = blocks.storage
    own = _capacity_of(jnp.where(blocks.owned(location), array, 0), storage)
    offsets = storage.decomposition.offsets
    room = [int(along[-1]) + length for along, length in zip(offsets, own.shape, strict=True)]
    corner = [jnp.int32(blocks.look_up(axis, along)) for axis, along in enumerate(offsets)]
    placed = lax.dynamic_update_slice(jnp.zeros(room, own.dtype), own, corner)
    shape = shape_at(storage.grid, location)
    return blocks.transport.allreduce(lax.slice(placed, (0,) * len(shape), shape), "sum")
