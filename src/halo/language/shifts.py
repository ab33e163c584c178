"""The pieces that every stencil is made of. Face i is the low face of cell i:

faces      0     1     2
centres    |  0  |  1  |
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable

from ..grid.grid import Grid
from ..kernel.graph import Node, offset_along, shift


def shift_along(grid: Grid, node: Node, axis: int, steps: int) -> Node:
    return shift(node, offset_along(axis, steps, len(grid)))


def total(terms: Iterable[Node]) -> Node:
    return functools.reduce(operator.add, terms)


def nearest_offsets(to_faces: bool) -> tuple[int, int]:
    """The offsets of the two values between which a face, or else a centre, lies."""
    return (-1, 0) if to_faces else (0, 1)
