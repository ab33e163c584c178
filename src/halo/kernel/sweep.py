"""What a back end runs: kernels and fills, which are the passes of a sweep.

Each pass has a fixed region. When a sweep runs, it is also given `boxes`: for each repeat, pass
and axis, the range within that region that this block computes. That is how one program serves
blocks of any size, with or without walls, and how a deep halo shrinks from one repeat to the next.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .graph import Node, reads


@dataclass(frozen=True)
class Kernel:
    """Assigns all its outputs at once, within a region of arrays of one `shape`.

    Each output replaces the array of its name, which keeps its values outside the region.
    An array that does not vary along an axis has length 1 there, and a scalar has no dimensions.
    """

    outputs: tuple[tuple[str, Node], ...]
    shape: tuple[int, ...]
    start: tuple[int, ...]
    size: tuple[int, ...]

    @property
    def roots(self) -> list[Node]:
        return [node for _, node in self.outputs]

    @property
    def written(self) -> list[str]:
        return [name for name, _ in self.outputs]


@dataclass(frozen=True)
class Fill:
    """Writes a few layers of one array, from its other layers. Its region is the first of them."""

    array: str
    axis: int
    layers: tuple[Node, ...]
    shape: tuple[int, ...]
    start: tuple[int, ...]
    size: tuple[int, ...]

    @property
    def roots(self) -> list[Node]:
        return list(self.layers)

    @property
    def written(self) -> list[str]:
        return [self.array]


Pass = Kernel | Fill


@dataclass(frozen=True)
class Sweep:
    """Passes that need no message between them, run in one call and perhaps repeated."""

    passes: tuple[Pass, ...]
    clipped: tuple[frozenset[int], ...]
    """For each pass, the axes along which its box can be smaller than its region."""
    repeats: int = 1
    """The most that a call can ask for. Asked for fewer, a sweep skips its first ones."""
    stacked: frozenset[str] = frozenset()
    """The values that differ from one repeat to the next. Their first dimension is the repeat."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.passes[0].shape

    @cached_property
    def written(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in self.passes for name in each.written))

    @cached_property
    def arguments(self) -> dict[str, frozenset[int]]:
        """What it writes, then what it only reads, with the axes along which each varies."""
        arguments = dict.fromkeys(self.written, frozenset(range(len(self.shape))))
        for name, quantity in reads(root for each in self.passes for root in each.roots).items():
            # Back ends read such an array before any pass runs, and would miss its new values.
            if arguments.setdefault(name, quantity.axes) != quantity.axes:
                raise ValueError(f"a sweep cannot both write and read {name}, which lacks an axis")
        return arguments

    @property
    def whole_boxes(self) -> NDArray[np.int32]:
        """The boxes in which every pass computes all of its region."""
        ranges = [[each.start, np.add(each.start, each.size)] for each in self.passes]
        return np.array([ranges] * self.repeats, np.int32).swapaxes(-1, -2)


def sweep_of(kernel: Kernel) -> Sweep:
    return Sweep((kernel,), (frozenset(),))
