"""Where an expression is wet, and what it would be beyond a coast if that were a wall.

Land can be one cell thick, so it cannot store ghosts. A stencil computes them instead, from the
values on its own side of the coast.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping
from typing import NamedTuple

from ..boundary.condition import Condition
from ..grid.grid import Grid, Location, flipped
from ..grid.measures import Measure
from ..grid.metrics import Metric, as_graph
from ..grid.profiles import Coordinate
from ..grid.topology import HIGH, LOW, outwards
from ..kernel.graph import Apply, Node, Read, Shift, apply, in_order, read, shift
from .inputs import input_read_by
from .opaque import Opaque
from .quantities import GridArray, Old, Role
from .shifts import shift_along
from .walled import Walled


class Coast(NamedTuple):
    """What one field declares: its mask, and its condition beside land."""

    mask: GridArray
    condition: Condition


class Symmetry(NamedTuple):
    """What is known of a value along one axis. None stands for what is not."""

    on_faces: bool | None = None
    sign: int | None = None
    """Beyond a coast across the axis, the value is its mirror image times this."""


class Coasts:
    """The coasts of a model's fields, by the name of each field."""

    def __init__(self, grid: Grid, coasts: Mapping[str, Coast]) -> None:
        self.grid, self._coasts = grid, coasts
        self._masks: dict[Node, frozenset[GridArray]] = {}
        self._symmetries: list[dict[Node, Symmetry]] = [{} for _ in grid]

    def wet(self, node: Node, location: Location) -> Node | None:
        """The share of each point's cell that is water. None if no field in `node` has a coast."""
        return self._share(node, location, [])

    def has_value(self, node: Node, location: Location) -> Node | None:
        """As `wet`, and true on the coast's own faces too, unless `node` is held at zero there.

        A stencil along the coast reads those faces as it would a wall's. Where they hold zero it
        takes them for land, so that a free-slip flow feels no drag at a corner.
        """
        on_faces = (axis for axis in range(len(location)) if location[axis])
        return self._share(node, location, [a for a in on_faces if self.sign(node, a) != -1])

    def _share(self, node: Node, location: Location, closed: Collection[int]) -> Node | None:
        if not self._coasts:
            return None
        masks = sorted(self._masks_of(node), key=lambda mask: mask.name)
        shares = [self.spread(mask, location, closed) for mask in masks]
        return functools.reduce(functools.partial(apply, "maximum"), shares) if shares else None

    def spread(self, mask: GridArray, location: Location, closed: Collection[int] = ()) -> Node:
        """A mask at any location. A cell is wet if either face is, and a face is half of each.

        Along the `closed` axes, a mask on faces goes to the cells and back, and so gains its coast.
        """
        share: Node = read(mask)
        axes = [a for a, faces in enumerate(mask.location) if faces != location[a] or a in closed]
        for axis in (axis for axis in axes if mask.location[axis]):
            share = apply("maximum", share, shift_along(self.grid, share, axis, 1))
        for axis in (axis for axis in axes if location[axis]):
            share = (shift_along(self.grid, share, axis, -1) + share) * 0.5
        return share

    def _masks_of(self, root: Node) -> frozenset[GridArray]:
        for node in in_order([root], skip=self._masks, stop_at=Opaque):
            if isinstance(node, Read) and node.name in self._coasts:
                self._masks[node] = frozenset({self._coasts[node.name].mask})
            else:
                within = () if isinstance(node, Opaque) else node.operands
                self._masks[node] = frozenset[GridArray]().union(
                    *map(self._masks.__getitem__, within)
                )
        return self._masks[root]

    def metric(self, measure: Measure, location: Location, node: Node) -> Node:
        """A measure. On a coast of `node` it is that of a wall, which mirrors the wet half cell."""

        def from_axis(axis: int, measure: Measure) -> Node:
            if axis == len(location):
                return as_graph(self.grid, measure, location)
            low, high = (measure.beside_water(axis, side) for side in (LOW, HIGH))
            whole = from_axis(axis + 1, measure)
            if low == measure or not (wet := self.has_value(node, flipped(location, axis))):
                return whole
            is_wet_below = shift_along(self.grid, wet, axis, -1)
            if_wet_above = apply("where", is_wet_below, whole, from_axis(axis + 1, high))
            return apply("where", wet, if_wet_above, from_axis(axis + 1, low))

        return from_axis(0, measure)

    def beyond(self, root: Node, axis: int, land: int, offset: int) -> Node:
        """`root` at an offset from each face, if that face is a wall with the `land` on one side.

        Fields with a coast, inputs and metrics are mirrored. All else is read where it is.
        """
        grid = self.grid

        @functools.cache
        def at(node: Node, steps: int) -> Node:
            on_faces, sign = self.symmetry(node, axis)
            if on_faces is not None:
                mirror = -steps if on_faces else -steps - 1
                if (steps - mirror) * outwards(land) <= 0:
                    return shift_along(grid, node, axis, steps)
                if sign is not None:
                    image = shift_along(grid, node, axis, mirror)
                    return image if sign > 0 else -image
            if axis not in node.axes or isinstance(node, Read | Opaque):
                return shift_along(grid, node, axis, steps)
            if isinstance(node, Shift):
                others = tuple(0 if a == axis else by for a, by in enumerate(node.offset))
                return shift(at(node.operands[0], steps + node.offset[axis]), others)
            if isinstance(node, Walled) and node.closure.axis == axis:
                return at(node.operands[0], steps)
            return node.with_operands([at(operand, steps) for operand in node.operands])

        return at(root, offset)

    def symmetry(self, root: Node, axis: int) -> Symmetry:
        """With a known sign, a ghost costs one choice, and not a second copy of the graph."""
        known = self._symmetries[axis]
        for node in in_order([root], skip=known, stop_at=Opaque):
            if node not in known:
                known[node] = self._derived(node, axis)
        return known[root]

    def sign(self, node: Node, axis: int) -> int | None:
        """The sign of `symmetry`, which a model without coasts need not work out."""
        return self.symmetry(node, axis).sign if self._coasts else None

    def noted(self, result: Node, axis: int, symmetry: Symmetry) -> Node:
        """A stencil's result, with its symmetry noted, which is hard to tell from the graph."""
        if self._coasts and axis in result.axes:
            self._symmetries[axis][result] = symmetry
        return result

    def _derived(self, node: Node, axis: int) -> Symmetry:
        if axis not in node.axes:
            return Symmetry(sign=1)
        if source := input_read_by(node):
            return Symmetry(bool(source.place[axis]), 1)
        if isinstance(node, Read):
            return self._of_read(node, axis)
        if isinstance(node, Opaque):
            return Symmetry()
        operands = [self._symmetries[axis][operand] for operand in node.operands]
        if isinstance(node, Shift):
            return Symmetry() if node.offset[axis] else operands[0]
        if isinstance(node, Old):
            return operands[0]
        if isinstance(node, Walled):
            return Symmetry(node.closure.location[axis])
        assert isinstance(node, Apply)
        varying = (s for s, each in zip(operands, node.operands, strict=True) if axis in each.axes)
        places = {each.on_faces for each in varying}
        if None in places or len(places) > 1:
            return Symmetry()
        return Symmetry(places.pop(), _sign_of(node, [each.sign for each in operands]))

    def _of_read(self, node: Read, axis: int) -> Symmetry:
        quantity = node.quantity
        if isinstance(quantity, Metric):
            return Symmetry(quantity.location[axis], 1)
        if isinstance(quantity, Coordinate):
            return Symmetry(quantity.on_faces)
        assert isinstance(quantity, GridArray)
        on_faces = quantity.location[axis]
        if quantity.role is Role.MASK:
            return Symmetry(on_faces, 1)
        if node.name not in self._coasts:
            return Symmetry(on_faces)
        is_held_at_zero = self._coasts[node.name].condition.formula(on_faces).pinned_to is not None
        return Symmetry(on_faces, -1 if is_held_at_zero else 1)


def _sign_of(node: Apply, signs: list[int | None]) -> int | None:
    """The sign that a primitive takes in a mirror, from those of its operands."""
    if None in signs:
        return None
    if node.applies("multiply", "divide"):
        return 1 if signs[0] == signs[1] else -1
    if node.applies("add", "subtract", "negative") and len(set(signs)) == 1:
        return signs[0]
    if node.applies("where") and signs[0] == 1 and signs[1] == signs[2]:
        return signs[1]
    return 1 if node.applies("abs") or set(signs) == {1} else None
