"""A user's domain at other sizes and splits: those to try, and those that are simpler.

Each case compiles the user's code anew, so only a few can be tried. The first ones are therefore
chosen to cover every axis, and shrinking takes a few long strides. All ranks draw the same cases.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from ..errors import InputError
from ..parallel.transport import transport_class
from .case import Case
from .grid_strategies import resized
from .reference import width_pairs
from .reference_grid import folds
from .strategies import block_totals, fewest_cells

Counts = dict[str, int]

_MOST_ALONG_AN_AXIS = 4
_TELLS_SIDES_APART = 3  # of two blocks in a ring, each is the other's neighbour on both sides
_MOST_DEVICES = 9
_MOST_CELLS = 200_000  # at which the domain's own size is still tried
_DRAWS = 200
_WIDTHS_IN_A_ROOMY_BLOCK = 10  # its middle is clear of the edges for four stages


def cells_of(case: Case) -> Counts:
    return {axis: line.cells for axis, line in case.grid.items()}


def blocks_of(case: Case) -> Counts:
    return {axis: case.blocks.get(axis, 1) for axis in case.grid}


def is_even(case: Case) -> bool:
    return not any(case.grid[axis].cells % count for axis, count in case.blocks.items())


def possible_totals(case: Case) -> range:
    """The numbers of blocks that the case's transport can run, even if on fewer cores."""
    totals = block_totals(case.transport)
    if case.transport == "shard_map":
        try:
            transport_class(case.transport)({"x": _MOST_DEVICES})
        except InputError:
            return totals
        return range(totals[0], max(totals[-1], _MOST_DEVICES) + 1)
    return totals


