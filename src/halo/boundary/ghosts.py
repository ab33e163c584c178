"""Where a ghost lies with respect to its wall, and so what a condition makes of it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from ..grid.grid import Grid, Location
from ..grid.metrics import mirror_distance, steps_to_mirror
from ..grid.topology import outwards
from ..kernel.graph import Node, Offset, shift
from .condition import Formula, GhostSite, WallValues


@dataclass(frozen=True)
class Closure:
    """A formula on one wall, for the values at one location."""

    axis: int
    side: int
    location: Location
    formula: Formula

    @property
    def on_faces(self) -> bool:
        return self.location[self.axis]

    @property
    def pins_wall_face(self) -> bool:
        return self.on_faces and self.formula.pinned_to is not None

    def pinned(self, values: WallValues) -> Node:
        """The value at which the formula holds the wall."""
        return values[str(self.formula.pinned_to)]

    def ghost(
        self,
        grid: Grid,
        values: WallValues,
        layer: int,
        at: Callable[[int], Node],
        offset: Offset | None = None,
    ) -> Node:
        """The value in one layer. Layer 1 is the first ghost, and layer 0 a pinned wall face.

        `at(steps)` gives the array's value so many indices along the axis from that layer.
        If the ghost is read at an `offset`, its distance is taken there too.
        """
        if layer == 0:
            return self.pinned(values)
        inwards = -outwards(self.side)
        distance = mirror_distance(grid, self.axis, self.side, self.location, layer)
        site = GhostSite(
            mirror=at(inwards * steps_to_mirror(layer, self.on_faces)),
            distance=shift(distance, offset) if offset else distance,
            wall_face=at(inwards * layer) if self.on_faces else None,
        )
        return self.formula.ghost(values, site)
