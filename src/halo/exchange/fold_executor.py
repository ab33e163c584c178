"""Carries strips across the fold, on one block."""

from __future__ import annotations

from collections.abc import Mapping

import jax.numpy as jnp
import numpy as np
from jax import Array

from ..jax_support.strips import Window, pack, read_window, unpack
from ..parallel.blocks import Blocks
from ..parallel.decomposition import Table
from .transfers import Fold, FoldedStrip
from .windows import by_dtype, strip_window


def across_fold(fold: Fold, blocks: Blocks, arrays: Mapping[str, Array]) -> list[Array]:
    """The new values of each of the fold's strips. Blocks that do not touch it keep their own."""
    across = fold.across - len(blocks.storage.grid)  # counted from the end, as arrays may be stacks

    def columns(rows: Array, table: Table) -> Array:
        return jnp.take(rows, blocks.look_up(fold.across, table), across, mode="clip")

    own = {each.strip.array: _rows_inside(each, across, arrays) for each in fold.strips}
    known = {name: [rows] for name, rows in own.items()}
    for message in fold.messages:
        for parcels in by_dtype(message.parcels, lambda parcel: own[parcel.strip.array]):
            sent = [columns(own[parcel.strip.array], parcel.columns) for parcel in parcels]
            received = blocks.transport.permute(pack(sent), message.sources)
            for parcel, values in zip(parcels, unpack(received, sent), strict=True):
                known[parcel.strip.array].append(values)

    results = []
    for each in fold.strips:
        strip = each.strip
        new = columns(jnp.concatenate(known[strip.array], across), each.order)
        new = jnp.flip(new, strip.axis - len(strip.shape))
        if each.sign < 0 and new.dtype != bool:
            new = -new
        old = read_window(arrays, strip_window(arrays[strip.array], strip, each.write_at))
        results.append(jnp.where(_is_replaced(each, fold.across, blocks), new, old))
    return results


def _rows_inside(folded: FoldedStrip, across: int, arrays: Mapping[str, Array]) -> Array:
    """The rows that the strip mirrors, with every column that the block stores."""
    array = arrays[folded.strip.array]
    name, corner, shape = strip_window(array, folded.strip, folded.read_at)
    whole_corner, whole_shape = list(corner), list(shape)
    whole_corner[across], whole_shape[across] = 0, array.shape[across]
    return read_window(arrays, Window(name, tuple(whole_corner), tuple(whole_shape)))


def _is_replaced(folded: FoldedStrip, across: int, blocks: Blocks) -> Array:
    strip = folded.strip
    count = blocks.storage.decomposition.counts[strip.axis]
    is_last = np.tile(np.arange(count)[:, None] == count - 1, strip.layers)
    replaced = blocks.profile(strip.axis, is_last)
    if folded.eastern is None:
        return replaced
    is_beyond = blocks.profile(strip.axis, np.arange(strip.layers)[None] > 0)
    return replaced & (is_beyond | blocks.profile(across, folded.eastern))
