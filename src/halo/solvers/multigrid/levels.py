"""Which cells of each level a block stores, and where it finds their parents and children.

A block owns a coarse cell if it owns the cell's first child, so it may own none. It stores a
*window*: its own cells, with ghosts on both sides, and slack up to the size of the largest block.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...grid.fold import FoldAxes
from ...grid.topology import HIGH, Topology, topology
from ...parallel.decomposition import Table
from ...parallel.storage import Storage
from ..system import System
from .coarsening import Aggregates, coarsenings, linked_axes, linked_fold

NONE = -1
"""In a table of indices, the lack of a cell."""

# Coarse cells join the two sides of a narrow spit of land, and only sweeps tell those apart again.
# So the coarse levels, which cost little, get more. With three axes their ghosts cost more.
_FINEST_SWEEPS = {0: 2, 1: 5, 2: 3, 3: 3}  # by the number of linked axes
_COARSE_SWEEPS = {0: 2, 1: 5, 2: 5, 3: 4}
_GATHERED_CELLS = 2**14  # a coarse level of this size costs less to repeat than to exchange


@dataclass(frozen=True, eq=False)
class LevelAxis:
    """One axis of a level. Its tables have a row for each block along it."""

    bounds: Table
    """The first cell that each block owns, and then the number of cells."""
    beyond: Topology
    """What follows the last cell."""
    is_linked: bool
    sweeps: int
    """How often the level is smoothed on the way down, and again on the way up."""

    @property
    def cells(self) -> int:
        return int(self.bounds[-1])

    @property
    def owned(self) -> Table:
        return np.diff(self.bounds)

    @property
    def depth(self) -> int:
        """The layers of ghosts. One exchange serves the sweeps of both ways."""
        if not self.is_linked:
            return 0
        if self.beyond is Topology.WALL and (len(self.owned) == 1 or self.cells == 1):
            return 1
        return 2 * self.sweeps - 1

    @property
    def length(self) -> int:
        return int(self.owned.max()) + 2 * self.depth

    @property
    def window(self) -> Table:
        """The global index of each stored layer. It runs on beyond the axis's ends."""
        return self.bounds[:-1, None] - self.depth + np.arange(self.length)

    @property
    def extent(self) -> Table:
        """In each window, the start and end of the own layers, and of those not beyond a wall."""
        exists = self.originals(self.window) != NONE
        start = exists.argmax(1)
        own = np.full_like(start, self.depth)
        return np.stack([own, own + self.owned, start, start + exists.sum(1)], 1)

    def originals(self, indices: Table) -> Table:
        """The layers that those at these indices repeat. Beyond a wall there are NONE."""
        if self.beyond is Topology.PERIODIC:
            return indices % self.cells
        if self.beyond is Topology.FOLD:
            indices = np.minimum(indices, 2 * self.cells - 1 - indices)
        return np.where((indices >= 0) & (indices < self.cells), indices, NONE)

    def coarsened(self, firsts: Table, sweeps: int) -> LevelAxis:
        is_ring_of_one = self.beyond is Topology.PERIODIC and len(firsts) == 2
        beyond = Topology.WALL if is_ring_of_one else self.beyond
        return LevelAxis(np.searchsorted(firsts, self.bounds), beyond, self.is_linked, sweeps)

    def gathered(self) -> LevelAxis:
        return replace(self, bounds=self.bounds[[0, -1]])


@dataclass(frozen=True, eq=False)
class Level:
    axes: tuple[LevelAxis, ...]
    fold: FoldAxes | None
    has_columns_on_faces: bool
    fold_sign: int

    @property
    def shape(self) -> tuple[int, ...]:
        """That of a window."""
        return tuple(axis.length for axis in self.axes)

    @property
    def cells(self) -> int:
        return math.prod(axis.cells for axis in self.axes)

    @property
    def sweeps(self) -> int:
        return self.axes[0].sweeps

    @property
    def is_whole(self) -> bool:
        """Whether every block has all of the level."""
        return all(len(axis.owned) == 1 for axis in self.axes)


class Family(NamedTuple):
    """How the windows of two levels are related along an axis, with a row for each fine block."""

    children: Table
    """For each layer of the coarse window, two of the fine one. Either may be NONE."""
    parents: Table
    """For each layer of the fine window, one of the coarse."""
    exits: Table
    """For each coarse layer, the fine link to the next one, and the link within that next one."""


def finest_level(system: System, storage: Storage) -> Level:
    (unknown,), fold, axes = system.unknowns, linked_fold(system), []
    sweeps = _FINEST_SWEEPS[len(linked_axes(system))]
    for axis, on_faces in enumerate(unknown.location):
        beyond = topology(system.grid.axes[axis], HIGH)
        is_linked = axis in linked_axes(system)
        if not is_linked or (beyond is Topology.FOLD and not fold):
            beyond = Topology.WALL
        bounds = np.cumsum([0, *storage.points(axis, on_faces)])
        axes.append(LevelAxis(bounds, beyond, is_linked, sweeps))
    return Level(tuple(axes), fold, bool(fold and unknown.location[fold.x]), unknown.fold_sign)


def coarse_levels(system: System, fine: Level) -> Iterator[tuple[Level, tuple[Family, ...]]]:
    """Each level below the finest, and how it is related to the one above."""
    for aggregates in coarsenings(system):
        coarse = _coarsened(fine, aggregates)
        yield coarse, tuple(map(_family, fine.axes, coarse.axes, aggregates))
        fine = coarse


def _coarsened(fine: Level, aggregates: Aggregates) -> Level:
    along = list(zip(fine.axes, aggregates, strict=True))
    sweeps = _COARSE_SWEEPS[sum(axis.is_linked and len(firsts) > 2 for axis, firsts in along)]
    coarse = replace(fine, axes=tuple(axis.coarsened(firsts, sweeps) for axis, firsts in along))
    if coarse.cells <= _GATHERED_CELLS:
        return replace(coarse, axes=tuple(axis.gathered() for axis in coarse.axes))
    return coarse


def _family(fine: LevelAxis, coarse: LevelAxis, firsts: Table) -> Family:
    sizes, cells = np.diff(firsts), coarse.window
    bounds = np.searchsorted(firsts, fine.bounds)[:, None]
    is_owned = (bounds[:-1] <= cells) & (cells < bounds[1:])
    cell, following = np.clip(cells, 0, coarse.cells - 1), coarse.originals(cells + 1)
    first = firsts[cell] - fine.window[:, :1]
    last = first + sizes[cell] - 1

    has_exit = is_owned & (following != NONE)
    children = [np.where(is_owned, first, NONE), np.where(is_owned & (last > first), last, NONE)]
    exits = [
        np.where(has_exit, last, NONE),
        np.where(has_exit & (sizes[following] == 2), last + 1, NONE),
    ]
    parents = _parents(fine, coarse, firsts) - cells[:, :1]
    return Family(np.stack(children, 1), np.clip(parents, 0, coarse.length - 1), np.stack(exits, 1))


def _parents(fine: LevelAxis, coarse: LevelAxis, firsts: Table) -> Table:
    """The global index of each stored layer's parent, which also runs on beyond the ends."""
    window = fine.window
    parents = np.searchsorted(firsts, fine.originals(window), "right") - 1
    if coarse.beyond is Topology.PERIODIC:
        return parents + window // fine.cells * coarse.cells
    if coarse.beyond is Topology.FOLD:
        return np.where(window < fine.cells, parents, 2 * coarse.cells - 1 - parents)
    return parents
