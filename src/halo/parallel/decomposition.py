"""How a grid is cut into blocks."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..grid.grid import Grid, axis_index
from ..grid.topology import HIGH, LOW, is_end
from ..validation import Count, validate

Table = NDArray[np.int64]
BlockRequest = int | Mapping[str, int] | Literal["auto"]

# Below this, a block spends longer waiting for its neighbours than computing.
_WORTHWHILE_CELLS = 50_000


@dataclass(frozen=True)
class Decomposition:
    """Balanced blocks: 10 cells over 4 are 3, 3, 2, 2. Ranks number them in row-major order."""

    grid: Grid
    counts: tuple[int, ...]

    @property
    def size(self) -> int:
        return math.prod(self.counts)

    @property
    def blocks(self) -> dict[str, int]:
        return dict(zip(self.grid, self.counts, strict=True))

    @cached_property
    def sizes(self) -> tuple[Table, ...]:
        """For each axis, the cells of each block along it."""
        return tuple(
            axis.cells // count + (np.arange(count) < axis.cells % count)
            for axis, count in zip(self.grid.axes, self.counts, strict=True)
        )

    @cached_property
    def offsets(self) -> tuple[Table, ...]:
        """For each axis, the global index of each block's first cell."""
        return tuple(np.cumsum(sizes) - sizes for sizes in self.sizes)

    def owners(self, axis: int, indices: Table) -> Table:
        """Along an axis, the block that owns each of these global indices."""
        return np.searchsorted(self.offsets[axis], indices, "right") - 1

    def position(self, rank: int) -> tuple[int, ...]:
        return tuple(int(index) for index in np.unravel_index(rank, self.counts))

    def neighbours(self, axis: int, step: int) -> Table:
        """For each rank, the rank `step` blocks along an axis, or -1 beyond a wall."""
        ranks = np.arange(self.size).reshape(self.counts)
        found = np.roll(ranks, -step, axis)
        if is_end(self.grid.axes[axis], LOW if step < 0 else HIGH):
            np.moveaxis(found, axis, 0)[0 if step < 0 else -1] = -1
        return found.ravel()


def check_request(blocks: object) -> BlockRequest:
    """A number of blocks, a number for each of some axes, or auto."""
    if isinstance(blocks, str) and blocks == "auto":
        return "auto"
    kind = dict[str, Count] if isinstance(blocks, Mapping) else Count
    return validate(kind, blocks)


def decompose(
    grid: Grid, blocks: int | Mapping[str, int], widths: Sequence[int], whole: Collection[int] = ()
) -> Decomposition:
    """Cut the grid as asked. No block may be narrower than the halo `widths` of its axes.

    Where the request leaves the choice open, the axes that are best kept `whole` are cut last.
    """
    if isinstance(blocks, Mapping):
        for name in blocks:
            axis_index(grid, name)
        counts = tuple(blocks.get(name, 1) for name in grid)
    else:
        counts = _least_surface(grid, blocks, widths, whole)
    if problem := _too_narrow(grid, counts, widths):
        raise problem
    return Decomposition(grid, counts)


def choose_decomposition(
    grid: Grid,
    blocks: BlockRequest | None,
    widths: Sequence[int],
    offered: Callable[[], range],
    whole: Collection[int] = (),
) -> Decomposition:
    """The split asked for, or else the most of the `offered` blocks that the grid is worth."""
    request = "auto" if blocks is None else check_request(blocks)
    if request != "auto":
        return decompose(grid, request, widths, whole)
    totals = offered()
    worthwhile = math.prod(axis.cells for axis in grid.axes) // _WORTHWHILE_CELLS
    for total in range(min(totals[-1], worthwhile), totals[0], -1):
        counts = _least_surface(grid, total, widths, whole)
        if not _too_narrow(grid, counts, widths):
            return Decomposition(grid, counts)
    return decompose(grid, totals[0], widths, whole)


def _too_narrow(grid: Grid, counts: Sequence[int], widths: Sequence[int]) -> InputError | None:
    for (name, axis), count, width in zip(grid.items(), counts, widths, strict=True):
        smallest, needed = axis.cells // count, max(width, 1)
        if smallest >= needed or (count == 1 and axis.periodic):
            continue
        most, blocks = axis.cells // needed, "block" if count == 1 else "blocks"
        return InputError(
            f"along {name}, {axis.cells} cells in {count} {blocks} leave a block "
            f"of size {smallest}, "
            + (f"narrower than the halo of width {width}" if width else "which is empty"),
            f"Use at most {most} along {name}." if most else f"Give {name} {needed} cells or more.",
        )
    return None


def _least_surface(
    grid: Grid, total: int, widths: Sequence[int], whole: Collection[int]
) -> tuple[int, ...]:
    def cost(counts: tuple[int, ...]) -> tuple[bool, int, float, tuple[int, ...]]:
        surface = sum(
            (count if axis.periodic and count > 1 else count - 1) / axis.cells
            for axis, count in zip(grid.axes, counts, strict=True)
        )
        is_too_narrow = _too_narrow(grid, counts, widths) is not None
        cut_lines = sum(counts[axis] > 1 for axis in whole)
        # On a tie, cut the outer axes: their strips are contiguous in memory.
        return is_too_narrow, cut_lines, round(surface, 12), counts[::-1]

    return min(_factorisations(total, len(grid)), key=cost)


def _factorisations(total: int, parts: int) -> Iterator[tuple[int, ...]]:
    if parts == 1:
        yield (total,)
        return
    small = [factor for factor in range(1, math.isqrt(total) + 1) if total % factor == 0]
    for factor in {*small, *(total // factor for factor in small)}:
        for rest in _factorisations(total // factor, parts - 1):
            yield (factor, *rest)
