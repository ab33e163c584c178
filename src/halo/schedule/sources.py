"""Lets a round apply its sources at their points, between its steps.

A source's array stays zero elsewhere, so a round needs only a list of numbers for each step.
"""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, replace

from ..kernel.graph import Node, Quantity, read, reads
from ..kernel.sweep import Scatter
from ..language.quantities import GridArray
from ..parallel.storage import Storage
from ..program.operations import Inject, InjectAnywhere, Operation, Temporary
from ..program.program import Program
from ..program.stage import Stage
from .halos import touched_by
from .loop_invariants import Dependence, Varies
from .routine import PassAtPoints

Source = Inject | InjectAnywhere


@dataclass(frozen=True, eq=False)
class LocateDeltas(Operation):
    """Finds where a block stores a source's deltas, and the order that sorts them by layer."""

    source: Source

    @property
    def graphs(self) -> list[Node]:
        return self.source.graphs[1:]  # all but the amplitude

    @property
    def writes(self) -> list[Quantity]:
        name = self.source.result.name
        return [Temporary(f"the indices of {name}"), Temporary(f"the order of {name}")]


@dataclass(frozen=True, eq=False)
class ListDeltas(Operation):
    """Lists the deltas times their amplitudes, in the order in which they have been `located`."""

    located: LocateDeltas

    @property
    def graphs(self) -> list[Node]:
        return [*self.located.source.graphs, *map(read, self.located.writes)]

    @property
    def writes(self) -> list[Quantity]:
        return [Temporary(f"the list of {self.located.source.result.name}")]


def scattered_sources(program: Program) -> set[str]:
    """The arrays of the sources that change with time, and that only assignments read."""
    dependence = Dependence(touched_by(program, program.step))
    sources, needed_whole = set[str](), set[str]()
    for operation in (each for stage in program.step for each in stage.operations):
        result, varies = operation.writes[0], dependence.follow(operation)
        has_every_axis = len(result.axes) == len(program.grid)
        if isinstance(operation, Source) and varies is Varies.WITH_TIME and has_every_axis:
            sources.add(result.name)
        if not isinstance(result, GridArray):
            needed_whole.update(reads(operation.graphs))
    return sources - needed_whole


def with_scatters(stage: Stage, names: Collection[str], storage: Storage) -> Stage:
    """The stage with a scatter in place of each of these sources."""
    operations: list[Operation] = []
    for operation in stage.operations:
        if isinstance(operation, Source) and operation.result.name in names:
            located = LocateDeltas(operation)
            listed = ListDeltas(located)
            values, indices = listed.writes[0].name, located.writes[0].name
            count = _corner_count(operation) * math.prod(map(storage.laps, operation.result.axes))
            region = (0,) * len(storage.shape), storage.shape
            scatter = Scatter(operation.result, values, indices, count, storage.shape, *region)
            operations += [located, listed, PassAtPoints(scatter)]
        else:
            operations.append(operation)
    return replace(stage, operations=tuple(operations))


def _corner_count(source: Source) -> int:
    if isinstance(source, Inject):
        return source.deltas.weights.size
    return int(source.points.count * 2 ** len(source.points.axes))
