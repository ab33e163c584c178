"""Boundary conditions on definitions, as arithmetic within the kernel.

A "wall" node is a definition with one side's rule. Once it is known at which offsets it is read,
each becomes a choice between the definition and the ghosts that the offset can reach.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from ..boundary.placement import Placement
from ..grid.axes import Grid
from ..grid.topology import HIGH
from ..kernel.graph import Node, Offset, apply, in_order, moved, rebuild, shift, special
from .specials import KINDS
from .tables import is_at


class Wall(NamedTuple):
    """The operands are the definition, then the rule's values."""

    axis: int
    side: int
    on_faces: bool
    rule: str
    edge: int
    """The index of the last point inside."""

    @property
    def outwards(self) -> int:
        return 1 if self.side == HIGH else -1

    @property
    def pins_face(self) -> bool:
        return self.on_faces and self.rule == "Dirichlet"


def with_wall(
    grid: Grid, operands: Sequence[Node], placement: Placement, axis: int, side: int
) -> Node:
    on_faces, rule = placement.location[axis], placement.rules[axis][side]
    edge = grid.axes[axis].cells - 1 + on_faces if side == HIGH else 0
    wall = Wall(axis, side, on_faces, type(rule).__name__, edge)
    return special("wall", operands, wall, range(len(grid)))


def without_walls(grid: Grid, root: Node, last: Sequence[int]) -> Node:
    """`root` for the indices from 0 to `last` along each axis, with no "wall" nodes."""
    walled: set[Node] = set()
    for node in in_order([root]):
        if node.kind == "wall" or walled.intersection(node.operands):
            walled.add(node)
    origin = (0,) * len(grid)

    @functools.cache
    def at(node: Node, offset: Offset) -> Node:
        if node not in walled:
            return shift(node, offset)
        if node.kind == "shift":
            return at(node.operands[0], moved(offset, node.detail))
        if node.kind == "wall":
            return beside_wall(node, offset)
        if node.kind not in KINDS:
            return rebuild(node, [at(operand, offset) for operand in node.operands])
        location = getattr(node.detail, "location", None) or origin
        ends = [line.cells - 1 + face for line, face in zip(grid.axes, location, strict=True)]
        return shift(rebuild(node, [without_walls(grid, o, ends) for o in node.operands]), offset)

    def beside_wall(node: Node, offset: Offset) -> Node:
        wall: Wall = node.detail
        inner, axis, result = node.operands[0], wall.axis, at(node.operands[0], offset)
        values = [shift(value, offset) for value in node.operands[1:]]

        def inwards(points: int) -> Node:
            by = tuple(-wall.outwards * points * (other == axis) for other in range(len(grid)))
            return at(inner, moved(offset, by))

        furthest = offset[axis] + (last[axis] if wall.side == HIGH else 0)
        for layer in range(not wall.pins_face, (furthest - wall.edge) * wall.outwards + 1):
            ghost = values[-1]
            if layer:
                cells = 2 * layer - (not wall.on_faces)
                distance = cells * grid.axes[axis].spacing
                ghost = _ghost(wall, values, inwards(cells), inwards(layer), distance)
            here = is_at(axis, wall.edge + layer * wall.outwards - offset[axis])
            result = apply("where", here, ghost, result)
        return result

    return at(root, origin)


def _ghost(wall: Wall, values: Sequence[Node], mirror: Node, edge: Node, distance: float) -> Node:
    if wall.rule == "Dirichlet":
        return values[0] * 2 - mirror
    if wall.rule == "Neumann":
        return mirror + values[0] * distance
    a, b, value = values
    if wall.on_faces:
        return mirror + (value - a * edge) / b * distance
    return (value - (a / 2 - b / distance) * mirror) / (a / 2 + b / distance)
