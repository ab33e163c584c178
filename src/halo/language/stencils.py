"""The stencil operators, as graphs. Face i is the low face of cell i:

faces      0     1     2
centres    |  0  |  1  |
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Iterator

from ..grid.axes import Grid
from ..kernel.graph import Node, shift
from .weights import second_derivative_weights, staggered_weights


def shift_along(grid: Grid, node: Node, axis: int, steps: int) -> Node:
    return shift(node, tuple(steps * (other == axis) for other in range(len(grid))))


def total(terms: Iterable[Node]) -> Node:
    return functools.reduce(operator.add, terms)


def _pairs(
    grid: Grid, node: Node, axis: int, to_faces: bool, order: int
) -> Iterator[tuple[Node, Node]]:
    """The values at 1/2, 3/2, ... cells above and below the result's point."""
    for k in range(order // 2):
        above, below = k + 1 - to_faces, -k - to_faces
        yield shift_along(grid, node, axis, above), shift_along(grid, node, axis, below)


def derivative(grid: Grid, node: Node, axis: int, to_faces: bool, order: int) -> Node:
    pairs = zip(_pairs(grid, node, axis, to_faces, order), staggered_weights(order, 1), strict=True)
    spacing = grid.axes[axis].spacing
    return total((above - below) * (weight / spacing) for (above, below), weight in pairs)


def average(grid: Grid, node: Node, axis: int, to_faces: bool, order: int) -> Node:
    if axis not in node.axes:
        return node
    pairs = zip(_pairs(grid, node, axis, to_faces, order), staggered_weights(order, 0), strict=True)
    return total((above + below) * weight for (above, below), weight in pairs)


def laplacian(grid: Grid, node: Node, order: int) -> Node:
    # Differences come first, so that a constant gives exactly zero whatever the weights round to.
    return total(
        (shift_along(grid, node, axis, k) + shift_along(grid, node, axis, -k) - node * 2)
        * (weight / grid.axes[axis].spacing ** 2)
        for axis in range(len(grid))
        for k, weight in enumerate(second_derivative_weights(order), start=1)
    )
