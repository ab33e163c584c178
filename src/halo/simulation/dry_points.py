"""Refuses a gauge or a source that has only land around it."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np
from jax import Array

from ..declare.model import ModelDeclaration
from ..declare.points import names_of
from ..errors import InputError
from ..jax_support.tracing import is_traced
from ..kernel.graph import reads
from ..language.movable import MovablePoints
from ..language.points import Indices, PointSet
from ..program.operations import Operation, Sample
from ..program.stage import Answer, Query, Stage, make_stage


def refuse_dry_points(
    model: ModelDeclaration, stages: Iterable[Stage], evaluate: Callable[[Query], Array]
) -> None:
    """`evaluate` gives the one value of a query, on a state. Points that move may come ashore."""
    weights = {
        operation.result: (operation, stage)
        for stage in stages
        for operation in stage.operations
        if isinstance(operation, Sample) and operation.is_wet_weight
        if not (isinstance(operation.points, MovablePoints) and operation.points.move)
    }
    for result, (operation, whole) in weights.items():
        points = operation.points
        stage = make_stage(whole.time, _needed_for(operation, whole), len(points.grid))
        weight = evaluate(Query(stage, {result.name: Answer(result, None, (points.count,))}))
        if not is_traced(weight) and (dry := np.flatnonzero(np.asarray(weight) == 0)).size:
            raise InputError(
                f"{_described(model, points, dry)} has only land around it",
                "Move it into the water, where the mask is true.",
                path=("points", points.name),
            )


def _described(model: ModelDeclaration, points: PointSet, chosen: Indices) -> str:
    names = names_of(model.points[points.name])
    point = f"the point {names[chosen[0]]}" if names else "the point"
    if isinstance(points, MovablePoints):  # it is no longer where it was declared
        return point if names else f"point {chosen[0]}"
    return f"{point} at {points.describe(chosen)}"


def _needed_for(last: Operation, stage: Stage) -> tuple[Operation, ...]:
    """An operation, after those of its stage whose results it reads, such as a mask's edge."""
    needed, wanted = [last], set(reads(last.graphs))
    for operation in reversed(stage.operations[: stage.operations.index(last)]):
        if wanted.intersection(each.name for each in operation.writes):
            needed.insert(0, operation)
            wanted.update(reads(operation.graphs))
    return tuple(needed)
