"""Plans the fold: which columns each block beside it sends to which, and in what order they arrive.

On an uneven split, the columns opposite one block belong to several. Each message pairs the blocks
whose positions along x have one sum, so that no block sends or receives twice in it.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..boundary.placement import Placement
from ..grid.fold import FoldAxes, is_eastern, opposite_column
from ..grid.topology import HIGH
from ..parallel.decomposition import Decomposition, Table
from ..parallel.storage import Storage
from .transfers import Fold, FoldedStrip, FoldParcel, Message, Strip


class _Opposites(NamedTuple):
    """For each block along x and each column of a strip, where the opposite column is."""

    owner: Table
    column: Table
    """Its index in the owner's storage."""


def plan_fold(
    storage: Storage, fold: FoldAxes, strips: Sequence[Strip], placements: Mapping[str, Placement]
) -> Fold:
    """The transfer that fills these strips, which start on the fold or just beyond it."""
    split, count = storage.decomposition, storage.decomposition.counts[fold.x]
    blocks, end = np.arange(count), storage.start[fold.y] + int(split.sizes[fold.y][-1])
    opposites = [_opposites(storage, fold, strip, placements[strip.array]) for strip in strips]
    # A block first looks among its own stored columns, and then in each message.
    orders = [each.column.copy() for each in opposites]
    lengths = [storage.shape[fold.x]] * len(strips)

    messages = []
    for total in range(count):
        partners, parcels, receives = (total - blocks) % count, [], np.zeros(count, bool)
        for n, (strip, (owner, column)) in enumerate(zip(strips, opposites, strict=True)):
            wanted = (owner == partners[:, None]) & (partners != blocks)[:, None]
            if not wanted.any():
                continue
            distinct = [np.unique_inverse(column[block, wanted[block]]) for block in blocks]
            most = max(len(each.values) for each in distinct)
            sent = np.full((count, most), storage.start[fold.x])
            for block, (chosen, places) in enumerate(distinct):
                sent[partners[block], : len(chosen)] = chosen
                orders[n][block, wanted[block]] = lengths[n] + places
            lengths[n] += most
            receives |= wanted.any(axis=1)
            shape = (*strip.shape[: fold.x], most, *strip.shape[fold.x + 1 :])
            parcels.append(FoldParcel(replace(strip, shape=shape), sent))
        if parcels:
            sources = _ranks(split, fold, np.where(receives, partners, -1))
            messages.append(Message(fold.y, HIGH, tuple(parcels), sources))

    folded = []
    for strip, order in zip(strips, orders, strict=True):
        placement, eastern = placements[strip.array], None
        if on_faces := placement.location[fold.y]:
            columns = _columns(storage, fold, strip)
            eastern = is_eastern(storage.grid, placement.location[fold.x], columns)
        read_at = end + int(on_faces) - strip.layers
        folded.append(FoldedStrip(strip, read_at, end, placement.fold_sign, order, eastern))
    return Fold(fold.x, tuple(folded), tuple(messages))


def _columns(storage: Storage, fold: FoldAxes, strip: Strip) -> Table:
    """For each block along x, the global indices of a strip's columns. Slack repeats the last."""
    first = strip.start[fold.x]
    columns = storage.global_indices(fold.x)[:, first : first + strip.shape[fold.x]]
    slack = storage.capacity[fold.x] - storage.decomposition.sizes[fold.x]
    return np.minimum(columns, columns[:, -1:] - slack[:, None])


def _opposites(storage: Storage, fold: FoldAxes, strip: Strip, placement: Placement) -> _Opposites:
    columns, offsets = _columns(storage, fold, strip), storage.decomposition.offsets[fold.x]
    opposite = opposite_column(storage.grid, placement.location[fold.x], columns)
    owner = np.searchsorted(offsets, opposite, "right") - 1
    return _Opposites(owner, opposite - offsets[owner] + storage.start[fold.x])


def _ranks(split: Decomposition, fold: FoldAxes, partners: Table) -> Table:
    """For each rank beside the fold, that of its partner along x. For all others, -1."""
    position = np.indices(split.counts).reshape(len(split.counts), -1)
    position[fold.x] = partners[position[fold.x]]
    has_partner = (position[fold.y] == split.counts[fold.y] - 1) & (position[fold.x] >= 0)
    return np.where(has_partner, np.ravel_multi_index(tuple(position), split.counts, "wrap"), -1)
