"""A stage: operations that all see one state, at one time, and so need a single exchange."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

from ..grid.grid import Place
from ..kernel.graph import Node, Quantity, reads
from ..kernel.reach import Reach, Widths, reaches, widest
from ..language.quantities import GridArray
from .operations import AlongAxis, Call, Compute, Operation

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
    margins: Mapping[str, Reach] = field(default_factory=dict)
    """The offsets at which it needs each temporary that is computed from such arrays."""
    wall_times: Mapping[str, Node] = field(default_factory=dict)
    """The time of the walls of each field that is already further on than the stage."""

    def wall_time(self, array: str) -> Node:
        return self.wall_times.get(array, self.time)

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
    """The stage of these operations, with all that they read.

    An operation whose result is read at an offset computes a margin, and so reads further itself.
    """
    by_operation: list[dict[str, Reach]] = []
    needed: dict[str, Reach] = {}
    for operation in reversed(operations):
        at, quantities = _computed_at(operation, needed, ndim), reads(operation.graphs)
        own = {n: r.around(at, quantities[n].axes) for n, r in operation.reads(ndim).items()}
        by_operation.insert(
            0, {n: r for n, r in own.items() if isinstance(quantities[n], GridArray)}
        )
        needed |= {name: needed.get(name, reach) | reach for name, reach in own.items()}
    found = {name: needed[name] for of_operation in by_operation for name in of_operation}
    temporaries = (each.writes[0].name for each in operations if _has_margin(each))
    return Stage(
        time, operations, found, {name: needed[name] for name in temporaries if name in needed}
    )


def _has_margin(operation: Operation) -> bool:
    is_local = isinstance(operation, Compute | AlongAxis | Call)
    return is_local and not isinstance(operation.writes[0], GridArray)


def _computed_at(operation: Operation, needed: Mapping[str, Reach], ndim: int) -> Reach:
    """The offsets from a block's own points at which an operation must be carried out."""
    here = Reach(frozenset({(0,) * ndim}))
    if not _has_margin(operation):
        return here
    axes = set(range(ndim))
    if isinstance(operation, AlongAxis):
        axes.remove(operation.axis)
    return here | here.around(needed.get(operation.writes[0].name, here), axes)


def halo_widths(stages: Iterable[Stage], ndim: int) -> Widths:
    """How far these stages read any array on the grid."""
    every = (
        reach for stage in stages for reach in (*stage.reads.values(), *stage.margins.values())
    )
    return widest((reach.widths for reach in every), ndim)


def stencil_widths(stages: Iterable[Stage], ndim: int) -> Widths:
    """How far these stages read anything, such as coordinates, inputs and noise."""
    every = []
    for stage in stages:
        for operation in stage.operations:
            own = widest((each.widths for each in reaches(operation.graphs, ndim).values()), ndim)
            margin = _computed_at(operation, stage.margins, ndim).widths
            every.append(tuple((a + c, b + d) for (a, b), (c, d) in zip(own, margin, strict=True)))
    return widest(every, ndim)


class Answer(NamedTuple):
    """Where a query leaves one of its values."""

    quantity: Quantity
    place: Place | None
    """None unless the value is on the grid."""
    shape: tuple[int, ...]
    """The shape of a value that is not on the grid."""


@dataclass(frozen=True, eq=False)
class Query:
    """A stage that computes values from a state, and assigns nothing."""

    stage: Stage
    answers: Mapping[str, Answer]
