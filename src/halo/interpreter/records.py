"""Picks the part of an input that a "record" node stands for."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from ..language.inputs import Layout
from ..language.specials import EVERY_POINT, Record
from ..parallel.blocks import Blocks


def look_up(
    blocks: Blocks, layout: Layout, stored: Array, record: Record, time: Array | None
) -> Array:
    """`stored` is by (time, point, *axes), less any of the first two that the input lacks."""
    values, ndim = stored, len(layout.place)
    if time is not None:
        times = np.array(layout.times[: len(stored)], stored.dtype)
        # Before the second record it is the first pair, and after the last but one the last.
        pair = jnp.searchsorted(times[1:-1], time, side="right", method="scan_unrolled")
        index = pair + record.later
        if record.part == "times":
            return lax.dynamic_index_in_dim(jnp.asarray(times), index, keepdims=False)
        values = lax.dynamic_index_in_dim(stored, index, keepdims=False)
    if record.point not in (None, EVERY_POINT):
        values = values[record.point]
    axes = set(layout.axes)
    if record.wall:
        axis, side = record.wall
        storage, axes = blocks.storage, axes - {axis}
        wall = side * storage.grid.axes[axis].cells - storage.global_indices(axis)[:, 0]
        at = blocks.look_up(axis, np.clip(wall, 0, storage.shape[axis] - 1))
        values = lax.dynamic_slice_in_dim(values, at, 1, axis)
    return values if axes else values.reshape(values.shape[:-ndim])
