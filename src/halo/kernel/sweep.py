"""What a back end runs: kernels, fills, gathers and scatters, which are the passes of a sweep.

Each pass has a fixed region. When a sweep runs, it is also given `boxes`: for each repeat, pass
and axis, the range within that region that this block computes. That is how one program serves
blocks of any size, with or without walls, and how a deep halo shrinks from one repeat to the next.
"""

from __future__ import annotations

from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .graph import Node, Offset, Quantity, in_order, moved, read, reads
from .reach import read_reaches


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


@dataclass(frozen=True)
class AtPoints:
    """Moves numbers between a list and some points of an array. It skips those outside its box."""

    array: Quantity
    values: str
    """The list, which has a number for each point."""
    indices: str
    """Whole numbers by point and by axis, in ascending order along the first axis."""
    count: int
    shape: tuple[int, ...]
    start: tuple[int, ...]
    size: tuple[int, ...]


@dataclass(frozen=True)
class Gather(AtPoints):
    """Copies an array's values at the points to the list."""

    @property
    def roots(self) -> list[Node]:
        return [read(self.array)]

    @property
    def written(self) -> list[str]:
        return [self.values]


@dataclass(frozen=True)
class Scatter(AtPoints):
    """Gives each point the sum of the list's numbers for it, or `adds` that to what it holds."""

    adds: bool = False

    @property
    def roots(self) -> list[Node]:
        return []

    @property
    def written(self) -> list[str]:
        return [self.array.name]


Pass = Kernel | Fill | Gather | Scatter


@dataclass(frozen=True)
class Sweep:
    """Passes that need no message between them, run in one call and perhaps repeated."""

    passes: tuple[Pass, ...]
    clipped: tuple[frozenset[int], ...]
    """For each pass, the axes along which its box can be smaller than its region."""
    repeats: int = 1
    """The most that a call can ask for. Asked for fewer, a sweep skips its first ones."""
    stacked: frozenset[str] = frozenset()
    """The values that each repeat has for itself. Their first dimension is the repeat.

    If a new array is stacked, it is undefined wherever no pass writes it. A new list is zero there.
    """
    backwards: bool = False
    """Whether it takes its repeats from the last to the first, as an adjoint does."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.passes[0].shape

    @cached_property
    def written(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for each in self.passes for name in each.written))

    @cached_property
    def lists(self) -> dict[str, tuple[int, ...]]:
        """The arguments that hold numbers or indices for some points, with their shapes."""
        lists: dict[str, tuple[int, ...]] = {}
        for each in self.passes:
            if isinstance(each, AtPoints):
                lists |= {each.values: (each.count,), each.indices: (each.count, len(self.shape))}
        return lists

    @cached_property
    def quantities(self) -> dict[str, Quantity]:
        """All that its graphs read."""
        return reads(root for each in self.passes for root in each.roots)

    @cached_property
    def arguments(self) -> dict[str, frozenset[int]]:
        """What it writes, then what it only reads, with the axes along which each varies."""
        arguments = dict.fromkeys(self.written, frozenset(range(len(self.shape))))
        for name, quantity in self.quantities.items():
            # Back ends read such an array before any pass runs, and would miss its new values.
            if arguments.setdefault(name, quantity.axes) != quantity.axes:
                raise ValueError(f"a sweep cannot both write and read {name}, which lacks an axis")
        return arguments | dict.fromkeys(self.lists, frozenset[int]())

    def shape_in_repeat(self, name: str) -> tuple[int, ...]:
        """The shape of what one repeat sees of an argument."""
        if not (axes := self.arguments[name]):
            return self.lists.get(name, ())
        return tuple(length if axis in axes else 1 for axis, length in enumerate(self.shape))

    def shape_of(self, name: str) -> tuple[int, ...]:
        """The shape of an argument."""
        shape = self.shape_in_repeat(name)
        return (self.repeats, *shape) if name in self.stacked else shape

    @property
    def whole_boxes(self) -> NDArray[np.int32]:
        """The boxes in which every pass computes all of its region."""
        ranges = [[each.start, np.add(each.start, each.size)] for each in self.passes]
        return np.array([ranges] * self.repeats, np.int32).swapaxes(-1, -2)


def sweep_of(kernel: Kernel) -> Sweep:
    return Sweep((kernel,), (frozenset(),))


def with_replaced(one: Pass, replacements: Mapping[Node, Node]) -> Pass:
    """The pass with other nodes in place of some in its graphs."""
    new = dict(replacements)
    for node in in_order(one.roots, skip=replacements):
        new[node] = node.with_operands([new[operand] for operand in node.operands])
    if isinstance(one, Kernel):
        return replace(one, outputs=tuple((name, new[root]) for name, root in one.outputs))
    if isinstance(one, Fill):
        return replace(one, layers=tuple(new[root] for root in one.layers))
    return one


Region = tuple[Offset, Offset]
"""The first index along each axis, and the end."""


def regions_read(passes: Iterable[Pass], names: Container[str]) -> Iterator[Region]:
    """What each pass reads of each of these arrays."""
    for each in passes:
        for name, reach in read_reaches(each.roots, len(each.shape)).items():
            if name in names:
                yield moved(each.start, reach.low), moved(moved(each.start, each.size), reach.high)


def enclosing(regions: Iterable[Region]) -> Region:
    firsts, ends = zip(*regions, strict=True)
    return tuple(np.min(firsts, axis=0).tolist()), tuple(np.max(ends, axis=0).tolist())


def in_wider_arrays(sweep: Sweep, low: Sequence[int], high: Sequence[int]) -> Sweep:
    """The same sweep on arrays that have so many further layers along each axis."""
    shape = tuple(map(sum, zip(low, sweep.shape, high, strict=True)))
    passes = (replace(p, shape=shape, start=moved(p.start, tuple(low))) for p in sweep.passes)
    return replace(sweep, passes=tuple(passes))
