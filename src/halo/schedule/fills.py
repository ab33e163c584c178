"""The operations of an exchange plan that stay within a block, as passes of a sweep."""

from __future__ import annotations

from ..boundary.condition import WallValues
from ..exchange.transfers import Copy, Strip, WallFill
from ..exchange.walls import wall_layers
from ..kernel.graph import Node, offset_along, shift
from ..kernel.sweep import Fill
from ..parallel.storage import Storage


def wrap_as_fill(storage: Storage, copy: Copy, array: Node) -> Fill:
    """The pass that fills ghosts from the other end of a periodic axis that is not split."""
    axis, ndim = copy.strip.axis, len(storage.grid)
    offsets = (offset_along(axis, int(source) - copy.write_at, ndim) for source in copy.layers[0])
    return _fill(
        storage, array, copy.strip, copy.write_at, [shift(array, each) for each in offsets]
    )


def wall_as_fill(storage: Storage, wall: WallFill, array: Node, values: WallValues) -> Fill:
    """The pass that applies a condition to a wall's face, or to the ghosts beyond it."""
    return _fill(
        storage, array, wall.strip, wall.write_at, wall_layers(storage.grid, wall, array, values)
    )


def _fill(storage: Storage, array: Node, strip: Strip, at: int, layers: list[Node]) -> Fill:
    start, size = list(strip.start), list(strip.shape)
    start[strip.axis], size[strip.axis] = int(at), 1
    shape = storage.shape_along(array.axes)
    return Fill(strip.array, strip.axis, tuple(layers), shape, tuple(start), tuple(size))
