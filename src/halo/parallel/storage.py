"""Where a block keeps its points: one array shape for every field and every block.

An array has length 1 along an axis that it lacks, and each block along that axis holds a copy.

Along an axis of 5 cells in 2 blocks, with a halo of 1:

    block 0    ghost  0  1  2      ghost
    block 1    ghost  3  4  ghost  slack
                     |<- capacity ->|
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeVar

import numpy as np

from ..grid.grid import Grid, Place
from ..grid.topology import HIGH, is_end
from ..kernel.reach import Widths
from .decomposition import Decomposition, Table

T = TypeVar("T")


@dataclass(frozen=True)
class Storage:
    decomposition: Decomposition
    padding: Widths
    wall_face: tuple[bool, ...]
    """For each axis, whether the capacity has room for a face on the high wall."""
    round_order: tuple[int, ...] | None = None
    """The order of the axes in memory during a round of several steps, if it is not the grid's."""

    @property
    def grid(self) -> Grid:
        return self.decomposition.grid

    @cached_property
    def start(self) -> tuple[int, ...]:
        """The index of the block's first cell."""
        return tuple(low for low, _ in self.padding)

    @cached_property
    def most_cells(self) -> tuple[int, ...]:
        return tuple(int(sizes[0]) for sizes in self.decomposition.sizes)

    @cached_property
    def capacity(self) -> tuple[int, ...]:
        return tuple(n + extra for n, extra in zip(self.most_cells, self.wall_face, strict=True))

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(n + sum(pad) for n, pad in zip(self.capacity, self.padding, strict=True))

    def in_round_order(self, along_each: Sequence[T]) -> tuple[T, ...]:
        """Some things, one for each axis, in the order that the axes have during a round."""
        return tuple(along_each[axis] for axis in self.round_order or range(len(along_each)))

    def shape_along(self, axes: Collection[int]) -> tuple[int, ...]:
        """The shape of an array that has only these axes."""
        return tuple(length if axis in axes else 1 for axis, length in enumerate(self.shape))

    def points(self, axis: int, on_faces: bool) -> Table:
        """How many points each block along an axis owns. The last owns the high wall's face."""
        points = self.decomposition.sizes[axis].copy()
        if on_faces and is_end(self.grid.axes[axis], HIGH):
            points[-1] += 1
        return points

    def global_indices(self, axis: int) -> Table:
        """For each block along an axis, the global index of each stored layer, unwrapped."""
        local = np.arange(self.shape[axis]) - self.start[axis]
        return self.decomposition.offsets[axis][:, None] + local

    def nearest_indices(self, axis: int, on_faces: bool | None) -> Table:
        """As `global_indices`, but wrapped or clipped to points that exist."""
        cells, indices = self.grid.axes[axis].cells, self.global_indices(axis)
        if on_faces is None:
            return np.zeros_like(indices[:, :1])
        if self.grid.axes[axis].periodic:
            return indices % cells
        return np.clip(indices, 0, cells - 1 + on_faces)

    def laps(self, axis: int) -> int:
        """The most times that a block stores one point of an axis, which a periodic one repeats."""
        line = self.grid.axes[axis]
        return -(-self.shape[axis] // line.cells) if line.periodic else 1

    def is_first_copy(self, rank: int, place: Place) -> bool:
        """Whether a block is the first along each axis that an array lacks."""
        along = zip(self.decomposition.position(rank), place, strict=True)
        return not any(block for block, on_faces in along if on_faces is None)

    def owned(self, rank: int, place: Place) -> tuple[tuple[slice | int, ...], tuple[slice, ...]]:
        """A block's own points: where it stores them, and where they lie in the whole array."""
        stored, whole = list[slice | int](), list[slice]()
        for axis, block in enumerate(self.decomposition.position(rank)):
            if (on_faces := place[axis]) is None:
                stored.append(0)
                continue
            points = int(self.points(axis, on_faces)[block])
            offset = int(self.decomposition.offsets[axis][block])
            stored.append(slice(self.start[axis], self.start[axis] + points))
            whole.append(slice(offset, offset + points))
        return tuple(stored), tuple(whole)
