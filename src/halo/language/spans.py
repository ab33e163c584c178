"""Which indices of each array an expression needs, and so which walls it reads beyond."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ..grid.axes import Grid, shape_at
from ..kernel.graph import Node, in_order
from .points import PointSet
from .walled import Wall

Span = tuple[tuple[int, int], ...]
"""The first and the last global index along each axis."""


def read_spans(
    grid: Grid, points: Mapping[str, PointSet], root: Node, span: Span
) -> dict[str, Span]:
    """What is read to compute `root` over `span`."""
    spans = {root: span}
    for node in reversed(in_order([root])):
        if node in spans:
            for operand, needed in _of_operands(grid, points, node, spans[node]):
                both = zip(needed, spans.get(operand, needed), strict=True)
                spans[operand] = tuple((min(a[0], b[0]), max(a[1], b[1])) for a, b in both)
    return {node.detail: needed for node, needed in spans.items() if node.kind == "read"}


def _of_operands(
    grid: Grid, points: Mapping[str, PointSet], node: Node, span: Span
) -> Iterator[tuple[Node, Span]]:
    if node.kind == "sample":
        corners, by_offset = points[node.detail.points].readings(node.detail.location)
        for operand, chosen in zip(node.operands, by_offset.values(), strict=True):
            yield operand, tuple((int(i.min()), int(i.max())) for i in corners.indices[:, chosen])
        return
    if node.kind == "shift":
        span = tuple((a + by, b + by) for (a, b), by in zip(span, node.detail, strict=True))
    elif node.kind == "reduce" and node.detail.location:
        span = tuple((0, count - 1) for count in shape_at(grid, node.detail.location))
    elif node.kind == "wall":
        axis = node.detail.axis
        if not (inside := _inside(node.detail, *span[axis])):
            return
        span = (*span[:axis], inside, *span[axis + 1 :])
    for operand in node.operands:
        yield operand, span


def _inside(wall: Wall, first: int, last: int) -> tuple[int, int] | None:
    """The points from which a rule makes these."""
    # Counted inwards from the edge, so that both sides are alike.
    near, far = sorted((wall.edge - index) * wall.outwards for index in (first, last))
    mirrors = [-depth - (not wall.on_faces) for depth in (near, min(far, -1)) if near < 0]
    if near < 0 and wall.on_faces and wall.rule == "Robin":
        mirrors.append(0)
    own = [max(near, wall.pins_face), far] if far >= wall.pins_face else []
    if not (indices := [wall.edge - depth * wall.outwards for depth in own + mirrors]):
        return None
    return min(indices), max(indices)