@dataclass(frozen=True)
class Variants:
    """The cases like one, within what the user allows to change."""

    like: Case
    resize: bool = True
    resplit: bool = True
    uneven: bool = True
    whole: Collection[str] = ()

    def splits(self) -> list[Counts]:
        """Every split that may be tried, from the fewest blocks to the most."""
        if not self.resplit:
            return [blocks_of(self.like)]
        totals = possible_totals(self.like)
        most = max(_MOST_ALONG_AN_AXIS, totals[0])
        along = [[1] if axis in self.whole else range(1, most + 1) for axis in self.like.grid]
        fitting = [counts for counts in itertools.product(*along) if math.prod(counts) in totals]
        return [dict(zip(self.like.grid, c, strict=True)) for c in sorted(fitting, key=math.prod)]

    def unsplit_with_ghosts(self) -> list[str]:
        """The axes that have ghosts, and that no case splits."""
        splits, widths = self.splits(), width_pairs(self.like.grid, self.like.width)
        return [a for a in widths if any(widths[a]) and all(split[a] == 1 for split in splits)]

    @property
    def _widest(self) -> int:
        return max(1, *map(max, width_pairs(self.like.grid, self.like.width).values()))

    def modest(self, blocks: Counts, extra: int = 0) -> Case | None:
        """The case whose blocks just have a middle, which no exchange sends."""
        return self.with_blocks_of(2 * self._widest + 1, blocks, extra)

    def roomy(self, blocks: Counts) -> Case | None:
        """The case whose blocks are alike, and much larger than a stencil."""
        return self.with_blocks_of(_WIDTHS_IN_A_ROOMY_BLOCK * self._widest, blocks)

    def roomy_like(self, case: Case) -> Case:
        """As `roomy`, and no coarser than a case, whose errors may not show on a coarse grid."""
        blocks = blocks_of(case)
        if not (roomy := self.roomy(blocks)):
            return case
        cells = {
            axis: max(least, case.grid[axis].cells // blocks[axis] * blocks[axis])
            for axis, least in cells_of(roomy).items()
        }
        return self.case(cells, blocks) or roomy

    def is_roomy(self, case: Case) -> bool:
        least = _WIDTHS_IN_A_ROOMY_BLOCK * self._widest
        return all(case.grid[axis].cells >= least for axis in self.unsplit_with_ghosts())

    def with_blocks_of(self, size: int, blocks: Counts, extra: int = 0) -> Case | None:
        """The case whose blocks have `size` more cells than they need. `extra` makes it uneven."""
        cells = {}
        for axis, count in blocks.items():
            each = math.ceil(self._fewest(axis, count) / count) + size
            cells[axis] = count * each + (extra % count if self.uneven else 0)
        if folds(self.like.grid) and cells["x"] % 2:
            stays_alike = blocks["x"] if blocks["x"] % 2 else 1
            cells["x"] += stays_alike
        return self.case(cells, blocks)

    def case(self, cells: Counts, blocks: Counts) -> Case | None:
        """The case with these cells and blocks, if it is allowed and makes a domain."""
        cells = cells if self.resize else cells_of(self.like)
        if any(cells[axis] < self._fewest(axis, count) for axis, count in blocks.items()):
            return None
        try:
            cuts = {axis: count for axis, count in blocks.items() if count > 1}
            case = replace(self.like, grid=resized(self.like.grid, cells), blocks=cuts)
            case.domain()
        except InputError:
            return None
        return case if self.uneven or is_even(case) else None

    def _fewest(self, axis: str, blocks: int) -> int:
        sides = width_pairs(self.like.grid, self.like.width)[axis]
        return fewest_cells(self.like.grid[axis], sides, blocks)

    def drawn(self) -> Iterator[Case]:
        """Different cases, of which the first find the most."""
        seen = set()
        for case in filter(None, self._candidates()):
            if (key := repr((cells_of(case), case.blocks))) not in seen:
                seen.add(key)
                yield case

    def _candidates(self) -> Iterator[Case | None]:
        generator, splits = np.random.default_rng(self.like.seed), self.splits()
        if not splits:
            return
        covering = [max(splits, key=_merit_along(axis)) for axis in self.like.grid]
        for blocks in covering:
            yield self.modest(blocks)
            yield self.modest(blocks, extra=1)
        if self.unsplit_with_ghosts():
            yield self.roomy(splits[0])
        # A coarse grid can make a step so small that its errors drown in round-off.
        if math.prod(cells_of(self.like).values()) <= _MOST_CELLS:
            own = blocks_of(self.like)
            yield self.case(
                cells_of(self.like), own if self.like.blocks and own in splits else covering[0]
            )
        yield self.with_blocks_of(0, covering[-1], extra=1)
        yield self.with_blocks_of(2, splits[0])
        for _ in range(_DRAWS):
            size, extra, split = generator.integers([6, _MOST_ALONG_AN_AXIS, len(splits)]).tolist()
            yield self.with_blocks_of(size, splits[split], extra)

    def shrunk(self, case: Case, fails: Callable[[Case], bool]) -> Case:
        """The simplest case found that still fails: first with fewer blocks, then fewer cells."""

        def first_failing(candidates: list[Case | None]) -> Case:
            return next(filter(fails, filter(None, candidates)), case)

        blocks = blocks_of(case)
        fewer = [
            split
            for split in self.splits()
            if split != blocks and all(split[axis] <= blocks[axis] for axis in split)
        ]
        extra = 0 if is_even(case) else 1
        case = first_failing([self.modest(split, extra) for split in fewer])
        smaller = [
            each
            for size, extra in itertools.product(range(4), range(1 + extra))
            if (each := self.with_blocks_of(size, blocks_of(case), extra))
            and sum(cells_of(each).values()) < sum(cells_of(case).values())
        ]
        return first_failing([*smaller])


def _merit_along(axis: str) -> Callable[[Mapping[str, int]], tuple[int, ...]]:
    """Ranks splits by what they can show along an axis, and then along the others."""

    def merit(blocks: Mapping[str, int]) -> tuple[int, ...]:
        useful = {name: min(count, _TELLS_SIDES_APART) for name, count in blocks.items()}
        return useful[axis], sum(count > 1 for count in useful.values()), sum(useful.values())

    return merit
