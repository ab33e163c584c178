"""The nodes that no back end can compute. Lowering turns each into an operation of its own.

A value at a set of points has no axes in the graph, just as a single number has none.
"""

from __future__ import annotations

import functools
import math
import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from ..grid.axes import smallest_spacing
from ..grid.grid import Grid, Location, Place
from ..grid.metrics import Wall, edge_index
from ..kernel.graph import Node, Offset, Read, constant, in_order, interned
from ..kernel.simplify import is_moderate
from ..parallel.transport import Reduction
from .points import Deltas, PointSet


@dataclass(frozen=True, eq=False, repr=False)
class Opaque(Node):
    """A value that is computed before a kernel, which then reads it like any array."""


@dataclass(frozen=True, eq=False, repr=False)
class Reduced(Opaque):
    """The sum or an extreme of its operand, over the grid or over a set of points."""

    reduction: Reduction
    over: Place | PointSet


@dataclass(frozen=True, eq=False, repr=False)
class Along(Opaque):
    """A function of each line along one axis. Its operand is at `location`.

    Beyond a wall of another axis, it is that function of its operand's ghosts.
    """

    axis: int
    location: Location


@dataclass(frozen=True, eq=False, repr=False)
class ReducedAlong(Along):
    """The sum or an extreme of each line."""

    reduction: Reduction


@dataclass(frozen=True, eq=False, repr=False)
class Accumulated(Along):
    """On each face, the sum of its operand over the cells between it and the wall on one side."""

    side: int


@dataclass(frozen=True, eq=False, repr=False)
class Edge(Along):
    """The outermost layer on one side, which has the global `index`."""

    side: int
    index: int


def edge_of(grid: Grid, node: Node, location: Location, axis: int, side: int) -> Node:
    if axis not in node.axes:
        return node
    index = edge_index(grid, axis, side, location[axis])
    return interned(Edge((node,), node.axes - {axis}, axis, location, side, index))


def reduced_along(node: Node, location: Location, axis: int, reduction: Reduction) -> Node:
    return interned(ReducedAlong((node,), node.axes - {axis}, axis, location, reduction))


@dataclass(frozen=True, eq=False, repr=False)
class Sampled(Opaque):
    """A value at each point of a set. It has an operand for each of its offsets."""

    points: PointSet
    location: Location
    offsets: tuple[Offset, ...]


@dataclass(frozen=True, eq=False, repr=False)
class WetWeight(Sampled):
    """How much of each point's weight is on wet points. A point with none is refused."""


@dataclass(frozen=True, eq=False, repr=False)
class Injected(Opaque):
    """A delta at each point of a set. Its operand is their amplitude."""

    points: PointSet
    location: Location
    integral: float = 1.0
    """The integral of each delta, before the amplitude multiplies it."""
    open_walls: tuple[Wall, ...] = ()
    """The walls beyond which weight is left to be folded. At others, it moves just inside."""
    fold_sign: int = 1
    """What the weight that crosses the fold of a tripolar grid is multiplied by."""
    is_turned: bool = False
    """Whether differences along x or y give it the opposite sign there to its whole term's."""

    @property
    def deltas(self) -> Deltas:
        indices, densities = self.points.deltas(self.location, self.open_walls, self.fold_sign)
        return Deltas(indices, densities * self.integral, self.axes)

    def factors(self, point: int) -> list[Node]:
        """A number, and a profile along each axis, whose product is one point's delta."""
        axes = sorted(self.axes)
        spacings = [smallest_spacing(self.points.grid.axes[axis]) for axis in axes]
        # Profiles meet in the model's own precision, so an extreme volume goes into the number.
        per_cell = not is_moderate(math.prod(max(each, 1 / each) for each in spacings))
        number = functools.reduce(operator.truediv, spacings if per_cell else (), self.integral)
        along = ((axis, self.location[axis]) for axis in axes)
        profiles = [self.points.delta(point, *each, self.open_walls, per_cell) for each in along]
        return [constant(number), *profiles]


@dataclass(frozen=True, eq=False, repr=False)
class Uniform(Opaque):
    """One of two independent fields of random numbers from 0 to 1. Its operands are the keys."""

    stream: int
    location: Location | None
    """Given only on a folded grid, where it decides which points are one and the same."""


def outermost(roots: Iterable[Node]) -> list[Node]:
    """As `in_order`, but without what lies only beneath opaque nodes."""
    return in_order(roots, stop_at=Opaque)


def leaves(roots: Iterable[Node]) -> list[Node]:
    """The reads and opaque nodes that a kernel of these roots would be given."""
    return [node for node in outermost(roots) if isinstance(node, Read | Opaque)]


def replaced(roots: Sequence[Node], replacements: Mapping[Node, Node]) -> list[Node]:
    """The roots with some of their `outermost` nodes replaced."""
    new: dict[Node, Node] = {}
    for node in outermost(roots):
        if node in replacements or isinstance(node, Opaque):
            new[node] = replacements.get(node, node)
        else:
            new[node] = node.with_operands([new[operand] for operand in node.operands])
    return [new[root] for root in roots]
