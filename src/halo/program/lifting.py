"""Lifts the opaque nodes out of graphs, as operations that run before the rest."""

from __future__ import annotations

from ..declare.model import ModelDeclaration
from ..grid.grid import Location
from ..grid.topology import HIGH, is_end
from ..kernel.derivatives import may_overflow
from ..kernel.graph import (
    Node,
    Quantity,
    Read,
    constant,
    read,
    reads,
    rewrite,
    substitute,
)
from ..language.inputs import Record, RecordWeight
from ..language.opaque import Injected, Opaque, Reduced, Sampled, Uniform, WetWeight
from ..language.points import PointSet
from ..language.quantities import STAGE_WEIGHT, TIME, GridArray
from ..solvers.system import System
from .naming import temporary_name
from .operations import (
    Assemble,
    Compute,
    DrawUniform,
    FindRecord,
    Inject,
    Operation,
    ReadRecord,
    Reduce,
    Sample,
    Tabulate,
    TabulateInDouble,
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

    def __init__(self, model: ModelDeclaration, time: Node) -> None:
        self._model, self._grid, self._time = model, model.grid, time
        self._operations: dict[str, Operation] = {}

    @property
    def operations(self) -> tuple[Operation, ...]:
        return tuple(self._operations.values())

    def plain(self, root: Node) -> Node:
        """The graph at the stage's time, with a read of a temporary for each opaque node."""
        root = rewrite(
            substitute(root, {TIME.name: self._time, STAGE_WEIGHT.name: constant(1)}), as_profiles
        )
        return rewrite(with_double_precision(root, self._time, self._model), self._lift)

    def off_grid(self, node: Node) -> Quantity:
        """A quantity that holds a plain graph without axes."""
        return node.quantity if isinstance(node, Read) else self._add(tabulation(node))

    def on_grid(self, node: Node, location: Location, fresh: bool = False) -> Quantity:
        """A quantity that holds a plain graph at every point of a location: a copy, if `fresh`."""
        axes = frozenset(range(len(location)))
        quantity = node.quantity if isinstance(node, Read) else None
        if isinstance(quantity, GridArray | Temporary) and node.axes == axes and not fresh:
            return quantity
        along = zip(self._grid.axes, location, strict=True)
        high_faces = tuple(on_faces and is_end(line, HIGH) for line, on_faces in along)
        result = Temporary(temporary_name(node, "at", location), axes)
        return self._add(Compute({result: node}, high_faces))

    def inverse(self, system: System, stencil: Stencil) -> Quantity:
        """A quantity that holds the solver of a stencil whose graphs are plain."""
        settings = (system.method, system.tolerance, system.max_iterations, system.couplings)
        shapes = [each._replace(name="") for each in system.unknowns]  # two fields may share it
        name = " ".join(
            ["the inverse of", repr((settings, shapes)), *map(temporary_name, stencil.graphs)]
        )
        return self._add(Assemble(Temporary(name), system, stencil))

    def _add(self, operation: Operation) -> Quantity:
        result = operation.writes[0]
        self._operations.setdefault(result.name, operation)
        return result

    def _lift(self, node: Node) -> Node | None:
        """`node` has plain operands already."""
        if not isinstance(node, Opaque):
            return None
        if isinstance(node, RecordWeight):
            return read(self._find_record(node).weight)
        return read(self._add(self._operation(node)))

    def _operation(self, node: Opaque) -> Operation:
        name = temporary_name(node)
        match node:
            case Reduced(operands=[operand], over=over):
                if not isinstance(over, PointSet):
                    operand = read(self.on_grid(operand, over))
                return Reduce(Temporary(name), operand, node.reduction, over)
            case InDouble(operands=[operand]):
                can_overflow = may_overflow(operand, {})
                result = Temporary(name, node.axes, _points(operand), can_overflow, node.typical)
                return TabulateInDouble(result, operand)
            case Sampled(points=points):
                result = Temporary(name, points=points.count)
                return Sample(
                    result, node.operands, points, node.location, isinstance(node, WetWeight)
                )
            case Injected(operands=[amplitude]):
                return Inject(Temporary(name, node.axes), amplitude, node.deltas)
            case Uniform(operands=[seed]):
                return DrawUniform(Temporary(name, node.axes), seed, node.stream, node.location)
            case Record(source=source):
                index = self._find_record(node).index if source.times else None
                count = source.points if node.point is None else 0
                result = Temporary(name, node.axes, count, may_be_missing=True)
                return ReadRecord(result, source, index, node.is_later, node.point, node.wall)
        raise TypeError(f"no operation computes a {type(node).__name__}")

    def _find_record(self, node: Record | RecordWeight) -> FindRecord:
        (time,), source = node.operands, node.source
        index = Temporary(temporary_name(time, "index in", source.name))
        weight = Temporary(temporary_name(time, "weight in", source.name))
        self._add(operation := FindRecord(index, weight, source, time))
        return operation
