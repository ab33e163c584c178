"""Lifts the opaque nodes out of graphs, as operations that run before the rest."""

from __future__ import annotations

import functools

import numpy as np

from ..declare.model import ModelDeclaration
from ..grid.grid import Location, Place, axes_at, location_of, place_on
from ..grid.profiles import Profile
from ..grid.topology import HIGH, is_end
from ..kernel.derivatives import may_overflow
from ..kernel.graph import (
    Node,
    Quantity,
    Read,
    Shift,
    constant,
    offset_along,
    read,
    reads,
    rewrite_all,
    shift,
)
from ..language.external import External
from ..language.inputs import Record, RecordWeight
from ..language.movable import MovablePoints
from ..language.opaque import (
    Accumulated,
    Along,
    Edge,
    Injected,
    Opaque,
    Reduced,
    ReducedAlong,
    Sampled,
    Uniform,
    WetWeight,
)
from ..language.points import PointSet
from ..language.quantities import STAGE_WEIGHT, TIME, GridArray, WallTime
from ..solvers.system import System
from .naming import temporary_name
from .operations import (
    Assemble,
    Call,
    Compute,
    DrawUniform,
    FindRecord,
    Inject,
    InjectAnywhere,
    Operation,
    ReadRecord,
    Reduce,
    ReduceAlong,
    Sample,
    Scan,
    Tabulate,
    TabulateInDouble,
    TakeEdge,
    Temporary,
)
from .precision import InDouble, with_double_precision
from .sources import as_profiles
from .stencil import Stencil


def tabulation(node: Node) -> Tabulate:
    """The operation that stores a graph without stencils or opaque nodes."""
    result = Temporary(temporary_name(node), node.axes, _points(node), may_be_missing=True)
    return Tabulate(result, node)


def _points(node: Node) -> int:
    """How many points of a set a plain graph has values for, or 0."""
    return max((quantity.points for quantity in reads([node]).values()), default=0)


