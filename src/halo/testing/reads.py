"""Measures how far a user's step reads, by poisoning one layer while the domain sends nothing."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .case import Case
from .step_trial import Ranges, StepTrial, changed
from .user_trial import SilentDomain, UserFunction


class Reads(NamedTuple):
    """What a step reads along one axis."""

    reach: int = 0
    """The most points between a value and what it depends on, through all stages."""
    is_too_far: bool = False
    wraps_round: bool = False
    """Whether it reads past one end of the stored block, and so from the other end."""
    is_whole_block: bool = False
    is_whole_grid: bool = False
    """Whether the user's own messages carry a value to every block, which hides the reach."""


class SilentTrial(StepTrial):
    """Each exchange puts ones in the points that it owes, unless they are poisoned."""

    def __init__(self, case: Case, step: UserFunction, values: Ranges) -> None:
        super().__init__(case, step, SilentDomain)
        for name, points in self.each_field():
            self.no_poison[name][~points.owned | points.pinned] = 1
        self._samples = list(self.samples(values))

    def reads(self, axis: str) -> Reads:
        """Along an axis on which the blocks are alike, and longer than the step's stencil."""
        number = self.case.grid.names.index(axis)
        line = self.lines[number]
        first, last = line.low, line.low + len(line.parts[0]) - 1
        middle = (first + last) // 2
        reached = self._reached(number, middle, blocks=slice(1))
        if reached[0, [first, last]].any():
            is_shared = len(reached) > 1 and bool(reached[1:, middle].all())
            return Reads(is_whole_block=not is_shared, is_whole_grid=is_shared)
        offsets = middle - np.flatnonzero(reached[0])
        low, high = int(-offsets.min(initial=0)), int(offsets.max(initial=0))
        from_low, from_high = (self._reached(number, end, slice(None)) for end in (0, -1))
        return Reads(
            reach=max(low, high),
            is_too_far=low > line.low or high > line.high,
            wraps_round=bool(from_high[:, :middle].any() or from_low[:, middle + 1 :].any()),
        )

    def _reached(self, axis: int, layer: int, blocks: slice) -> NDArray[np.bool_]:
        """For each block and each of its layers, whether poison in one layer changes it."""
        mask = np.zeros((len(self.positions), *self.block_shape), bool)
        np.moveaxis(mask, axis + 1, 1)[blocks, layer] = True
        masks, reached = dict.fromkeys(self.dtypes, mask), np.zeros_like(mask)
        in_exchanges = layer in (0, -1)  # an exchange leaves the middle alone
        for sample in self._samples:
            for result in self.poisoned(sample, masks, in_exchanges=in_exchanges):
                for name, array in result.items():
                    reached |= self.anywhere_leading(
                        changed(array, sample.result[name]) & self.counted(name)
                    )
        others = tuple(1 + other for other in range(len(self.lines)) if other != axis)
        return np.asarray(reached.any(axis=others))
