"""What a condition writes into a strip, as graphs. A model's run and a `Domain` both use these."""

from __future__ import annotations

import functools

from ..boundary.condition import WallValues
from ..grid.grid import Grid
from ..kernel.graph import Node, offset_along, shift
from .transfers import WallFill


def wall_layers(grid: Grid, fill: WallFill, array: Node, values: WallValues) -> list[Node]:
    """A graph for each layer of the strip. Its shifts of `array` count from the first layer."""
    closure = fill.placement.closure(fill.strip.axis, fill.side)

    def neighbour(position: int, steps: int) -> Node:
        return shift(array, offset_along(closure.axis, position + steps, len(grid)))

    return [
        closure.ghost(grid, values, layer, functools.partial(neighbour, position))
        for position, layer in enumerate(fill.layer_numbers)
    ]
