"""Chooses which cells each level joins. The choice depends on the system, and not on its split.

A point smoother only smooths along the axis that couples most strongly. So two neighbouring layers
are joined only if their axis is about as strong as any other, all over the layers. That is
semi-coarsening, decided layer by layer: a stretched grid loses its thin layers first, and a sphere
its rows at the equator, until the cells are about square.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ...grid.fold import FoldAxes, fold_axes
from ...grid.grid import shape_at
from ...kernel.graph import offset_along
from ...parallel.decomposition import Table
from ..system import Coupling, System

DIRECT_CELLS = 256
"""A level with no more cells than this is the last, and is solved directly."""

_ANISOTROPY = 2.5  # how much stronger another axis may be than one along which cells are joined
# To save levels it may rise up to each of these, until only that share of cells is left.
_COMPROMISES = ((16, 0.6), (math.inf, 0.9))
_UNLINKED = 1e30  # the anisotropy along an axis whose links are expected to be zero
_SAMPLES = 17  # along each axis, at which the layers across the others are judged

Aggregates = tuple[Table, ...]
"""For each axis, the first fine index of each coarse cell, and then the number of fine cells."""
_Floats = NDArray[np.float64]


def linked_fold(system: System) -> FoldAxes | None:
    """The fold, if the cycle links cells across it. For unknowns on the fold it is a wall."""
    fold = fold_axes(system.grid)
    if fold and fold.y in system.coupled_axes and not system.unknowns[0].location[fold.y]:
        return fold
    return None


def linked_axes(system: System) -> tuple[int, ...]:
    """The axes along which a point reads another point."""
    shape, fold = shape_at(system.grid, system.unknowns[0].location), linked_fold(system)
    return tuple(a for a in system.coupled_axes if shape[a] > 1 or (fold and a == fold.y))


def opposite(columns: Table, cells: int, on_faces: bool) -> Table:
    """The columns across the fold, on a level with this many cells along x."""
    return (-columns if on_faces else -1 - columns) % cells


def coarsenings(system: System) -> Iterator[Aggregates]:
    """How each level is made from the one before, from the finest on. There is at least one."""
    strengths = _Strengths(system)
    # Each level's cells, as bounds in the indices of the finest.
    bounds = [np.arange(n + 1) for n in shape_at(system.grid, system.unknowns[0].location)]
    aggregates = _next_aggregates(system, strengths, bounds)
    while True:
        yield aggregates
        bounds = [each[firsts] for each, firsts in zip(bounds, aggregates, strict=True)]
        if _cells(bounds) <= DIRECT_CELLS:
            return
        aggregates = _next_aggregates(system, strengths, bounds)
        if _cells(aggregates) == _cells(bounds):
            return


def _cells(bounds: Sequence[Table]) -> int:
    return math.prod(len(each) - 1 for each in bounds)


def _next_aggregates(system: System, strengths: _Strengths, bounds: Sequence[Table]) -> Aggregates:
    axes = [axis for axis in linked_axes(system) if len(bounds[axis]) > 2]
    anisotropy = {axis: strengths.anisotropy(axis, axes, bounds) for axis in axes}
    limit, worst = _ANISOTROPY, max((each.max() for each in anisotropy.values()), default=0)
    while True:
        aggregates = [np.arange(len(each)) for each in bounds]
        for axis, each in anisotropy.items():
            may_join = np.sqrt(each[:-1] * each[1:]) <= limit
            aggregates[axis] = _along_axis(system, axis, may_join, np.diff(bounds[axis]))
        share = next(share for most, share in _COMPROMISES if limit <= most)
        if _cells(aggregates) <= share * _cells(bounds) or limit > worst:
            return tuple(aggregates)
        limit *= 1.25


def _along_axis(system: System, axis: int, may_join: NDArray[np.bool_], widths: Table) -> Table:
    """The aggregates of one axis. `may_join` says which cells may be joined to the next."""
    cells, fold = len(widths), linked_fold(system)
    if fold and axis == fold.x:
        # Opposite an aggregate there must be an aggregate, so the east mirrors the west.
        across = opposite(np.arange(cells), cells, system.unknowns[0].location[axis])
        is_western = np.arange(cells) < across
        seconds = _pairs(may_join & is_western[:-1] & is_western[1:], widths) + 1
        seconds = np.concatenate([seconds, across[seconds - 1]])
    else:
        seconds = _pairs(may_join, widths) + 1
    return np.delete(np.arange(cells + 1), seconds)


def _pairs(may_join: NDArray[np.bool_], widths: Table) -> Table:
    """The first cell of each pair. Of an odd number of cells in a row, a widest stays single."""
    firsts = [np.zeros(0, np.int64)]
    for start, last in np.flatnonzero(np.diff(may_join, prepend=False, append=False)).reshape(
        -1, 2
    ):
        run = np.arange(start, last + 1)
        if len(run) % 2:
            widest = np.flatnonzero(widths[run[::2]] == widths[run[::2]].max())
            run = np.delete(run, 2 * widest[len(widest) // 2])
        firsts.append(run[::2])
    return np.concatenate(firsts)


class _Strengths:
    """The expected couplings along each axis, on a sample of the lines along each axis."""

    def __init__(self, system: System) -> None:
        self._system = system
        self._samples = [
            np.unique(np.linspace(first, last, _SAMPLES).round().astype(np.int64))
            for first, last in system.unknowns[0].span
        ]
        self._on_lines: dict[tuple[int, int], _Floats] = {}

    def anisotropy(self, axis: int, axes: Sequence[int], bounds: Sequence[Table]) -> _Floats:
        """For each layer of a level, how much stronger than `axis` any of `axes` is there."""
        layers = len(bounds[axis]) - 1

        def by_layer(along: int) -> _Floats:
            return np.moveaxis(self._on_level(axis, along, bounds), axis, 0).reshape(layers, -1)

        worst = np.ones(layers)
        for other in set(axes) - {axis}:
            own, rival = by_layer(axis), by_layer(other)
            # Points without a link are like land. Only a whole layer of them counts as weak.
            ratio = np.divide(rival, own, out=np.zeros_like(own), where=own > 0).max(1)
            worst = np.maximum(worst, np.where(own.any(1) | ~rival.any(1), ratio, np.inf))
        return np.minimum(worst, _UNLINKED)

    def _on_level(self, line: int, axis: int, bounds: Sequence[Table]) -> _Floats:
        """The couplings along `axis`, in each cell of a level on the lines along `line`."""
        indices = list(self._samples)
        indices[line] = (bounds[line][:-1] + bounds[line][1:] - 1) // 2
        # A single narrow cell does little harm, so it is judged together with its neighbours.
        widths = np.convolve(np.pad(np.diff(bounds[axis]), 2, "symmetric"), [0.2] * 5, "valid")
        width = widths[np.searchsorted(bounds[axis], np.ix_(*indices)[axis], "right") - 1]
        if (line, axis) not in self._on_lines:
            self._on_lines[line, axis] = self._finest(line, axis, bounds[line][-1])
        return self._on_lines[line, axis].take(indices[line], line) / width**2

    def _finest(self, line: int, axis: int, points: int) -> _Floats:
        system, indices = self._system, list(self._samples)
        indices[line] = np.clip(np.arange(points), *system.unknowns[0].span[line])
        strength = np.zeros([len(each) for each in indices])
        for step in (-1, 1):
            coupling = Coupling(0, 0, offset_along(axis, step, len(indices)))
            strength = np.maximum(strength, abs(system.expected(coupling, np.ix_(*indices))))
        return strength
