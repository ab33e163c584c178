"""Boundary conditions as arithmetic within the kernel: on definitions, and those that read fields.

A `Walled` node is a definition with one side's condition. Once it is known at which offsets it is
read, each becomes a choice between the definition and the ghosts that the offset can reach.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from dataclasses import dataclass

from ..boundary.condition import WallValues, expressions_of
from ..boundary.ghosts import Closure
from ..grid.grid import Grid, location_of
from ..grid.metrics import edge_index
from ..grid.profiles import is_at
from ..grid.topology import HIGH, outwards
from ..kernel.derivatives import tangents
from ..kernel.graph import (
    Node,
    Offset,
    Quantity,
    Shift,
    apply,
    constant,
    in_order,
    interned,
    moved,
    offset_along,
    read,
    reads,
    shift,
)
from ..kernel.reach import reaches
from .opaque import Along, Edge, Opaque, Reduced, Sampled, leaves, replaced
from .points import PointSet
from .shifts import shift_along


@dataclass(frozen=True, eq=False, repr=False)
class Walled(Node):
    """Its operands are the definition, and then the condition's values on the wall."""

    closure: Closure
    edge: int
    """The global index of the outermost point inside the wall."""

    @property
    def values(self) -> WallValues:
        return dict(zip(expressions_of(self.closure.formula), self.operands[1:], strict=True))


def with_wall(grid: Grid, node: Node, closure: Closure, values: WallValues) -> Node:
    """`node`, with a condition in place of what it computes on one wall and beyond."""
    edge = edge_index(grid, closure.axis, closure.side, closure.on_faces)
    ghost = closure.ghost(grid, values, 1, lambda _: node)
    axes = node.axes | ghost.axes | {closure.axis}
    return interned(Walled((node, *values.values()), axes, closure, edge))


def ghost_weights(grid: Grid, closure: Closure, values: WallValues, layer: int) -> dict[int, Node]:
    """A ghost's derivative by each point that it reads, under that point's offset from it."""
    offsets: dict[str, int] = {}

    def stand_in(steps: int) -> Node:
        offsets[name := f"neighbour {steps}"] = steps
        return read(Quantity(name))

    ghost = closure.ghost(grid, values, layer, stand_in)
    used = [name for name in reads([ghost]) if name in offsets]
    return {offsets[name]: tangents([ghost], {name: constant(1)})[0] for name in used}


def without_walls(grid: Grid, root: Node, last: Sequence[int], first: Sequence[int] = ()) -> Node:
    """`root` with no `Walled` nodes, for the indices from `first` or 0 to `last` on each axis."""
    first = first or [0] * len(last)
    walls_within: dict[Node, bool] = {}

    def has_wall(top: Node) -> bool:
        for node in in_order([top], skip=walls_within):
            within = (walls_within[operand] for operand in node.operands)
            walls_within[node] = isinstance(node, Walled) or any(within)
        return walls_within[top]

    @functools.cache
    def at(node: Node, offset: Offset) -> Node:
        if not has_wall(node):
            return shift(node, offset)
        if isinstance(node, Shift):
            return at(node.operands[0], moved(offset, node.offset))
        if isinstance(node, Walled):
            return beside_wall(node, offset)
        if isinstance(node, Opaque):
            return shift(as_a_whole(node), offset)
        return node.with_operands([at(operand, offset) for operand in node.operands])

    @functools.cache
    def as_a_whole(node: Opaque) -> Node:
        """An opaque node is computed once, for every offset at which it is read."""
        low, high = [0] * len(grid), _last_indices(grid, node)
        if isinstance(node, Along):
            reach = reaches([root], len(grid))[node]
            for axis in set(range(len(grid))) - {node.axis}:
                low[axis], high[axis] = first[axis] + reach.low[axis], last[axis] + reach.high[axis]
        return node.with_operands([without_walls(grid, each, high, low) for each in node.operands])

    def beside_wall(node: Walled, offset: Offset) -> Node:
        closure, definition = node.closure, node.operands[0]
        axis, direction = closure.axis, outwards(closure.side)

        def neighbour(steps: int) -> Node:
            return at(definition, moved(offset, offset_along(axis, steps, len(grid))))

        result = neighbour(0)
        furthest = offset[axis] + (last[axis] if closure.side == HIGH else first[axis])
        first_layer = 0 if closure.pins_wall_face else 1
        for layer in range(first_layer, (furthest - node.edge) * direction + 1):
            index = node.edge + layer * direction
            values = {
                role: at(_seen_from(grid, value, closure, index), offset)
                for role, value in node.values.items()
            }
            ghost = closure.ghost(grid, values, layer, neighbour, offset)
            result = apply("where", is_at(axis, index - offset[axis]), ghost, result)
        return result

    return at(root, (0,) * len(grid))


def _seen_from(grid: Grid, value: Node, closure: Closure, index: int) -> Node:
    """A boundary value at one index across its wall, from where each edge is just a neighbour.

    So an edge costs no array, and in a solve it may be the unknown's.
    """
    neighbours: dict[Node, Node] = {}
    for leaf in leaves([value]):
        if isinstance(leaf, Edge) and (leaf.axis, leaf.side) == (closure.axis, closure.side):
            neighbours[leaf] = shift_along(grid, leaf.operands[0], leaf.axis, leaf.index - index)
    return replaced([value], neighbours)[0]


def _last_indices(grid: Grid, node: Opaque) -> list[int]:
    location = (False,) * len(grid)
    if isinstance(node, Sampled | Along):
        location = node.location
    elif isinstance(node, Reduced) and not isinstance(node.over, PointSet):
        location = location_of(node.over)
    return [edge_index(grid, axis, HIGH, on_faces) for axis, on_faces in enumerate(location)]
