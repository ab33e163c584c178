"""A stage: operations that all see one state, at one time, and so need a single exchange."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from ..grid.grid import Location
from ..kernel.graph import Node, Quantity, reads
from ..kernel.reach import Reach, Widths, reaches, widest
from ..language.quantities import GridArray
from .operations import Operation

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True, eq=False)
class Stage:
    """One stage of a scheme, one item of `updates`, or the like. Its last operations assign."""

    time: Node
    """The time since the start, at which the stage and its walls are evaluated."""
    operations: tuple[Operation, ...]
    reads: Mapping[str, Reach]
    """The offsets at which it reads each array on the grid."""
    wall_times: Mapping[str, Node] = field(default_factory=dict)
    """The time of the walls of each field that is already further on than the stage."""

    @property
    def graphs(self) -> list[Node]:
        return [graph for operation in self.operations for graph in operation.graphs]

    @property
    def arrays(self) -> list[GridArray]:
        """The arrays on the grid that it writes."""
        written = (each for operation in self.operations for each in operation.writes)
        return [each for each in written if isinstance(each, GridArray)]

    @property
    def assigned(self) -> list[str]:
        return [array.name for array in self.arrays]


@dataclass(frozen=True, eq=False)
class Repeated(Generic[T]):
    """Some work that is done several times over."""

    count: int
    items: Nested[T]


Nested = tuple[T | Repeated[T], ...]
"""Work in the order in which it is done."""


def counted(items: Iterable[T | Repeated[T]], times: int = 1) -> Iterator[tuple[T, int]]:
    """Each piece of work, with how often it is done."""
    for item in items:
        if isinstance(item, Repeated):
            inner: Nested[T] = item.items
            yield from counted(inner, times * item.count)
        else:
            yield item, times


def flattened(items: Iterable[T | Repeated[T]]) -> Iterator[T]:
    """Each piece of work once, however often it is done."""
    return (item for item, _ in counted(items))


def map_nested(change: Callable[[T], U], items: Nested[T]) -> Nested[U]:
    changed: list[U | Repeated[U]] = []
    for item in items:
        if isinstance(item, Repeated):
            inner: Nested[T] = item.items
            changed.append(Repeated(item.count, map_nested(change, inner)))
        else:
            changed.append(change(item))
    return tuple(changed)


def make_stage(time: Node, operations: tuple[Operation, ...], ndim: int) -> Stage:
    """The stage of these operations, with all that they read."""
    found: dict[str, Reach] = {}
    for operation in operations:
        quantities = reads(operation.graphs)
        for name, reach in operation.reads(ndim).items():
            if isinstance(quantities[name], GridArray):
                found[name] = found.get(name, reach) | reach
    return Stage(time, operations, found)


def halo_widths(stages: Iterable[Stage], ndim: int) -> Widths:
    """How far these stages read any array on the grid."""
    return widest((reach.widths for stage in stages for reach in stage.reads.values()), ndim)


def stencil_widths(stages: Iterable[Stage], ndim: int) -> Widths:
    """How far these stages read anything, such as coordinates, inputs and noise."""
    graphs = [graph for stage in stages for graph in stage.graphs]
    return widest((reach.widths for reach in reaches(graphs, ndim).values()), ndim)


class Answer(NamedTuple):
    """Where a query leaves one of its values."""

    quantity: Quantity
    location: Location | None
    """None unless the value is on the grid."""
    shape: tuple[int, ...]
    """The shape of a value that is not on the grid."""


@dataclass(frozen=True, eq=False)
class Query:
    """A stage that computes values from a state, and assigns nothing."""

    stage: Stage
    answers: Mapping[str, Answer]
