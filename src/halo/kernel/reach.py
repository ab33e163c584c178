"""How far from the point being computed each value is needed: one backward pass."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from .graph import Node, Offset, along_axes_of, in_order, moved


@dataclass(frozen=True)
class Reach:
    """A set of offsets from the point being computed."""

    offsets: frozenset[Offset]

    def __or__(self, other: Reach) -> Reach:
        return Reach(self.offsets | other.offsets)

    @property
    def low(self) -> Offset:
        return tuple(map(min, zip(*self.offsets, strict=True)))

    @property
    def high(self) -> Offset:
        return tuple(map(max, zip(*self.offsets, strict=True)))

    @property
    def widths(self) -> tuple[tuple[int, int], ...]:
        return tuple((max(0, -a), max(0, b)) for a, b in zip(self.low, self.high, strict=True))

    @property
    def corners(self) -> bool:
        return any(sum(map(bool, offset)) > 1 for offset in self.offsets)


def reaches(roots: Iterable[Node], ndim: int) -> dict[Node, Reach]:
    """For every node under the roots, the offsets at which the roots need it."""
    roots = list(roots)
    needed: dict[Node, set[Offset]] = {root: {(0,) * ndim} for root in roots}
    for node in reversed(in_order(roots)):
        at = needed[node]
        if node.kind == "shift":
            at = {moved(offset, node.detail) for offset in at}
        for operand in node.operands:
            projected = at if operand.axes == node.axes else {along_axes_of(operand, o) for o in at}
            needed.setdefault(operand, set()).update(projected)
    return {node: Reach(frozenset(at)) for node, at in needed.items()}


def read_reaches(roots: Iterable[Node], ndim: int) -> dict[str, Reach]:
    """As `reaches`, for the arrays that are read."""
    return {node.detail: at for node, at in reaches(roots, ndim).items() if node.kind == "read"}
