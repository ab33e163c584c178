"""The stencil operators, as graphs. Face i is the low face of cell i:

faces      0     1     2
centres    |  0  |  1  |
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable, Iterator

from ..grid.grid import Grid, Location
from ..grid.metrics import length
from ..kernel.graph import Node, offset_along, shift
from .weights import second_derivative_weights, staggered_weights


def shift_along(grid: Grid, node: Node, axis: int, steps: int) -> Node:
    return shift(node, offset_along(axis, steps, len(grid)))


def total(terms: Iterable[Node]) -> Node:
    return functools.reduce(operator.add, terms)


def nearest_offsets(to_faces: bool) -> tuple[int, int]:
    """The offsets of the two values between which a face, or else a centre, lies."""
    return (-1, 0) if to_faces else (0, 1)


def _pairs(
    grid: Grid, node: Node, axis: int, to_faces: bool, order: int
) -> Iterator[tuple[Node, Node]]:
    """The values at 1/2, 3/2, ... cells above and below the result's point."""
    below, above = nearest_offsets(to_faces)
    for k in range(order // 2):
        yield shift_along(grid, node, axis, above + k), shift_along(grid, node, axis, below - k)


def derivative(grid: Grid, node: Node, axis: int, to_faces: bool, order: int) -> Node:
    pairs = zip(_pairs(grid, node, axis, to_faces, order), staggered_weights(order, 1), strict=True)
    spacing = length(grid, axis, (to_faces,) * len(grid))
    return total((above - below) * (weight / spacing) for (above, below), weight in pairs)


def average(grid: Grid, node: Node, axis: int, to_faces: bool, order: int) -> Node:
    if axis not in node.axes:
        return node
    pairs = zip(_pairs(grid, node, axis, to_faces, order), staggered_weights(order, 0), strict=True)
    return total((above + below) * weight for (above, below), weight in pairs)


def laplacian(grid: Grid, node: Node, location: Location, order: int) -> Node:
    terms = []
    for axis in range(len(grid)):
        spacing = length(grid, axis, location)
        for k, weight in enumerate(second_derivative_weights(order), start=1):
            # Differences come first, so that a constant gives zero whatever the weights round to.
            around = shift_along(grid, node, axis, k) + shift_along(grid, node, axis, -k)
            terms.append((around - node * 2) * (weight / (spacing * spacing)))
    return total(terms)
