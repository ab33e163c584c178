"""Carries out the operations that are not part of a sweep."""

from __future__ import annotations

import jax.numpy as jnp
from jax import Array

from ..kernel.graph import Constant
from ..language.points import PointSet
from ..program.operations import (
    DrawUniform,
    FindRecord,
    Inject,
    Operation,
    ReadRecord,
    Reduce,
    Sample,
    Tabulate,
)
from . import at_points, noise, records
from .graphs import Graphs, Values


def perform(operation: Operation, graphs: Graphs, values: Values) -> dict[str, Array]:
    """The operation's results, by name."""
    names = [each.name for each in operation.writes]
    return dict(zip(names, _results(operation, graphs, values), strict=True))


def _results(operation: Operation, graphs: Graphs, values: Values) -> list[Array]:
    blocks = graphs.blocks
    match operation:
        case Tabulate(operand=operand):
            return [graphs.tabulate(operand, values)]
        case Reduce(operand=operand, over=PointSet(count=count)):
            at_each = jnp.broadcast_to(graphs.tabulate(operand, values), (count,))
            return [getattr(jnp, operation.reduction)(at_each)]
        case Reduce(operand=operand, over=tuple() as location):
            return [blocks.reduce(graphs.tabulate(operand, values), location, operation.reduction)]
        case Sample():
            return [at_points.sample(operation, graphs, values)]
        case Inject(operand=amplitude):
            return [at_points.spread(blocks, operation.deltas, graphs.tabulate(amplitude, values))]
        case DrawUniform(operand=seed):
            number = seed.value if isinstance(seed, Constant) else graphs.tabulate(seed, values)
            return [noise.uniform(blocks, number, operation.stream, graphs.dtype)]
        case FindRecord(source=source):
            time = graphs.plain.tabulate(operation.time, values)
            return list(records.find(source.times[: len(values[source.name])], time))
        case ReadRecord():
            return [records.read(operation, blocks, values)]
    raise TypeError(f"a {type(operation).__name__} cannot be performed by itself")
