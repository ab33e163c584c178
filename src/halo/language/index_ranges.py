"""Which indices of each array an expression needs, and so which walls it reads beyond."""

from __future__ import annotations

from collections.abc import Iterator

from ..boundary.ghosts import Closure
from ..grid.grid import Grid, location_of, shape_at
from ..grid.topology import outwards
from ..kernel.graph import Node, Shift, in_order
from .opaque import Along, Edge, Reduced, Sampled
from .points import IndexRanges, PointSet
from .walled import Walled, ghost_weights


def needed_ranges(grid: Grid, root: Node, ranges: IndexRanges) -> dict[Node, IndexRanges]:
    """The indices of each node that are needed to compute `root` over `ranges`."""
    order, walled = in_order([root]), set[Node]()
    for node in order:
        if isinstance(node, Walled) or walled.intersection(node.operands):
            walled.add(node)
    boxes: dict[Node, set[IndexRanges]] = {root: {ranges}}
    for node in (node for node in reversed(order) if node in boxes):
        # One box around the arms of a star would reach a corner, and what its walls read there.
        for box in boxes[node] if node in walled else [_around(boxes[node])]:
            for operand, needed in _of_operands(grid, node, box):
                boxes.setdefault(operand, set()).add(needed)
    return {node: _around(each) for node, each in boxes.items()}


def _around(boxes: set[IndexRanges]) -> IndexRanges:
    along_each_axis = zip(*boxes, strict=True)
    return tuple((min(a for a, _ in each), max(b for _, b in each)) for each in along_each_axis)


def _of_operands(grid: Grid, node: Node, ranges: IndexRanges) -> Iterator[tuple[Node, IndexRanges]]:
    if isinstance(node, Sampled):
        yield from zip(node.operands, node.points.ranges(node.location, node.offsets), strict=True)
        return
    if isinstance(node, Shift):
        ranges = tuple((a + by, b + by) for (a, b), by in zip(ranges, node.offset, strict=True))
    elif isinstance(node, Reduced) and not isinstance(node.over, PointSet):
        ranges = tuple((0, count - 1) for count in shape_at(grid, location_of(node.over)))
    elif isinstance(node, Along):
        along = 0, shape_at(grid, node.location)[node.axis] - 1
        if isinstance(node, Edge):
            along = node.index, node.index
        ranges = (*ranges[: node.axis], along, *ranges[node.axis + 1 :])
    elif isinstance(node, Walled):
        axis = node.closure.axis
        if reaches_wall(node.closure, node.edge, *ranges[axis]):
            yield from ((value, ranges) for value in node.operands[1:])
        if indices := _needed_inside(grid, node, *ranges[axis]):
            inside = (*ranges[:axis], (min(indices), max(indices)), *ranges[axis + 1 :])
            yield node.operands[0], inside
        return
    for operand in node.operands:
        yield operand, ranges


def reaches_wall(closure: Closure, edge: int, first: int, last: int) -> bool:
    """Whether a condition gives the value at any of these indices. `edge` is the outermost one."""
    outermost = max((index - edge) * outwards(closure.side) for index in (first, last))
    return outermost >= (0 if closure.pins_wall_face else 1)


def _needed_inside(grid: Grid, node: Walled, first: int, last: int) -> list[int]:
    """Indices that bound those of the definition from which a condition makes `first` to `last`."""
    closure, direction = node.closure, outwards(node.closure.side)
    # Counted as layers, outwards from the edge, both sides are alike.
    inner, outer = sorted((index - node.edge) * direction for index in (first, last))
    last_computed = -1 if closure.pins_wall_face else 0
    indices = []
    if inner <= last_computed:
        indices += [node.edge + layer * direction for layer in (inner, min(outer, last_computed))]
    if outer > 0:
        for layer in (max(inner, 1), outer):
            ghost = node.edge + layer * direction
            indices += [ghost + steps for steps in ghost_weights(grid, closure, node.values, layer)]
    return indices
