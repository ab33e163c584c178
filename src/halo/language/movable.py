"""Sets of points whose positions the state holds, so that they may be anywhere on the grid."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence

from ..boundary.placement import Placement
from ..grid.axes import point_count
from ..grid.grid import Grid, Location, shape_at
from ..grid.topology import HIGH, LOW, is_wall, outwards
from ..kernel.graph import Node, Offset, Read, in_order, offset_along, read, shift
from .index_ranges import needed_ranges
from .opaque import Injected, Sampled
from .points import IndexRanges, PointSet, Position

_EXAMPLES = 7


class MovablePoints(PointSet):
    """`coordinates` are where they start. If they `move`, they have a velocity."""

    def __init__(
        self,
        name: str,
        grid: Grid,
        coordinates: Mapping[str, Sequence[float]],
        fields: Mapping[str, Placement],
        move: bool,
    ) -> None:
        super().__init__(name, grid, coordinates)
        self._fields, self.move = fields, move

    def position(self, axis: int) -> Position:
        """Checkpoints store it by its name."""
        examples = tuple(self.coordinates[axis][:_EXAMPLES].tolist())
        name = f"{self.name}@{self.grid.names[axis]}"
        return Position(name, points=self.count, examples=examples)

    def coordinate(self, axis: int) -> Node:
        return read(self.position(axis))

    @property
    def positions(self) -> list[Node]:
        return [self.coordinate(axis) for axis in sorted(self.axes)]

    def is_used_by(self, roots: Iterable[Node]) -> bool:
        """Whether any of these graphs depends on where the points are."""
        positions = set(self.positions)
        return any(
            node.points.name == self.name
            if isinstance(node, Sampled | Injected)
            else node in positions
            for node in in_order(roots)
        )

    def span(self, axis: int, on_faces: bool) -> tuple[int, int]:
        if axis not in self.axes:
            return 0, 0
        return 0 if on_faces else -1, self.grid.axes[axis].cells

    def offsets(self, node: Node, location: Location) -> tuple[Offset, ...]:
        """Beside a wall that has no condition for the node, its outermost centres stand in."""
        steps = []
        for axis, line in enumerate(self.grid.axes):
            reaches_ghosts = axis in self.axes and not (location[axis] or line.periodic)
            sides = (LOW, HIGH) if reaches_ghosts else ()
            known = [side for side in sides if self._has_ghosts(node, location, axis, side)]
            steps.append([0, *map(outwards, known)])
        return tuple(itertools.product(*steps))

    def ranges(self, location: Location, offsets: Sequence[Offset]) -> list[IndexRanges]:
        last = [count - 1 for count in shape_at(self.grid, location)]
        return [
            tuple(
                (end if by > 0 else 0, 0 if by < 0 else end)
                for by, end in zip(at, last, strict=True)
            )
            for at in offsets
        ]

    def _has_ghosts(self, node: Node, location: Location, axis: int, side: int) -> bool:
        line, offset = self.grid.axes[axis], offset_along(axis, outwards(side), len(location))
        if not is_wall(line, side):
            return True
        (ranges,) = self.ranges(location, [offset])
        for each, needed in needed_ranges(self.grid, shift(node, offset), ranges).items():
            field = self._fields.get(each.name) if isinstance(each, Read) else None
            if field and axis in each.axes and field.rules[axis][side] is None:
                first, last = needed[axis]
                if first < 0 if side == LOW else last >= point_count(line, field.location[axis]):
                    return False
        return True
