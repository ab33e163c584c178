"""Fills the ghosts of a level's windows, from whichever blocks own them."""

from __future__ import annotations

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ...parallel.blocks import Blocks
from ...parallel.decomposition import Table
from .coarsening import opposite
from .kernels import Indices, Kernels
from .levels import NONE, Level, LevelAxis


def own_row(blocks: Blocks, axis: int, table: Table) -> Indices:
    """This block's row of a table of indices."""
    return blocks.look_up(axis, table.astype(np.int32))


class _Message(NamedTuple):
    sent: Indices
    received: Indices
    sources: Table | None
    """The rank that each rank hears from. It is None if each block keeps what it takes."""


class _Copy:
    """Gives layers of a window along one axis the values of the global layers that they want."""

    def __init__(
        self, blocks: Blocks, kernels: Kernels, axis: int, line: LevelAxis, wanted: Table
    ) -> None:
        self._transport, self._kernels, self._axis = blocks.transport, kernels, axis
        split, count = blocks.storage.decomposition, len(line.owned)
        ranks = np.arange(split.size).reshape(split.counts)
        owners = np.searchsorted(line.bounds, wanted, "right") - 1
        distances = (owners - np.arange(count)[:, None]) % count
        stored_at = wanted - line.bounds[owners] + line.depth

        self._messages = []
        for distance in np.unique(distances[wanted != NONE]):
            is_sent = (distances == distance) & (wanted != NONE)
            sent, received = np.full((2, count, is_sent.sum(1).max()), NONE)
            for block, layers in enumerate(map(np.flatnonzero, is_sent)):
                sent[(block + distance) % count, : len(layers)] = stored_at[block, layers]
                received[block, : len(layers)] = layers
            sources = None
            if distance:
                listens = is_sent.any(1)[np.indices(split.counts)[axis]]
                sources = np.where(listens, np.roll(ranks, -distance, axis), -1).ravel()
            rows = (own_row(blocks, axis, table) for table in (sent, received))
            self._messages.append(_Message(next(rows), next(rows), sources))

    def __call__(self, array: Array) -> Array:
        if not self._messages:
            return array
        parcels = []
        for sent, received, sources in self._messages:
            layers = self._kernels.take(array, self._axis, sent)
            if sources is not None:
                layers = self._transport.permute(layers, sources)
            parcels.append((received, layers))
        return self._kernels.put(array, self._axis, parcels)


class Ghosts:
    """The exchange of one level. With `links`, it is that of the links along this axis."""

    def __init__(
        self, blocks: Blocks, kernels: Kernels, level: Level, links: int | None = None
    ) -> None:
        self._kernels, self._fold = kernels, level.fold
        self._copies = []
        for axis, line in enumerate(level.axes):
            window, ends = line.window, line.bounds[1:, None]
            is_ghost = (window < line.bounds[:-1, None]) | (ends <= window)
            is_ghost &= window < ends + line.depth
            if level.fold and axis == level.fold.y == links:
                # A link is stored in the cell before it, which across the fold is the one after.
                window = np.where(window < line.cells, window, window + 1)
            wanted = np.where(is_ghost, line.originals(window), NONE)
            self._copies.append(_Copy(blocks, kernels, axis, line, wanted))

        if fold := level.fold:
            y, x = level.axes[fold.y], level.axes[fold.x]
            rows = y.cells + np.arange(y.depth) - y.window[:, :1]
            self._rows_across = own_row(blocks, fold.y, np.where(rows < y.length, rows, NONE))
            columns = x.window + 1 if links == fold.x else x.window
            wanted = opposite(columns, x.cells, level.has_columns_on_faces)
            self._turn = _Copy(blocks, kernels, fold.x, x, wanted)

    def filled(self, array: Array, fold_sign: int = 1) -> Array:
        """The window with its ghosts, at the corners too. It may have leading dimensions."""
        for copy in self._copies:
            array = copy(array)
        if not self._fold:
            return array
        # The rows across the fold are in place, but each still has the columns of its original.
        rows = self._turn(self._kernels.take(array, self._fold.y, self._rows_across))
        if fold_sign < 0:
            rows = jnp.negative(rows)
        return self._kernels.put(array, self._fold.y, [(self._rows_across, rows)])
