"""Puts a step together: the scheme's stages, each with the constraints, and then the updates."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import replace

from ..kernel.graph import Node, read
from ..language.quantities import TIME, GridArray
from .equations import Equations
from .items import LoweredItem, affected_by
from .motion import Motion, Velocity
from .schemes import Scheme
from .stage import Nested, Repeated, Stage, flattened, map_nested
from .staging import assigning_stage
from .tendencies import Assignments, estimate_of, scheme_assignments, time_at


def step_stages(
    equations: Equations,
    scheme: Scheme,
    tendencies: Assignments,
    velocities: list[Velocity],
    updates: Nested[LoweredItem],
    constraints: Nested[LoweredItem],
) -> Nested[Stage]:
    end = time_at(equations.dt, 1)
    stages: Nested[Stage] = ()
    estimates = {field.name: estimate_of(field) for field in tendencies}
    provisional = {name: read(array) for name, array in estimates.items()}
    for n, (time, assigned) in enumerate(scheme_assignments(scheme, tendencies, equations.dt)):
        motion = Motion(velocities, scheme, n, provisional, equations.dt) if velocities else None
        if tendencies or motion:
            masked = equations.masked_each(assigned)
            stages += (assigning_stage(equations, time, masked, motion=motion),)
        if tendencies and n + 1 < len(scheme.stages):
            reached = time_at(equations.dt, scheme.stages[n + 1].at)
            stages += item_stages(equations, constraints, reached, scheme.weight(n), estimates)
        elif tendencies:
            stages += item_stages(equations, constraints, end, scheme.weight(n))
    if tendencies:
        changed = {name for item in flattened(updates) for name in item.written}
        constraints = affected_by(changed, constraints)

    advanced = {name for stage in flattened(stages) for name in stage.assigned}
    for item in updates:
        solved = {name for each in flattened([item]) for name in each.solved}
        if isinstance(item, Repeated):  # all its turns are one program
            advanced |= solved
        stages += item_stages(equations, (item,), equations.now, advanced=advanced)
        advanced |= solved
    return stages + item_stages(equations, constraints, end)


def item_stages(
    equations: Equations,
    items: Nested[LoweredItem],
    time: Node,
    weight: float = 1.0,
    estimates: Mapping[str, GridArray] | None = None,
    advanced: Collection[str] = (),
) -> Nested[Stage]:
    """A stage for each item. The `weight` and the `estimates` are as for `LoweredItem.after_stage`.

    The walls of the fields that are `advanced` are at the end of the step.
    """
    later = dict.fromkeys(advanced, read(TIME) + equations.dt)

    def stage(item: LoweredItem) -> Stage:
        item = item.after_stage(weight, estimates or {}, later)
        made = assigning_stage(equations, time, item.assigned, solves=item.solves)
        return replace(made, wall_times=dict.fromkeys(advanced, time_at(equations.dt, 1)))

    return map_nested(stage, items)
