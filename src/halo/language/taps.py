"""The values that a stencil reads along one axis, with a coast taken as a wall."""

from __future__ import annotations

from collections.abc import Callable

from ..grid.grid import Location, flipped
from ..grid.topology import HIGH, LOW
from ..kernel.graph import Node, apply, combined, constant
from .coasts import Coasts, Symmetry
from .shifts import nearest_offsets, shift_along


class Taps:
    """An operand as it is seen from the location `to`, which is half a cell away along `axis`."""

    def __init__(self, coasts: Coasts, node: Node, axis: int, to: Location) -> None:
        self.coasts, self.node, self.axis, self.to = coasts, node, axis, to
        self.to_faces = to[axis]
        self.wet_cells = coasts.has_value(node, flipped(to, axis) if self.to_faces else to)
        """Where the operand is wet, at the centres along the axis. None if it has no coast."""

    def at(self, offset: int) -> Node:
        """The value at an offset, even if that is on land."""
        return shift_along(self.coasts.grid, self.node, self.axis, offset)

    def pair(self, k: int = 0) -> tuple[Node, Node]:
        """The values k + 1/2 cells above and below. The nearest two may be ghosts of a coast."""
        below, above = nearest_offsets(self.to_faces)
        if k or not self.to_faces or not self.wet_cells:
            return self.at(above + k), self.at(below - k)
        return self._or_ghost(above, HIGH), self._or_ghost(below, LOW)

    def _or_ghost(self, offset: int, side: int) -> Node:
        ghost = self.coasts.beyond(self.node, self.axis, side, offset)
        return apply("where", self.are_wet(offset, offset), self.at(offset), ghost)

    def are_wet(self, first: int, last: int) -> Node:
        """Whether the cells at these offsets, and those between them, are all wet."""
        if not self.wet_cells or last < first:
            return constant(1)
        grid, offsets = self.coasts.grid, range(first, last + 1)
        cells = (shift_along(grid, self.wet_cells, self.axis, offset) for offset in offsets)
        return combined("minimum", cells)

    def reads_no_land(self, first: int, last: int) -> Node:
        """Whether the operand's points at these offsets are in water, with no land between them."""
        return self.are_wet(first, last if self.to_faces else last - 1)

    def widest(self, order: int, stencil: Callable[[int], Node]) -> Node:
        """A centred stencil of an even order, or of the highest order that reads no land."""
        if not self.wet_cells:
            return stencil(order)
        result, (below, above) = stencil(2), nearest_offsets(self.to_faces)
        for k in range(1, order // 2):
            fits = self.reads_no_land(below - k, above + k)
            result = apply("where", fits, stencil(2 * k + 2), result)
        return result

    def noted(self, result: Node, parity: int | None) -> Node:
        """A stencil's result. Its `parity` is 1 if it is symmetric and -1 if it is a difference."""
        sign = self.coasts.sign(self.node, self.axis)
        own = Symmetry(self.to_faces, sign * parity if sign and parity else None)
        return self.coasts.noted(result, self.axis, own)
