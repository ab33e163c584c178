"""The operations that a program is made of. Each says what it reads, how far, and what it writes.

Their graphs hold only constants, reads, shifts and primitives, so any back end can compute them.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..grid.grid import Location, Place
from ..kernel.graph import Node, Offset, Quantity, Read, Shift, read, reads, shift
from ..kernel.reach import Reach, Widths, read_reaches
from ..language.inputs import InputArray
from ..language.movable import MovablePoints
from ..language.opaque import Injected
from ..language.points import Deltas, Indices, PointSet
from ..language.quantities import GridArray, reports_of
from ..parallel.transport import Reduction
from ..solvers.system import System
from .stencil import Stencil


@dataclass(frozen=True)
class Temporary(Quantity):
    """The result of one operation, which later operations of the same stage read."""


class Operation:
    @property
    def graphs(self) -> list[Node]:
        """Graphs that, between them, read everything that the operation does."""
        raise NotImplementedError

    @property
    def writes(self) -> list[Quantity]:
        raise NotImplementedError

    def reads(self, ndim: int) -> dict[str, Reach]:
        """The offsets at which it reads each quantity, by the quantity's name."""
        return read_reaches(self.graphs, ndim)


@dataclass(frozen=True, eq=False)
class Compute(Operation):
    """Assigns several arrays that have the same axes, all at once. It may use stencils."""

    outputs: Mapping[Quantity, Node]
    high_faces: tuple[bool, ...]
    """For each axis, whether some output has a value to compute on the high wall."""

    @property
    def graphs(self) -> list[Node]:
        return list(self.outputs.values())

    @property
    def writes(self) -> list[Quantity]:
        return list(self.outputs)

    @property
    def axes(self) -> frozenset[int]:
        return self.writes[0].axes


@dataclass(frozen=True, eq=False)
class _OneResult(Operation):
    result: Quantity
    operand: Node

    @property
    def graphs(self) -> list[Node]:
        return [self.operand]

    @property
    def writes(self) -> list[Quantity]:
        return [self.result]


@dataclass(frozen=True, eq=False)
class Tabulate(_OneResult):
    """Computes a graph without stencils wherever its operands are stored, ghosts included."""


@dataclass(frozen=True, eq=False)
class TabulateInDouble(_OneResult):
    """As `Tabulate`, in float64, for a graph of coordinates, the clock, parameters and numbers."""


@dataclass(frozen=True, eq=False)
class Reduce(_OneResult):
    """Reduces an array on the grid, or a graph at a set of points, to one number."""

    reduction: Reduction
    over: Place | PointSet


@dataclass(frozen=True, eq=False)
class AlongAxis(_OneResult):
    """Works on each line along one axis of the array that its operand reads."""

    axis: int

    @property
    def source(self) -> Quantity:
        (quantity,) = reads([self.operand]).values()
        return quantity


@dataclass(frozen=True, eq=False)
class ReduceAlong(AlongAxis):
    """Reduces each line to one number."""

    on_faces: bool
    reduction: Reduction


@dataclass(frozen=True, eq=False)
class Scan(AlongAxis):
    """Gives each face the sum over the cells between it and the wall on one side."""

    side: int


@dataclass(frozen=True, eq=False)
class TakeEdge(AlongAxis):
    """Takes the layer at a global index, which the blocks on one side hold.

    The operand is shifted by as much as that lies from the outermost layer.
    """

    side: int
    index: int


@dataclass(frozen=True, eq=False)
class Inject(_OneResult):
    """Makes an array with a delta at each point of a set. The operand is their amplitude."""

    deltas: Deltas


@dataclass(frozen=True, eq=False)
class InjectAnywhere(_OneResult):
    """As `Inject`, at the positions that the state holds. `source` says what kind of deltas."""

    points: MovablePoints
    source: Injected

    @property
    def graphs(self) -> list[Node]:
        return [self.operand, *self.points.positions]


class Moved(NamedTuple):
    """A new value at the points of a set: a position, an earlier position or a velocity."""

    quantity: Quantity
    graph: Node
    points: MovablePoints
    axis: int


@dataclass(frozen=True, eq=False)
class Move(Operation):
    """Assigns positions of points, and what a scheme keeps of them, all at once and in float64.

    Positions stop at walls, wrap round a periodic axis and cross a fold.
    """

    outputs: tuple[Moved, ...]

    @property
    def graphs(self) -> list[Node]:
        return [each.graph for each in self.outputs]

    @property
    def writes(self) -> list[Quantity]:
        return [each.quantity for each in self.outputs]


@dataclass(frozen=True, eq=False)
class _OfOperands(Operation):
    result: Quantity
    operands: tuple[Node, ...]

    @property
    def graphs(self) -> list[Node]:
        return list(self.operands)

    @property
    def writes(self) -> list[Quantity]:
        return [self.result]


