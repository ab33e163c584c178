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
from ..kernel.graph import Apply, Node, Read, Shift, apply, combined, in_order, read, shift
from .inputs import input_read_by
from .opaque import Accumulated, Along, Edge, Opaque, ReducedAlong, edge_of, reduced_along
from .quantities import GridArray, Old, Role
from .shifts import shift_along
from .walled import Walled


class Coast(NamedTuple):
    """What one field declares: its mask, and its condition beside land."""

    mask: GridArray
    condition: Condition


class _Mask(NamedTuple):
    """Where a value is wet: a field's mask, or what a function along an axis leaves of it."""

    name: str
    node: Node
    location: Location


def _stored(mask: GridArray) -> _Mask:
    return _Mask(mask.name, read(mask), mask.location)


class Symmetry(NamedTuple):
    """What is known of a value along one axis. None stands for what is not."""

    on_faces: bool | None = None
    sign: int | None = None
    """Beyond a coast across the axis, the value is its mirror image times this."""


class Coasts:
    """The coasts of a model's fields, by the name of each field."""

    def __init__(self, grid: Grid, coasts: Mapping[str, Coast]) -> None:
        self.grid, self._coasts = grid, coasts
        self._masks: dict[Node, frozenset[_Mask]] = {}
        self._symmetries: list[dict[Node, Symmetry]] = [{} for _ in grid]

    def wet(self, node: Node, location: Location, whole: Collection[int] = ()) -> Node | None:
        """The share of each point's cell that is water. None if no field in `node` has a coast.

        Along the `whole` axes, a face beside water counts in full.
        """
        return self._share(node, location, [], whole)

    def has_value(self, node: Node, location: Location) -> Node | None:
        """As `wet`, and true on the coast's own faces too, unless `node` is held at zero there.

        A stencil along the coast reads those faces as it would a wall's. Where they hold zero it
        takes them for land, so that a free-slip flow feels no drag at a corner.
        """
        on_faces = (axis for axis in range(len(location)) if location[axis])
        return self._share(node, location, [a for a in on_faces if self.sign(node, a) != -1])

    def _share(
        self, node: Node, location: Location, closed: Collection[int], whole: Collection[int] = ()
    ) -> Node | None:
        if not self._coasts:
            return None
        by_axes: dict[frozenset[int], list[Node]] = {}
        for mask in sorted(self._masks_of(node), key=lambda mask: mask.name):
            share = self._spread(mask, location, closed, whole)
            by_axes.setdefault(mask.node.axes, []).append(share)
        # A mask says nothing of the land along an axis that it lacks, so the others must agree.
        shares = [combined("maximum", alike) for alike in by_axes.values()]
        return combined("minimum", shares) if shares else None

    def spread(self, mask: GridArray, location: Location) -> Node:
        """A mask at any location. A cell is wet if either face is, and a face is half of each."""
        return self._spread(_stored(mask), location)

    def _spread(
        self,
        mask: _Mask,
        location: Location,
        closed: Collection[int] = (),
        whole: Collection[int] = (),
    ) -> Node:
        """Along the `closed` axes, a mask on faces gains its coast, by way of the cells."""
        share = mask.node
        axes = [a for a, faces in enumerate(mask.location) if faces != location[a] or a in closed]
        axes = [axis for axis in axes if axis in share.axes]
        for axis in (axis for axis in axes if mask.location[axis]):
            share = apply("maximum", share, shift_along(self.grid, share, axis, 1))
        for axis in (axis for axis in axes if location[axis]):
            below = shift_along(self.grid, share, axis, -1)
            share = apply("maximum", below, share) if axis in whole else (below + share) * 0.5
        return share

    def _masks_of(self, root: Node) -> frozenset[_Mask]:
        for node in in_order([root], skip=self._masks, stop_at=Opaque):
            if isinstance(node, Read) and node.name in self._coasts:
                masks = {_stored(self._coasts[node.name].mask)}
            elif isinstance(node, Along):
                masks = {self._left_of(mask, node) for mask in self._masks_of(node.operands[0])}
            elif isinstance(node, Opaque):
                masks = set()
            else:
                within = node.operands[:1] if isinstance(node, Walled) else node.operands
                masks = {mask for operand in within for mask in self._masks[operand]}
            # A mask of whole columns says nothing more than one of their cells does.
            self._masks[node] = frozenset(
                mask for mask in masks if not any(mask.node.axes < m.node.axes for m in masks)
            )
        return self._masks[root]

    def _left_of(self, mask: _Mask, node: Along) -> _Mask:
        """A line is wet if any of its points is, and an edge if its own point is."""
        axis, location = node.axis, mask.location
        if isinstance(node, Accumulated) or axis not in mask.node.axes:
            return mask
        without = (*location[:axis], False, *location[axis + 1 :])
        if isinstance(node, Edge):
            outermost = edge_of(self.grid, mask.node, location, axis, node.side)
            return _Mask(f"{mask.name} on side {node.side} of {axis}", outermost, without)
        return _Mask(
            f"{mask.name} along {axis}", reduced_along(mask.node, location, axis, "max"), without
        )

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
            if axis in node.axes and isinstance(node, Along) and node.axis != axis:
                return node.with_operands([at(node.operands[0], steps)])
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

    def on_water(self, node: Node, wet: Node, elsewhere: float) -> Node:
        """`node` where it is wet. In a mirror, that changes as `node` itself does."""
        result = apply("where", wet, node, elsewhere)
        for axis in node.axes if elsewhere == 0 else ():
            self.noted(result, axis, self.symmetry(node, axis))
        return result

    def _derived(self, node: Node, axis: int) -> Symmetry:
        if axis not in node.axes:
            return Symmetry(sign=1)
        if source := input_read_by(node):
            return Symmetry(bool(source.place[axis]), 1)
        if isinstance(node, Read):
            return self._of_read(node, axis)
        if isinstance(node, Along) and node.axis != axis:
            on_faces, sign = self.symmetry(node.operands[0], axis)
            is_extreme = isinstance(node, ReducedAlong) and node.reduction != "sum"
            return Symmetry(on_faces, None if is_extreme and sign == -1 else sign)
        if isinstance(node, Accumulated):
            return Symmetry(on_faces=True)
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
        if not isinstance(quantity, GridArray):
            return Symmetry()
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
