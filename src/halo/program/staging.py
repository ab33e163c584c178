"""Makes stages and queries out of checked graphs."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from ..boundary.condition import WallValues
from ..boundary.neumann import MIRROR_VALUES
from ..boundary.placement import Placement
from ..kernel.graph import Node, Quantity, read
from ..language.quantities import GridArray
from .equations import Equations, computed_range
from .lifting import Lifter
from .motion import Motion
from .operations import Compute, Operation, Solve
from .solves import LinearEquations
from .stage import Answer, Query, Stage, make_stage
from .tendencies import Assignments


def placement_of(array: GridArray, fields: Mapping[str, Placement]) -> Placement:
    """A scheme's arrays share their field's walls. A diagnostic or a mask has none."""
    return fields.get(array.field) or Placement.without_conditions(array.place)


def assigning_stage(
    equations: Equations,
    time: Node,
    assigned: Assignments,
    on_pinned_faces: bool = False,
    solves: Sequence[LinearEquations] = (),
    motion: Motion | None = None,
) -> Stage:
    """The stage that assigns these arrays. Pinned wall faces are left to their conditions."""
    grid, lifter = equations.grid, Lifter(equations.model, time)
    written = {*assigned, *(target for each in solves for target in each.targets)}
    last: list[Operation] = [_solve(equations, lifter, each, written) for each in solves]
    fields, computes = {} if on_pinned_faces else equations.fields, list[Operation]()
    # Those with more axes go first, since only they can read the others directly.
    for axes in sorted({array.axes for array in assigned}, key=lambda a: (-len(a), sorted(a))):
        arrays = [array for array in assigned if array.axes == axes]
        graphs = lifter.all_plain([assigned[array] for array in arrays])
        outputs: dict[Quantity, Node] = dict(zip(arrays, graphs, strict=True))
        targets = [placement_of(array, fields) for array in arrays]
        high_faces = tuple(
            any(computed_range(grid, target, axis)[1] == line.cells for target in targets)
            for axis, line in enumerate(grid.axes)
        )
        computes.append(Compute(outputs, high_faces))
    moves = [motion.operation(lifter)] if motion else []
    return make_stage(time, (*lifter.operations, *moves, *computes, *last), len(grid))


def _solve(
    equations: Equations, lifter: Lifter, linear: LinearEquations, written: Collection[GridArray]
) -> Solve:
    """The solve, once the lifter has the operations for its matrix and its right side."""
    linear = linear.rewritten(lifter.plain)
    # What the rest of the item changes is copied first.
    others = [read(array) for array in written if array not in linear.targets]
    right = tuple(
        lifter.on_grid(node, target.place, fresh=node in others)
        for node, target in zip(linear.right, linear.targets, strict=True)
    )
    inverse = lifter.inverse(linear.system, linear.stencil, linear.targets[0].axes)
    is_asked = any(target.field in equations.with_recorded_residual for target in linear.targets)
    return Solve(inverse, linear.system, right, linear.targets, is_asked)


def lower_wall(
    equations: Equations, field: str, wall: tuple[int, int], time: Node
) -> tuple[tuple[Operation, ...], WallValues]:
    """A field's boundary values on one wall at a stage's time, after the operations they need."""
    lifter = Lifter(equations.model, time, on_wall=True)
    walls = equations.exchanged[field][1] if field in equations.exchanged else {}
    values = walls.get(wall, MIRROR_VALUES)
    plain = {name: lifter.plain(node) for name, node in values.items()}
    return lifter.operations, plain


def lower_query(equations: Equations, texts: Mapping[str, str], prefix: str = "") -> Query:
    """The query for some named expressions. An error calls each by `prefix` and its name."""
    lifter, answers = Lifter(equations.model, equations.now), {}
    for name, text in texts.items():
        node, target = equations.lower_anywhere(text, prefix + name)
        node = lifter.plain(node)
        operand = equations.scope.operand(text)
        if operand.is_on_grid(equations.grid):
            answers[name] = Answer(lifter.on_grid(node, target.place), target.place, ())
        else:
            shape = (equations.scope.points[operand.points].count,) if operand.points else ()
            answers[name] = Answer(lifter.off_grid(node), None, shape)
    return Query(make_stage(equations.now, lifter.operations, len(equations.grid)), answers)
