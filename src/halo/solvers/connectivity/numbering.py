"""Joins the blocks' pieces into regions, and numbers those that lie in more than one piece."""

from __future__ import annotations

import math
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from ...backends.backend import Backend
from ...grid.fold import fold_axes
from ...jax_support.loops import constant_while_loop
from ...jax_support.strips import Window, pack, read_window, unpack, write_in_place
from .links import Group, links_of
from .pieces import ANCHORED, find_pieces

NO_REGION = -1
_UNKNOWN = np.iinfo(np.int32).max


class Numbering(NamedTuple):
    """The regions of a group that have a free constant."""

    regions: Array
    """For each member and point of the block, its region, or NO_REGION.

    A *shared* region crosses a side of a block, and has a number from 0 up on which all agree.
    Any other has a number below NO_REGION, which means something only in its own block.
    """
    shared: Array | None
    """How many shared regions there are. None if the blocks have no ghosts at all."""


def number_regions(group: Group, backend: Backend) -> Numbering:
    links = links_of(group)
    pieces = find_pieces(links, backend)
    own_pieces = group.unpadded(jnp.where(links.own, pieces, ANCHORED))
    rim = _Rim(group)
    if not rim.windows:
        return Numbering(NO_REGION - own_pieces, None)

    # A piece is represented by the first of its nodes in the rim.
    piece, is_own = rim.read(pieces), rim.read(links.own)
    places = jnp.arange(len(piece), dtype=np.int32)
    first = jnp.full(1 + pieces.size, _UNKNOWN, np.int32).at[piece].min(places)[piece]
    kinds = jnp.zeros((len(piece), 2), bool).at[first, is_own.astype(np.int32)].set(True)
    is_shared = kinds.all(1)[first] & (piece != ANCHORED)

    # The piece with the lowest label leads its region, unless an anchor's NO_REGION reaches it.
    transport = group.blocks.transport
    rank, ranks = transport.rank(), math.prod(group.blocks.storage.decomposition.counts)
    if ranks * len(piece) > _UNKNOWN:
        raise OverflowError("the blocks have too many points on their sides to label in 32 bits")
    labels = (rank * len(piece) + places).astype(np.int32)
    lowest = rim.spread_lowest(jnp.where(is_shared, labels, NO_REGION), first)
    leads = lowest == labels

    counts = jnp.zeros(ranks, np.int32).at[rank].set(leads.sum(dtype=np.int32))
    counts = transport.allreduce(counts, "sum")
    before = jnp.where(jnp.arange(ranks) < rank, counts, 0).sum(dtype=np.int32)
    numbers = jnp.where(leads, before + jnp.cumsum(leads, dtype=np.int32) - 1, _UNKNOWN)
    numbers = rim.spread_lowest(jnp.where(lowest == NO_REGION, NO_REGION, numbers), first)

    regions = NO_REGION - jnp.arange(1 + pieces.size, dtype=np.int32)
    regions = regions.at[piece].set(jnp.where(is_shared, numbers, NO_REGION - piece))
    return Numbering(regions[own_pieces], counts.sum(dtype=np.int32))


class _Rim:
    """The nodes that an exchange may read or write, as one flat array. Corners are in it twice."""

    def __init__(self, group: Group) -> None:
        storage, self._group = group.blocks.storage, group
        self._shape = (len(group.members), *storage.shape)
        self.windows: list[Window] = []
        fold, split = fold_axes(storage.grid), storage.decomposition
        for axis, (line, width) in enumerate(zip(storage.grid.axes, storage.start, strict=True)):
            has_ghosts = width > 0 and (line.periodic or split.counts[axis] > 1)
            if has_ghosts:
                self._add_layers(axis, 0, 2 * width)
            if has_ghosts or (fold and axis == fold.y):
                self._add_layers(axis, int(split.sizes[axis].min()), storage.shape[axis])

    def _add_layers(self, axis: int, start: int, stop: int) -> None:
        corner, shape = [0] * len(self._shape), list(self._shape)
        corner[1 + axis], shape[1 + axis] = start, stop - start
        if stop > start:
            self.windows.append(Window("nodes", tuple(corner), tuple(shape)))

    def _strips(self, nodes: Array) -> list[Array]:
        return [read_window({"nodes": nodes}, window) for window in self.windows]

    def read(self, nodes: Array) -> Array:
        return pack(self._strips(nodes))

    def spread_lowest(self, values: Array, first: Array) -> Array:
        """For each node of the rim, the lowest value at the first nodes of its region's pieces."""
        transport = self._group.blocks.transport

        def exchange(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            values, nodes, _ = state
            strips = unpack(values, self._strips(nodes))
            nodes = write_in_place({"nodes": nodes}, self.windows, strips)[0]["nodes"]
            nodes = self._group.exchanged(nodes)
            lowest = values.at[first].min(self.read(nodes))[first]
            changed = jnp.any(lowest != values).astype(np.int32)
            return lowest, nodes, transport.allreduce(changed, "max")

        start = (values[first], jnp.zeros(self._shape, np.int32), jnp.int32(1))
        return constant_while_loop(lambda state: state[2] > 0, exchange, start)[0]
