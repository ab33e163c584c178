"""How far from the point being computed each value is needed, and what it costs."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from ..errors import InputError
from .graph import Node, Offset, along_axes_of, in_order, moved

_FREE = {"constant", "read", "shift", "negative"}
SLOW = {"divide", "sqrt", "power", "exp", "log", "sin", "cos", "tan", "tanh", "erf"}
SLOW_COST = 10
MOST_NEIGHBOURS = 20_000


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
        if len(at) > MOST_NEIGHBOURS:
            raise InputError(
                f"these stencils are nested so deeply that a point reads over {MOST_NEIGHBOURS} "
                "others",
                "Keep a part in a field of its own, and compute that under updates.",
            )
        if node.kind == "shift":
            at = {moved(offset, node.detail) for offset in at}
        for operand in node.operands:
            projected = at if operand.axes == node.axes else {along_axes_of(operand, o) for o in at}
            needed.setdefault(operand, set()).update(projected)
    return {node: Reach(frozenset(at)) for node, at in needed.items()}


def read_reaches(roots: Iterable[Node], ndim: int) -> dict[str, Reach]:
    """As `reaches`, for the arrays that are read."""
    return {node.detail: at for node, at in reaches(roots, ndim).items() if node.kind == "read"}


def costs(order: list[Node], ndim: int, kept: Callable[[Node, int], bool]) -> dict[Node, int]:
    """Roughly, each node's operations per point. A node that is `kept` is free to its users."""
    total: dict[Node, int] = {}
    to_users: dict[Node, int] = {}
    for node in order:
        own = 0 if node.kind in _FREE else SLOW_COST if node.kind in SLOW else 1
        total[node] = own + sum(to_users[operand] for operand in set(node.operands))
        to_users[node] = 0 if len(node.axes) < ndim or kept(node, total[node]) else total[node]
    return total
