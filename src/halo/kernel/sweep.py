"""A sweep: the passes of a step that need no message, repeated in one call.

Each pass has a static region. When a sweep runs, it is also given `boxes`: for each repeat, pass
and axis, the range within that region that this block computes. That is how one program serves
blocks of any size, with or without walls, and how a deep halo shrinks from one repeat to the next.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .graph import Kernel, Node, reads


@dataclass(frozen=True)
class Fill:
    """Writes a few layers of one array, from others. Its region is the first of those layers."""

    array: str
    axis: int
    layers: tuple[Node, ...]
    shape: tuple[int, ...]
    start: tuple[int, ...]
    size: tuple[int, ...]

    @property
    def roots(self) -> list[Node]:
        return list(self.layers)


Pass = Kernel | Fill


def written_by(one: Pass) -> list[str]:
    return [one.array] if isinstance(one, Fill) else [name for name, _ in one.outputs]


@dataclass(frozen=True)
class Sweep:
    passes: tuple[Pass, ...]
    clipped: tuple[frozenset[int], ...]
    """For each pass, the axes along which its box can be smaller than its region."""
    repeats: int = 1
    """The most that a call can ask for. Asked for fewer, a sweep skips its first ones."""
    stacked: frozenset[str] = frozenset()
    """The values that differ by repeat, which is their first dimension."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.passes[0].shape

    @cached_property
    def written(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in self.passes for name in written_by(each)))

    @cached_property
    def arguments(self) -> dict[str, frozenset[int]]:
        """What it writes, then what it only reads, with the axes along which each varies."""
        read = reads(root for each in self.passes for root in each.roots)
        written = dict.fromkeys(self.written, frozenset(range(len(self.shape))))
        return written | {name: node.axes for name, node in read.items() if name not in written}

    @property
    def whole_boxes(self) -> NDArray[np.int32]:
        ranges = [[each.start, np.add(each.start, each.size)] for each in self.passes]
        return np.array([ranges] * self.repeats, np.int32).swapaxes(-1, -2)


def sweep_of(kernel: Kernel) -> Sweep:
    return Sweep((kernel,), (frozenset(),))
