"""Lays one block's rows out in slots of 16 entries, which a product handles as one vector.

Slots that add up lane by lane form a group. First comes a group for every 16 rows, with a row
in each lane. A long row would pad its neighbours, so it has a group of its own after those,
and runs along the lanes. Either way, the order of a row's sum does not depend on the split.

A group that needs no ghosts reads the block's vector where it lies. The others read the buffer
that the exchange fills, so the vector is never copied whole to make room for ghosts.
"""

from __future__ import annotations

import numpy as np

from ..parallel.decomposition import Table
from .ownership import Ownership
from .plan import NOWHERE

LANES = 16
_LONG_ROW = 2 * LANES


class Slots:
    def __init__(
        self, rank: int, height: int, rows: Table, columns: Table, owned: Ownership
    ) -> None:
        """`rows` count within the block, and `columns` globally. Repeats share a lane."""
        keys = rows * owned.size + columns
        order = np.argsort(keys, kind="stable")
        is_new = np.diff(keys[order], prepend=-1) > 0
        distinct = order[is_new]
        rows, columns = rows[distinct], columns[distinct]

        self.height, self.short_groups = height, -(-height // LANES)
        lengths = np.bincount(rows, minlength=self.short_groups * LANES)
        is_long, every_row = lengths >= _LONG_ROW, np.arange(len(lengths))
        self.long_rows = np.flatnonzero(is_long)
        short_widths = np.where(is_long, 0, lengths).reshape(-1, LANES).max(axis=1)
        self.widths = np.concatenate([short_widths, -(-lengths[is_long] // LANES)])
        """How many slots each group has."""
        self.widths[0] += not len(rows)  # XLA cannot index an empty array

        group_of = np.where(is_long, self.short_groups + is_long.cumsum() - 1, every_row // LANES)
        first = (self.widths.cumsum() - self.widths)[group_of] * LANES
        first += np.where(is_long, 0, every_row % LANES)
        step = np.where(is_long, 1, LANES)
        first -= (lengths.cumsum() - lengths) * step
        self._lanes = first[rows] + np.arange(len(rows)) * step[rows]
        self.lane_of_entry = np.empty_like(keys)
        self.lane_of_entry[order] = self._lanes[is_new.cumsum() - 1]

        self._own = owned.places[columns] - rank * owned.capacity
        is_ghost = (self._own < 0) | (self._own >= owned.capacity)
        self.buffered = np.zeros(len(self.widths), bool)
        """Whether each group reads the buffer."""
        self.buffered[group_of[rows[is_ghost]]] = True
        self._from_buffer = self.buffered[group_of][rows]
        self.reads, self._read_of = np.unique(columns[self._from_buffer], return_inverse=True)

    def columns(self, arrivals: Table) -> Table:
        """By slot and lane, the index into the vector or the buffer, or NOWHERE.

        `arrivals` says where in the buffer each of `reads` is.
        """
        columns = np.full(self.widths.sum() * LANES, NOWHERE, np.int32)
        columns[self._lanes] = self._own
        columns[self._lanes[self._from_buffer]] = arrivals[self._read_of]
        return columns.reshape(-1, LANES)
