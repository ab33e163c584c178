"""How deep the halos must be for several stages to run on one exchange.

Each stage computes a margin of ghosts too, for those after it to read:

    received   | | | |###########| | | |
    1st stage    | | |###########| | |
    2nd stage      | |###########| |
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..grid.topology import wall_sides
from ..kernel.reach import Widths
from ..parallel.decomposition import Decomposition
from ..program.program import Program
from ..program.stage import Stage

Layers = NDArray[np.int64]
"""A number of layers for each axis and side."""


class Depth(NamedTuple):
    axes: frozenset[int]
    """The axes whose ghosts are filled once, at the start, and not before each stage."""
    margins: list[list[Layers]]
    """For each repeat and each stage, what it computes beyond the block."""
    ghosts: dict[str, Layers]
    """The ghosts that each array must hold at the start."""

    def widths(self, name: str) -> Widths:
        return tuple((int(low), int(high)) for low, high in self.ghosts[name])

    def deepest(self, ndim: int) -> Layers:
        return np.max([np.zeros((ndim, 2), int), *self.ghosts.values()], axis=0)


def depth_of(stages: Sequence[Stage], repeats: int, split: Decomposition) -> Depth:
    """Work back from the last stage, which computes only the block's own points."""
    ndim = len(split.counts)
    axes = {axis for axis, count in enumerate(split.counts) if count > 1}
    own = sorted({axis for stage in stages for array in stage.arrays for axis in array.axes})
    if repeats > 1 and len(own) > 1 and not wall_sides(split.grid.axes[own[0]]):
        # Otherwise a step's first row would have to wait for the last row of the one before.
        axes.add(own[0])
    is_deep, none = np.array([[axis in axes] for axis in range(ndim)]), np.zeros((ndim, 2), int)
    widths = [
        {name: np.where(is_deep, reach.widths, 0) for name, reach in stage.reads.items()}
        for stage in stages
    ]
    ghosts: dict[str, Layers] = {}
    margins: list[list[Layers]] = [[] for _ in range(repeats)]
    for of_repeat in reversed(margins):
        for stage, of_stage in zip(reversed(stages), reversed(widths), strict=True):
            margin = np.max([none, *(ghosts.pop(name, none) for name in stage.assigned)], axis=0)
            of_repeat.insert(0, margin)
            for name, width in of_stage.items():
                ghosts[name] = np.maximum(ghosts.get(name, none), margin + width)
    return Depth(frozenset(axes), margins, ghosts)


def blocking_depth(program: Program, split: Decomposition, steps: int) -> Depth:
    """The halos for so many steps. With one, each stage has an exchange and needs no margin."""
    return depth_of(program.step if steps > 1 else [], steps, split)


def too_narrow(depth: Depth, split: Decomposition) -> int | None:
    """An axis along which a block's ghosts reach beyond its neighbour, or to that one's wall."""
    deepest = depth.deepest(len(split.counts))
    for axis, (line, sizes) in enumerate(zip(split.grid.axes, split.sizes, strict=True)):
        room = sizes.min() - 1 if wall_sides(line) else sizes.min()
        if len(sizes) > 1 and deepest[axis].max() > room:
            return axis
    return None