@dataclass(frozen=True, eq=False)
class DrawUniform(_OfOperands):
    """Makes an array of random numbers between 0 and 1. The operands are the keys."""

    stream: int
    location: Location | None


@dataclass(frozen=True, eq=False)
class Call(_OfOperands):
    """Applies a function that Python supplies, at each point. Each operand is a read."""

    function: str
    margin: Widths | None = None
    """The layers around the block that are needed too. The schedule settles them."""
    on_wall: bool = False
    """Whether it gives a boundary value. As `Tabulate`, it then covers all that a block stores."""


class CornerGroup(NamedTuple):
    """Those corners of a sample's points at which one graph is computed."""

    chosen: NDArray[np.bool_]
    """By corner and by point."""
    indices: Indices
    """The global indices of the chosen ones, by axis."""
    shifts: Indices
    """How far from each of them the graph is computed."""


@dataclass(frozen=True, eq=False)
class Sample(_OfOperands):
    """Interpolates to a set of points. It has an operand for each of its offsets."""

    points: PointSet
    location: Location
    offsets: tuple[Offset, ...]
    is_wet_weight: bool
    """Whether the result is each point's weight on wet points, which must not be zero."""
    hands_on: bool = False
    """Whether its `array` passes through it, since XLA would copy one that a sweep then updates."""

    @property
    def graphs(self) -> list[Node]:
        if not isinstance(self.points, MovablePoints):
            return list(self.operands)
        graphs = [*self.operands, *self.points.positions]
        if array := self.array:
            steps = [(0, 1) if on_faces else (-1, 0, 1) for on_faces in self.location]
            graphs += [shift(read(array), offset) for offset in itertools.product(*steps)]
        return graphs

    @property
    def array(self) -> GridArray | None:
        """The array that is sampled as it is, if any. Movable points read that with its ghosts."""
        node = self.operands[0]  # its offset is zero
        quantity = node.quantity if isinstance(node, Read) else None
        if not isinstance(quantity, GridArray) or not quantity.axes:
            return None
        is_plain = self.operands == tuple(shift(node, offset) for offset in self.offsets)
        return quantity if is_plain and quantity.location == self.location else None

    @cached_property
    def groups(self) -> dict[Node, CornerGroup]:
        """For fixed points: the operands without their shifts, and the corners that read each."""
        readings = self.points.readings(self.location)
        shifts = np.zeros_like(readings.corners.indices)
        chosen: dict[Node, Any] = defaultdict(bool)
        for operand, corners in zip(self.operands, readings.by_offset.values(), strict=True):
            if isinstance(operand, Shift):
                shifts[:, corners] = np.array(operand.offset)[:, None]
                operand = operand.operands[0]
            chosen[operand] |= corners
        return {
            operand: CornerGroup(corners, readings.corners.indices[:, corners], shifts[:, corners])
            for operand, corners in chosen.items()
        }


@dataclass(frozen=True, eq=False)
class FindRecord(Operation):
    """Finds an input's last record before a time, and how far the time lies towards the next."""

    index: Quantity
    weight: Quantity
    source: InputArray
    time: Node

    @property
    def graphs(self) -> list[Node]:
        return [self.time, read(self.source)]

    @property
    def writes(self) -> list[Quantity]:
        return [self.index, self.weight]


@dataclass(frozen=True, eq=False)
class ReadRecord(Operation):
    """Takes part of an input. The attributes are as those of the node `Record`."""

    result: Quantity
    source: InputArray
    index: Quantity | None
    is_later: bool
    point: int | None
    wall: tuple[int, int] | None

    @property
    def graphs(self) -> list[Node]:
        return [read(each) for each in (self.source, self.index) if each]

    @property
    def writes(self) -> list[Quantity]:
        return [self.result]


@dataclass(frozen=True, eq=False)
class Assemble(Operation):
    """Computes a system's matrix, and makes a solver ready for it."""

    inverse: Quantity
    system: System
    stencil: Stencil
    axes: frozenset[int]
    """Those of the unknowns."""

    @property
    def graphs(self) -> list[Node]:
        return self.stencil.graphs

    @property
    def writes(self) -> list[Quantity]:
        return [self.inverse]


@dataclass(frozen=True, eq=False)
class Solve(Operation):
    """Gives some arrays the solution of a system. Their present values are its first guess."""

    inverse: Quantity
    system: System
    right: tuple[Quantity, ...]
    targets: tuple[GridArray, ...]
    measures_residual: bool
    """Whether a direct method must work out its residual, which it has no need of itself."""

    @property
    def graphs(self) -> list[Node]:
        return [read(each) for each in (self.inverse, *self.right, *self.targets)]

    @property
    def writes(self) -> list[Quantity]:
        reports = (report for target in self.targets for report in reports_of(target.field))
        return [*self.targets, *reports]