class Lifter:
    """Collects the operations of one stage, each after those whose results it reads."""

    def __init__(self, model: ModelDeclaration, time: Node, on_wall: bool = False) -> None:
        """With `on_wall`, the graphs are boundary values that an exchange applies."""
        self._model, self._grid, self._time = model, model.grid, time
        self._on_wall = on_wall
        self._operations: dict[str, Operation] = {}

    @property
    def operations(self) -> tuple[Operation, ...]:
        return tuple(self._operations.values())

    def plain(self, root: Node) -> Node:
        """The graph at the stage's time, with a read of a temporary for each opaque node."""
        return self.all_plain([root])[0]

    def all_plain(self, roots: list[Node]) -> list[Node]:
        """As `plain` for each graph. What they share is visited once."""
        roots = rewrite_all(rewrite_all(roots, self._at_stage), as_profiles)
        return rewrite_all(with_double_precision(roots, self._time, self._model), self._lift)

    def _at_stage(self, node: Node) -> Node | None:
        if not isinstance(node, Read):
            return None
        if node.name == TIME.name or isinstance(node.quantity, WallTime):
            return self._time
        return constant(1) if node.name == STAGE_WEIGHT.name else None

    def off_grid(self, node: Node) -> Quantity:
        """A quantity that holds a plain graph without stencils."""
        return node.quantity if isinstance(node, Read) else self._add(tabulation(node))

    def on_grid(self, node: Node, place: Place, fresh: bool = False) -> Quantity:
        """A quantity that holds a plain graph at every point of a place: a copy, if `fresh`."""
        return self._stored(node, axes_at(place), location_of(place), fresh)

    def _stored(
        self, node: Node, axes: frozenset[int], up_to_faces: Location, fresh: bool = False
    ) -> Quantity:
        """An array along these axes. Along those that are `up_to_faces`, it has the high wall's."""
        quantity = node.quantity if isinstance(node, Read) else None
        if isinstance(quantity, GridArray | Temporary) and node.axes == axes and axes and not fresh:
            return quantity
        along = zip(self._grid.axes, up_to_faces, strict=True)
        high_faces = tuple(on_faces and is_end(line, HIGH) for line, on_faces in along)
        result = Temporary(temporary_name(node, "at", place_on(up_to_faces, axes)), axes)
        return self._add(Compute({result: node}, high_faces))

    def _lines_of(self, node: Along) -> Node:
        """The operand as an array. A stencil on the result may reach any other axis's last face."""
        (operand,), axes = node.operands, range(len(self._grid))
        up_to_faces = tuple(node.location[axis] or axis != node.axis for axis in axes)
        return read(self._stored(operand, operand.axes | {node.axis}, up_to_faces))

    def _edge(self, edge: Edge) -> Node:
        """The operand's graph on the edges of what it reads, so that only one layer is computed."""
        axis, ndim = edge.axis, len(self._grid)

        @functools.cache
        def at(node: Node, steps: int) -> Node:
            if axis not in node.axes:
                return node
            if isinstance(node, Shift):
                others = tuple(0 if a == axis else by for a, by in enumerate(node.offset))
                return shift(at(node.operands[0], steps + node.offset[axis]), others)
            if not isinstance(node, Read):
                return node.with_operands([at(operand, steps) for operand in node.operands])
            if isinstance(node.quantity, Profile):
                return constant(node.quantity.values(np.array([edge.index + steps]))[0])
            layer, index = shift(node, offset_along(axis, steps, ndim)), edge.index + steps
            name = temporary_name(layer, "in layer", index, "on side", edge.side, "of axis", axis)
            result = Temporary(name, node.axes - {axis}, 0, node.quantity.may_be_missing)
            return read(self._add(TakeEdge(result, layer, axis, edge.side, index)))

        return at(edge.operands[0], 0)

    def inverse(self, system: System, stencil: Stencil, axes: frozenset[int]) -> Quantity:
        """A quantity that holds the solver of a stencil whose graphs are plain."""
        settings = (system.method, system.tolerance, system.max_iterations, system.couplings)
        shapes = [each._replace(name="") for each in system.unknowns]  # two fields may share it
        name = " ".join(
            [
                "the inverse of",
                repr((settings, shapes, sorted(axes))),
                *map(temporary_name, stencil.graphs),
            ]
        )
        return self._add(Assemble(Temporary(name), system, stencil, axes))

    def _add(self, operation: Operation) -> Quantity:
        result = operation.writes[0]
        self._operations.setdefault(result.name, operation)
        return result

    def _lift(self, node: Node) -> Node | None:
        """`node` has plain operands already."""
        if isinstance(node, External):
            return read(self._add(self._call(node)))
        if not isinstance(node, Opaque):
            return None
        if isinstance(node, RecordWeight):
            return read(self._find_record(node).weight)
        if isinstance(node, Edge):
            return self._edge(node)
        return read(self._add(self._operation(node)))

    def _operation(self, node: Opaque) -> Operation:
        name = temporary_name(node)
        match node:
            case Reduced(operands=[operand], over=over):
                if not isinstance(over, PointSet):
                    operand = read(self.on_grid(operand, over))
                return Reduce(Temporary(name), operand, node.reduction, over)
            case ReducedAlong(axis=axis):
                result = Temporary(name, node.axes, may_be_missing=node.reduction != "sum")
                lines = self._lines_of(node)
                return ReduceAlong(result, lines, axis, node.location[axis], node.reduction)
            case Accumulated():
                return Scan(Temporary(name, node.axes), self._lines_of(node), node.axis, node.side)
            case InDouble(operands=[operand]):
                can_overflow = may_overflow(operand, {})
                result = Temporary(name, node.axes, _points(operand), can_overflow, node.typical)
                return TabulateInDouble(result, operand)
            case Sampled(points=points):
                result = Temporary(name, points=points.count)
                is_weight = isinstance(node, WetWeight)
                return Sample(result, node.operands, points, node.location, node.offsets, is_weight)
            case Injected(operands=[amplitude], points=MovablePoints() as points):
                return InjectAnywhere(Temporary(name, node.axes), amplitude, points, node)
            case Injected(operands=[amplitude]):
                return Inject(Temporary(name, node.axes), amplitude, node.deltas)
            case Uniform(operands=keys):
                return DrawUniform(Temporary(name, node.axes), keys, node.stream, node.location)
            case Record(source=source):
                index = self._find_record(node).index if source.times else None
                count = source.points if node.point is None else 0
                result = Temporary(name, node.axes, count, may_be_missing=True)
                return ReadRecord(result, source, index, node.is_later, node.point, node.wall)
        raise TypeError(f"no operation computes a {type(node).__name__}")

    def _call(self, node: External) -> Call:
        every_face = (True,) * len(self._grid)
        stored = (
            self._stored(each, each.axes, every_face)
            if each.axes and not self._on_wall
            else self.off_grid(each)
            for each in node.operands
        )
        result = Temporary(temporary_name(node), node.axes, _points(node), may_be_missing=True)
        return Call(result, tuple(map(read, stored)), node.function, on_wall=self._on_wall)

    def _find_record(self, node: Record | RecordWeight) -> FindRecord:
        (time,), source = node.operands, node.source
        index = Temporary(temporary_name(time, "index in", source.name))
        weight = Temporary(temporary_name(time, "weight in", source.name))
        self._add(operation := FindRecord(index, weight, source, time))
        return operation
