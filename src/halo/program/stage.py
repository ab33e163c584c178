"""A stage: operations that all see one state, at one time, and so need a single exchange."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from ..grid.grid import Location
from ..kernel.graph import Node, Quantity, reads
from ..kernel.reach import Reach, Widths, reaches, widest
from ..language.quantities import GridArray
from .operations import Operation


@dataclass(frozen=True, eq=False)
class Stage:
    """One stage of a scheme, one item of `updates`, or the like. Its last operation assigns."""

    time: Node
    """The time since the start, at which the stage and its walls are evaluated."""
    operations: tuple[Operation, ...]
    reads: Mapping[str, Reach]
    """The offsets at which it reads each array on the grid."""

    @property
    def graphs(self) -> list[Node]:
        return [graph for operation in self.operations for graph in operation.graphs]

    @property
    def assigned(self) -> list[str]:
        """The names of the arrays on the grid that it writes."""
        written = (each for operation in self.operations for each in operation.writes)
        return [each.name for each in written if isinstance(each, GridArray)]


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
