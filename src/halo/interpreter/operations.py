"""Carries out the operations that are not part of a sweep."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from ..language.movable import MovablePoints
from ..language.points import PointSet
from ..language.quantities import GridArray
from ..parallel.reductions import reduce_shared
from ..program.operations import (
    Assemble,
    Call,
    DrawUniform,
    FindRecord,
    Inject,
    InjectAnywhere,
    Move,
    Operation,
    ReadRecord,
    Reduce,
    ReduceAlong,
    Sample,
    Scan,
    Solve,
    Tabulate,
    TabulateInDouble,
    TakeEdge,
)
from ..schedule.receivers import LocateTaps, SampleTaps
from ..schedule.sources import ListDeltas, LocateDeltas
from . import along_axis, at_points, external, movable, noise, records, solves, sources
from .double import evaluate_in_double
from .graphs import Graphs, Values


def perform(operation: Operation, graphs: Graphs, values: Values) -> dict[str, Array]:
    """The operation's results, by name."""
    match operation:
        case Sample(points=MovablePoints() as points, array=GridArray() as array):
            return movable.sample_array(operation, points, array, graphs, values)
    names = [each.name for each in operation.writes]
    return dict(zip(names, _results(operation, graphs, values), strict=True))


def _results(operation: Operation, graphs: Graphs, values: Values) -> list[Any]:
    blocks = graphs.blocks
    match operation:
        case Tabulate(operand=operand):
            return [graphs.tabulate(operand, values)]
        case Reduce(operand=operand, over=PointSet(count=count)):
            at_each = jnp.broadcast_to(graphs.tabulate(operand, values), (count,))
            return [reduce_shared(at_each, operation.reduction, graphs.backend)]
        case Reduce(operand=operand, over=tuple() as place):
            array = graphs.tabulate(operand, values)
            return [blocks.reduce(array, place, operation.reduction, graphs.backend)]
        case ReduceAlong(source=source):
            return [along_axis.reduce(operation, graphs, graphs.value(source, values))]
        case Scan(source=source):
            return [along_axis.scan(operation, graphs, graphs.value(source, values))]
        case TakeEdge(source=source):
            return [along_axis.take_edge(operation, blocks, graphs.value(source, values))]
        case Sample(points=MovablePoints() as points):
            return [movable.sample(operation, points, graphs, values)]
        case Move():
            return movable.move(operation, graphs, values)
        case Call():
            return [external.call(operation, graphs, values)]
        case Sample():
            return [at_points.sample(operation, graphs, values)]
        case SampleTaps():
            return [at_points.sample(operation.sample, graphs, values, operation.taps)]
        case LocateTaps():
            return [at_points.locate_taps(blocks, operation)]
        case Inject() | InjectAnywhere():
            return [sources.inject(operation, graphs, values)]
        case LocateDeltas():
            return sources.locate_deltas(operation.source, graphs, values)
        case ListDeltas():
            return [sources.list_deltas(operation, graphs, values)]
        case TabulateInDouble(operand=operand):
            return [graphs.in_double(operand, values)]
        case DrawUniform(operands=keys):
            words = evaluate_in_double(keys, blocks, values, noise.whole_keys, has_derivative=False)
            return [noise.uniform(blocks, words, operation, graphs.dtype)]
        case FindRecord():
            return records.find(operation, graphs, values)
        case Assemble():
            return [solves.assemble(operation, graphs, values)]
        case Solve():
            return solves.solve(operation, graphs, values)
        case ReadRecord():
            return [records.read(operation, blocks, values)]
    raise TypeError(f"a {type(operation).__name__} cannot be performed by itself")
