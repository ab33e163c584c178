"""Carries out the operations that are not part of a sweep."""

from __future__ import annotations

import functools
from typing import Any

import jax.numpy as jnp
from jax import Array

from ..language.points import PointSet
from ..parallel.reductions import reduce_shared
from ..program.operations import (
    Assemble,
    DrawUniform,
    FindRecord,
    Inject,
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
from . import along_axis, at_points, noise, records, solves
from .double import evaluate_in_double
from .graphs import Graphs, Values


def perform(operation: Operation, graphs: Graphs, values: Values) -> dict[str, Array]:
    """The operation's results, by name."""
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
        case Sample():
            return [at_points.sample(operation, graphs, values)]
        case Inject(operand=amplitude):
            return [at_points.spread(blocks, operation.deltas, graphs.tabulate(amplitude, values))]
        case TabulateInDouble(operand=operand):
            return [graphs.in_double(operand, values)]
        case DrawUniform(operand=operand):
            (seed,) = evaluate_in_double(
                operand, blocks, values, noise.whole_seed, has_derivative=False
            )
            return [noise.uniform(blocks, seed, operation, graphs.dtype)]
        case FindRecord(source=source):
            times = source.times[: len(values[source.name])]
            find = functools.partial(records.find, times, graphs.dtype)
            return evaluate_in_double(operation.time, blocks, values, find)
        case Assemble():
            return [solves.assemble(operation, graphs, values)]
        case Solve():
            return solves.solve(operation, graphs, values)
        case ReadRecord():
            return [records.read(operation, blocks, values)]
    raise TypeError(f"a {type(operation).__name__} cannot be performed by itself")
