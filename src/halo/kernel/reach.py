"""How far from the point being computed each value is needed, and what it costs."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from .graph import Apply, Node, Offset, Read, Shift, along_axes_of, in_order, moved

MOST_NEIGHBOURS = 20_000

Widths = tuple[tuple[int, int], ...]
"""For each axis, a number of layers on the low side and on the high side."""


@dataclass(frozen=True)
class Reach:
    """A set of offsets from the point being computed."""

    offsets: frozenset[Offset]

    def __or__(self, other: Reach) -> Reach:
        return Reach(self.offsets | other.offsets)

    def around(self, centres: Reach, axes: Container[int]) -> Reach:
        """These offsets from each of the `centres`, whose steps count only along the `axes`."""
        own = {tuple(n if a in axes else 0 for a, n in enumerate(at)) for at in centres.offsets}
        return Reach(frozenset(moved(offset, centre) for offset in self.offsets for centre in own))

    @property
    def low(self) -> Offset:
        return tuple(map(min, zip(*self.offsets, strict=True)))

    @property
    def high(self) -> Offset:
        return tuple(map(max, zip(*self.offsets, strict=True)))

    @property
    def widths(self) -> Widths:
        return tuple((max(0, -a), max(0, b)) for a, b in zip(self.low, self.high, strict=True))

    @property
    def is_pointwise(self) -> bool:
        return not any(map(any, self.offsets))

    @property
    def corners(self) -> bool:
        """Whether some offset lies diagonally from the point."""
        return any(sum(map(bool, offset)) > 1 for offset in self.offsets)


def widest(every: Iterable[Widths], ndim: int) -> Widths:
    """The least widths that hold all of these."""
    widths = [((0, 0),) * ndim, *every]
    return tuple((int(low), int(high)) for low, high in np.max(widths, axis=0))


def reaches(roots: Iterable[Node], ndim: int) -> dict[Node, Reach]:
    """For every node under the roots, the offsets at which the roots need it."""
    roots = list(roots)
    needed: dict[Node, set[Offset]] = {root: {(0,) * ndim} for root in roots}
    for node in reversed(in_order(roots)):
        at = needed[node]
        if len(at) > MOST_NEIGHBOURS:
            raise InputError(
                f"these stencils are nested so deeply that a point reads over {MOST_NEIGHBOURS} "
                "others",
                "Keep a part in a field of its own, and compute that under updates.",
            )
        if isinstance(node, Shift):
            at = {moved(offset, node.offset) for offset in at}
        for operand in node.operands:
            projected = at if operand.axes == node.axes else {along_axes_of(operand, o) for o in at}
            needed.setdefault(operand, set()).update(projected)
    return {node: Reach(frozenset(at)) for node, at in needed.items()}


def read_reaches(roots: Iterable[Node], ndim: int) -> dict[str, Reach]:
    """The offsets at which the roots read each quantity, by its name."""
    return {node.name: at for node, at in reaches(roots, ndim).items() if isinstance(node, Read)}


def costs(order: list[Node], ndim: int, kept: Callable[[Node, int], bool]) -> dict[Node, int]:
    """Roughly, each node's operations per point. A node that is `kept` is free to its users."""
    total: dict[Node, int] = {}
    to_users: dict[Node, int] = {}
    for node in order:
        own = node.primitive.cost if isinstance(node, Apply) else 0
        total[node] = own + sum(to_users[operand] for operand in set(node.operands))
        to_users[node] = 0 if len(node.axes) < ndim or kept(node, total[node]) else total[node]
    return total
