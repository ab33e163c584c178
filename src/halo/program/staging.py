"""Makes stages and queries out of checked graphs."""

from __future__ import annotations

from collections.abc import Mapping

from ..boundary.condition import WallValues
from ..boundary.neumann import MIRROR_VALUES
from ..boundary.placement import Placement
from ..kernel.graph import Node, Quantity
from ..language.quantities import GridArray
from .equations import Equations, computed_range
from .lifting import Lifter
from .operations import Compute, Operation
from .stage import Answer, Query, Stage, make_stage
from .tendencies import Assignments


def placement_of(array: GridArray, fields: Mapping[str, Placement]) -> Placement:
    """A scheme's arrays share their field's walls. A diagnostic or a mask has none."""
    return fields.get(array.field) or Placement.without_conditions(array.location)


def assigning_stage(
    equations: Equations, time: Node, assigned: Assignments, on_pinned_faces: bool = False
) -> Stage:
    """The stage that assigns these arrays. Pinned wall faces are left to their conditions."""
    grid, lifter = equations.grid, Lifter(equations.model, time)
    if not assigned:
        return make_stage(time, (), len(grid))
    outputs: dict[Quantity, Node] = {array: lifter.plain(node) for array, node in assigned.items()}
    targets = [
        placement_of(array, {} if on_pinned_faces else equations.fields) for array in assigned
    ]
    high_faces = tuple(
        any(computed_range(grid, target, axis)[1] == line.cells for target in targets)
        for axis, line in enumerate(grid.axes)
    )
    return make_stage(time, (*lifter.operations, Compute(outputs, high_faces)), len(grid))


def lower_wall(
    equations: Equations, field: str, wall: tuple[int, int], time: Node
) -> tuple[tuple[Operation, ...], WallValues]:
    """A field's boundary values on one wall at a stage's time, after the operations they need."""
    lifter = Lifter(equations.model, time)
    values = equations.walls.get(field, {}).get(wall, MIRROR_VALUES)
    plain = {name: lifter.plain(node) for name, node in values.items()}
    return lifter.operations, plain


def lower_query(equations: Equations, texts: Mapping[str, str], prefix: str = "") -> Query:
    """The query for some named expressions. An error calls each by `prefix` and its name."""
    lifter, answers = Lifter(equations.model, equations.now), {}
    for name, text in texts.items():
        node, target = equations.lower_anywhere(text, prefix + name)
        node = lifter.plain(node)
        operand = equations.scope.operand(text)
        if operand.place or node.axes:
            answers[name] = Answer(lifter.on_grid(node, target.location), target.location, ())
        else:
            shape = (equations.scope.points[operand.points].count,) if operand.points else ()
            answers[name] = Answer(lifter.off_grid(node), None, shape)
    return Query(make_stage(equations.now, lifter.operations, len(equations.grid)), answers)
