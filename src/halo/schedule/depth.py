"""How deep the halos must be for several stages to run on one exchange.

Each stage computes a margin of ghosts too, for those after it to read:

    received   | | | |###########| | | |
    1st stage    | | |###########| | |
    2nd stage      | |###########| |
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..kernel.reach import read_reaches
from ..parallel.decomposition import Decomposition
from ..parallel.storage import Widths
from ..program.stage import Stage

Layers = NDArray[np.int64]
"""By axis and side."""


class Depth(NamedTuple):
    axes: frozenset[int]
    """Those whose ghosts are filled once, at the start, and not before each stage."""
    margins: list[list[Layers]]
    """What each stage of each repeat computes beyond the block."""
    ghosts: dict[str, Layers]
    """What each array must hold at the start."""

    def widths(self, name: str) -> Widths:
        return tuple((int(low), int(high)) for low, high in self.ghosts[name])

    def deepest(self, ndim: int) -> Layers:
        return np.max([np.zeros((ndim, 2), int), *self.ghosts.values()], axis=0)


def depth_of(
    stages: Sequence[Stage], repeats: int, split: Decomposition, arrays: Collection[str]
) -> Depth:
    ndim = len(split.counts)
    axes = {axis for axis, count in enumerate(split.counts) if count > 1}
    if repeats > 1 and ndim > 1 and split.grid.axes[0].periodic:
        axes.add(0)  # else a step's first row would have to wait for the last row of the one before
    deep, none = np.array([[axis in axes] for axis in range(ndim)]), np.zeros((ndim, 2), int)
    reads = [
        {
            name: np.array(reach.widths) * deep
            for name, reach in read_reaches(stage.outputs.values(), ndim).items()
            if name in arrays
        }
        for stage in stages
    ]
    ghosts: dict[str, Layers] = {}
    margins: list[list[Layers]] = [[] for _ in range(repeats)]
    for own in reversed(margins):
        for stage, widths in zip(reversed(stages), reversed(reads), strict=True):
            margin = np.max([none, *(ghosts.pop(name, none) for name in stage.outputs)], axis=0)
            own.insert(0, margin)
            for name, width in widths.items():
                ghosts[name] = np.maximum(ghosts.get(name, none), margin + width)
    return Depth(frozenset(axes), margins, ghosts)


def too_narrow(depth: Depth, split: Decomposition) -> int | None:
    """An axis along which a block's ghosts reach beyond its neighbour, or to that one's wall."""
    deepest = depth.deepest(len(split.counts))
    for axis, (line, sizes) in enumerate(zip(split.grid.axes, split.sizes, strict=True)):
        if len(sizes) > 1 and deepest[axis].max() + (not line.periodic) > sizes.min():
            return axis
    return None
