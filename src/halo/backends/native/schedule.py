"""Decides which values a compiled kernel stores, and which it recomputes.

The kernel makes one pass along the outermost axis. At each slice (a row in 2-D, a plane in 3-D)
it first brings its rings up to date, then writes one slice of every output, in place.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from ...kernel.graph import Kernel, Node, Offset, along_axes_of, in_order, moved
from ...kernel.reach import Reach, reaches

_CHEAP = {"add", "subtract", "multiply", "negative", "abs", "minimum", "maximum"}
_COST_OF_OTHERS = 4
_COST_OF_STORING = 3


@dataclass(frozen=True, eq=False)
class Stored:
    """A value kept in scratch memory, over the box in which it is needed."""

    node: Node
    low: Offset
    high: Offset
    depth: int = 0
    """For a ring, how many slices it keeps."""

    @property
    def lead(self) -> int:
        """How many slices ahead of the outputs a ring is computed."""
        return 0 if self.node.kind == "read" else self.high[0]


@dataclass(frozen=True)
class Schedule:
    tables: list[Stored]
    """Values that vary along only some axes: computed whole, before the pass."""
    rings: list[Stored]
    """Shared intermediates, and the old values of arrays that are updated in place."""


Use = tuple[Node | None, Offset]
"""The stored node in whose loop a value is needed (None for the outputs' loop), and the offset."""


def overwritten(loop: Stored | None, offset: Offset) -> bool:
    """Whether an output array may already hold new values where this loop reads it."""
    if loop is None:
        return offset[0] <= 0 and any(offset)
    return loop.lead + offset[0] < 0


def schedule(kernel: Kernel) -> Schedule:
    ndim, order = len(kernel.shape), in_order(kernel.roots)
    origin, every_axis = (0,) * ndim, frozenset(range(ndim))
    needed, costs = reaches(kernel.roots, ndim), _costs(order)
    outputs = dict(kernel.outputs)
    uses: dict[Node, set[Use]] = defaultdict(set, {root: {(None, origin)} for root in kernel.roots})
    tables: dict[Node, Stored] = {}
    rings: dict[Node, Stored] = {}

    def first_slice(use: Use) -> int:
        return (rings[use[0]].lead if use[0] else 0) + use[1][0]

    for node in reversed(order):
        at, reach = uses[node], needed[node]
        if node.kind == "read":
            stale = node.detail in outputs and [
                use for use in at if overwritten(rings[use[0]] if use[0] else None, use[1])
            ]
            if stale:
                rings[node] = _old_values(node, reach, min(map(first_slice, stale)))
        elif node.kind == "shift":
            at = {(loop, moved(offset, node.detail)) for loop, offset in at}
        elif node.axes and any((loop.axes if loop else every_axis) != node.axes for loop, _ in at):
            tables[node] = Stored(node, reach.low, reach.high)
            at = {(node, origin)}
        elif node.axes == every_axis and (len(at) - 1) * costs[node] > _COST_OF_STORING:
            depth = reach.high[0] - min(map(first_slice, at)) + 1
            rings[node] = Stored(node, reach.low, reach.high, depth)
            at = {(node, origin)}
        for operand in node.operands:
            uses[operand] |= {(loop, along_axes_of(operand, offset)) for loop, offset in at}
    return Schedule([*reversed(tables.values())], [*reversed(rings.values())])


def _old_values(node: Node, reach: Reach, first_slice: int) -> Stored:
    return Stored(node, reach.low, reach.high, depth=1 - first_slice)


def _costs(order: list[Node]) -> dict[Node, int]:
    """Roughly, the operations per point to compute each node from nothing."""
    costs: dict[Node, int] = {}
    for node in order:
        own = 0 if node.kind in ("constant", "read", "shift") else _COST_OF_OTHERS
        inherited = sum(
            costs[operand] for operand in set(node.operands) if operand.axes == node.axes
        )
        costs[node] = (1 if node.kind in _CHEAP else own) + inherited
    return costs
